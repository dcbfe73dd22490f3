//! From a username to groups, on one connection.
//!
//! LDAP answers with an empty result when it lacks an attribute or a matching rule, and when the account lacks
//! rights. So "no such user" and "no groups" are believed only after a second look.

mod account;
mod attributes;
mod blame;
mod doubts;
mod empty_result;
mod listing;
mod lookup;
mod member_of;
mod names;
mod namesakes;
mod naming;
mod reader;
mod rights;
mod search;
mod token_groups;
mod user;
mod visibility;
mod walk;

pub(crate) use self::{
    doubts::all_doubts,
    lookup::{LookupResult, Reply},
    reader::Reader,
    visibility::Visibility,
};
