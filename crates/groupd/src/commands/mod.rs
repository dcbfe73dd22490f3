//! The commands other than `serve`, one module each.
//!
//! A command returns whether what it tried went well, which makes exit status 0 or 1. An error means that it
//! could not try, for bad usage or configuration, and makes exit status 2.

pub(crate) mod audit;
pub(crate) mod cache;
pub(crate) mod check;
pub(crate) mod doctor;
pub(crate) mod healthcheck;
pub(crate) mod import;
mod input;
pub(crate) mod lint;
mod local;
pub(crate) mod output;
pub(crate) mod queues;
pub(crate) mod resolve;
pub(crate) mod status;
pub(crate) mod test;
pub(crate) mod why;

/// Whether the lookup, probe or test went well.
pub(crate) type Verdict = anyhow::Result<bool>;

/// Whether it can be a namespace's name, and so stays one step of a URL.
fn is_namespace(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
}
