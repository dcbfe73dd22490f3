//! The admission webhook's logic: an AdmissionReview goes in, and a decision with its patch comes out.
//!
//! Templates record who; pods get groups. A workload's pod template is stamped with its submitter as Kubernetes
//! authenticated them, and the chain runs only when a pod is created. So a pod's directory groups are always
//! current, and a change in the directory never causes a rollout. A custom object is stamped on its own metadata, and
//! what its operator makes for it gets that user.
//!
//! [`Policy::review`] reads the request, and hands it to the pure functions in `decision`. Those either decide, or
//! name an object to read from [`Kubernetes`] or an identity to resolve, and then decide on the answer. This crate
//! knows no transport.

mod annotation;
mod application;
mod chain_choice;
mod check;
mod containers;
mod decision;
mod environment;
mod inventory;
mod joining;
mod keys;
mod kinds;
mod kubernetes;
mod lasting;
mod memory;
mod message;
mod object;
mod owners;
mod patch;
mod pointer;
mod policy;
mod queues;
mod reply;
mod review;
mod rule;
mod settings;
mod trust;

pub use chain_choice::ChainChoice;
pub use inventory::{Handover, Listed, Ownership, Trusted};
pub use keys::read_secrets;
pub use kinds::Kind;
pub use kubernetes::{Account, Kubernetes, Reference, Resource, Right, Stored, Wanted};
pub use memory::{PARSING_BYTES, parsing_bytes};
pub use message::RETRY;
pub use policy::{AUDIT_TARGET, Policy, Reviewed};
pub use review::{Endpoint, Malformed};
pub use settings::Settings;
