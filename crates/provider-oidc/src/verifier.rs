//! The steps from a token to a verdict.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use async_trait::async_trait;
use groupd_core::{
    provider::{Finding, Health, Inquiry, Provider, ProviderError, TokenGroups, TokenVerifier, Verdict},
    watch::Watched,
};
use groupd_http_client::{Client, Request, finding, shown};
use serde_json::Value;
use tokio::time::Instant;
use url::Url;

use crate::{
    issuer::{Issuer, State},
    jwks::{self, KeySet, Signature},
    mapping::Mapping,
    token::{Token, quote},
};

pub(crate) struct Verifier {
    pub(crate) issuer: String,
    pub(crate) audiences: Vec<String>,
    pub(crate) clock_skew: Duration,
    pub(crate) mapping: Mapping,
    pub(crate) keys: Keys,
    pub(crate) userinfo: Userinfo,
    pub(crate) client: Arc<Client>,
}

pub(crate) enum Keys {
    File(Watched<KeySet>),
    Fetched(Arc<Issuer>),
}

pub(crate) enum Userinfo {
    Off,
    At(Url),
    Discovered,
}

#[async_trait]
impl TokenVerifier for Verifier {
    async fn verify(&self, token: &str, deadline: Instant) -> Result<Verdict, ProviderError> {
        let token = match self.screen(token) {
            Ok(token) => token,
            Err(verdict) => return Ok(verdict),
        };
        let user = match self.check_signature(&token, deadline).await? {
            Signature::Good => {
                self.mapping.check_required(&token.claims).and_then(|()| self.mapping.user(&token.claims))
            }
            Signature::Bad => Err("its signature does not match the issuer's key; get a new token".into()),
            Signature::UnknownKey => Err(format!(
                "its key {} is not among the issuer's keys; get a new token, or retry if the key is new",
                quote(&token.header["kid"])
            )),
        };
        Ok(match user {
            Ok(user) => {
                let groups = self.groups(&token, deadline).await.unwrap_or_else(TokenGroups::Failed);
                Verdict::Valid { user, groups }
            }
            Err(reason) => Verdict::Invalid(reason),
        })
    }
}

impl Verifier {
    /// All that can refuse a token without a key, so that such a token costs no fetch and no outage hides why.
    fn screen<'a>(&self, token: &'a str) -> Result<Token<'a>, Verdict> {
        let token = Token::parse(token).map_err(Verdict::Invalid)?;
        match &token.claims["iss"] {
            Value::Null => Err(Verdict::Invalid("it has no `iss` claim; send the ID token".into())),
            issuer if *issuer != self.issuer => {
                Err(Verdict::Foreign(format!("its issuer is {}, not {:?}", quote(issuer), self.issuer)))
            }
            _ => jwks::check_header(&token.header)
                .and_then(|()| token.check_purpose())
                .and_then(|()| token.check_audience(&self.audiences))
                .and_then(|()| token.check_time(SystemTime::now(), self.clock_skew))
                .map_err(Verdict::Invalid),
        }?;
        Ok(token)
    }

    async fn check_signature(
        &self,
        token: &Token<'_>,
        deadline: Instant,
    ) -> Result<Signature, ProviderError> {
        let issuer = match &self.keys {
            Keys::File(file) => return Ok(file.with(|keys| keys.check(token))),
            Keys::Fetched(issuer) => issuer,
        };
        let check = |state: &State| {
            state.published.as_ref().map_or(Signature::UnknownKey, |published| published.keys.check(token))
        };
        let first = check(&issuer.state());
        if first == Signature::Good {
            return Ok(first);
        }
        // A bad signature also causes a fetch: some issuers name no key, or give a new one the old id.
        let (second, problem) = match issuer.refreshed(deadline).await {
            Ok(state) => (check(&state), state.problem.clone()),
            Err(error) => (first, Some(error)),
        };
        match (second, problem) {
            // The key may have been published since the last fetch that worked.
            (Signature::UnknownKey, Some(problem)) => Err(problem),
            _ => Ok(second),
        }
    }

    async fn groups(&self, token: &Token<'_>, deadline: Instant) -> Result<TokenGroups, ProviderError> {
        self.mapping.groups(&[&token.claims, &self.userinfo(token, deadline).await?])
    }

    /// What the userinfo endpoint says of the token's subject; null if it is not to be asked.
    async fn userinfo(&self, token: &Token<'_>, deadline: Instant) -> Result<Value, ProviderError> {
        let Some(url) = self.userinfo_url().transpose()? else { return Ok(Value::Null) };
        let reply = self.client.send(&Request::get(url).authorize("Bearer", token.text)?, deadline).await?;
        if matches!(reply.status(), 400 | 401 | 403) {
            return Err(ProviderError::unusable(format!(
                "{}; send an access token with the scope `openid`, since userinfo takes no ID token",
                reply.summary()
            )));
        }
        let userinfo = reply.json()?;
        if !userinfo["sub"].is_string() || userinfo["sub"] != token.claims["sub"] {
            return Err(ProviderError::unusable(format!(
                "{} describes another `sub` than the token does; check that it is this issuer's endpoint",
                shown(reply.url())
            )));
        }
        Ok(userinfo)
    }

    fn userinfo_url(&self) -> Option<Result<Url, ProviderError>> {
        match (&self.userinfo, &self.keys) {
            (Userinfo::At(url), _) => Some(Ok(url.clone())),
            // Keys have been fetched by the time a token is verified, and are never forgotten.
            (Userinfo::Discovered, Keys::Fetched(issuer)) => {
                issuer.state().published.as_ref().map(|published| published.userinfo_url.clone())
            }
            _ => None,
        }
    }

    /// Without a token, the best that the endpoint can do is to ask for one.
    async fn probe_userinfo(&self, url: Url, timeout: Duration) -> Result<Finding, ProviderError> {
        let reply = self.client.send(&Request::get(url), Instant::now() + timeout).await?;
        if !matches!(reply.status(), 400 | 401 | 403) {
            reply.json()?;
        }
        Ok(Finding::pass(format!("the userinfo endpoint {} answers", shown(reply.url()))))
    }
}

