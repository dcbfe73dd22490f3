//! Putting the providers' replies together into one answer.

use super::{
    explain,
    link::{Link, ProviderAnswer},
    settings::Mode,
};
use crate::{
    Answer, Error, GroupName, Groups, OnError, Source, UserName, limits,
    provider::{Account, ProviderError},
    trace::{Outcome, ProviderTrace, Trace},
    yunikorn::SYSTEM_PREFIX,
};

/// How far the chain's `require` is met. A later state outranks an earlier one.
#[derive(Default)]
enum Requirement {
    /// There is no required provider, or all were skipped.
    #[default]
    Waived,
    /// Those asked do not know the user.
    Unmet(Vec<String>),
    /// One of them could not say, so the user must not be called unknown.
    Undecided(Error),
    Met,
}

/// The groups so far. A lone list that no rule touches goes into the answer as it is, without a copy.
/// That saves 17% of the instructions of a lookup.
#[derive(Default)]
enum Collected {
    #[default]
    Nothing,
    Untouched(Groups),
    Joined(Vec<GroupName>),
}

impl Collected {
    fn joined(&mut self, more: usize) -> &mut Vec<GroupName> {
        match self {
            Self::Joined(names) => names,
            Self::Nothing => {
                *self = Self::Joined(Vec::with_capacity(more * 2));
                self.joined(0)
            }
            Self::Untouched(first) => {
                let mut names = Vec::with_capacity(first.len() + more);
                names.extend(first.iter().cloned());
                *self = Self::Joined(names);
                self.joined(0)
            }
        }
    }
}

pub(super) struct AnswerBuilder {
    mode: Mode,
    groups: Collected,
    /// In `first` mode, a provider has given the answer.
    settled: bool,
    failure: Option<Error>,
    requirement: Requirement,
    found: bool,
    stale: bool,
    left_out: bool,
    token_overflowed: bool,
    directory_found: bool,
    directory_lacks: bool,
}

fn failure(source: &Source, cause: ProviderError) -> Error {
    Error::Provider { provider: source.name.clone(), cause }
}

/// Whether the rules of `source` leave more of a login's `groups` than those that Kubernetes gives to everyone.
fn has_own_group(source: &Source, groups: &Groups) -> bool {
    let mut names = groups.iter().filter_map(|raw| source.group_rules.group(raw, None).ok()?);
    names.any(|name| !name.to_ascii_lowercase().starts_with(SYSTEM_PREFIX))
}

impl AnswerBuilder {
    pub(super) fn new(mode: Mode) -> Self {
        Self {
            mode,
            groups: Collected::Nothing,
            settled: false,
            failure: None,
            requirement: Requirement::Waived,
            found: false,
            stale: false,
            left_out: false,
            token_overflowed: false,
            directory_found: false,
            directory_lacks: false,
        }
    }

    /// Whether the reply of `link` matters. A trace of a merge shows all replies, even after a failure.
    pub(super) fn needs(&self, link: &Link, tracing: bool) -> bool {
        if self.failure.is_some() {
            return tracing && self.mode == Mode::Merge;
        }
        // The groups of a login or a file do not tell whether the account is disabled.
        !self.settled
            || (link.source.directory.is_some() && !self.directory_found)
            || (link.required && !matches!(self.requirement, Requirement::Met))
    }

