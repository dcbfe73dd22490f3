//! The `[installation]` table: what the daemon makes and keeps for the chart, which can therefore render the same bytes
//! each time.
//!
//! Each replica runs the same rounds. A round completes the [`secrets`], copies them into the files that the
//! configuration names, and writes the authority and the secret path into the webhooks' [`registration`]. Every write
//! holds only if nobody else has written since the read, so of two replicas the first wins.

mod certificate;
mod registration;
mod secrets;

use std::{
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use futures_util::{TryStreamExt, future::select_all};
use groupd_admission::{Right, read_secrets};
use groupd_core::{provider::Finding, setup::Setup, watch::read_text};
use kube::core::WatchEvent;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use tokio::time::{sleep, timeout};

use self::{registration::Wanted, secrets::Content};
use crate::{
    access::{Action, require},
    client::{Call, Connection, Failure, group_of, path},
};

/// The longest time between two rounds.
const ROUND: Duration = Duration::from_secs(30);
/// The shortest, so that two writers who disagree do not race.
const PAUSE: Duration = Duration::from_millis(500);

/// The `[installation]` table, which the chart writes.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct InstallationSettings {
    /// groupd's own namespace.
    namespace: String,
    /// The names of the certificate. Peers are verified against the first.
    pub hosts: Vec<String>,
    /// The Secret for the folder `tls`, if the daemon makes the certificate.
    tls_secret: Option<String>,
    /// The Secret for the folder `tokens`, if it makes those.
    token_secret: Option<String>,
    /// The Secret for the folder `key`.
    key_secret: Option<String>,
    /// The name of both webhook configurations.
    registration: Option<String>,
    /// The authorities that the webhooks are to trust, unless cert-manager injects them.
    ca_file: Option<PathBuf>,
}

/// One of the objects that the daemon keeps.
struct Kept<'a> {
    api_version: &'static str,
    plural: &'static str,
    namespace: Option<&'a str>,
    name: &'a str,
}

impl Kept<'_> {
    fn action(&self, verb: &'static str) -> Action<'_> {
        let (group, namespace) = (group_of(self.api_version), self.namespace.unwrap_or_default());
        Action { verb, group, plural: self.plural, subresource: "", namespace, name: self.name }
    }

    fn collection(&self) -> String {
        path(self.api_version, self.plural, self.namespace)
    }

    fn get(&self) -> Call {
        Call::get(format!("{}/{}", self.collection(), self.name), self.action("get").words())
    }

    fn patch(&self, query: &str, media: &'static str, body: Value) -> Call {
        let path = format!("{}/{}?{query}", self.collection(), self.name);
        Call {
            method: http::Method::PATCH,
            path,
            media,
            body: Some(body),
            right: self.action("patch").words(),
        }
    }

    /// Ends once it is no longer at `version`.
    async fn changes(&self, connection: &Connection, version: &Value) -> Result<(), Failure> {
        let path = format!("{}?watch=true&fieldSelector=metadata.name%3D{}", self.collection(), self.name);
        let call = Call::get(path, self.action("watch").words());
        let events = connection.client().await?.request_events::<Value>(call.request()?).await;
        let mut events = std::pin::pin!(events.map_err(|error| call.failure(error))?);
        while let Ok(Some(WatchEvent::Added(object))) = events.try_next().await
            && object["metadata"]["resourceVersion"] == *version
        {}
        Ok(())
    }
}

/// The objects of one installation.
pub struct Installation {
    settings: InstallationSettings,
    /// That of the configuration file.
    folder: PathBuf,
    connection: Connection,
}

/// What a round leaves to the next.
#[derive(Default)]
struct Progress {
    /// The version of each object, in the order of [`Installation::objects`].
    versions: Vec<Value>,
    /// When the certificate's renewal takes its next step.
    due: Option<SystemTime>,
    /// The authorities that the webhooks were last seen to trust.
    trusted: Option<String>,
}

