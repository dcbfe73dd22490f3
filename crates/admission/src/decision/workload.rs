//! The rows for workloads and custom objects: each records its owner, in bytes that change only when it changes anyway.

use groupd_core::yunikorn::UserInfo;

use super::{
    choice::{Choice, Claim, choose, refuse},
    context::Context,
    facts::Stop,
    login, operator,
    outcome::{Decision, Denial},
    stamp::{fitting, user_of},
    submitter::{self, Subject},
};
use crate::{
    RETRY,
    annotation::Annotation,
    kinds::{Edit, Kind},
    kubernetes::Reference,
    lasting::Owned,
    rule::Rule,
    settings::{OnEdit, Scope, TemplateGroups},
    trust::{Submitter, any_matches},
};

const FEWER_GROUPS: &str = "at login, or to set `template_groups = \"drop\"`";

/// What becomes of the record of the owner.
pub(super) enum Record {
    /// It stays as it is stored, or absent.
    Kept,
    /// `None` leaves the object without one.
    New(Option<String>),
}

/// The owner that a request leaves on its object.
pub(super) struct Verdict {
    pub(super) record: Record,
    /// The value of the parent annotation, if the request changes it.
    pub(super) parent: Option<String>,
    pub(super) decision: Decision,
}

struct Decider<'a> {
    context: &'a Context<'a>,
    kind: &'a Kind,
    subject: Subject<'a>,
    submitter: Submitter<'a>,
    claim: Option<Claim<'a>>,
    /// The stored owner, if it counts.
    stored: Option<&'a str>,
    decision: Decision,
}

pub(super) fn decide<'a>(
    context: &'a Context<'a>,
    kind: &'a Kind,
    subject: Subject<'a>,
    edit: Edit,
) -> Result<Verdict, Stop> {
    let Subject { holder, before, .. } = subject;
    let is_as_stored = |annotation| {
        let sent = holder.annotation(annotation);
        sent.is_none() || before.is_some_and(|before| before.annotation(annotation) == sent)
    };
    // Scaling and the like need not wait for the API server to say who is asking.
    if before.is_some()
        && edit == Edit::None
        && [Annotation::Stamp, Annotation::Owner, Annotation::OwnerSeal].into_iter().all(is_as_stored)
    {
        return Ok(Verdict {
            record: Record::Kept,
            parent: None,
            decision: Decision::allow(Rule::TemplateUnchanged),
        });
    }
    let mut submitter = submitter::of(context, subject)?;
    if context.settings.template_groups == TemplateGroups::Drop {
        submitter.groups = &[];
    }
    submitter::check_name(context, &submitter)?;
    let (stored, claim) = if kind.is_custom() {
        let [owner, seal] = [Annotation::Owner, Annotation::OwnerSeal].map(|it| before?.annotation(it));
        let stored = owner
            .filter(|_| matches!(context.owner_seal(kind).map(|it| it.open(owner, seal)), Ok(Owned::By(_))));
        // A trusted editor does not vouch for what was planted before.
        let is_planted =
            stored.is_none() && is_as_stored(Annotation::Owner) && is_as_stored(Annotation::OwnerSeal);
        let stamp = Claim::at(Annotation::Stamp, holder).filter(|stamp| {
            let is_new = before.is_none_or(|before| before.stamp() != Some(stamp.text));
            submitter.may_name() && (is_new || user_of(Some(stamp.text)) == user_of(stored))
        });
        let owner = Claim::at(Annotation::Owner, holder).filter(|_| !is_planted);
        (stored, owner.or(stamp))
    } else {
        (before.and_then(|before| before.stamp()), Claim::of(holder, before, &submitter))
    };
    let decision = Decision::allow(Rule::NotApplicable);
    let mut decider = Decider { context, kind, subject, submitter, claim, stored, decision };
    let record = decider.decide(edit)?;
    let Decider { submitter, mut decision, stored, .. } = decider;
    let acting = submitter.acting.filter(|acting| matches!(record, Record::New(_)) && acting.via.is_some());
    // Or the operator's next edit would hand the new owner's work back to the parent's.
    let left = || {
        let is_taken = matches!(&record, Record::New(owner) if user_of(owner.as_deref()) != user_of(stored));
        Some(context.parent(before.filter(|_| is_taken)?.annotation(Annotation::Parent))?.left())
    };
    let parent = acting.as_ref().and_then(|acting| acting.parent.clone()).or_else(left).zip(context.keys);
    let parent = parent.map(|(parent, keys)| parent.write(keys, &context.request.namespace));
    decision.via = acting.and_then(|acting| acting.via);
    Ok(Verdict { record, parent, decision })
}

