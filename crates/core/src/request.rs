//! What goes into a chain and what comes out.

use std::{collections::BTreeMap, time::Duration};

use secrecy::{ExposeSecret, SecretString};
use serde::Serialize;
use tokio::time::Instant;

use crate::{Error, GroupName, Groups, OnError, UserName, deadline::GRACE, limits};

/// What is asked about one user. Any of the parts may be there.
#[derive(Debug, Default, Clone)]
pub struct Request {
    /// The user, as the caller names them.
    pub user: Option<UserName>,
    /// Whether an earlier answer gave that name, so that the chain's `user` rules must not apply again.
    pub is_renamed: bool,
    /// Groups that the caller asserts. Only an annotation provider reads them.
    pub groups: Option<Vec<GroupName>>,
    /// A pod's annotations.
    pub annotations: Option<BTreeMap<String, String>>,
    /// A pod's labels.
    pub labels: Option<BTreeMap<String, String>>,
    /// An OIDC token.
    pub token: Option<SecretString>,
}

impl Request {
    /// A request that holds only a username.
    pub fn for_user(user: UserName) -> Self {
        Self { user: Some(user), ..Self::default() }
    }

    pub(crate) fn check_limits(&self) -> Result<(), Error> {
        let token = self.token.as_ref().map_or(0, |token| token.expose_secret().len());
        if token > limits::TOKEN_BYTES {
            let limit = limits::TOKEN_BYTES / 1024;
            return Err(Error::TooLarge(format!(
                "token: it is {token} bytes long; the limit is {limit} KiB"
            )));
        }
        let groups = self.groups.as_ref().map_or(0, Vec::len);
        if groups > limits::GROUPS_PER_USER {
            let limit = limits::GROUPS_PER_USER;
            return Err(Error::TooLarge(format!("groups: there are {groups}; the limit is {limit} a user")));
        }
        Ok(())
    }
}

/// How a request competes for a busy directory.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Priority {
    /// Queues, and is refused when the queue is full or too slow.
    Lookup,
    /// Queues however full the queue is, and for longer than a lookup. The caller bounds how many of these it has under way.
    Batch,
    /// Passes the queue of lookups, on capacity that they cannot use.
    Admission,
}

/// How a request waits for a directory.
#[derive(Clone, Copy)]
pub(crate) struct Urgency {
    pub(crate) priority: Priority,
    /// When its caller gives up.
    pub(crate) deadline: Option<Instant>,
    /// The time before that to leave for other directories, if the answer can do without this one.
    pub(crate) reserve: Duration,
    /// Whether it asks past the cache.
    pub(crate) is_afresh: bool,
}

impl Urgency {
    pub(crate) fn new(priority: Priority, deadline: Option<Instant>) -> Self {
        Self { priority, deadline, reserve: Duration::ZERO, is_afresh: false }
    }

    /// For a directory after which another may have to be asked.
    pub(crate) fn leaving_half(self) -> Self {
        let left = self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        Self { reserve: left.unwrap_or_default() / 2, ..self }
    }

    /// A directory that may be skipped is given up early enough for the others' answer to count.
    pub(crate) fn under(self, on_error: OnError) -> Self {
        if on_error != OnError::Skip {
            return self;
        }
        let deadline = self.deadline.map(|deadline| deadline - self.reserve - GRACE * 4);
        Self { deadline, reserve: Duration::ZERO, ..self }
    }
}

/// A user and their groups.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Answer {
    /// The user, after the chain's `user` rules.
    pub user: UserName,
    /// The groups; never empty.
    pub groups: Groups,
    /// Whether any provider knows the user.
    pub found: bool,
    /// Whether a provider failed and its last answer was used instead.
    pub stale: bool,
    /// Whether groups may be missing, because a provider was left out or a token could not hold them all.
    pub partial: bool,
    /// Whether directories were asked and none has the user, whatever a login or a file gave.
    #[serde(skip)]
    pub is_stranger: bool,
}

impl Answer {
    /// That of a known user, with nothing stale or missing.
    pub fn whole(user: UserName, groups: Groups) -> Self {
        Self { user, groups, found: true, stale: false, partial: false, is_stranger: false }
    }
}
