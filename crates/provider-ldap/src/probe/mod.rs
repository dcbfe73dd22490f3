//! `groupd doctor`: the steps of a lookup, one by one, on every server.

mod contents;

use std::time::Duration;

use groupd_core::provider::Finding;
use tokio::time::Instant;

use crate::{
    fault::{Fault, USE_TLS},
    net::{
        endpoint::Connection,
        failover::Replicas,
        login::Login,
        pool::{Access, Server},
        server_list::ServerList,
    },
    session::LastHeard,
};

/// The servers are tried in turn, so that a wrong password is sent to only one of them. They hold the same
/// data, so that is surveyed on one.
pub(crate) async fn probe(replicas: &Replicas, timeout: Duration) -> Vec<Finding> {
    let servers = match replicas.server_list.servers(Instant::now() + timeout).await {
        Ok(servers) => servers,
        Err(fault) => return vec![fault.into()],
    };
    let (mut findings, mut is_surveyed) = (discovered(&replicas.server_list), false);
    for server in servers.iter() {
        let mut probe = ServerProbe { server, timeout, findings: &mut findings };
        if let Err(fault) = probe.run(replicas, &mut is_surveyed).await {
            findings.push(fault.at(&server.endpoint).into());
        }
    }
    findings
}

/// What DNS has said, if it was asked.
fn discovered(server_list: &ServerList) -> Vec<Finding> {
    let (Some(discovery), mut findings) = (&server_list.discovery, Vec::new()) else { return Vec::new() };
    for (name, records) in discovery.names.iter().zip(server_list.records()) {
        let (own, strangers): (Vec<_>, Vec<_>) = records.iter().partition(|srv| discovery.accepts(srv));
        let hosts: Vec<&str> = own.iter().map(|srv| srv.host.as_str()).collect();
        findings.push(match hosts[..] {
            [] => Finding::warn(
                format!("{name} names no server to use"),
                "check `srv_site`, and the records in DNS",
            ),
            _ => Finding::pass(format!("{name} names {}", hosts.join(", "))),
        });
        let refusals = strangers.into_iter().map(|stranger| discovery.refusal(stranger));
        findings.extend(refusals.map(|fault| Finding::warn(fault.cause, fault.remedy)));
    }
    findings
}

struct ServerProbe<'a> {
    server: &'a Server,
    timeout: Duration,
    findings: &'a mut Vec<Finding>,
}

impl ServerProbe<'_> {
    async fn run(&mut self, replicas: &Replicas, is_surveyed: &mut bool) -> Result<(), Fault> {
        let (endpoint, login) = (&self.server.endpoint, replicas.access.login.as_deref());
        let stream = self.step("connecting", endpoint.dial()).await?;
        self.pass("accepts connections");
        if login.and_then(Login::rejection).is_some() {
            self.warn("not tried further, so as not to lock the account", "correct the credentials first");
            return Ok(());
        }
        let mut connection = self.step("binding", self.server.enter(stream, &replicas.access)).await?;
        if endpoint.encrypted {
            self.pass("its certificate is trusted");
        } else if !endpoint.is_loopback() {
            self.warn("the connection is not encrypted", USE_TLS);
        }
        self.tell_identity(&connection, &replicas.access);
        let (reader, last_heard) = (&replicas.reader, LastHeard::new());
        let session = &mut reader.session(&mut connection, &last_heard);
        self.read(reader, session).await?;
        if !std::mem::replace(is_surveyed, true) {
            self.survey(reader, session).await?;
        }
        Ok(())
    }

    fn tell_identity(&mut self, connection: &Connection, access: &Access) {
        let has_certificate = access.tls.as_ref().is_some_and(|tls| tls.identity.is_some());
        if has_certificate && connection.asked.is_some() {
            self.pass("it takes the client certificate");
        } else if has_certificate {
            let remedy = "make it ask for one, or remove `client_cert_file` and `client_key_file`";
            self.warn("it does not ask for the client certificate", remedy);
        }
        self.pass(&match (&access.login, &connection.certified_as) {
            (Some(login), _) => format!("bound as {:?}", login.name),
            (None, Some(dn)) => format!("bound by the certificate as {:?}", dn.as_str()),
            (None, None) if access.sasl_external => "bound by the certificate".into(),
            (None, None) if has_certificate => "searching without a bind".into(),
            (None, None) => "searching anonymously".into(),
        });
    }

    async fn step<T>(&self, doing: &str, step: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
        let late = |_| Fault { cause: format!("timed out while {doing}"), ..Fault::silent() };
        tokio::time::timeout(self.timeout, step).await.map_err(late)?
    }

    fn pass(&mut self, message: &str) {
        self.findings.push(Finding::pass(format!("{}: {message}", self.server.endpoint)));
    }

    fn warn(&mut self, message: &str, remedy: &str) {
        self.findings.push(Finding::warn(format!("{}: {message}", self.server.endpoint), remedy));
    }
}