impl Decider<'_> {
    fn decide(&mut self, edit: Edit) -> Result<Record, Stop> {
        let (settings, submitter) = (self.context.settings, &self.submitter);
        let is_parents_operator = submitter.acts_by(Rule::Operator);
        Ok(match (self.subject.before, self.stored) {
            // Its pods then fare as those of its parent would.
            (None, _) if self.kind.is_custom() && submitter.unowned_parent.is_some() => {
                self.decision.rule = Rule::Operator;
                Record::New(None)
            }
            (None, _) => self.create()?,
            _ if self.kind.is_job() => self.keep(Rule::TemplateUnchanged),
            _ if edit == Edit::Spec && is_parents_operator => self.create()?,
            _ if is_parents_operator || self.is_its_operator()? => self.keep(Rule::Operator),
            _ if edit == Edit::None => self.unchanged()?,
            _ if !submitter.is_inherited() && any_matches(&settings.keep_owner, submitter.name) => {
                self.keep(Rule::KeepOwner)
            }
            // With no owner on record, even `creator` has only the submitter to go by.
            (_, None) => self.create()?,
            _ if settings.on_edit == OnEdit::Creator => self.keep(Rule::Creator),
            (_, Some(owner)) => self.edit(owner)?,
        })
    }

    fn is_its_operator(&self) -> Result<bool, Stop> {
        if !self.kind.is_custom() || self.submitter.is_inherited() || self.submitter.acts_by(Rule::Owner) {
            return Ok(false);
        }
        let (object, request) = (self.subject.object, self.context.request);
        let coordinates = [&*request.namespace, object.namespaced_name().1, object.uid()];
        let reference = Reference::to_custom(self.kind, object.api_version(), coordinates);
        reference.map_or(Ok(false), |reference| operator::operates(self.context, self.kind, &reference))
    }

    fn choose(&self) -> Result<Choice, Denial> {
        let label = self.subject.holder.label().filter(|_| !self.kind.is_custom());
        choose(self.context, &self.submitter, self.claim, label)
    }

    fn create(&mut self) -> Result<Record, Stop> {
        let choice = self.choose()?;
        if let Some(claimed) = &choice.claimed {
            refuse(self.context.settings, &self.submitter, claimed, &mut self.decision)?;
        }
        self.record(choice).map(Record::New)
    }

    /// As a creation, except that an editor cannot be blamed for sending the stamp that was there.
    fn edit(&mut self, owner: &str) -> Result<Record, Stop> {
        let record = if self.claim.is_some_and(|claim| claim.text == owner) {
            let choice = self.choose().or_else(|_| Choice::submitter(Rule::Editor, &self.submitter))?;
            let rule = if choice.rule == Rule::Untrusted { Rule::Editor } else { choice.rule };
            Record::New(self.record(Choice { rule, warning: None, ..choice })?)
        } else {
            self.create()?
        };
        if let Record::New(stamp) = &record
            && let (Some(before), Some(after)) = (user_of(Some(owner)), user_of(stamp.as_deref()))
            && before != after
        {
            let what = if self.kind.is_custom() { "the spec" } else { "the pod template" };
            let effect = match self.context.settings.application_scope {
                Scope::Identity if self.subject.holder.has_gang() => {
                    ", in another application, for which YuniKorn will reserve a whole second gang"
                }
                Scope::Identity => ", in another application",
                _ => "",
            };
            let warning =
                format!("{what} changed, so new pods run as {after:?}, no longer as {before:?}{effect}");
            self.decision.warnings.push(warning);
        }
        if self.decision.rule == Rule::Submitter {
            self.decision.rule = Rule::Editor;
        }
        Ok(record)
    }

    /// Only someone who may name a user can replace the stored owner. Anyone may name themselves on a custom object,
    /// which is no more than an edit would do, and restarts nothing.
    fn unchanged(&mut self) -> Result<Record, Stop> {
        let may_adopt = self.kind.is_custom()
            && (self.stored.is_none() || self.context.settings.on_edit == OnEdit::Editor);
        if self.claim.is_some_and(|claim| Some(claim.text) != self.stored)
            && (self.submitter.may_name() || may_adopt)
        {
            let choice = self.choose()?;
            let is_own = matches!(choice.rule, Rule::Submitter | Rule::Owner | Rule::Inherit);
            if matches!(choice.rule, Rule::Trusted | Rule::Delegate) || (is_own && may_adopt) {
                let stamp = self.record(choice)?;
                let meaning = |stamp: Option<&str>| stamp.map(UserInfo::parse);
                // The same identity in other bytes would cause a rollout for nothing.
                if meaning(stamp.as_deref()) != meaning(self.stored) {
                    return Ok(Record::New(stamp));
                }
            }
        }
        Ok(self.keep(Rule::TemplateUnchanged))
    }

    fn keep(&mut self, rule: Rule) -> Record {
        if let Some(Claim { annotation, text }) = self.claim.filter(|_| rule != Rule::Operator)
            && let Some(claimed) = user_of(Some(text))
            && user_of(self.stored).as_ref() != Some(&claimed)
        {
            let key = annotation.key();
            self.decision.warnings.push(format!(
                "the annotation {key} names {claimed:?} and is ignored, because this update keeps the owner; remove it"
            ));
            self.decision.claimed = Some(claimed);
        }
        self.decision.rule = rule;
        Record::Kept
    }

    /// The text that records `choice`.
    fn record(&mut self, choice: Choice) -> Result<Option<String>, Stop> {
        let Context { settings, chain, facts, .. } = self.context;
        self.decision.rule = choice.rule;
        self.decision.warnings.extend(choice.warning);
        let Some(mut identity) = choice.identity else { return Ok(None) };
        // What comes from another object or from the settings has no login of its own.
        let has_login = self.submitter.acting.as_ref().is_none_or(|acting| acting.rule == Rule::Submitter)
            || choice.rule == Rule::Trusted;
        if settings.template_groups == TemplateGroups::Drop {
            identity.groups.clear();
        } else if has_login
            && chain
                .rename(&identity.user)
                .is_some_and(|user| login::may_overlap(chain, &user, &identity.groups))
        {
            let directory = facts.groups(&identity.user)?;
            if directory.partial {
                let message = format!(
                    "a provider failed, so groupd cannot tell which of your login's groups a directory may revoke. {RETRY}"
                );
                return Err(Denial::new(Rule::ChainUnavailable, message).into());
            }
            login::leave_out(chain, &mut identity.groups, directory);
        }
        let stamp = identity.to_json();
        // Whoever compares what is stored with what they sent, as GitOps does, must see no difference.
        let sent = self.subject.holder.annotation(self.kind.record());
        let sent = sent.filter(|sent| UserInfo::parse(sent).is_ok_and(|sent| sent == identity));
        Ok(Some(fitting(sent.map_or(stamp, str::to_owned), identity.groups.len(), FEWER_GROUPS)?))
    }
}
