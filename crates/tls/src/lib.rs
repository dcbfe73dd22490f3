//! Certificate files, and outbound TLS, which is the same for LDAP and for HTTP.
//!
//! [`trusting`] makes a client's configuration from a `ca_file`, and [`identity`] reads a client certificate.
//! Every certificate and key file is read by [`certificates`] and [`private_key`].
//! [`explain`] puts whatever rustls then objects to into words, each cause with its own remedy.

mod certificate;
mod failure;
mod files;
mod verifier;

pub use failure::{Explanation, Protocol, explain, hang_up};
pub use files::{certificates, identity, private_key};
pub use verifier::{trusting, trusting_roots, trusting_system};
