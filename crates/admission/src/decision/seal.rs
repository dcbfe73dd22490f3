//! The short-lived seal that ties the two webhooks together.
//!
//! The mutating webhook tells of users, so its path is a secret. The API server shows the URL of a failing webhook to
//! the submitter, so that one must fail open. The verifying webhook then fails closed: it admits only what carries the
//! seal of this very request. It looks nothing up, and so has nothing to tell. It runs after all mutating webhooks,
//! so it also sees if one of those has changed an identity.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::{
    context::Context,
    outcome::{Decision, Denial},
};
use crate::{RETRY, annotation::Annotation, kinds::Edit, object::Object, patch::Patch, rule::Rule};

/// Twice what the API server gives a whole request, which leaves room for the nodes' clocks to differ.
const LIFE: Duration = Duration::from_secs(120);

/// What a seal says of the object that is to be stored.
pub(super) struct Sealed<'a> {
    pub(super) object: &'a Object<'a>,
    /// What has its identity, as it is after the patch.
    pub(super) holder: &'a Patch<'a>,
    pub(super) label: Option<&'a str>,
    /// A scoped pod's.
    pub(super) application: Option<&'a str>,
    pub(super) edit: Edit,
}

fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs())
}

impl Sealed<'_> {
    /// Many users' pods come from one account, so the calling pod and the owners count as the submitter too.
    fn with_parts<T>(&self, context: &Context<'_>, time: &str, then: impl FnOnce(&[&str]) -> T) -> T {
        let request = context.request;
        let pod = request.user_info.pod().unwrap_or_default();
        let mut parts = Vec::with_capacity(24);
        parts.extend(["review", time, &request.user_info.username, &pod[1], &request.namespace]);
        parts.extend([&*request.kind.group, &request.kind.kind, request.operation.as_str()]);
        parts.push(request.old_object.as_ref().map_or("", Object::uid));
        parts.push(if self.edit == Edit::None { "kept" } else { "edited" });
        // No annotation can hold a NUL and be read as an identity.
        parts.extend(Annotation::IDENTITY.map(|annotation| self.holder.get(annotation).unwrap_or("\0")));
        let has_stamp = self.holder.get(Annotation::Stamp).is_some();
        parts.extend([self.label.filter(|_| !has_stamp), self.application].map(|part| part.unwrap_or("\0")));
        parts.extend(self.object.owners().map(|owner| &*owner.uid));
        then(&parts)
    }

    /// The seal, if the verifying webhook will ask for one.
    pub(super) fn make(&self, context: &Context<'_>) -> Option<String> {
        let keys = context.keys.filter(|_| context.settings.seals_reviews())?;
        let time = now().to_string();
        Some(format!("{time}.{}", self.with_parts(context, &time, |parts| keys.seal(parts))))
    }

    pub(super) fn verify(&self, context: &Context<'_>) -> Result<Decision, Denial> {
        let seal = self.object.annotation(Annotation::Seal).and_then(|seal| seal.split_once('.'));
        let holds = seal.zip(context.keys).is_some_and(|((time, seal), keys)| {
            time.parse::<u64>().is_ok_and(|time| time.abs_diff(now()) <= LIFE.as_secs())
                && self.with_parts(context, time, |parts| keys.made(seal, parts))
        });
        if holds {
            return Ok(Decision::allow(Rule::Sealed));
        }
        let cause =
            if seal.is_some() { "another webhook changed its identity or application, or " } else { "" };
        let message = format!(
            "this {} lacks groupd's seal, because {cause}groupd's mutating webhook did not answer. {RETRY}",
            &*context.request.kind.kind
        );
        Err(Denial::new(Rule::Unsealed, message))
    }
}
