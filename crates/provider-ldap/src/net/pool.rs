//! One server and its idle connections.
//!
//! A lookup has a connection to itself, and gives it back only after a complete reply. The core bounds the number
//! of lookups, and with it the pool.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures_util::FutureExt;
use ldap3::Scope;
use parking_lot::Mutex;
use tokio::{net::TcpStream, time::Instant};

use super::{
    endpoint::{Connection, Endpoint},
    external,
    login::{BindLock, Login},
    tls::Tls,
};
use crate::{fault::Fault, session::NO_ATTRIBUTES};

/// What the connections to all servers have in common.
pub(crate) struct Access {
    /// `None` if no URL uses TLS.
    pub(crate) tls: Option<Tls>,
    /// `None` for access without a password.
    pub(crate) login: Option<Arc<Login>>,
    pub(crate) sasl_external: bool,
    pub(crate) idle_timeout: Duration,
    pub(crate) max_lifetime: Duration,
}

pub(crate) struct Server {
    pub(crate) endpoint: Endpoint,
    bind_lock: BindLock,
    /// The most recently used is last.
    idle: Mutex<Vec<Idle>>,
    /// Why the server is avoided, and when it last failed.
    trouble: Mutex<Option<(Fault, Instant)>>,
}

struct Idle {
    connection: Connection,
    used: Instant,
}

impl Server {
    pub(crate) fn new(endpoint: Endpoint) -> Self {
        Self { endpoint, bind_lock: BindLock::default(), idle: Mutex::default(), trouble: Mutex::default() }
    }

    /// Makes `stream` a bound connection.
    pub(crate) async fn enter(&self, stream: TcpStream, access: &Access) -> Result<Connection, Fault> {
        let steps = async {
            let mut connection = self.endpoint.open(stream, access.tls.as_ref()).await?;
            if let Some(login) = &access.login {
                return login.bind(connection, &self.bind_lock).await;
            }
            match bind_without_password(&mut connection, access).await {
                Err(fault) if fault.is_lost() => Err(connection.why_lost().await),
                bound => bound.map(|()| connection),
            }
        };
        // ldap3 decodes the replies to StartTLS and to a bind in the caller's task, and panics on malformed ones.
        AssertUnwindSafe(steps).catch_unwind().await.unwrap_or_else(|_| Err(Fault::lost()))
    }

    /// The most recently used connection that is still fit for use.
    pub(super) fn take(&self, access: &Access) -> Option<Connection> {
        let mut idle = self.idle.lock();
        std::iter::from_fn(|| idle.pop())
            .find_map(|mut kept| is_fit(&mut kept, access).then_some(kept.connection))
    }

    pub(super) fn keep(&self, connection: Connection) {
        self.idle.lock().push(Idle { connection, used: Instant::now() });
    }

    /// Closes the connections that are past their time.
    pub(super) fn prune(&self, access: &Access) {
        self.idle.lock().retain_mut(|kept| is_fit(kept, access));
    }

    /// Closes the idle connections from before `time`: what befell one of them has probably befallen all.
    pub(super) fn close_older_than(&self, time: Instant) {
        self.idle.lock().retain(|kept| kept.connection.opened >= time);
    }

    pub(crate) fn trouble(&self) -> Option<Fault> {
        self.trouble.lock().as_ref().map(|(fault, _)| fault.clone())
    }

    pub(super) fn failed_at(&self) -> Option<Instant> {
        self.trouble.lock().as_ref().map(|(_, at)| *at)
    }

    pub(crate) fn is_avoided(&self) -> bool {
        self.trouble.lock().is_some()
    }

    pub(super) fn avoid(&self, fault: Fault) {
        self.idle.lock().clear();
        let cause = fault.to_string();
        if self.trouble.lock().replace((fault, Instant::now())).is_none() {
            tracing::warn!(url = %self.endpoint, cause, "directory server failed");
        }
    }

    pub(super) fn restore(&self) {
        if self.trouble.lock().take().is_some() {
            tracing::info!(url = %self.endpoint, "directory server is back");
        }
    }
}

async fn bind_without_password(connection: &mut Connection, access: &Access) -> Result<(), Fault> {
    let (ldap, was_asked) = (&mut connection.ldap, connection.asked.is_some());
    if access.sasl_external {
        connection.certified_as = external::bind(ldap, was_asked).await?;
    } else if was_asked {
        // Any reply shows that the server is content with the certificate, or without one.
        ldap.search("", Scope::Base, "(objectClass=*)", [NO_ATTRIBUTES]).await.map_err(|_| Fault::lost())?;
    }
    Ok(())
}

fn is_fit(Idle { connection, used }: &mut Idle, access: &Access) -> bool {
    used.elapsed() < access.idle_timeout
        && connection.opened.elapsed() < access.max_lifetime
        && !connection.ldap.is_closed()
        // A lookup on such a connection would end the back-off without trying the password, and so restart it.
        && !access.login.as_ref().is_some_and(|login| login.was_rejected_since(connection.opened))
}
