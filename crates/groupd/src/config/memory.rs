//! The term of the bound on memory that follows from the providers.

use bytesize::MIB;
use groupd_core::{Resolver, SourceSettings};
use serde_json::Value;

/// The names of SIDs or DNs that a directory remembers.
const NAMES: u64 = 16 * MIB;
/// The largest reply that is read over HTTP, and ample for the entries of the most groups that a user may have.
const REPLY: u64 = 8 * MIB;

/// What the directories may hold beside their cached answers.
pub(super) fn directories(written: &Value, resolver: &Resolver) -> u64 {
    let calls = |name: &str| {
        let set = &written["providers"][name]["max_concurrency"];
        // The environment gives a number as text.
        let set = set.as_u64().or_else(|| set.as_str()?.parse().ok());
        set.unwrap_or(SourceSettings::default().max_concurrency.into())
    };
    let directories = resolver.sources().iter().filter(|source| source.timings().is_some());
    directories.map(|source| NAMES + calls(source.name()) * REPLY).sum()
}
