//! A chain. [`Chain::run`] is the way of every request:
//!
//! 1. `identify` settles who the user is.
//! 2. Each `link` asks its provider, a directory through the [cache](crate::cache).
//! 3. `gather` passes the groups through the link's rule `pipeline`, and makes one answer of them.

mod asserted;
mod explain;
mod gather;
mod identify;
pub(crate) mod inventory;
mod link;
mod origin;
mod pipeline;
mod settings;

use std::sync::Arc;

use tokio::time::Instant;

pub use self::settings::{ChainSettings, Mode};
use self::{
    gather::AnswerBuilder,
    identify::{Identity, identify},
    link::{Link, Lookup},
    pipeline::RulePipeline,
};
use crate::{
    Answer, Error, GroupName, Groups, OnError, Priority, Request, Source, UserName, cache::Lifetimes,
    provider::Backend, request::Urgency, rules::Rules, setup::Setup, trace::Trace,
};

/// An ordered list of providers, with the rules for their joint answer.
pub struct Chain {
    name: String,
    links: Vec<Link>,
    mode: Mode,
    default_groups: Groups,
    pub(crate) user_rules: Rules,
    group_rules: Arc<Rules>,
}

impl Chain {
    pub(crate) fn new(
        name: &str,
        settings: ChainSettings,
        sources: &[Arc<Source>],
        declared: &[&str],
        lifetimes: Lifetimes,
        setup: &mut Setup<'_>,
    ) -> Self {
        settings.check(declared, setup);
        let group_rules = Arc::new(settings.groups);
        let link = |name: &String| {
            let source = sources.iter().find(|source| source.name == *name)?.clone();
            let pipeline = RulePipeline::new(&source, &group_rules);
            Some(Link { source, required: settings.require.contains(name), pipeline, lifetimes })
        };
        let links: Vec<Link> = settings.providers.iter().filter_map(link).collect();
        if let [only] = links.iter().filter(|link| link.required).collect::<Vec<_>>()[..]
            && only.source.on_error == OnError::Skip
        {
            let name = &only.source.name;
            setup.warn(
                "require",
                format!("when {name} fails the request fails, although its `on_error` is \"skip\""),
            );
        }
        Self {
            name: name.to_owned(),
            links,
            mode: settings.mode,
            default_groups: settings.default_groups.into_iter().collect(),
            user_rules: settings.user,
            group_rules,
        }
    }

    /// The chain's name in the configuration.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// How it uses its providers.
    pub fn mode(&self) -> Mode {
        self.mode
    }

    /// Its providers in order.
    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        self.links.iter().map(|link| link.source.as_ref())
    }

    /// Answers `request`.
    pub async fn resolve(&self, request: &Request, priority: Priority) -> Result<Answer, Error> {
        self.run(request, Urgency::new(priority, None), None).await
    }

    /// Answers `request` for a pod whose review ends at `deadline`. If a directory is slow, a stale answer comes just
    /// before then. Without one it waits until just after, so that the caller's own time-out comes first.
    pub async fn resolve_before(&self, request: &Request, deadline: Instant) -> Result<Answer, Error> {
        self.run(request, Urgency::new(Priority::Admission, Some(deadline)), None).await
    }

    /// As [`resolve_before`](Self::resolve_before), but a cached answer counts only as a stale one.
    pub async fn resolve_afresh(&self, request: &Request, deadline: Instant) -> Result<Answer, Error> {
        let urgency = Urgency { is_afresh: true, ..Urgency::new(Priority::Admission, Some(deadline)) };
        self.run(request, urgency, None).await
    }

    /// The name that the chain's `user` rules give `user`, if they give a legal one.
    pub fn rename(&self, user: &UserName) -> Option<UserName> {
        self.user_rules.name_for(user)
    }

    /// Whether any of its directories and files is asked about `user`, whom its `user` rules have renamed.
    pub fn looks_up(&self, user: &UserName) -> bool {
        let knows_users =
            |source: &&Source| matches!(source.backend, Backend::Directory(_) | Backend::Table(_));
        self.sources()
            .filter(knows_users)
            .any(|source| source.user_rules.name_for(user).is_some_and(|name| !source.spares(&name)))
    }

    /// Whether `group` is one of those that stand in for an empty list.
    pub fn is_default_group(&self, group: &GroupName) -> bool {
        self.default_groups.iter().any(|default| default == group)
    }

    /// Answers `request` as [`resolve`](Self::resolve) does, and records how.
    pub async fn explain(&self, request: &Request, priority: Priority) -> (Result<Answer, Error>, Trace) {
        let mut trace = explain::begin(&self.name, self.mode, &self.links, request);
        let result = self.run(request, Urgency::new(priority, None), Some(&mut trace)).await;
        explain::ask_providers(&self.links, request, &mut trace).await;
        explain::end(&mut trace, result.as_ref().ok());
        (result, trace)
    }

    async fn run(
        &self,
        request: &Request,
        urgency: Urgency,
        mut trace: Option<&mut Trace>,
    ) -> Result<Answer, Error> {
        request.check_limits()?;
        let Identity { user: named, mut claims } = identify(self, request, trace.as_deref_mut()).await?;
        let user_rules = if request.is_renamed { &Rules::default() } else { &self.user_rules };
        let renamed = user_rules.user(&named, trace.as_deref_mut().map(|trace| &mut trace.user_steps));
        let Ok(Some(user)) = renamed else {
            let message =
                format!("user: the chain's `user` rules turn {named:?} into an empty or illegal name");
            return Err(Error::BadRequest(message));
        };

        let mut start = |position: usize, trace: Option<&mut Trace>| {
            let trace = trace.map(|trace| &mut trace.providers[position]);
            let claim = claims.get_mut(position).and_then(Option::take);
            let is_followed = self.mode == Mode::First
                && self.links[position + 1..].iter().any(|link| link.source.directory.is_some());
            let urgency = if is_followed { urgency.leaving_half() } else { urgency };
            self.links[position].ask(&user, claim, urgency, trace)
        };
        // A directory's load runs in a task of its own, so starting all before waiting makes them concurrent.
        let at_once = if self.mode == Mode::Merge { self.links.len() } else { 0 };
        let started: Vec<Lookup> =
            (0..at_once).map(|position| start(position, trace.as_deref_mut())).collect();
        let mut started = started.into_iter();

        let mut builder = AnswerBuilder::new(self.mode);
        for (position, link) in self.links.iter().enumerate() {
            if !builder.needs(link, trace.is_some()) {
                continue;
            }
            let lookup = started.next().unwrap_or_else(|| start(position, trace.as_deref_mut()));
            let mut trace = trace.as_deref_mut().map(|trace| &mut trace.providers[position]);
            let reply = lookup.finish(trace.as_deref_mut()).await;
            builder.add(link, &user, reply, trace);
        }
        builder.finish(user, &self.default_groups, trace)
    }
}
