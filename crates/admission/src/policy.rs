//! One review from start to end: read, decide, ask the chain, reply, and write the audit event.

use groupd_core::{Answer, Priority, Resolver, setup::Setup};
use tokio::time::{Instant, timeout_at};

use crate::{
    AUDIT_TARGET, Endpoint, Malformed, Reviewed, Settings,
    check::check,
    decision::{Decision, Denial, Step, Unresolved, decide},
    environment,
    kinds::Kinds,
    reply,
    review::Request,
};

/// The `[admission]` settings, checked and ready to judge reviews.
pub struct Policy {
    settings: Settings,
    kinds: Kinds,
}

impl Policy {
    /// Applies the `ADMISSION_CONTROLLER_*` variables of `env` to `settings`, and checks the result. Problems go
    /// to `setup`, which is at the `admission` table; a policy that had any must not be used.
    pub fn new(
        mut settings: Settings,
        env: &dyn Fn(&str) -> Option<String>,
        resolver: &Resolver,
        setup: &mut Setup<'_>,
    ) -> Self {
        environment::apply(&mut settings, env, setup);
        check(&settings, resolver, setup);
        Self { kinds: Kinds::new(&settings.workloads, setup), settings }
    }

    /// Answers one AdmissionReview, and logs the decision. A chain that is still running at `deadline` is a denial.
    pub async fn review(
        &self,
        endpoint: Endpoint,
        body: &[u8],
        resolver: &Resolver,
        deadline: Instant,
    ) -> Result<Reviewed, Malformed> {
        let (request, fault) = Request::read(body)?;
        let step = match fault {
            Some(fault) => Err(Denial::malformed(fault)),
            None => decide((&self.settings, &self.kinds), endpoint, &request, body),
        };
        let (mut stale, mut partial) = (false, false);
        let decided = match step {
            Err(denial) => Err(denial),
            Ok(Step::Decided(decision)) => Ok(decision),
            Ok(Step::Resolve(pod)) => {
                let answer = self.resolve(&request.namespace, &pod.question, resolver, deadline).await;
                if let Ok(answer) = &answer {
                    (stale, partial) = (answer.stale, answer.partial);
                }
                pod.finish(answer.as_ref())
            }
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
            dry_run: request.dry_run.unwrap_or(false),
            stale,
            partial,
        };
        audit(endpoint, &request, &decision, &reviewed);
        Ok(reviewed)
    }

    async fn resolve(
        &self,
        namespace: &str,
        question: &groupd_core::Request,
        resolver: &Resolver,
        deadline: Instant,
    ) -> Result<Answer, Unresolved> {
        let special = self.settings.namespace_chains.iter().find(|entry| entry.namespaces.matches(namespace));
        let name = special.map_or(&self.settings.chain, |entry| &entry.chain);
        let chain = resolver.chain(Some(name)).map_err(Unresolved::Failed)?;
        // A directory's load goes on in its own task, so the submitter's next try finds the answer cached.
        let answer = timeout_at(deadline, chain.resolve(question, Priority::Admission)).await;
        answer.map_err(|_| Unresolved::Late)?.map_err(Unresolved::Failed)
    }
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
