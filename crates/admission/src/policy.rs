//! One review from start to end: read, decide, ask the chain, reply, and write the audit event.

use std::{path::PathBuf, sync::Arc};

use groupd_core::{Answer, Chain, GroupName, Request as Lookup, Resolver, setup::Setup};
use groupd_queues::{LiveApplication, Partition, Submission};
use tokio::time::{Instant, timeout_at};

use crate::{
    Account, Endpoint, Kubernetes, Malformed, Resource, Right, Settings,
    check::check,
    decision::{Context, Decision, Denial, Facts, Need, Step, Stop, Unresolved, decide},
    environment, joining,
    keys::Keys,
    kinds::Kinds,
    object::Object,
    queues, reply,
    review::{Request, Review},
    rule::Rule,
};

/// The target of the event that each review logs.
pub const AUDIT_TARGET: &str = "groupd::audit";

/// The reply to a review, and what to count it as.
#[derive(Debug)]
pub struct Reviewed {
    /// The AdmissionReview to send back.
    pub body: Vec<u8>,
    /// `allowed`, `patched` or `denied`; under `audit_only`, `would_patch` or `would_deny`.
    pub decision: &'static str,
    /// The row of the decision table that applied.
    pub rule: &'static str,
    /// Whether it has an audit event. A seal that holds adds nothing to the event of the review that made it.
    pub is_logged: bool,
    /// Whether the API server will store nothing.
    pub dry_run: bool,
    /// Whether the groups came from a stale answer.
    pub stale: bool,
    /// Whether groups may be missing.
    pub partial: bool,
}

/// The `[admission]` settings, checked and ready to judge reviews.
pub struct Policy {
    pub(crate) settings: Settings,
    pub(crate) kinds: Kinds,
    pub(crate) keys: Option<Keys>,
    secret_paths: Option<Keys>,
    kubernetes: Arc<dyn Kubernetes>,
    queues: Box<dyn Fn() -> Option<Arc<Partition>> + Send + Sync>,
    applications: Box<FindApplication>,
}

type FindApplication = dyn Fn(&str) -> Option<LiveApplication> + Send + Sync;

impl Policy {
    /// Applies the `ADMISSION_CONTROLLER_*` variables of `env` to `settings`, and checks the result. Problems go
    /// to `setup`, which is at the `admission` table; a policy that had any must not be used.
    pub fn new(
        mut settings: Settings,
        env: &dyn Fn(&str) -> Option<String>,
        resolver: &Resolver,
        kubernetes: Arc<dyn Kubernetes>,
        setup: &mut Setup<'_>,
    ) -> Self {
        environment::apply(&mut settings, env, setup);
        check(&settings, resolver, setup);
        let mut open = |key: &str, path: &Option<PathBuf>| {
            let keys = Keys::open(setup.path(path.as_ref()?));
            setup.take(key, keys)
        };
        Self {
            keys: open("key_file", &settings.key_file),
            secret_paths: open("secret_path_file", &settings.secret_path_file),
            kinds: Kinds::new(&settings.workloads, setup),
            settings,
            kubernetes,
            queues: Box::new(|| None),
            applications: Box::new(|_| None),
        }
    }

    /// What these settings have it ask of the API server.
    pub fn rights(&self) -> Vec<Right> {
        let right =
            |verb, group: &str, plural: &str| Right { verb, group: group.into(), plural: plural.into() };
        let controllers = Resource::CONTROLLERS.iter().filter(|_| self.settings.scopes_applications());
        let own = [&Resource::POD].into_iter().chain(controllers);
        let mut rights: Vec<Right> = own.map(|kind| right("get", kind.group(), kind.plural)).collect();
        if self.settings.key_file.is_some() {
            rights.push(right("create", "authorization.k8s.io", "subjectaccessreviews"));
            let custom = self.kinds.iter().filter(|kind| kind.is_custom());
            rights.extend(custom.map(|kind| right("get", &kind.group, &kind.plural)));
        }
        rights
    }

    /// Whether [`Endpoint::Mutate`] is served with this after its path. It tells of users, so with
    /// `secret_path_file` it is served only to whoever knows that.
    pub fn mutates_at(&self, secret: Option<&str>) -> bool {
        match (&self.secret_paths, secret) {
            (Some(paths), Some(secret)) => paths.contain(secret),
            (None, None) => true,
            _ => false,
        }
    }

    /// The key of each file that it follows, and why that cannot be used as it is now.
    pub fn file_problems(&self) -> impl Iterator<Item = (&'static str, Option<String>)> {
        let files = [("admission.key_file", &self.keys), ("admission.secret_path_file", &self.secret_paths)];
        files.into_iter().filter_map(|(key, file)| Some((key, file.as_ref()?.problem())))
    }

