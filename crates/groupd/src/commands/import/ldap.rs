//! YuniKorn's LDAP secret, as a provider that makes the same search.

use std::{net::IpAddr, num::NonZeroU16, path::Path};

use anyhow::{Context, Result, anyhow, ensure};
use groupd_core::watch::read_text;
use url::Host;

use super::{config_map::go_bool, draft::Draft};

const REQUIRED: [&str; 6] = ["Host", "Port", "BaseDN", "Filter", "BindUser", "BindPassword"];

/// A folder with a file for each key.
struct Secret<'a>(&'a Path);

impl Secret<'_> {
    /// Trimmed, as by YuniKorn; empty if the file is missing.
    fn get(&self, key: &str) -> Result<String> {
        Ok(self.raw(key)?.trim().to_owned())
    }

    fn raw(&self, key: &str) -> Result<String> {
        let path = self.0.join(key);
        if path.exists() { read_text(&path).map_err(|problem| anyhow!(problem)) } else { Ok(String::new()) }
    }

    fn flag(&self, key: &str) -> Result<bool> {
        let written = self.get(key)?;
        let flag = if written.is_empty() { Some(false) } else { go_bool(&written) };
        flag.with_context(|| format!("{} holds {written:?}; write true or false", self.0.join(key).display()))
    }
}

pub(super) fn import(folder: &Path, ca_file: Option<&Path>, draft: &mut Draft) -> Result<()> {
    let secret = Secret(folder);
    let mut missing = Vec::new();
    for key in REQUIRED {
        missing.extend(secret.get(key)?.is_empty().then_some(key));
    }
    ensure!(
        missing.is_empty(),
        "{} has no {}; --ldap-secret takes a folder with a file for each key, as YuniKorn's /run/secrets/ldap",
        folder.display(),
        missing.join(", ")
    );
    let (is_encrypted, base_dn) = (secret.flag("SSL")?, secret.get("BaseDN")?);
    let Address { host_and_port: address, is_loopback } = address(&secret)?;
    ensure!(
        is_encrypted || ca_file.is_none(),
        "--ldap-ca-file is of no use, since SSL is not true in the secret"
    );

    let ca_file = ca_file.map(|path| draft.secret_file("ca.pem", path)).transpose()?;
    let password_file = draft.secret_file("password", &folder.join("BindPassword"))?;
    let table = draft.table("providers.ldap");
    table.set("type", "ldap").set("preset", "openldap");
    table.set("urls", vec![format!("{}://{address}", if is_encrypted { "ldaps" } else { "ldap" })]);
    if let Some(path) = ca_file {
        table.set("ca_file", path);
    }
    if !is_encrypted && !is_loopback {
        table.set("insecure_plaintext", true);
    }
    table.set("bind_dn", secret.get("BindUser")?).set("bind_password_file", password_file);
    // YuniKorn looks for users below BaseDN, but their groups may lie outside it.
    table.set("base_dn", domain_of(&base_dn)).set("user_base_dn", base_dn.as_str());
    table.set("user_filter", filter(&secret)?).set("membership", "member-of");
    let other_attribute = other_attribute(&secret)?;
    if let Some(attribute) = &other_attribute {
        table.set("member_of_attribute", attribute.as_str());
    }
    table.set("group_name_attribute", "cn").set("nested", false).set("user.drop", vec!["system:.*"]);

    if !is_encrypted && !is_loopback {
        draft.note(
            "The LDAP password crosses the network unencrypted, as it does today. Use an ldaps:// URL or \
             start_tls = true, then remove insecure_plaintext.",
        );
    }
    if let Some(attribute) = other_attribute {
        draft.note(format!(
            "groupd reads GroupAttr, {attribute:?}. YuniKorn reads only memberOf, which ReturnAttr does not ask \
             for, so users may get groups that they lack today."
        ));
    }
    if is_encrypted && secret.flag("Insecure")? {
        draft.note(
            "Insecure is on, but groupd always verifies the LDAP server's certificate. It must name the host, \
             and come from an authority that the system trusts or that ca_file (--ldap-ca-file) holds.",
        );
    }
    note_the_rest(&secret, draft)
}

struct Address {
    host_and_port: String,
    is_loopback: bool,
}

