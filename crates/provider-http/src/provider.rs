//! The provider as the core sees it.

use std::time::Duration;

use async_trait::async_trait;
use groupd_core::{
    GroupName, UserName,
    provider::{
        Account, Directory, Failure, Finding, Health, Inquiry, Listing, PROBE_USER, Provider, Wanted,
    },
};
use groupd_http_client::finding;
use tokio::time::Instant;

use crate::{
    directory::{HttpDirectory, Service},
    error::Result,
    found_users::KNOWN_USER_REMEDY,
    generic::UNPROVEN_URL,
    group::GroupList,
    namesakes,
    presets::Preset,
};

#[async_trait]
impl Directory for HttpDirectory {
    async fn lookup(&self, user: &UserName, deadline: Instant) -> Result<Account> {
        self.api.auth.catch_up().await;
        self.groups(user, deadline).await
    }

    fn forget_names(&self) {
        self.nesting.0.forget();
        if let Some(namesakes) = &self.namesakes {
            namesakes.0.forget();
        }
    }

    fn known_user(&self) -> Option<&UserName> {
        self.known_user.as_ref()
    }

    fn credentials_version(&self) -> u64 {
        self.api.auth.version()
    }
}

#[async_trait]
impl Provider for HttpDirectory {
    async fn probe(&self, timeout: Duration) -> Vec<Finding> {
        let mut findings = Vec::new();
        let outcome = self.try_steps(timeout, &mut findings).await;
        findings.extend(outcome.err().as_ref().map(finding));
        findings
    }

    async fn warnings(&self, inquiry: Inquiry<'_>) -> Vec<String> {
        self.lost_names(inquiry).await.unwrap_or_default()
    }

    async fn list(&self, _wanted: Wanted<'_>, timeout: Duration) -> Result<Option<Listing>> {
        let Service::Preset(preset, _) = &self.service else { return Ok(None) };
        let (call, mut all, mut listing) =
            (self.api.each_within(timeout), GroupList::of_service(), Listing::default());
        preset.list(call, &mut all).await?;
        // Some services tell a client without rights that there is nothing.
        if all.groups.is_empty() {
            return Err(call.denied("no group is visible"));
        }
        if self.namesakes.is_some() {
            namesakes::settle_all(&mut all.groups);
        }
        // A group with no usable name is in no answer.
        listing.groups = all.groups.iter().flat_map(|group| GroupName::new(group.name_in_answer())).collect();
        Ok(Some(listing))
    }

    fn health(&self) -> Health {
        Health::new(self.location(), self.api.problem())
    }
}

impl HttpDirectory {
    /// Says which of the user's groups are in the answer by their id.
    async fn lost_names(&self, inquiry: Inquiry<'_>) -> Option<Vec<String>> {
        let (Service::Preset(preset, matching), Some(_)) = (&self.service, &self.namesakes) else {
            return None;
        };
        let (call, user) = (self.api.until(inquiry.deadline), inquiry.user);
        let record = matching.choose(user, preset.find(call, user, matching.by).await.ok()?).ok()??;
        let groups = self.groups_of(preset.as_ref(), call, &record).await.ok()?;
        let lost = groups.iter().filter(|group| group.has_lost_name).map(|group| {
            format!(
                "several groups are named {:?}, so this one is {:?}; {}",
                group.name,
                group.id,
                namesakes::REMEDY
            )
        });
        Some(lost.collect())
    }

    /// Stops at the first error, since every later step would fail with it.
    async fn try_steps(&self, timeout: Duration, findings: &mut Vec<Finding>) -> Result<()> {
        let deadline = || Instant::now() + timeout;
        findings.extend(self.api.auth.finding());
        if let Some(url) = self.api.until(deadline()).sign_in().await? {
            findings.push(Finding::pass(format!("{url} gives an access token")));
        }
        findings.push(match self.groups(&PROBE_USER, deadline()).await? {
            Account::Absent => {
                Finding::pass(format!("{} answers, and an unknown user is absent", self.location()))
            }
            _ => Finding::warn(
                format!("{} finds the made-up user {PROBE_USER:?}", self.location()),
                "have it answer 404 for an unknown user, or `require` will reject nobody",
            ),
        });
        findings.push(match (&self.known_user, &self.service) {
            (Some(user), _) => match self.groups(user, deadline()).await? {
                Account::Found(groups) => {
                    Finding::pass(format!("{user:?} is found; groups: {}", groups.len()))
                }
                Account::Disabled(reason) => {
                    Finding::fail(format!("the `known_user` {user:?} is {reason}"), KNOWN_USER_REMEDY)
                }
                Account::Absent => Finding::fail(
                    format!("the `known_user` {user:?} is absent"),
                    "check the name against `lookup_by` and `match_case`",
                ),
            },
            (None, Service::Generic(_)) => Finding::warn(UNPROVEN_URL, KNOWN_USER_REMEDY),
            (None, Service::Preset(preset, _)) => self.try_any_user(preset.as_ref(), timeout).await?,
        });
        if let Service::Preset(preset, matching) = &self.service {
            findings.extend(preset.findings(self.api.until(deadline()), self.known(matching)).await?);
        }
        Ok(())
    }

    /// Some missing permissions show only in a list that has a group in it.
    async fn try_any_user(&self, preset: &dyn Preset, timeout: Duration) -> Result<Finding> {
        let call = || self.api.until(Instant::now() + timeout);
        let accounts = preset.sample(call()).await?;
        if accounts.is_empty() {
            let doubt = preset.unconfirmed_absence(call()).await?;
            let warning = doubt.map(|doubt| Finding::warn(doubt, KNOWN_USER_REMEDY));
            return warning.ok_or_else(|| call().denied("no user is visible"));
        }
        let mut failure = None;
        for account in &accounts {
            let count = match self.groups_of(preset, call(), account).await {
                Ok(groups) => groups.len(),
                // It may be this user's trouble alone.
                Err(error) if error.kind() != Failure::Credentials && error.retry_after().is_none() => {
                    failure.get_or_insert((&account.name, error));
                    continue;
                }
                Err(error) => return Err(error),
            };
            if count > 0 {
                let found = format!("{:?} is found; groups: {count}", account.name);
                return Ok(match failure {
                    None => Finding::pass(found),
                    Some((user, error)) => {
                        Finding::warn(format!("{found}; but the lookup of {user:?} fails"), error.to_string())
                    }
                });
            }
        }
        if let Some((_, error)) = failure {
            return Err(error);
        }
        Ok(Finding::warn(
            "none of the first users is in a group, so reading groups is untried",
            "set `known_user` to a member of one",
        ))
    }
}