    pub(super) fn add(
        &mut self,
        link: &Link,
        user: &UserName,
        reply: ProviderAnswer,
        mut trace: Option<&mut ProviderTrace>,
    ) {
        let source = &*link.source;
        if let Some(trace) = trace.as_deref_mut() {
            explain::reply(trace, &reply, link, self.settled);
        }
        let result = match reply {
            ProviderAnswer::Skipped(_) => Ok((Outcome::Skipped, None)),
            ProviderAnswer::Failed(cause) => Err(cause),
            ProviderAnswer::Known { account: Account::Absent, stale } => {
                self.directory_lacks |= source.directory.is_some();
                Ok((Outcome::Absent, stale))
            }
            ProviderAnswer::Known { account: Account::Disabled(reason), stale } => {
                let (user, providers) = (user.clone(), source.name.clone());
                self.failure.get_or_insert(Error::UserRejected { user, providers, disabled: Some(reason) });
                Ok((Outcome::Disabled, stale))
            }
            ProviderAnswer::Known { account: Account::Found(groups), stale } => {
                self.collect(link, groups).map(|_| {
                    self.settled |= self.mode == Mode::First;
                    self.directory_found |= source.directory.is_some();
                    (Outcome::Found, stale)
                })
            }
            ProviderAnswer::Incomplete(groups) => self.collect(link, groups).map(|_| {
                self.token_overflowed |= !self.settled;
                (Outcome::Found, None)
            }),
            ProviderAnswer::Asserted(groups) => {
                let settles = self.mode == Mode::First && has_own_group(source, &groups);
                self.collect(link, groups).map(|passed| {
                    self.settled |= settles;
                    (if passed > 0 { Outcome::Found } else { Outcome::Absent }, None)
                })
            }
        };
        let outcome = result.as_ref().map_or(Outcome::Error, |(outcome, _)| *outcome);
        source.outcomes.add(outcome as usize, 1);
        if let Some(trace) = trace {
            trace.outcome = outcome;
            if let Err(cause) = &result {
                trace.detail = Some(cause.to_string());
            }
        }
        self.found |= outcome == Outcome::Found;
        match &result {
            Ok((_, stale)) => self.stale |= stale.is_some(),
            Err(_) if source.on_error == OnError::Skip => self.left_out = true,
            Err(cause) => drop(self.failure.get_or_insert_with(|| failure(source, cause.clone()))),
        }
        if link.required {
            self.weigh(source, result);
        }
    }

    fn weigh(&mut self, source: &Source, result: Result<(Outcome, Option<ProviderError>), ProviderError>) {
        self.requirement = match (std::mem::take(&mut self.requirement), result) {
            (_, Ok((Outcome::Found, _))) => Requirement::Met,
            (earlier @ (Requirement::Met | Requirement::Undecided(_)), _)
            | (earlier, Ok((Outcome::Skipped, _))) => earlier,
            (_, Err(cause) | Ok((_, Some(cause)))) => Requirement::Undecided(failure(source, cause)),
            (Requirement::Unmet(asked), _) => Requirement::Unmet([asked, vec![source.name.clone()]].concat()),
            (Requirement::Waived, _) => Requirement::Unmet(vec![source.name.clone()]),
        };
    }

    /// Passes a provider's groups through its rules and the chain's. Returns how many passed its own.
    fn collect(&mut self, link: &Link, groups: Groups) -> Result<usize, ProviderError> {
        if groups.len() > limits::GROUPS_PER_USER {
            return Err(ProviderError::too_many_groups(groups.len()));
        }
        let Some(pipeline) = &link.pipeline else {
            let count = groups.len();
            match &self.groups {
                _ if self.settled || count == 0 => {}
                Collected::Nothing => self.groups = Collected::Untouched(groups),
                _ => self.groups.joined(count).extend(groups.iter().cloned()),
            }
            return Ok(count);
        };
        let passed = match self.settled {
            true => pipeline.count(&groups),
            false => pipeline.apply(&groups, self.groups.joined(groups.len())),
        };
        passed.map_err(|error| {
            ProviderError::unusable(format!("the `groups` rules make an illegal name: {error}"))
        })
    }

    pub(super) fn finish(
        self,
        user: UserName,
        default_groups: &Groups,
        trace: Option<&mut Trace>,
    ) -> Result<Answer, Error> {
        match (self.failure, self.requirement) {
            (Some(error), _) | (None, Requirement::Undecided(error)) => return Err(error),
            (None, Requirement::Unmet(asked)) => {
                return Err(Error::UserRejected { user, providers: asked.join(" or "), disabled: None });
            }
            (None, Requirement::Met | Requirement::Waived) => {}
        }
        let mut groups = match self.groups {
            Collected::Nothing => Groups::default(),
            Collected::Untouched(groups) => groups,
            Collected::Joined(names) => names.into_iter().collect(),
        };
        if groups.len() > limits::GROUPS_PER_USER {
            let (count, limit) = (groups.len(), limits::GROUPS_PER_USER);
            return Err(Error::TooManyGroups(format!(
                "the providers give user {user:?} {count} groups and the limit is {limit}; add `groups.keep` rules"
            )));
        }
        if groups.is_empty() {
            groups = default_groups.clone();
            if let Some(trace) = trace {
                trace.default_groups = true;
            }
        }
        let partial = self.left_out || (self.token_overflowed && !self.directory_found);
        let is_stranger = self.directory_lacks && !self.directory_found;
        Ok(Answer { user, groups, found: self.found, stale: self.stale, partial, is_stranger })
    }
}
