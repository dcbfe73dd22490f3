//! The rows for a new pod: its identity, its login groups and its application.

use groupd_core::{
    Answer, GroupName, Request, UserName,
    yunikorn::{LOGIN_GROUPS_ANNOTATION, UserInfo},
};
use serde::Serialize;

use super::{
    choice::{Choice, Claim, choose, refuse, warn_if_rejected},
    context::Context,
    facts::{Stop, Unresolved},
    login,
    outcome::{Decision, Denial},
    placeholder,
    seal::Sealed,
    selector,
    stamp::{fitting, user_of},
    submitter::{self, Subject},
};
use crate::{
    annotation::Annotation,
    application::{APP_ID, LEGACY_ID, ScopeInputs, is_plain, without_suffix},
    kinds::Edit,
    kubernetes::Stored,
    object::Object,
    patch::Patch,
    rule::Rule,
    trust::{Submitter, Trust},
};

/// With the identity, this leaves room for other annotations.
const LOGIN_GROUPS_BYTES: usize = 32 * 1024;

/// A decision, or a pod whose decision waits for the chain.
#[expect(
    clippy::large_enum_variant,
    reason = "it is matched at once, and the large variant is the usual one"
)]
pub(crate) enum Step<'a> {
    Decided(Decision),
    Resolve(NewPod<'a>),
}

/// A pod that is being created, and waits for the chain's answer to `lookup`.
pub(crate) struct NewPod<'a> {
    pub(crate) lookup: Request,
    submitter: Submitter<'a>,
    claimed: Option<(UserName, Annotation)>,
    draft: Draft<'a>,
}

/// A new pod's decision so far.
struct Draft<'a> {
    context: Context<'a>,
    pod: &'a Object<'a>,
    patch: Patch<'a>,
    /// The workload that must still find it by its labels.
    controller: Option<&'a Stored>,
    decision: Decision,
}

pub(super) fn create<'a>(context: Context<'a>, pod: &'a Object<'a>) -> Result<Step<'a>, Stop> {
    let submitter = submitter::of(&context, Subject { object: pod, holder: pod, before: None })?;
    let (is_scoped, mut patch) = (context.scopes(pod), Patch::of(pod));
    if is_scoped && matches!(submitter.trust, Trust::Scheduler) {
        let decision = placeholder::create(&context, pod, &mut patch)?;
        return Ok(Step::Decided(seal(&context, pod, patch, decision)));
    }
    let Choice { rule, identity, warning, claimed } =
        choose(&context, &submitter, Claim::of(pod, None, &submitter), pod.label())?;
    let is_restored = rule == Rule::Trusted && submitter.is_external && pod.login_groups().is_some();
    let is_job = if is_restored {
        pod.annotation(Annotation::Job).is_some()
    } else {
        is_job(&context, &submitter, pod)
    };
    patch.set(Annotation::Job, is_job.then_some("true"));
    // A restore would believe it.
    if user_of(pod.annotation(Annotation::Owner)).as_deref() != identity.as_ref().map(|it| it.user.as_str()) {
        patch.set(Annotation::Owner, None);
    }
    let controller =
        if is_scoped && submitter.is_controller { selector::controller(&context, pod)? } else { None };
    let via = submitter.acting.as_ref().and_then(|acting| acting.via.clone());
    let decision = Decision { via, warnings: warning.into_iter().collect(), ..Decision::allow(rule) };
    let mut draft = Draft { context, pod, patch, controller, decision };
    let Some(mut identity) = identity else {
        return Ok(Step::Decided(draft.join_application(pod.label().unwrap_or_default(), &[])?));
    };
    if rule == Rule::Scheduler {
        let groups: Vec<&GroupName> = identity.groups.iter().collect();
        return Ok(Step::Decided(draft.stamp(&identity.user, &groups, &identity.groups)?));
    }
    if let Some(recorded) = pod.login_groups().filter(|_| is_restored) {
        identity.groups = restored_login_groups(&context, recorded, &identity)?;
    }
    if submitter.is_controller && *identity.user == *submitter.name && claimed.is_none() {
        draft.decision.warnings.push(
            "this pod runs as its controller, because its template is older than groupd and records no user; \
             re-create the workload or change its template"
                .to_owned(),
        );
    }
    let mut lookup = Request::for_user(identity.user);
    lookup.is_renamed = submitter.is_inherited();
    lookup.groups = Some(identity.groups);
    Ok(Step::Resolve(NewPod { lookup, submitter, claimed, draft }))
}

