//! A server's URL, and the steps from it to an open connection.

use std::{
    fmt, io,
    net::{IpAddr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use ldap3::{Ldap, LdapConnAsync, LdapConnSettings, LdapError, StdStream};
use socket2::{SockRef, TcpKeepalive};
use tokio::{
    net::{TcpStream, lookup_host},
    task::JoinHandle,
    time::{Instant, timeout},
};
use url::Url;

use super::{
    dns::Dns,
    tls::{Handshake, Tls},
};
use crate::{
    fault::{Fault, describe},
    syntax::dn::Dn,
};

/// How long one of a host's addresses may take to accept before the next is tried.
const NEXT_ADDRESS: Duration = Duration::from_millis(300);
const KEEPALIVE: Duration = Duration::from_secs(30);

pub(crate) struct Endpoint {
    url: Url,
    host: String,
    port: u16,
    /// Whether the connection is encrypted, from its start or by StartTLS.
    pub(crate) encrypted: bool,
    /// Whom to ask for its addresses, if not the system.
    dns: Option<Arc<Dns>>,
}

/// An open connection. Dropping it closes it, whatever is under way.
pub(crate) struct Connection {
    pub(crate) ldap: Ldap,
    pub(super) opened: Instant,
    /// Set if the server asked for a client certificate.
    pub(crate) asked: Option<Arc<Handshake>>,
    /// The account that the client certificate stands for.
    pub(crate) certified_as: Option<Dn>,
    driver: JoinHandle<ldap3::result::Result<()>>,
}

impl Connection {
    /// Why it has ended. In TLS 1.3 the alert about a client certificate comes only after the handshake.
    pub(super) async fn why_lost(mut self) -> Fault {
        self.driver.abort();
        let error = match (&mut self.driver).await {
            Ok(Err(LdapError::Io { source })) => Some(source),
            _ => None,
        };
        self.asked.as_ref().map_or_else(Fault::lost, |handshake| handshake.explain(error.as_ref()))
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.driver.abort();
    }
}

impl Endpoint {
    /// The error does not quote `text`, which may hold a password.
    pub(crate) fn parse(text: &str, start_tls: bool) -> Result<Self, String> {
        let refuse = |what: &str| format!("{what}; write it like \"ldaps://ldap.example.org:636\"");
        let url = Url::parse(text).map_err(|error| refuse(&format!("it is not a URL ({error})")))?;
        let (port, encrypted) = match url.scheme() {
            "ldap" => (389, start_tls),
            "ldaps" => (636, true),
            _ => return Err(refuse("it starts with neither ldap:// nor ldaps://")),
        };
        let host =
            url.host_str().filter(|host| !host.is_empty()).ok_or_else(|| refuse("it names no host"))?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err("it holds credentials; move them to `bind_dn` and `bind_password_file`".into());
        }
        if url.path().len() > 1 || url.query().is_some() || url.fragment().is_some() {
            return Err("it goes on after the host and port; a DN belongs in `base_dn`".into());
        }
        if encrypted && host.starts_with('[') {
            return Err(refuse("TLS needs a host name or an IPv4 address"));
        }
        let (host, port) = (host.trim_matches(['[', ']']).to_owned(), url.port().unwrap_or(port));
        Ok(Self { url, host, port, encrypted, dns: None })
    }

    pub(super) fn resolved_by(self, dns: Arc<Dns>) -> Self {
        Self { dns: Some(dns), ..self }
    }

    /// The DNS domain that its host is in.
    pub(super) fn domain(&self) -> &str {
        self.host.split_once('.').map_or("", |(_, domain)| domain)
    }

    pub(crate) fn is_loopback(&self) -> bool {
        self.host.eq_ignore_ascii_case("localhost")
            || self.host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    }

    /// Resolves the host and connects to the first of its addresses that accepts.
    pub(crate) async fn dial(&self) -> Result<TcpStream, Fault> {
        let addresses = match &self.dns {
            Some(dns) => dns.addresses(&self.host, self.port).await?,
            None => lookup_host((&*self.host, self.port))
                .await
                .map_err(|error| self.unresolved(&error))?
                .collect(),
        };
        connect(&addresses).await.map_err(unreachable)
    }

    fn unresolved(&self, error: &io::Error) -> Fault {
        Fault::unavailable(
            format!("the DNS lookup of {} failed ({error})", self.host),
            "check the host name in `urls`, and this machine's DNS",
        )
    }

    /// Starts LDAP on `stream`, after the TLS handshake if there is one.
    pub(crate) async fn open(&self, stream: TcpStream, tls: Option<&Tls>) -> Result<Connection, Fault> {
        let stream = StdStream::Tcp(stream.into_std().map_err(unreachable)?);
        let mut settings = LdapConnSettings::new().set_std_stream(stream).set_starttls(self.encrypted);
        let mut handshake = None;
        if let Some(tls) = tls.filter(|_| self.encrypted) {
            let (config, own) = tls.prepare().await;
            (settings, handshake) = (settings.set_config(config), Some(own));
        }
        match LdapConnAsync::from_url_with_settings(settings, &self.url).await {
            Ok((driver, ldap)) => Ok(Connection {
                ldap,
                opened: Instant::now(),
                asked: handshake.filter(|handshake| handshake.was_asked()),
                certified_as: None,
                driver: tokio::spawn(driver.drive()),
            }),
            Err(LdapError::Io { source }) => {
                Err(handshake.map_or_else(Fault::lost, |own| own.explain(Some(&source))))
            }
            Err(LdapError::LdapResult { result }) => Err(Fault::unavailable(
                format!("the server refused StartTLS ({})", describe(&result)),
                "give the server a certificate, or use its ldaps:// port",
            )),
            Err(LdapError::DNSName { source }) => {
                Err(Fault::unavailable(format!("TLS cannot use the host name ({source})"), "correct `urls`"))
            }
            Err(_) => Err(Fault::lost()),
        }
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.url.as_str().trim_end_matches('/'))
    }
}

