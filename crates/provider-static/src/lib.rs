//! The groupd provider that reads groups from a file.
//!
//! A reader for each format streams the file's text into a builder, which stores each name once. The finished
//! table never changes: an edit builds a new one and swaps it in, so a lookup takes no lock and a broken file
//! leaves the last good table in place.

mod fault;
mod format;
mod memberships;
mod names;
mod text;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use groupd_core::{
    Groups, UserName,
    provider::{Backend, Finding, Health, Listing, Provider, ProviderError, Table, Wanted},
    rules::Case,
    setup::Setup,
    watch::Watched,
};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    fault::{Fault, excerpt},
    format::{Format, Layout},
    memberships::{Memberships, MembershipsBuilder},
};

const NO_NESTING: &str = "groups do not nest, so unless it is a user too, list its members in its place";

/// The keys of a provider of type `static`.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// The file. Required.
    path: PathBuf,
    /// `toml`, `yaml`, `json`, `csv` (`.tsv`), `group` (`.txt`) or `apache` (`.htgroup`). Default: by the file's name.
    format: Option<Format>,
    /// The CSV heading of the users.
    user_column: Option<String>,
    /// The CSV headings of the groups.
    group_columns: Option<Vec<String>>,
    /// What splits a CSV cell's groups; `""` for nothing. Default: the file's `,`, `;` or `|`.
    group_separators: Option<String>,
    /// What splits a list of users. Default: by format.
    user_separators: Option<String>,
    /// Skips NIS markers such as `+:::`.
    #[serde(default)]
    ignore_nis: bool,
}

/// The `case` of the provider's `user` and `groups` rules, where it is written out.
#[derive(Debug, Default, Clone, Copy)]
pub struct Cases {
    /// The file's usernames are folded to it.
    pub user: Option<Case>,
    /// It tells whether two spellings of a group are meant.
    pub groups: Option<Case>,
}

/// Reads the file, or reports why it cannot be used.
pub fn build(settings: Settings, setup: &mut Setup<'_>, cases: Cases) -> Option<Backend> {
    let path = setup.path(&settings.path);
    let format = setup.take("format", settings.format.map_or_else(|| Format::of(&path), Ok))?;
    let Settings { user_column, group_columns, group_separators, user_separators, ignore_nis, .. } = settings;
    let layout = Some(Layout { user_column, group_columns, group_separators, user_separators, ignore_nis })
        .filter(|layout| layout.check(format, setup))?;
    let file = path.clone();
    let table = Watched::open(vec![path.clone()], move || {
        load(&file, format, &layout, cases).map_err(|fault| fault.describe(&file))
    });
    let file = GroupFile { path, format, table: setup.take("path", table)? };
    if let Some(doubt) = file.nesting() {
        setup.note("path", format!("{doubt}; {NO_NESTING}"));
    }
    Some(Backend::Table(Arc::new(file)))
}

fn load(path: &Path, format: Format, layout: &Layout, cases: Cases) -> Result<Memberships, Fault> {
    // In Apache's format only quotation marks can put a comma into a name.
    let separators = if format == Format::Apache { Some("") } else { layout.user_separators.as_deref() };
    let mut builder = MembershipsBuilder::new(cases, separators);
    format.read(&mut text::open(path)?, layout, &mut builder)?;
    Ok(builder.finish())
}

struct GroupFile {
    path: PathBuf,
    format: Format,
    table: Watched<Memberships>,
}

impl GroupFile {
    /// Nothing tells a group in a list of members from a user of the same name, so this is no error.
    fn nesting(&self) -> Option<String> {
        // In /etc/group a service's user and its group have one name as a rule.
        let name = (self.format != Format::Group).then(|| self.table.get().group_as_member())??;
        Some(format!("in {}, {} is a group and also a member of groups", self.path.display(), excerpt(&name)))
    }
}

impl Table for GroupFile {
    fn lookup(&self, user: &UserName) -> Option<Groups> {
        self.table.with(|table| table.groups_of(user).cloned())
    }
}

#[async_trait]
impl Provider for GroupFile {
    async fn probe(&self, _timeout: Duration) -> Vec<Finding> {
        let table = self.table.get();
        let holds = format!("{} holds {table}", self.path.display());
        let state = match self.table.problem() {
            Some(problem) => {
                Finding::fail(problem, "mend the file; until then its last good content is served")
            }
            None if table.is_empty() => Finding::warn(holds, "add users to it, or remove the provider"),
            None => Finding::pass(holds),
        };
        [state].into_iter().chain(self.nesting().map(|doubt| Finding::warn(doubt, NO_NESTING))).collect()
    }

    async fn list(&self, _wanted: Wanted<'_>, _timeout: Duration) -> Result<Option<Listing>, ProviderError> {
        Ok(Some(self.table.with(Memberships::listing)))
    }

    fn health(&self) -> Health {
        Health::new(self.table.with(Memberships::to_string), self.table.problem())
            .loaded_at(self.table.loaded_at())
    }
}