    /// Has it warn of pods that would not get their queue. `queues` gives YuniKorn's configuration if that is known,
    /// and must not block.
    #[must_use]
    pub fn with_queues(self, queues: impl Fn() -> Option<Arc<Partition>> + Send + Sync + 'static) -> Self {
        Self { queues: Box::new(queues), ..self }
    }

    /// Has it keep pods from joining an application in a queue that their user has lost. `find` must not block.
    #[must_use]
    pub fn with_applications(
        self,
        find: impl Fn(&str) -> Option<LiveApplication> + Send + Sync + 'static,
    ) -> Self {
        Self { applications: Box::new(find), ..self }
    }

    /// What a prediction that has no namespace must add, if the chain depends on that.
    pub fn chain_caveat(&self) -> Option<String> {
        let Settings { chain, namespace_chains, .. } = &self.settings;
        let caveat =
            || format!("no namespace was given: this is by chain {chain}, and some namespaces have another");
        namespace_chains.iter().any(|entry| entry.chain != *chain).then(caveat)
    }

    /// Whether the pods of some namespace get the chain of this name.
    pub fn uses_chain(&self, name: &str) -> bool {
        self.settings.chain == name || self.settings.namespace_chains.iter().any(|entry| entry.chain == name)
    }

    /// Answers one AdmissionReview, and logs the decision. What is still running at `deadline` is a denial.
    pub async fn review(
        &self,
        endpoint: Endpoint,
        body: &[u8],
        resolver: &Resolver,
        deadline: Instant,
    ) -> Result<Reviewed, Malformed> {
        let Review { request, fault } = Request::read(body)?;
        let mut answer = None;
        let decided = match fault {
            Some(fault) => Err(Denial::malformed(fault)),
            None => self.decide(endpoint, &request, body, resolver, deadline, &mut answer).await,
        };
        let decision = decided.unwrap_or_else(Decision::from);
        let reviewed = Reviewed {
            body: reply::write(&request.uid, &decision, self.settings.audit_only),
            decision: match (decision.denial.is_some(), !decision.patch.is_empty(), self.settings.audit_only)
            {
                (true, _, false) => "denied",
                (true, _, true) => "would_deny",
                (_, true, false) => "patched",
                (_, true, true) => "would_patch",
                _ => "allowed",
            },
            rule: decision.rule.as_str(),
            is_logged: endpoint != Endpoint::Verify || decision.denial.is_some(),
            dry_run: request.dry_run.unwrap_or(false),
            stale: answer.as_ref().is_some_and(|answer| answer.stale),
            partial: answer.is_some_and(|answer| answer.partial),
        };
        if reviewed.is_logged {
            audit(endpoint, &request, &decision, &reviewed);
        }
        Ok(reviewed)
    }

    /// Gives the decision each fact that it asks for, and at last the chain's `answer` if it needs one.
    async fn decide(
        &self,
        endpoint: Endpoint,
        request: &Request<'_>,
        body: &[u8],
        resolver: &Resolver,
        deadline: Instant,
        answer: &mut Option<Answer>,
    ) -> Result<Decision, Denial> {
        let (Self { settings, kinds, .. }, keys) = (self, self.keys.as_ref());
        let chain = self.chain(&request.namespace, resolver);
        let chain = chain.map_err(|error| Denial::new(Rule::ChainRefused, error.to_string()))?;
        let mut facts = Facts::default();
        let pod = loop {
            let context = Context { settings, kinds, keys, chain, request, body, facts: &facts };
            let need = match decide(context, endpoint) {
                Ok(Step::Decided(mut decision)) => {
                    if let Some((template, partition)) = decision.template.take().zip((self.queues)()) {
                        let (namespace, bytes) = (&request.namespace, body.len());
                        let warning =
                            queues::for_workload(&partition, chain, namespace, template, bytes, deadline);
                        decision.warnings.extend(Box::pin(warning).await);
                    }
                    return Ok(decision);
                }
                Ok(Step::Resolve(pod)) => break pod,
                Err(Stop::Denied(denial)) => return Err(denial),
                Err(Stop::Needs(need)) => need,
            };
            Box::pin(self.learn(*need, request, chain, deadline, &mut facts)).await;
        };
        let resolved = resolve(chain, &pod.lookup, deadline).await;
        let directory = match pod.lookup_without_login() {
            Some(lookup) if resolved.is_ok() => Box::pin(resolve(chain, &lookup, deadline)).await.ok(),
            _ => None,
        };
        let mut decided = pod.finish(resolved.as_ref(), directory.as_ref());
        if let (Ok(decision), Ok(identity), Some(pod)) = (&mut decided, &resolved, &request.object)
            && let Some(partition) = (self.queues)().filter(|_| pod.is_for_yunikorn())
        {
            match self.queue_warning(&partition, (chain, identity), request, pod, decision, deadline).await {
                Ok(warning) => decision.warnings.extend(warning),
                Err(denial) => decided = Err(denial),
            }
        }
        if let (Ok(decision), Some(pod)) = (&mut decided, &request.object) {
            queues::keep_warnings(pod, decision);
        }
        *answer = resolved.ok();
        decided
    }

