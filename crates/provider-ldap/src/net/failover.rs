//! Getting an answer from some server within the deadline.
//!
//! A lookup starts on the first server that is not avoided. If that fails, the next attempt starts at once. If it
//! falls silent or takes long, the next starts beside it and the first answer wins: a slow server and a slow query look
//! the same, and the slow query must still be allowed to finish. Avoided servers are retried in the background.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::{Arc, Weak},
    time::Duration,
};

use futures_util::{StreamExt, future::join_all, stream::FuturesUnordered};
use groupd_core::provider::{Account, Failure, PROBE_USER};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::{
    endpoint::Connection,
    login::Login,
    pool::{Access, Server},
    server_list::{ServerList, Servers},
};
use crate::{
    fault::Fault,
    read::{LookupResult, Reader, Reply},
    session::LastHeard,
};

/// How often idle connections are pruned and avoided servers retried.
const UPKEEP: Duration = Duration::from_secs(1);
const RETRY_TIMEOUT: Duration = Duration::from_secs(5);

/// The servers of one directory, and how to ask them.
pub(crate) struct Replicas {
    pub(crate) server_list: Arc<ServerList>,
    pub(crate) access: Access,
    pub(crate) reader: Reader,
    /// The last user who was found, and the lead that their lookup gave each server.
    pub(crate) last_found: Mutex<Option<(String, Duration)>>,
}

/// One request of a lookup to one server.
struct Attempt {
    /// The server's index in the list.
    index: usize,
    /// `None` while it has not answered.
    fault: Option<Fault>,
}

impl Replicas {
    pub(super) async fn ask(&self, servers: &Servers, user: &str, deadline: Instant) -> LookupResult {
        let mut waiting = VecDeque::from(self.server_list.turns(servers));
        // One share of the time for each server, one for a fresh connection to the first, and one to spare.
        let patience = deadline.saturating_duration_since(Instant::now()) / (waiting.len() as u32 + 2);
        // A server that keeps replying has twice that before another is asked.
        let (lead, last_heard, began) = (patience * 2, &LastHeard::new(), Instant::now());
        let mut last_start = began;
        let start = |turn: usize, server, kept| async move {
            (turn, self.attempt(server, kept, user, last_heard).await)
        };
        let (mut running, mut asked, mut is_due) = (FuturesUnordered::new(), Vec::<Attempt>::new(), true);
        loop {
            if is_due && let Some(index) = waiting.pop_front() {
                let server = &*servers[index];
                let kept = asked.is_empty().then(|| server.take(&self.access)).flatten();
                // A firewall may have dropped the kept connection while its server is well.
                waiting.extend(kept.is_some().then_some(index));
                running.push(start(asked.len(), server, kept));
                asked.push(Attempt { index, fault: None });
                last_heard.update();
                last_start = Instant::now();
            }
            let next_start = |next: usize| match asked.iter().any(|attempt| attempt.index == next) {
                true => last_heard.at() + patience,
                false => (last_heard.at() + patience).min(last_start + lead),
            };
            let next = waiting.front().map_or(deadline, |next| deadline.min(next_start(*next)));
            is_due = match timeout_at(next, running.next()).await {
                Ok(Some((turn, Err(fault)))) if fault.is_local => {
                    waiting.retain(|index| *index != asked[turn].index);
                    asked[turn].fault = Some(fault);
                    true
                }
                Ok(Some((turn, Err(fault)))) if fault.kind == Failure::Unavailable => {
                    // A kept connection that fails outright says little of its server, so that is asked again.
                    if waiting.back() == Some(&asked[turn].index) {
                        waiting.rotate_right(1);
                    }
                    asked[turn].fault = Some(fault);
                    true
                }
                Ok(Some((turn, reply))) => {
                    if let Ok(Reply::Account(Account::Found(_))) = reply {
                        *self.last_found.lock() = Some((user.to_owned(), lead));
                    }
                    return Self::settle(servers, asked, turn, reply, began);
                }
                Err(_) if next < deadline => {
                    waiting.front().is_some_and(|next| next_start(*next) <= Instant::now())
                }
                Ok(None) | Err(_) => return Err(Self::give_up(servers, asked)),
            };
        }
    }

    /// The attempt of this `turn` has answered, so the servers that it overtook are avoided.
    fn settle(
        servers: &Servers,
        mut asked: Vec<Attempt>,
        turn: usize,
        reply: LookupResult,
        began: Instant,
    ) -> LookupResult {
        let winner = asked[turn].index;
        for Attempt { index, fault } in asked.drain(..turn) {
            if index == winner {
                servers[index].close_older_than(began);
            } else if !fault.as_ref().is_some_and(|fault| fault.is_local) {
                servers[index].avoid(fault.unwrap_or_else(Fault::silent));
            }
        }
        servers[winner].restore();
        reply.map_err(|fault| fault.at(&servers[winner].endpoint))
    }