/// Host and port as in a URL, and whether that is this machine.
fn address(secret: &Secret<'_>) -> Result<Address> {
    let file = |key: &str| secret.0.join(key).display().to_string();
    let written = secret.get("Host")?;
    let host = match written.parse() {
        Ok(IpAddr::V6(address)) => Host::Ipv6(address),
        // Not quoted: a URL may hold a password.
        _ => Host::parse(&written)
            .map_err(|_| anyhow!("{} must hold a host's name or address and nothing else", file("Host")))?,
    };
    let port = secret.get("Port")?.parse::<NonZeroU16>();
    let port = port.map_err(|_| anyhow!("{} must hold a number from 1 to 65535", file("Port")))?;
    let is_loopback = match &host {
        Host::Domain(name) => name == "localhost",
        Host::Ipv4(address) => address.is_loopback(),
        Host::Ipv6(address) => address.is_loopback(),
    };
    Ok(Address { host_and_port: format!("{host}:{port}"), is_loopback })
}

/// `GroupAttr`, unless `memberOf` is in use: YuniKorn reads that whenever the server returns it.
fn other_attribute(secret: &Secret<'_>) -> Result<Option<String>> {
    let (attribute, returned) = (secret.get("GroupAttr")?, secret.get("ReturnAttr")?);
    let is_member_of = |name: &str| name.trim().eq_ignore_ascii_case("memberOf");
    let uses_member_of =
        attribute.is_empty() || is_member_of(&attribute) || returned.split(',').any(is_member_of);
    Ok((!uses_member_of).then_some(attribute))
}

/// The `dc=` parts at the end of a DN, or all of it if it has none.
fn domain_of(dn: &str) -> String {
    let parts: Vec<&str> = dn.split(',').collect();
    let is_domain = |part: &&&str| part.trim_start().to_ascii_lowercase().starts_with("dc=");
    match parts.iter().rev().take_while(is_domain).count() {
        0 => dn.to_owned(),
        count => parts[parts.len() - count..].join(",").trim().to_owned(),
    }
}

/// The filter is a format string of Go: `%s` is the user, and `%%` a percent sign.
fn filter(secret: &Secret<'_>) -> Result<String> {
    let parts: Vec<String> = secret
        .get("Filter")?
        .split("%%")
        .map(|part| part.replace("%s", "{user}").replace("%[1]s", "{user}"))
        .collect();
    let filter = parts.join("%");
    let file = secret.0.join("Filter");
    ensure!(filter.contains("{user}"), "{} has no %s for the user; write it as (uid=%s)", file.display());
    Ok(if filter.starts_with('(') { filter } else { format!("({filter})") })
}

fn note_the_rest(secret: &Secret<'_>, draft: &mut Draft) -> Result<()> {
    let password = secret.raw("BindPassword")?;
    if password.trim_end_matches(['\r', '\n']) != password.trim() {
        draft.note(
            "BindPassword starts or ends with white space. YuniKorn drops it, but for groupd it is part of the \
             password: remove it from the file.",
        );
    }
    if secret.get("Filter")?.matches("%s").count() > 1 {
        draft.note("YuniKorn puts the user only into the first %s of Filter. groupd fills in every one.");
    }
    for note in [
        "YuniKorn asks LDAP only about pods that carry no groups. groupd adds the directory's groups to every \
         pod's own, so a user may get more groups than today. Kubernetes' system: users are not looked up.",
        "When the directory is down, groupd serves a user's last answer for up to an hour, and then refuses their \
         new pods. on_error = \"skip\" would admit them without the directory's groups.",
        "A username is escaped before it enters the filter, and one that matches two entries is an error. \
         YuniKorn joins the groups of all matches.",
        "A disabled or expired account is refused, and POSIX groups that list a user count too. Of several groups \
         with one name, only one that is alone nearest base_dn keeps it, so the bind account must be able to search \
         groups. name_groups_by = \"attribute\" makes them one group, as today.",
        "Only groups below base_dn count. As today, only direct memberships do: nested = true follows groups within groups, and on Active \
         Directory its preset also finds the primary group.",
    ] {
        draft.note(note);
    }
    Ok(())
}