async fn connect(addresses: &[SocketAddr]) -> io::Result<TcpStream> {
    let (last, others) = addresses.split_last().ok_or(io::ErrorKind::AddrNotAvailable)?;
    let stream = 'first: {
        for address in others {
            if let Ok(Ok(stream)) = timeout(NEXT_ADDRESS, TcpStream::connect(address)).await {
                break 'first stream;
            }
        }
        TcpStream::connect(last).await?
    };
    stream.set_nodelay(true)?;
    SockRef::from(&stream).set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE))?;
    Ok(stream)
}

fn unreachable(error: io::Error) -> Fault {
    if error.kind() == io::ErrorKind::ConnectionRefused {
        Fault::unavailable("connection refused", "check that the server is running, and listens on this port")
    } else {
        Fault::unavailable(
            format!("cannot connect ({error})"),
            "check the route and any firewall to the server",
        )
    }
}

#[cfg(test)]
mod tests {
    use tokio::net::{TcpListener, TcpSocket};

    use super::*;

    #[tokio::test]
    async fn the_first_address_that_accepts_gives_a_socket_with_nodelay_and_keepalive() {
        let (closed, open) = (TcpSocket::new_v4().unwrap(), TcpListener::bind("127.0.0.1:0").await.unwrap());
        closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
        let stream = connect(&[closed.local_addr().unwrap(), open.local_addr().unwrap()]).await.unwrap();
        assert_eq!(stream.peer_addr().unwrap(), open.local_addr().unwrap());
        assert!(stream.nodelay().unwrap() && SockRef::from(&stream).keepalive().unwrap());
    }

    #[tokio::test]
    async fn a_name_that_does_not_resolve_is_blamed_on_dns() {
        // No DNS message can hold a label of more than 63 bytes, so the resolver fails without asking anyone.
        let endpoint = Endpoint::parse(&format!("ldap://{}.invalid", "a".repeat(64)), false).unwrap();
        let fault = endpoint.dial().await.unwrap_err();
        assert!(fault.cause.contains("DNS lookup of aaa") && fault.remedy.contains("host name"), "{fault}");
    }
}
