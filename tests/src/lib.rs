//! What the end-to-end tests and benchmarks share: the daemon under test and launchers for real servers.
//!
//! Every server runs on loopback from a scratch folder, and is stopped by pid when its handle is dropped.

pub mod bench;
pub mod capped;
pub mod crowd;
pub mod daemon;
pub mod dns;
pub mod https;
pub mod keycloak;
pub mod kube;
pub mod manual;
pub mod pki;
pub mod process;
pub mod proxy;
pub mod samba;
pub mod slapd;
pub mod snapshot_file;
mod steps;
pub mod traffic;
pub mod usage;
pub mod webhook;

pub use daemon::{Daemon, LOG_FORMAT, Ran, Reply, Site};
pub use process::{Server, eventually, free_port, repository, tool};
pub use steps::Steps;
