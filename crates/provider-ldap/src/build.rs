//! From settings to a provider, with every problem reported by key.

use std::{sync::Arc, time::Duration};

use groupd_core::{provider::Backend, setup::Setup};

use crate::{
    layout::Layout,
    net::{
        discovery::Discovery,
        endpoint::Endpoint,
        failover::Replicas,
        login::Login,
        pool::Access,
        server_list::ServerList,
        tls::{Identity, Tls, identity, trust},
    },
    read::Reader,
    settings::Settings,
};

const LONGEST: Duration = Duration::from_secs(24 * 60 * 60);

/// Checks `settings` and makes the provider. It opens no connection.
pub fn build(settings: Settings, setup: &mut Setup<'_>) -> Option<Backend> {
    let (endpoints, discovery) = (endpoints(&settings, setup), Discovery::new(&settings, setup));
    let is_encrypted = endpoints.iter().flatten().any(|endpoint| endpoint.encrypted);
    let tls = tls(&settings, is_encrypted || settings.srv_domain.is_some(), setup);
    let (login, layout) = (login(&settings, setup), Layout::new(&settings, setup));
    check_amounts(&settings, setup)?;
    let Settings { sasl_external, idle_timeout, max_lifetime, .. } = settings;
    let replicas = Arc::new(Replicas {
        server_list: ServerList::new(endpoints?, discovery?),
        access: Access { tls: tls?, login: login?.map(Arc::new), sasl_external, idle_timeout, max_lifetime },
        reader: Reader::new(layout?, &settings),
        last_found: Default::default(),
    });
    replicas.start_upkeep();
    Some(Backend::Directory(replicas))
}

fn endpoints(settings: &Settings, setup: &mut Setup<'_>) -> Option<Vec<Endpoint>> {
    if settings.urls.is_empty() && settings.srv_domain.is_none() {
        setup.problem(
            "urls",
            "it names no server; give at least one, like [\"ldaps://ldap.example.org\"], or set `srv_domain`",
        );
        return None;
    }
    let mut endpoint = |(index, text): (usize, &String)| {
        let key = format!("urls[{index}]");
        let endpoint = setup.take(&key, Endpoint::parse(text, settings.start_tls))?;
        if !endpoint.encrypted && settings.client_cert_file.is_some() {
            setup.problem(&key, "a client certificate needs TLS; use ldaps://, or set `start_tls = true`");
            return None;
        }
        if !endpoint.encrypted && !endpoint.is_loopback() && !settings.insecure_plaintext {
            let remedy =
                "use ldaps://, or set `start_tls = true`, or accept that with `insecure_plaintext = true`";
            if settings.bind_dn.is_some() {
                setup.problem(&key, format!("the password would go to {endpoint} unencrypted; {remedy}"));
                return None;
            }
            setup.warn(&key, format!("anyone on the way to {endpoint} could alter its answers; {remedy}"));
        }
        Some(endpoint)
    };
    // Collected twice, so that a bad URL does not hide the next.
    settings.urls.iter().enumerate().map(&mut endpoint).collect::<Vec<_>>().into_iter().collect()
}

fn tls(settings: &Settings, is_used: bool, setup: &mut Setup<'_>) -> Option<Option<Tls>> {
    let identity = client_certificate(settings, setup);
    let ca_file = settings.ca_file.as_deref().map(|path| setup.path(path));
    if ca_file.is_none() && !is_used {
        return identity.map(|_| None);
    }
    Some(Some(Tls { trust: setup.take("ca_file", trust(ca_file))?, identity: identity? }))
}

fn client_certificate(settings: &Settings, setup: &mut Setup<'_>) -> Option<Option<Identity>> {
    let (key, message) = match (&settings.client_cert_file, &settings.client_key_file) {
        _ if settings.sasl_external && settings.bind_dn.is_some() => {
            ("sasl_external", "it binds without a password; remove it, or both bind keys")
        }
        (Some(cert), Some(key)) => {
            let identity = identity(setup.path(cert), setup.path(key));
            return setup.take("client_cert_file", identity).map(Some);
        }
        (None, None) if !settings.sasl_external => return Some(None),
        (None, _) => ("client_cert_file", "it is missing; name the file that holds the client certificate"),
        (Some(_), None) => {
            ("client_key_file", "it is missing; name the file that holds the certificate's key")
        }
    };
    setup.problem(key, message);
    None
}

fn login(settings: &Settings, setup: &mut Setup<'_>) -> Option<Option<Login>> {
    let password =
        settings.bind_password_file.as_deref().map(|path| setup.secret("bind_password_file", path));
    let (key, message) = match (settings.bind_dn.as_deref().map(str::trim), password) {
        (None, None) => return Some(None),
        (None | Some(""), _) => ("bind_dn", "it is missing; name the account, or remove both bind keys"),
        (Some(_), None) => {
            ("bind_password_file", "it is missing, so the bind would be anonymous; name the file")
        }
        (Some(name), Some(password)) => return Some(Some(Login::new(name.to_owned(), password?))),
    };
    setup.problem(key, message);
    None
}

fn check_amounts(settings: &Settings, setup: &mut Setup<'_>) -> Option<()> {
    let times = [
        ("idle_timeout", settings.idle_timeout),
        ("max_lifetime", settings.max_lifetime),
        ("group_name_ttl", settings.group_name_ttl),
    ];
    let too_long = times.into_iter().filter(|(_, time)| *time > LONGEST).map(|(key, _)| (key, "at most 24h"));
    let bad: Vec<_> =
        too_long.chain((settings.page_size == 0).then_some(("page_size", "at least 1"))).collect();
    bad.iter().for_each(|(key, bound)| setup.problem(key, format!("it must be {bound}")));
    bad.is_empty().then_some(())
}
