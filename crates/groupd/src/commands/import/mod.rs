//! `groupd import`: a configuration that does what a YuniKorn installation does today.
//!
//! Each part reads its share of YuniKorn's settings, adds its table to a draft, and notes where groupd will
//! behave differently. Nothing is printed unless all of it could be carried over.

mod admission;
mod config_map;
mod draft;
mod ldap;
mod names;
mod pattern;

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};

use self::{
    config_map::Settings,
    draft::{Draft, Format},
};
use super::{input, output};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The ConfigMap yunikorn-configs, and any yunikorn-defaults; - is standard input
    #[arg(value_name = "CONFIGMAP", required_unless_present = "ldap_secret")]
    config_maps: Vec<PathBuf>,
    /// The folder of YuniKorn's LDAP secret, with a file for each key
    #[arg(long, value_name = "FOLDER")]
    ldap_secret: Option<PathBuf>,
    /// The LDAP server's CA, if the system does not trust it
    #[arg(long, value_name = "FILE", requires = "ldap_secret")]
    ldap_ca_file: Option<PathBuf>,
    /// The folder of the webhook's tls.crt and tls.key, which turns the webhook on
    #[arg(long, value_name = "FOLDER")]
    webhook_tls: Option<PathBuf>,
    /// What to print
    #[arg(long, value_enum, default_value = "toml")]
    format: Format,
    /// List the groups in these queues whose names would change; - is standard input
    #[arg(long, value_name = "FILE")]
    queues: Option<PathBuf>,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let is_helm = args.format == Format::Helm;
    ensure!(
        !is_helm || args.webhook_tls.is_none(),
        "--webhook-tls is of no use: the chart brings a certificate"
    );
    ensure!(
        args.config_maps.iter().chain(&args.queues).filter(|path| input::is_stdin(path)).count() < 2,
        "standard input can be read only once; save it to a file, and name that"
    );
    let settings = Settings::read(&args.config_maps)?;
    let mut draft = Draft::new(args.format);
    let mut providers = vec!["pod"];
    draft.table("providers.pod").set("type", "annotation");
    if let Some(folder) = &args.ldap_secret {
        ldap::import(folder, args.ldap_ca_file.as_deref(), &mut draft)?;
        providers.push("ldap");
    }
    let chain = draft.table("chains.default").set("providers", providers);
    if is_helm {
        chain.set("groups.sanitize", true);
        draft.note(
            "sanitize makes every group's name legal in an ACL. --queues lists the limits and filters which that affects.",
        );
    }
    if let Some(path) = &args.queues {
        names::compare(path, &mut draft)?;
    }
    compare_resolver(&settings, args.ldap_secret.is_some(), &mut draft)?;
    admission::import(&settings, args.webhook_tls.as_deref(), &mut draft)?;
    output::print(draft);
    Ok(())
}

fn compare_resolver(settings: &Settings, has_ldap: bool, draft: &mut Draft) -> Result<()> {
    for resolver in settings.resolvers()? {
        match resolver.as_str() {
            "ldap" if !has_ldap => bail!(
                "the queue configuration uses YuniKorn's LDAP resolver; pass the folder of its secret as --ldap-secret"
            ),
            "ldap" => {}
            other => draft.note(format!(
                "The {other:?} resolver is not carried over. A provider of type \"static\" can read /etc/group."
            )),
        }
    }
    for key in &settings.compressed {
        draft.note(format!(
            "{key:?} is compressed and was not read. If it turns on LDAP, pass --ldap-secret."
        ));
    }
    draft.note(
        "YuniKorn's own resolvers add a group named after the user. groupd does not, and gives a user with no \
         groups the group \"nogroup\". Where an ACL or a limit relies on such a group, name the user there instead.",
    );
    Ok(())
}