    /// Avoids every server that gave no answer, and tells of each one's last attempt. If one is well but could not
    /// answer for this user, it tells of that instead: there is no outage.
    fn give_up(servers: &Servers, asked: Vec<Attempt>) -> Fault {
        let (mut causes, mut remedies, mut local) = (Vec::new(), Vec::new(), None);
        let last = asked.into_iter().map(|attempt| (attempt.index, attempt.fault));
        for (index, fault) in BTreeMap::from_iter(last) {
            let (server, fault) = (&servers[index], fault.unwrap_or_else(Fault::silent));
            if fault.is_local {
                server.restore();
                local.get_or_insert(fault.at(&server.endpoint));
                continue;
            }
            server.avoid(fault.clone());
            let Fault { cause, remedy, .. } = fault.at(&server.endpoint);
            causes.push(cause);
            remedies.push(remedy);
        }
        remedies.dedup();
        local.unwrap_or_else(|| Fault::unavailable(causes.join("; "), remedies.join("; ")))
    }

    async fn attempt(
        &self,
        server: &Server,
        kept: Option<Connection>,
        user: &str,
        last_heard: &LastHeard,
    ) -> LookupResult {
        let mut connection = match kept {
            Some(connection) => connection,
            // Boxed, so that lookups on a kept connection do not carry the state of a handshake around.
            None => Box::pin(self.connect(server)).await?,
        };
        let session = &mut self.reader.session(&mut connection, last_heard);
        let reply = self.reader.lookup(session, user, |dn| self.elsewhere(server, dn)).await?;
        server.keep(connection);
        Ok(reply)
    }

    pub(super) async fn connect(&self, server: &Server) -> Result<Connection, Fault> {
        if let Some(fault) = self.access.login.as_deref().and_then(Login::rejection) {
            return Err(fault);
        }
        server.enter(server.endpoint.dial().await?, &self.access).await
    }

    /// What is doubtful about the answer for `user`, by the first server that is well. Its trouble changes nothing.
    pub(crate) async fn doubts(&self, user: &str, deadline: Instant) -> Vec<Fault> {
        let look = async {
            let servers = self.server_list.servers(deadline).await.ok()?;
            let server = servers.iter().find(|server| !server.is_avoided())?;
            let mut connection = match server.take(&self.access) {
                Some(connection) => connection,
                None => self.connect(server).await.ok()?,
            };
            let doubts = self
                .reader
                .doubts(&mut self.reader.session(&mut connection, &LastHeard::new()), user)
                .await
                .ok()?;
            server.keep(connection);
            Some(doubts)
        };
        timeout_at(deadline, look).await.ok().flatten().unwrap_or_default()
    }

    /// Looks after the servers until the provider is dropped.
    pub(crate) fn start_upkeep(self: &Arc<Self>) {
        tokio::spawn(upkeep(Arc::downgrade(self)));
    }

    /// An avoided server is back once it gives a real user's groups before another would be asked. Until one has been
    /// found, a made-up user has to do.
    async fn retry(&self, server: &Server) {
        let (user, lead) = self.last_found.lock().clone().unwrap_or((PROBE_USER.to_string(), RETRY_TIMEOUT));
        let reply = async {
            let connection = match timeout(RETRY_TIMEOUT, self.connect(server)).await.ok()? {
                Ok(connection) => connection,
                Err(fault) => return Some(Err(fault)),
            };
            timeout(lead, self.attempt(server, Some(connection), &user, &LastHeard::new())).await.ok()
        };
        match reply.await {
            Some(Err(fault)) if fault.kind == Failure::Unavailable => server.avoid(fault),
            // A server that rejects the password is back too, and must not be retried from here.
            Some(_) => server.restore(),
            None => {}
        }
    }
}

async fn upkeep(replicas: Weak<Replicas>) {
    loop {
        sleep(UPKEEP).await;
        let Some(replicas) = replicas.upgrade() else { return };
        let servers = replicas.server_list.known();
        servers.iter().for_each(|server| server.prune(&replicas.access));
        let avoided: Vec<_> = servers.iter().filter(|server| server.is_avoided()).collect();
        // With no server left, the core's back-off does the retrying.
        if avoided.len() < servers.len() {
            join_all(avoided.into_iter().map(|server| replicas.retry(server))).await;
        }
    }
}