/// Whether the pod does one user's work, and so may act for them. Any other may serve many.
fn is_job(context: &Context<'_>, submitter: &Submitter<'_>, pod: &Object<'_>) -> bool {
    if let Some(makes_jobs) = submitter.acting.as_ref().and_then(|acting| acting.makes_jobs) {
        return makes_jobs;
    }
    let Some(controller) = pod.controller() else { return !matches!(submitter.trust, Trust::Scheduler) };
    submitter.is_controller
        && match context.parent(pod.annotation(Annotation::Parent)) {
            Some(parent) => !parent.is_service,
            None => &*controller.kind == "Job",
        }
}

/// The stamp of a pod from a backup holds directory groups too, which must not come back as login groups.
fn restored_login_groups(
    context: &Context<'_>,
    recorded: &str,
    stamp: &UserInfo,
) -> Result<Vec<GroupName>, Denial> {
    let recorded: Vec<GroupName> = serde_json::from_str(recorded).map_err(|error| {
        let message = format!(
            r#"the {LOGIN_GROUPS_ANNOTATION} annotation is unusable ({error}); write it as ["data-eng"], or remove it"#
        );
        Denial::new(Rule::MalformedIdentity, message)
    })?;
    Ok(context.chain.asserted_among(&recorded, &stamp.groups))
}

impl NewPod<'_> {
    /// The lookup that tells which of the login groups a directory gives too, if any could be among them.
    pub(crate) fn lookup_without_login(&self) -> Option<Request> {
        let (Request { user, groups, is_renamed, .. }, chain) = (&self.lookup, self.draft.context.chain);
        let (user, groups) = user.as_ref().zip(groups.as_ref())?;
        let renamed = if *is_renamed { user.clone() } else { chain.rename(user)? };
        login::may_overlap(chain, &renamed, groups).then(|| {
            let mut lookup = Request::for_user(renamed);
            lookup.is_renamed = true;
            lookup
        })
    }

    /// Decides on what the chain said, with the login and, in `directory`, without.
    pub(crate) fn finish(
        self,
        answer: Result<&Answer, &Unresolved>,
        directory: Option<&Answer>,
    ) -> Result<Decision, Denial> {
        let Self { lookup, submitter, claimed, mut draft } = self;
        let Draft { context, decision, .. } = &mut draft;
        let answer = answer.map_err(|cause| cause.denial(lookup.user.as_deref().unwrap_or_default()))?;
        match claimed {
            // A fetched pod names its submitter as the chain's `user` rules renamed them.
            Some((claimed, _)) if claimed == answer.user => decision.rule = Rule::Submitter,
            Some(claimed) => refuse(context.settings, &submitter, &claimed, decision)?,
            None => {}
        }
        let user = &answer.user;
        if answer.stale {
            decision.warnings.push(format!(
                "a directory is unavailable, so the groups of {user:?} are the last known ones and may be out of date"
            ));
        }
        if answer.partial {
            decision.warnings.push(format!(
                "a provider failed, so groups of {user:?} may be missing; if a queue refuses the pod, create it again later"
            ));
        }
        warn_if_rejected(user, decision);
        let groups: Vec<&GroupName> = answer.groups.iter().collect();
        let mut login =
            context.chain.asserted_among(&lookup.groups.unwrap_or_default(), groups.iter().copied());
        if let Some(directory) = directory {
            login::leave_out(context.chain, &mut login, directory);
        }
        draft.stamp(user, &groups, &login)
    }
}

