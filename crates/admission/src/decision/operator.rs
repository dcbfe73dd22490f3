//! Operators, and the custom objects that they work for.

use super::{context::Context, facts::Stop, outcome::Denial, stamp::user_of, submitter::Subject};
use crate::{
    annotation::Annotation,
    kinds::Kind,
    kubernetes::Reference,
    lasting::{Owned, Parent},
    object::OwnerReference,
    rule::Rule,
    trust::{Acting, Submitter, Trust, any_matches},
};

/// Each costs a read.
const MOST_PARENTS: usize = 16;

/// The custom object that an operator makes or changes something for.
pub(super) enum Served {
    Owned(Acting),
    /// It is older than groupd. The text names it.
    Unowned(String),
}

impl Served {
    fn user(&self) -> Option<&str> {
        match self {
            Self::Owned(acting) => Some(&acting.identity.user),
            Self::Unowned(_) => None,
        }
    }
}

/// Whether the submitter is the operator of this object. Users run pods under their namespace's accounts, so one of
/// those is an operator only if the kind lists it.
pub(super) fn operates(context: &Context<'_>, kind: &Kind, object: &Reference) -> Result<bool, Stop> {
    let login = &context.request.user_info;
    if any_matches(&kind.operators, &login.username) {
        return Ok(true);
    }
    let plural = kind.operated_like.as_ref().unwrap_or(&kind.plural).clone();
    let is_outsider = login.namespace().is_some_and(|own| own != object.namespace);
    Ok(is_outsider && context.facts.operates(&Reference { plural, ..object.clone() })?)
}

/// What the subject's ownerReferences name, if the submitter is its operator. Operators differ in which reference they
/// mark as controlling, and may pass on one that a user wrote. So all count, and they must agree.
pub(super) fn served(context: &Context<'_>, subject: Subject<'_>) -> Result<Option<Served>, Stop> {
    let (mut served, mut count) = (None::<Served>, 0);
    for owner in subject.object.owners() {
        let Some(kind) = context.kinds.custom(&owner.api_version, &owner.kind) else { continue };
        let coordinates = [&*context.request.namespace, &owner.name, &owner.uid];
        let Some(parent) = Reference::to_custom(kind, &owner.api_version, coordinates) else { continue };
        count += 1;
        if count > MOST_PARENTS {
            return Err(deny(format!(
                "it names over {MOST_PARENTS} custom objects as its owners; name fewer"
            )));
        }
        if context.keys.is_none()
            || !was_made_for(context, subject, owner)
            || !operates(context, kind, &parent)?
        {
            continue;
        }
        let this = read(context, kind, &parent)?;
        if served.as_ref().is_some_and(|earlier| earlier.user() != this.user()) {
            return Err(deny(format!(
                "its ownerReferences name objects of different users, the {parent} among them; remove the \
                 references that you wrote"
            )));
        }
        served.get_or_insert(this);
    }
    Ok(served)
}

/// Anyone can point a reference of their own object at another's, and wait for the operator to edit it. So a stored
/// object follows a parent only if the operator made it: by groupd's record, or else by its stamp. An operator that is
/// still a delegate could name the user anyway, and has stamped its older children so.
fn was_made_for(context: &Context<'_>, subject: Subject<'_>, owner: &OwnerReference<'_>) -> bool {
    let Some(before) = subject.before else { return true };
    let is_template = !std::ptr::eq(subject.object, subject.holder);
    match context.parent(before.annotation(Annotation::Parent)) {
        Some(parent) => *parent.uid == *owner.uid,
        None => {
            let submitter = Submitter::of(context.request, context.settings);
            let is_its_own = is_template && user_of(before.stamp()).as_deref() == Some(submitter.name);
            is_its_own || matches!(submitter.trust, Trust::Delegate(_))
        }
    }
}

fn read(context: &Context<'_>, kind: &Kind, reference: &Reference) -> Result<Served, Stop> {
    let stored = context.facts.get(reference, "whom its operator works for")?;
    let stored = stored.ok_or_else(|| deny(format!("it is made for the {reference}, which is gone")))?;
    let [owner, seal, above] =
        [Annotation::Owner, Annotation::OwnerSeal, Annotation::Parent].map(|it| stored.annotation(it));
    match context.owner_seal(kind)?.open(owner, seal) {
        Owned::By(identity) => {
            let is_service = kind.is_service || context.parent(above).is_some_and(|above| above.is_service);
            Ok(Served::Owned(Acting {
                via: Some(reference.to_string()),
                makes_jobs: Some(!is_service),
                parent: Some(Parent { uid: reference.uid.clone(), is_service }),
                ..Acting::new(Rule::Operator, identity)
            }))
        }
        Owned::Unstamped => Ok(Served::Unowned(reference.to_string())),
        Owned::Unproven => Err(deny(format!(
            "the owner of the {reference} was not sealed with groupd's key; an administrator can restore the key, or \
             give the object an owner again as `groupd audit` shows"
        ))),
    }
}

fn deny(message: String) -> Stop {
    Denial::new(Rule::Operator, message).into()
}
