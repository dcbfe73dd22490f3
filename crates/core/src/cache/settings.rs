//! The settings of the cache.

use std::{path::PathBuf, time::Duration};

use bytesize::ByteSize;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::setup::Setup;

/// The cache of directories' answers.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CacheSettings {
    /// How long a directory's answer is used.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub ttl: Duration,
    /// How long a user counts as unknown or disabled.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub negative_ttl: Duration,
    /// The oldest answer used in an outage; `"0s"` for none.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub max_stale: Duration,
    /// The size of the whole cache.
    #[schemars(with = "serde_json::Value")]
    pub max_memory: ByteSize,
    /// Where the cache is saved across restarts.
    pub snapshot_file: Option<PathBuf>,
    /// How often the cache is saved.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub snapshot_interval: Duration,
    /// A URL whose host resolves to every replica.
    pub peers: Option<String>,
    /// The CA of the replicas' certificate.
    pub peers_ca_file: Option<PathBuf>,
}

impl Default for CacheSettings {
    fn default() -> Self {
        Self {
            ttl: Duration::from_secs(300),
            negative_ttl: Duration::from_secs(30),
            max_stale: Duration::from_secs(3600),
            max_memory: ByteSize::mib(256),
            snapshot_file: None,
            snapshot_interval: Duration::from_secs(60),
            peers: None,
            peers_ca_file: None,
        }
    }
}

impl CacheSettings {
    /// Reports values that cannot be meant.
    pub fn check(&self, setup: &mut Setup<'_>) {
        if self.max_memory < ByteSize::kib(64) {
            setup
                .problem("max_memory", "it must be at least 64KiB; write it with a unit, such as \"256MiB\"");
        }
        if self.snapshot_interval.is_zero() {
            setup.problem(
                "snapshot_interval",
                "it must be above zero; remove `snapshot_file` to write no snapshot",
            );
        }
        if !self.max_stale.is_zero() && self.max_stale <= self.ttl {
            setup.warn(
                "max_stale",
                "it is not above `ttl`, so cached groups will not bridge an outage; raise it",
            );
        }
    }

    pub(crate) fn lifetimes(&self) -> Lifetimes {
        Lifetimes { ttl: self.ttl, negative_ttl: self.negative_ttl, max_stale: self.max_stale }
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Lifetimes {
    pub(super) ttl: Duration,
    pub(super) negative_ttl: Duration,
    pub(super) max_stale: Duration,
}

impl Lifetimes {
    /// The age past which an answer is of no use.
    pub(crate) fn longest(&self) -> Duration {
        self.ttl.max(self.negative_ttl).max(self.max_stale)
    }
}