fn judge(keys: &KeySet, location: &str) -> Vec<Finding> {
    let usable = match keys.problem(location) {
        Some(problem) => finding(&ProviderError::unavailable(problem)),
        None => Finding::pass(format!("{location} holds {}", count(keys))),
    };
    let remedy = "tokens signed with it are refused, so have the issuer use another";
    [usable].into_iter().chain(keys.skipped.iter().map(|why| Finding::warn(why, remedy))).collect()
}

fn count(keys: &KeySet) -> String {
    format!("{} signing key{}", keys.len(), if keys.len() == 1 { "" } else { "s" })
}

#[async_trait]
impl Provider for Verifier {
    async fn probe(&self, timeout: Duration) -> Vec<Finding> {
        let (mut findings, discovered) = match &self.keys {
            Keys::File(file) => (judge(&file.get(), "`jwks_file`"), None),
            Keys::Fetched(issuer) => match issuer.fetch(Instant::now() + timeout).await {
                Ok(found) => (judge(&found.keys, &shown(&found.keys_url)), Some(found.userinfo_url)),
                Err(error) => return vec![finding(&error)],
            },
        };
        let userinfo = match &self.userinfo {
            Userinfo::Discovered => discovered,
            _ => self.userinfo_url(),
        };
        if let Some(url) = userinfo {
            let probed = async { self.probe_userinfo(url?, timeout).await };
            findings.push(probed.await.unwrap_or_else(|error| finding(&error)));
        }
        findings.extend(self.mapping.findings());
        findings
    }

    async fn warnings(&self, inquiry: Inquiry<'_>) -> Vec<String> {
        let Some(Ok(token)) = inquiry.token.map(Token::parse) else { return Vec::new() };
        let Ok(userinfo) = self.userinfo(&token, inquiry.deadline).await else { return Vec::new() };
        self.mapping.warnings(&[&token.claims, &userinfo])
    }

    fn health(&self) -> Health {
        let (keys, problem) = match &self.keys {
            Keys::File(file) => (file.with(count), file.problem()),
            Keys::Fetched(issuer) => {
                let state = issuer.state();
                let keys = state.published.as_ref().map(|published| count(&published.keys));
                (
                    keys.unwrap_or_else(|| "no keys yet".into()),
                    state.problem.as_ref().map(ToString::to_string),
                )
            }
        };
        Health::new(format!("{keys} of {}", self.issuer), problem.or_else(|| self.client.problem()))
    }
}
