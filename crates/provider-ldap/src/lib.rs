//! Groups from an LDAP directory: OpenLDAP, POSIX groups, Active Directory or FreeIPA.
//!
//! `net` finds a server that answers and lends a bound connection. On it, `read` finds the user and their groups
//! where the `layout` says they are. Its searches go through a `session`, which pages and follows ranges, so that a
//! result is whole or an error. Every error is a `fault` with a remedy, and `probe` shows the same ones step by step.

mod build;
mod entry;
mod fault;
mod kind;
mod layout;
mod net;
mod probe;
mod read;
mod refusal;
mod session;
mod settings;
mod syntax;

use std::time::Duration;

use async_trait::async_trait;
use groupd_core::{
    UserName,
    provider::{Account, Directory, Finding, Health, Inquiry, Listing, Provider, ProviderError, Wanted},
};
use tokio::time::Instant;

use crate::net::{failover::Replicas, login::Login, tls::Tls};
pub use build::build;
pub use settings::{KEY_ROLES, Settings};

#[async_trait]
impl Directory for Replicas {
    async fn lookup(&self, user: &UserName, deadline: Instant) -> Result<Account, ProviderError> {
        Ok(self.ask_at_home(user, deadline).await?)
    }

    fn forget_names(&self) {
        self.reader.names.forget();
    }

    fn credentials_version(&self) -> u64 {
        self.access.login.as_deref().map_or(0, Login::version)
    }
}

#[async_trait]
impl Provider for Replicas {
    async fn probe(&self, timeout: Duration) -> Vec<Finding> {
        probe::probe(self, timeout).await
    }

    async fn list(&self, wanted: Wanted<'_>, timeout: Duration) -> Result<Option<Listing>, ProviderError> {
        Ok(self.list_groups(wanted, timeout).await?)
    }

    async fn warnings(&self, inquiry: Inquiry<'_>) -> Vec<String> {
        self.doubts(inquiry.user, inquiry.deadline).await.iter().map(ToString::to_string).collect()
    }

    fn health(&self) -> Health {
        let servers = self.server_list.known();
        let troubles = servers.iter().filter_map(|server| Some(server.trouble()?.at(&server.endpoint)));
        let mut problems: Vec<String> =
            troubles.chain(self.server_list.problem()).map(|fault| fault.to_string()).collect();
        problems.extend(self.access.tls.iter().flat_map(Tls::problems));
        problems.extend(self.access.login.as_ref().and_then(|login| login.password.problem()));
        let summary = match servers.iter().find(|server| !server.is_avoided()) {
            Some(server) => format!("using {}", server.endpoint),
            None if servers.is_empty() => "no server found yet".into(),
            None => "no server answers".into(),
        };
        Health::new(summary, (!problems.is_empty()).then(|| problems.join("; ")))
    }
}
