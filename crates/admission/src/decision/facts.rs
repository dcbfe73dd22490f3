//! What a decision has been told, and how it asks for more.

use std::sync::Arc;

use groupd_core::{Answer, Error, UserName, provider::Failure};

use super::outcome::Denial;
use crate::{
    RETRY,
    kubernetes::{Reference, Stored},
    rule::Rule,
};

/// Why there is no decision yet, or none but a denial.
pub(crate) enum Stop {
    Denied(Denial),
    /// Find this out, add it to the [`Facts`], and decide again.
    Needs(Box<Need>),
}

pub(crate) enum Need {
    Object(Reference),
    /// Whether the submitter has an operator's rights over this object.
    Operator(Reference),
    /// The groups that this user has without any login.
    Groups(UserName),
}

/// Why the chain gave no answer.
pub(crate) enum Unresolved {
    Failed(Error),
    /// It was still running when the API server had to be answered.
    Late,
}

impl From<Denial> for Stop {
    fn from(denial: Denial) -> Self {
        Self::Denied(denial)
    }
}

type Read<T> = (Reference, Result<T, String>);

#[derive(Default)]
pub(crate) struct Facts {
    pub(crate) objects: Vec<Read<Option<Arc<Stored>>>>,
    pub(crate) operators: Vec<Read<bool>>,
    /// A review is about one user.
    pub(crate) groups: Option<Result<Answer, Unresolved>>,
}

impl Facts {
    /// The object, unless it is gone or another has taken its name. `purpose` says what it would tell.
    pub(super) fn get(&self, reference: &Reference, purpose: &str) -> Result<Option<&Stored>, Stop> {
        let failure = || format!("read the {reference}, which tells {purpose}");
        let found = known(&self.objects, reference, Need::Object, failure)?;
        Ok(found.as_deref().filter(|found| found.uid == reference.uid))
    }

    pub(super) fn operates(&self, reference: &Reference) -> Result<bool, Stop> {
        let failure = || format!("tell whether this account is the operator of the {reference}");
        known(&self.operators, reference, Need::Operator, failure).copied()
    }

    pub(super) fn groups(&self, user: &UserName) -> Result<&Answer, Stop> {
        let answer = self.groups.as_ref().ok_or_else(|| Stop::Needs(Box::new(Need::Groups(user.clone()))))?;
        Ok(answer.as_ref().map_err(|cause| cause.denial(user))?)
    }
}

fn known<'a, T>(
    reads: &'a [Read<T>],
    reference: &Reference,
    need: fn(Reference) -> Need,
    failure: impl Fn() -> String,
) -> Result<&'a T, Stop> {
    match reads.iter().find(|(known, _)| known == reference) {
        None => Err(Stop::Needs(Box::new(need(reference.clone())))),
        Some((_, Ok(found))) => Ok(found),
        Some((_, Err(cause))) => {
            Err(Denial::new(Rule::ApiUnavailable, format!("groupd cannot {}: {cause}", failure())).into())
        }
    }
}

impl Unresolved {
    pub(super) fn denial(&self, user: &str) -> Denial {
        let (rule, cause) = match self {
            Self::Late => (
                Rule::ChainUnavailable,
                format!("the chain did not answer within the webhook's time-out. {RETRY}"),
            ),
            Self::Failed(error @ Error::Provider { cause, .. }) if cause.kind() != Failure::Unusable => {
                (Rule::ChainUnavailable, format!("{error}. {RETRY}"))
            }
            Self::Failed(error) => (Rule::ChainRefused, error.to_string()),
        };
        Denial::new(rule, format!("the groups of {user:?} cannot be resolved: {cause}"))
    }
}