    /// What is wrong with the queue of a new pod: that of the application which it joins, or else the predicted one.
    async fn queue_warning(
        &self,
        partition: &Partition,
        (chain, identity): (&Chain, &Answer),
        request: &Request<'_>,
        pod: &Object<'_>,
        decision: &Decision,
        deadline: Instant,
    ) -> Result<Option<String>, Denial> {
        let namespace = &*request.namespace;
        let predicted =
            || queues::for_pod(partition, (chain, identity), namespace, pod.queue(), &|| pod.asks());
        let id = decision.application.as_deref().or(pod.application_id());
        let Some((id, live)) = id.and_then(|id| Some((id, (self.applications)(id)?))) else {
            return Ok(predicted());
        };
        let check = |identity: &Answer| joining::check(partition, (id, &live), identity, request, decision);
        let joined = match check(identity) {
            Ok(warning) => warning,
            // They may have gained the group since this replica asked.
            Err(_) => check(&Box::pin(afresh(chain, identity, request, deadline)).await)?,
        };
        // A pod that joins an application is not placed, so the prediction may not be about its queue.
        let would_land_there = || {
            let submission = Submission::new(identity, Some(namespace), pod.queue());
            partition.report(submission).lands_in.flatten().as_deref() == Some(&*live.queue)
        };
        Ok(joined.or_else(|| predicted().filter(|_| would_land_there())))
    }

    async fn learn(
        &self,
        need: Need,
        request: &Request<'_>,
        chain: &Chain,
        deadline: Instant,
        facts: &mut Facts,
    ) {
        let late = |_| "the API server did not answer within the webhook's time-out; try again".to_owned();
        match need {
            Need::Object(reference) => {
                let read = timeout_at(deadline, self.kubernetes.get(&reference)).await;
                facts.objects.push((reference, read.map_err(late).flatten()));
            }
            Need::Operator(reference) => {
                let login = &request.user_info;
                let groups = login.groups.iter().flatten().map(|group| group.to_string()).collect();
                let account = Account { name: login.username.to_string(), groups };
                let verdict = timeout_at(deadline, self.kubernetes.operates(&account, &reference)).await;
                facts.operators.push((reference, verdict.map_err(late).flatten()));
            }
            Need::Groups(user) => {
                facts.groups = Some(resolve(chain, &Lookup::for_user(user), deadline).await)
            }
        }
    }
}

async fn resolve(chain: &Chain, lookup: &Lookup, deadline: Instant) -> Result<Answer, Unresolved> {
    // A load that has reached the directory goes on, so the submitter's next try finds the answer cached.
    let answer = timeout_at(deadline, chain.resolve_before(lookup, deadline)).await;
    answer.map_err(|_| Unresolved::Late)?.map_err(Unresolved::Failed)
}

/// What the directories say now of the submitter, whose last answer was `known`. If they cannot say, it is stale.
async fn afresh(chain: &Chain, known: &Answer, request: &Request<'_>, deadline: Instant) -> Answer {
    let mut lookup = Lookup::for_user(known.user.clone());
    lookup.is_renamed = true;
    lookup.groups =
        Some(request.user_info.groups.iter().flatten().flat_map(|group| GroupName::new(group)).collect());
    let answer = timeout_at(deadline, chain.resolve_afresh(&lookup, deadline)).await;
    answer.ok().and_then(Result::ok).unwrap_or_else(|| Answer { stale: true, ..known.clone() })
}

fn audit(endpoint: Endpoint, request: &Request<'_>, decision: &Decision, reviewed: &Reviewed) {
    tracing::info!(
        target: AUDIT_TARGET,
        uid = &*request.uid,
        endpoint = endpoint.as_str(),
        operation = request.operation.as_str(),
        kind = &*request.kind.kind,
        subresource = Some(&*request.sub_resource).filter(|name| !name.is_empty()),
        namespace = &*request.namespace,
        name = request.name(),
        submitter = &*request.user_info.username,
        decision = reviewed.decision,
        rule = reviewed.rule,
        identity = decision.identity.as_deref(),
        application = decision.application.as_deref(),
        via = decision.via.as_deref(),
        claimed = decision.claimed.as_deref(),
        reason = decision.denial.as_deref(),
        // A controller shows its warnings to nobody.
        warnings = (!decision.warnings.is_empty()).then(|| decision.warnings.join(" | ")),
        dry_run = reviewed.dry_run.then_some(true),
        stale = reviewed.stale.then_some(true),
        partial = reviewed.partial.then_some(true),
        "admission decision"
    );
}