impl InstallationSettings {
    /// Reports names that no object can have.
    pub fn check(&self, setup: &mut Setup<'_>) {
        let names = [
            ("namespace", Some(&self.namespace)),
            ("tls_secret", self.tls_secret.as_ref()),
            ("token_secret", self.token_secret.as_ref()),
            ("key_secret", self.key_secret.as_ref()),
            ("registration", self.registration.as_ref()),
        ];
        let is_name = |name: &str| {
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c))
        };
        for (key, _) in names.into_iter().filter(|(_, name)| name.is_some_and(|name| !is_name(name))) {
            setup.problem(key, "a name holds only letters, digits, '-' and '.'");
        }
        if self.hosts.is_empty() {
            setup.problem("hosts", "list the Service's name, such as \"groupd.groupd.svc\"");
        }
        if self.registration.is_some() && self.key_secret.is_none() {
            setup.problem("registration", "it needs `key_secret`, which holds the webhook's secret path");
        }
    }

    /// Reports authorities that cannot be read, without which the webhooks could never call the daemon.
    pub fn check_files(&self, setup: &mut Setup<'_>) {
        if let Some(file) = self.ca_file.as_ref().filter(|_| self.registration.is_some()) {
            let remedy =
                |problem| format!("{problem}; add ca.crt to the Secret, or set the chart's tls.caBundle");
            setup.take("ca_file", read_text(&setup.path(file)).map_err(remedy));
        }
    }

    fn secrets(&self) -> impl Iterator<Item = (Content, Kept<'_>)> {
        let named = [
            (Content::Tls, &self.tls_secret),
            (Content::Tokens, &self.token_secret),
            (Content::Key, &self.key_secret),
        ];
        named.into_iter().filter_map(|(content, name)| {
            Some((
                content,
                Kept {
                    api_version: "v1",
                    plural: "secrets",
                    namespace: Some(&self.namespace),
                    name: name.as_ref()?,
                },
            ))
        })
    }

    /// The files that do not exist before the daemon's first start: its own, and cert-manager's.
    pub fn awaited_files(&self, folder: &Path) -> Vec<PathBuf> {
        let issued = self.ca_file.is_none().then_some(Content::Tls);
        self.secrets()
            .map(|(content, _)| content)
            .chain(issued)
            .flat_map(|content| content.files(folder))
            .collect()
    }
}

impl Installation {
    /// `folder` is that of the configuration file.
    pub fn new(settings: InstallationSettings, folder: &Path) -> Self {
        Self { settings, folder: folder.to_owned(), connection: Connection::default() }
    }

