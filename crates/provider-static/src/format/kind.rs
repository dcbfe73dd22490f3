//! Which format a file has.

use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::fault::Fault;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Format {
    Toml,
    Yaml,
    Json,
    Csv,
    /// `/etc/group`, or Trino's `group:user1,user2`.
    Group,
    /// Apache's `group: user1 user2`.
    Apache,
}

impl Format {
    pub(crate) fn of(path: &Path) -> Result<Self, String> {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        match name.rsplit('.').next().unwrap_or_default() {
            "toml" => Ok(Self::Toml),
            "yaml" | "yml" => Ok(Self::Yaml),
            "json" => Ok(Self::Json),
            "csv" | "tsv" => Ok(Self::Csv),
            "group" | "txt" => Ok(Self::Group),
            "htgroup" | "htgroups" => Ok(Self::Apache),
            "xlsx" | "xls" | "ods" => Err(format!("{} is a workbook; save it as CSV", path.display())),
            _ => Err(format!(
                r#"the name of {} does not tell its format; set "toml", "yaml", "json", "csv", "group" or "apache""#,
                path.display()
            )),
        }
    }

    pub(super) fn empty(self) -> Fault {
        let least = match self {
            Self::Toml => "[users]",
            Self::Yaml => "users:",
            Self::Json => r#"{"users":{}}"#,
            Self::Csv => "user,groups",
            Self::Group | Self::Apache => "# no groups",
        };
        Fault::whole(format!("the file is empty; if it is meant to hold no users, write `{least}` into it"))
    }
}