impl Draft<'_> {
    /// Records the user with all their `groups`, and apart from them the `login` groups that counted.
    fn stamp(mut self, user: &str, groups: &[&GroupName], login: &[GroupName]) -> Result<Decision, Denial> {
        #[derive(Serialize)]
        struct Stamp<'a> {
            user: &'a str,
            groups: &'a [&'a GroupName],
        }

        // Strings and lists of strings always serialise.
        let stamp = serde_json::to_string(&Stamp { user, groups }).unwrap_or_default();
        let stamp = fitting(stamp, groups.len(), "with `keep` or `drop` in the chain's `groups` rules")?;
        let mut recorded = serde_json::to_string(login).unwrap_or_default();
        if recorded.len() > LOGIN_GROUPS_BYTES {
            recorded = "[]".to_owned();
            self.decision.warnings.push(
                "your login groups take over 32 KiB, so this pod does not record them apart: the pods that it creates \
                 and a restored copy will lack them. Ask an administrator to filter them"
                    .to_owned(),
            );
        }
        self.patch.set(Annotation::Stamp, Some(&stamp));
        self.patch.set(Annotation::LoginGroups, Some(&recorded));
        self.decision.identity = Some(stamp);
        self.join_application(user, groups)
    }

    /// Puts the pod into an application of its scope.
    fn join_application(self, user: &str, groups: &[&GroupName]) -> Result<Decision, Denial> {
        let Self { context, pod, mut patch, controller, decision } = self;
        let (namespace, asked) = (&*context.request.namespace, pod.application_id());
        let inputs = ScopeInputs { namespace, user, groups, queue: pod.queue().unwrap_or_default() };
        let mut application =
            context.scopes(pod).then(|| inputs.id(context.settings.application_scope, asked)).flatten();
        // A workload that is older than the setting would lose its pod to a new label.
        if controller.is_some_and(|it| it.selects_on_id) && application.as_deref() != asked {
            if asked.is_some_and(|id| without_suffix(id) != id) {
                return Err(selector::taken(pod));
            }
            application = None;
        }
        if let Some(id) = &application {
            patch.set(Annotation::Id, Some(id));
            // Spark and controllers select on the other labels, and only this one outranks the annotation.
            if pod.id_label().is_some() {
                patch.label(APP_ID, pod.id_label(), id);
            }
            // YuniKorn's controller has copied that label to this one. It warns of a pod on which they differ, so
            // they stay equal unless the id is one that somebody chose, and may select on.
            if let Some(copied) = pod.id_label().filter(|label| pod.legacy_id_label() == Some(label)) {
                let is_free =
                    is_plain(asked, namespace) && !controller.is_some_and(|it| it.selects_on_legacy_id);
                patch.label(LEGACY_ID, Some(copied), if is_free { id } else { without_suffix(copied) });
            }
        }
        Ok(seal(&context, pod, patch, Decision { application, ..decision }))
    }
}

fn sealed<'a>(
    context: &Context<'_>,
    pod: &'a Object<'a>,
    patch: &'a Patch<'a>,
    id: Option<&'a str>,
) -> Sealed<'a> {
    let application = context.scopes(pod).then(|| id.or(pod.application_id()).unwrap_or_default());
    Sealed { object: pod, holder: patch, label: pod.label(), application, edit: Edit::None }
}

fn seal(context: &Context<'_>, pod: &Object<'_>, mut patch: Patch<'_>, decision: Decision) -> Decision {
    if let Some(seal) = sealed(context, pod, &patch, decision.application.as_deref()).make(context) {
        patch.set(Annotation::Seal, Some(&seal));
    }
    Decision { patch: patch.changes, ..decision }
}

pub(super) fn verify(context: &Context<'_>, pod: &Object<'_>) -> Result<Decision, Denial> {
    sealed(context, pod, &Patch::of(pod), None).verify(context)
}