    fn registrations(&self) -> impl Iterator<Item = Kept<'_>> {
        self.settings.registration.iter().flat_map(|name| registration::both(name))
    }

    fn objects(&self) -> impl Iterator<Item = Kept<'_>> {
        self.settings.secrets().map(|(_, kept)| kept).chain(self.registrations())
    }

    /// Waits until the Secrets are whole and in their files. Those of an earlier start will do without the API server.
    pub async fn fetch_secrets(&self) {
        let has_files =
            || self.settings.secrets().flat_map(|(it, _)| it.files(&self.folder)).all(|file| file.exists());
        insist(async || self.keep_secrets(&mut Progress::default()).await, has_files).await;
    }

    /// Waits until the daemon has its own rights and these, and until the webhooks can call it. It does not wait for an
    /// API server that is away.
    pub async fn register(&self, rights: &[Right]) {
        let objects: Vec<Kept<'_>> = self.objects().collect();
        let mut actions: Vec<Action<'_>> = rights.iter().map(Action::from).collect();
        for kept in &objects {
            actions.extend(["get", "watch", "patch"].map(|verb| kept.action(verb)));
            actions.extend(kept.namespace.map(|_| kept.action("create")));
        }
        insist(async || require(&self.connection, &actions).await, || true).await;
        insist(async || self.keep_registration(&mut Progress::default()).await, || true).await;
    }

    /// Repairs and renews, without end.
    pub async fn maintain(&self) {
        let (mut progress, mut logged) = (Progress::default(), None);
        loop {
            let round = async {
                self.keep_secrets(&mut progress).await?;
                self.keep_registration(&mut progress).await?;
                self.until_next_round(&progress).await
            };
            let problem = match round.await {
                Ok(()) | Err(Failure::Conflict) => None,
                Err(failure) => Some(failure.to_string()),
            };
            if let Some(problem) = problem.as_ref().filter(|_| problem != logged) {
                tracing::error!(problem, "cannot look after the installation's Secrets and webhooks");
            }
            sleep(if problem.is_some() { PAUSE * 4 } else { PAUSE }).await;
            logged = problem;
        }
    }

    async fn until_next_round(&self, progress: &Progress) -> Result<(), Failure> {
        let left = |due: SystemTime| due.duration_since(SystemTime::now()).unwrap_or_default();
        let objects: Vec<Kept<'_>> = self.objects().collect();
        let watches = objects.iter().zip(&progress.versions);
        let watches: Vec<_> =
            watches.map(|(kept, version)| Box::pin(kept.changes(&self.connection, version))).collect();
        let change = async {
            if watches.is_empty() { std::future::pending().await } else { select_all(watches).await.0 }
        };
        timeout(progress.due.map_or(ROUND, left).min(ROUND), change).await.unwrap_or(Ok(()))
    }

    async fn keep_secrets(&self, progress: &mut Progress) -> Result<(), Failure> {
        progress.versions.clear();
        for (content, kept) in self.settings.secrets() {
            let is_trusted = |authorities: &str| {
                self.settings.registration.is_none() || progress.trusted.as_deref() == Some(authorities)
            };
            let complete =
                |data: &mut _| content.complete(data, &self.folder, &self.settings.hosts, is_trusted);
            let (data, version) = secrets::keep(&self.connection, &kept, content, complete).await?;
            content.copy(&data, &self.folder)?;
            progress.versions.push(version);
            if content == Content::Tls {
                progress.due = certificate::due(&data);
            }
        }
        Ok(())
    }

    fn wanted(&self) -> Result<Wanted, Failure> {
        let read = |file: &Path| read_text(&self.folder.join(file)).map_err(Failure::Unusable);
        let authorities = self.settings.ca_file.as_deref().map(read).transpose()?;
        let paths = read_secrets(&self.folder.join(secrets::PATH_FILE)).map_err(Failure::Unusable)?;
        Ok(Wanted { authorities, secret_path: paths.into_iter().next().unwrap_or_default() })
    }

    async fn keep_registration(&self, progress: &mut Progress) -> Result<(), Failure> {
        for kept in self.registrations() {
            let wanted = self.wanted()?;
            progress.versions.push(registration::keep(&self.connection, &kept, &wanted).await?);
            progress.trusted = wanted.authorities;
        }
        Ok(())
    }

    /// Whether the webhooks are registered as the daemon needs them, for `groupd doctor`.
    pub async fn probe(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        for kept in self.registrations() {
            let what = format!("{} {}", kept.plural.trim_end_matches('s'), kept.name);
            let repairs = async { registration::repairs(&self.connection, &kept, &self.wanted()?).await };
            findings.push(match repairs.await {
                Ok((_, repairs)) if repairs.is_empty() => {
                    Finding::pass(format!("the {what} leads to this daemon"))
                }
                Ok(_) => Finding::fail(
                    format!("the {what} has another path or authority than this replica"),
                    "the daemon repairs that at once, so look in its log for why it cannot",
                ),
                Err(failure) => Finding::fail(format!("the {what} cannot be used"), failure.to_string()),
            });
        }
        findings
    }
}

/// Repeats `attempt` until it works, or until the API server is away and the daemon `can_do_without`.
async fn insist(attempt: impl AsyncFn() -> Result<(), Failure>, can_do_without: impl Fn() -> bool) {
    let mut logged = None;
    while let Err(failure) = attempt().await {
        let problem = failure.to_string();
        match failure {
            Failure::Conflict => continue,
            Failure::Unavailable(_) if can_do_without() => {
                return tracing::warn!(problem, "starting without the API server");
            }
            _ if logged.as_ref() != Some(&problem) => tracing::error!(problem, "not ready"),
            _ => {}
        }
        logged = Some(problem);
        sleep(PAUSE).await;
    }
}
