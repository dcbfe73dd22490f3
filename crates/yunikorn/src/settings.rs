//! The keys of `[yunikorn]`.

use std::{path::PathBuf, time::Duration};

use schemars::JsonSchema;
use serde::Deserialize;

/// Where YuniKorn's queues are read from.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The scheduler's REST API, of YuniKorn 1.6 or later.
    pub(crate) url: Option<String>,
    /// A file in place of `url`, without `why` or the use of limits.
    pub(crate) queues_file: Option<PathBuf>,
    /// YuniKorn's partition.
    pub(crate) partition: String,
    /// How often the scheduler is read.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub(crate) interval: Duration,
    /// How long the scheduler may take.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub(crate) timeout: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            url: None,
            queues_file: None,
            partition: "default".into(),
            interval: Duration::from_secs(10),
            timeout: Duration::from_secs(3),
        }
    }
}
