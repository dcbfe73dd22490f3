//! Binding, in such a way that a wrong password is tried once: directories lock an account after a few tries.

use std::{pin::pin, sync::Arc, time::Duration};

use groupd_core::{provider::Failure, watch::SecretFile};
use ldap3::LdapResult;
use parking_lot::Mutex;
use secrecy::ExposeSecret;
use tokio::time::{Instant, timeout};

use super::endpoint::Connection;
use crate::fault::{Fault, USE_TLS, code, describe};

/// How long a rejection stands for the lookups that were under way, which the core's longer back-off comes too late for.
const REJECTION_PAUSE: Duration = Duration::from_secs(60);
/// How long a bind that gets no reply holds the next one back, and how long its reply is still listened for.
const HOLD: Duration = Duration::from_secs(10);
const LISTEN: Duration = Duration::from_secs(60);

/// The account that groupd binds as, on every server.
pub(crate) struct Login {
    pub(crate) name: String,
    pub(crate) password: SecretFile,
    /// The last one, until a later bind succeeds.
    rejection: Mutex<Option<Rejection>>,
    /// Meanwhile all servers share this queue, so that one try is not counted by each of them.
    after_rejection: BindLock,
}

struct Rejection {
    version: u64,
    at: Instant,
    fault: Fault,
}

/// The queue for binding to one server. It holds the password version and the time of the last success.
#[derive(Default)]
pub(crate) struct BindLock(Arc<tokio::sync::Mutex<Option<(u64, Instant)>>>);

impl Login {
    pub(crate) fn new(name: String, password: SecretFile) -> Self {
        Self { name, password, rejection: Mutex::new(None), after_rejection: BindLock::default() }
    }

    pub(crate) fn version(&self) -> u64 {
        self.password.loaded_version()
    }

    /// Why the password now in the file must not be tried.
    pub(crate) fn rejection(&self) -> Option<Fault> {
        let version = self.version();
        let rejection = self.rejection.lock();
        let recent =
            rejection.as_ref().filter(|last| last.version == version && last.at.elapsed() < REJECTION_PAUSE);
        recent.map(|last| last.fault.clone())
    }

    pub(super) fn was_rejected_since(&self, time: Instant) -> bool {
        self.rejection.lock().as_ref().is_some_and(|last| last.at > time)
    }

    /// Of a burst of binds the first goes alone. The others follow together if it succeeds, or not at all.
    ///
    /// The first outlasts the lookup that began it, since the server counts a rejection that nobody waited for.
    pub(crate) async fn bind(
        self: &Arc<Self>,
        connection: Connection,
        bind_lock: &BindLock,
    ) -> Result<Connection, Fault> {
        let arrived = Instant::now();
        self.password.catch_up().await;
        let bind_lock = if self.rejection.lock().is_some() { &self.after_rejection } else { bind_lock };
        let mut turn = bind_lock.0.clone().lock_owned().await;
        if let Some(fault) = self.rejection() {
            return Err(fault);
        }
        let (login, version) = (self.clone(), self.version());
        if turn.is_some_and(|(accepted, at)| accepted == version && at > arrived) {
            drop(turn);
            return self.send(connection).await;
        }
        let first = tokio::spawn(async move {
            let mut sending = pin!(login.send(connection));
            let Ok(reply) = timeout(HOLD, &mut sending).await else {
                drop(turn);
                return timeout(LISTEN, sending).await.map_err(|_| Fault::silent())?;
            };
            reply.inspect(|_| *turn = Some((version, Instant::now())))
        });
        first.await.map_err(|_| Fault::lost())?
    }

    async fn send(&self, mut connection: Connection) -> Result<Connection, Fault> {
        let (version, password, sent) = (self.version(), self.password.loaded(), Instant::now());
        let Ok(result) = connection.ldap.simple_bind(&self.name, password.expose_secret()).await else {
            return Err(connection.why_lost().await);
        };
        if result.rc == code::SUCCESS {
            self.rejection.lock().take_if(|last| last.at < sent);
            return Ok(connection);
        }
        let fault = self.explain(&result);
        if fault.kind == Failure::Credentials {
            *self.rejection.lock() = Some(Rejection { version, at: Instant::now(), fault: fault.clone() });
        }
        Err(fault)
    }

    fn explain(&self, result: &LdapResult) -> Fault {
        let (name, said) = (&self.name, describe(result));
        let remedy = match result.rc {
            code::INVALID_CREDENTIALS
            | code::INAPPROPRIATE_AUTHENTICATION
            | code::CONSTRAINT_VIOLATION
            | code::NO_SUCH_OBJECT => {
                if let Some(state) = account_state(&result.text) {
                    let cause = format!("the password for {name:?} was rejected, because {state} ({said})");
                    return Fault::new(
                        Failure::Credentials,
                        cause,
                        "set that right, then `touch` the `bind_password_file`",
                    );
                }
                return Fault::new(
                    Failure::Credentials,
                    format!("the password for {name:?} was rejected: invalid credentials ({said})"),
                    "check `bind_dn`, the password in `bind_password_file`, and that the account is not locked",
                );
            }
            code::STRONGER_AUTH_REQUIRED | code::CONFIDENTIALITY_REQUIRED => USE_TLS,
            code::INVALID_DN => "write `bind_dn` as the account's whole DN",
            _ => "look for the reason in the server's log",
        };
        Fault::unavailable(format!("the bind as {name:?} failed ({said})"), remedy)
    }
}

/// Active Directory gives result 49 for a right password too, and tells why by a Windows error code.
fn account_state(text: &str) -> Option<&'static str> {
    Some(match text.split_once(", data ")?.1.split(',').next()? {
        "530" | "531" => "the account may not log on at this time or from this machine",
        "532" | "773" => "it has expired, or must be changed",
        "533" => "the account is disabled",
        "701" => "the account has expired",
        "775" => "the account is locked out",
        _ => return None,
    })
}
