//! From a configuration file to the parts of a daemon, with every problem reported at once.

mod environment;
mod memory;
mod missing_secrets;
mod providers;
mod question;
mod schema;
mod strict;
mod table;
mod test_case;

use std::{
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
};

use groupd_admission::Policy;
use groupd_core::{
    ChainSettings, DEFAULT_CHAIN, Resolver,
    cache::{Cache, CacheSettings},
    setup::{Problem, Report, Setup},
    watch::{load_finished, read_text},
};
use groupd_kubernetes::{Installation, InstallationSettings};
use groupd_server::{Api, Webhook, WebhookSettings};
use groupd_yunikorn::YuniKorn;

use self::table::ConfigTable;
pub(crate) use self::{
    providers::{Configured, Kind},
    schema::schema,
    table::TABLES,
    test_case::TestCase,
};
use crate::client::ServerArgs;

/// A valid configuration, built.
pub(crate) struct Loaded {
    pub(crate) resolver: Arc<Resolver>,
    pub(crate) providers: Vec<Configured>,
    /// With those whose secrets were excused.
    pub(crate) declared_providers: usize,
    /// Its `snapshot_file` is resolved.
    pub(crate) cache: CacheSettings,
    /// How to reach `cache.peers`.
    pub(crate) peers: Option<ServerArgs>,
    pub(crate) api: Api,
    pub(crate) webhook: Option<Webhook>,
    /// The webhook's. It is there even if the certificate was excused.
    pub(crate) policy: Option<Arc<Policy>>,
    pub(crate) yunikorn: Option<YuniKorn>,
    pub(crate) installation: Option<InstallationSettings>,
    /// A term of the bound on memory.
    pub(crate) directories_bytes: u64,
    pub(crate) tests: Vec<TestCase>,
    pub(crate) warnings: Vec<Problem>,
    pub(crate) notes: Vec<Problem>,
}

/// Why a configuration cannot be used: one line for each problem, with the file and the key.
#[derive(Debug)]
pub(crate) struct Invalid(Vec<String>);

impl Invalid {
    fn new(file: &Path, problems: &[Problem]) -> Self {
        let line = |problem: &Problem| match environment::overriding_variable(&problem.key) {
            Some(variable) => format!("{}: {problem} (set by {variable})", file.display()),
            None => format!("{}: {problem}", file.display()),
        };
        Self(problems.iter().map(line).collect())
    }
}

impl fmt::Display for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.join("\n"))
    }
}

impl std::error::Error for Invalid {}

/// What a reload takes over from the running configuration.
#[derive(Clone)]
pub(crate) struct Running {
    pub(crate) cache: Arc<Cache>,
    pub(crate) yunikorn: Option<YuniKorn>,
    pub(crate) providers: Vec<Configured>,
    pub(crate) has_webhook: bool,
}

/// A configuration file's tables, with the environment's overrides.
pub(crate) struct Document {
    file: PathBuf,
    root: ConfigTable,
    /// Files whose absence is no problem.
    excused: Vec<PathBuf>,
}

/// Reads and builds the configuration at `path`, once its writer is done. Call it inside a tokio runtime.
pub(crate) fn load(path: &Path) -> Result<Loaded, Invalid> {
    load_without(path, &[])
}

/// The same, but the secret files of these tables may be absent. What needs one of those is left out.
pub(crate) fn load_without(path: &Path, tables: &[&str]) -> Result<Loaded, Invalid> {
    let mut document = finished(path)?;
    let settings = document.root.canonical();
    document.excused = tables
        .iter()
        .flat_map(|table| missing_secrets::secret_files(&settings[table], folder(path)))
        .collect();
    document.build(&[], None)
}

/// As [`load`], but the files that an installation gets only at its first start may be absent.
pub(crate) fn load_before_start(path: &Path) -> Result<Loaded, Invalid> {
    let mut document = finished(path)?;
    let awaited = document.installation().map(|settings| settings.awaited_files(folder(path)));
    document.excused = awaited.into_iter().flatten().filter(|file| !file.exists()).collect();
    document.build(&[], None)
}

/// What `[installation]` describes, if there is such a table and it is valid.
pub(crate) fn installation(path: &Path) -> Result<Option<Installation>, Invalid> {
    Ok(finished(path)?.installation().map(|settings| Installation::new(settings, folder(path))))
}

fn finished(path: &Path) -> Result<Document, Invalid> {
    load_finished(&[path.to_owned()], || Document::read(path)).map_err(|problem| Invalid(vec![problem]))?
}

pub(crate) fn folder(file: &Path) -> &Path {
    file.parent().unwrap_or(Path::new(""))
}

fn read_installation(root: &mut ConfigTable, setup: &mut Setup<'_>) -> Option<InstallationSettings> {
    let table = root.table("installation", setup)?;
    let setup = &mut setup.at("installation");
    table.read(&[], setup).inspect(|settings: &InstallationSettings| settings.check(setup))
}

/// Only the `[server]` table, without reading the files that it names.
pub(crate) fn server_settings(path: &Path) -> Result<groupd_server::Settings, Invalid> {
    let (mut root, mut report) = (Document::read(path)?.root, Report::default());
    let settings = root.section("server", &mut Setup::new(path, &mut report));
    if report.problems.is_empty() { Ok(settings) } else { Err(Invalid::new(path, &report.problems)) }
}

impl Document {
    pub(crate) fn read(file: &Path) -> Result<Self, Invalid> {
        let hint = |error| Invalid(vec![format!("{error}, or name the configuration with --config")]);
        Self::parse(file, &read_text(file).map_err(hint)?)
    }

    pub(crate) fn parse(file: &Path, text: &str) -> Result<Self, Invalid> {
        let root = ConfigTable::parse(text)
            .map_err(|error| Invalid(vec![format!("{}: {error}", file.display())]))?;
        Ok(Self { file: file.to_owned(), root, excused: Vec::new() })
    }

    /// Its problems are left for [`Self::build`] to report.
    fn installation(&self) -> Option<InstallationSettings> {
        let mut report = Report::default();
        let settings =
            read_installation(&mut self.root.clone(), &mut Setup::new(folder(&self.file), &mut report));
        settings.filter(|_| report.problems.is_empty())
    }

    /// Builds everything. `extra_kinds` are provider types beyond the usual ones.
    pub(crate) fn build(self, extra_kinds: &[Kind], running: Option<&Running>) -> Result<Loaded, Invalid> {
        let Self { file, mut root, excused } = self;
        let mut report = Report::default();
        let setup = &mut Setup::new(folder(&file), &mut report);
        root.refuse_other_keys(&TABLES, setup);
        let written = root.canonical();

        let installation = read_installation(&mut root, setup);
        installation.iter().for_each(|settings| settings.check_files(&mut setup.at("installation")));
        let server: groupd_server::Settings = root.section("server", setup);
        let api = Api::new(server.clone(), &mut setup.at("server"));
        let mut cache_settings: CacheSettings = root.section("cache", setup);
        cache_settings.check(&mut setup.at("cache"));
        cache_settings.snapshot_file = cache_settings.snapshot_file.map(|path| setup.path(&path));
        let peers = cache_settings.peers.as_deref().and_then(|url| {
            // An administrator's own certificate need not name the headless Service.
            let own_name =
                installation.as_ref().and_then(|it| it.hosts.first()).filter(|_| url.starts_with("https:"));
            let peers = ServerArgs::of_peers(
                url,
                &server,
                cache_settings.peers_ca_file.as_deref(),
                own_name.map(String::as_str),
                setup,
            );
            setup.take("cache.peers", peers)
        });
        // Only a warning, since a replica can start without its peers.
        if let Some(Err(error)) = peers.as_ref().map(ServerArgs::authorities) {
            setup.warn("cache.peers_ca_file", format!("{error:#}; no peer will be asked"));
        }
        let cache =
            running.map_or_else(|| Cache::new(cache_settings.max_memory.0), |running| running.cache.clone());

        let tables = root.named_tables("providers", setup);
        let names: Vec<String> = tables.iter().map(|(name, _)| name.clone()).collect();
        let kept = running.map_or(&[][..], |running| &running.providers);
        let providers = providers::build_all(tables, extra_kinds, kept, &cache, &mut setup.at("providers"));

        let tables = root.named_tables("chains", setup);
        let read_chain = |(name, table): (String, ConfigTable)| {
            let settings = table.read::<ChainSettings>(&[], &mut setup.at("chains").at(&name));
            (name, settings.unwrap_or_default())
        };
        let chains: Vec<_> = tables.into_iter().map(read_chain).collect();
        let sources = providers.iter().map(|provider| provider.source.clone()).collect();
        let declared: Vec<&str> = names.iter().map(String::as_str).collect();
        let resolver = Resolver::new(sources, &declared, chains, (cache, &cache_settings), setup);
        check_chains(&resolver, setup);

        let table = root.table("yunikorn", setup);
        let has_yunikorn = table.is_some();
        let yunikorn = table.and_then(|table| {
            let (setup, kept) =
                (&mut setup.at("yunikorn"), running.and_then(|running| running.yunikorn.as_ref()));
            let kubernetes = Arc::new(groupd_kubernetes::Api::default());
            Some(YuniKorn::new(table.read(&[], setup)?, kept, setup)?.with_pods(move |namespace, name| {
                let kubernetes = kubernetes.clone();
                Box::pin(async move { kubernetes.pod(&namespace, &name).await })
            }))
        });
        let table = root.table("admission", setup);
        if table.is_none() && running.is_some_and(|running| running.has_webhook) {
            let message = "the webhook is running, and would have no settings; put the table back, or remove the \
                           webhook from the cluster and restart groupd";
            setup.problem("admission", message);
        }
        let admission = table.and_then(|table| {
            build_admission(table, &server, &resolver, yunikorn.clone(), &mut setup.at("admission"))
        });
        let tests = root.list::<TestCase>("tests", setup);
        for (index, test) in tests.iter().enumerate() {
            test.check(&resolver, has_yunikorn, &mut setup.at(&format!("tests[{index}]")));
        }
        missing_secrets::excuse(&excused, &mut report);
        if !report.problems.is_empty() {
            return Err(Invalid::new(&file, &report.problems));
        }
        let resolver = Arc::new(resolver);
        Ok(Loaded {
            directories_bytes: memory::directories(&written, &resolver),
            resolver,
            providers,
            declared_providers: names.len(),
            cache: cache_settings,
            api,
            peers,
            policy: admission.as_ref().map(|admission| admission.policy.clone()),
            webhook: admission.and_then(|admission| admission.webhook),
            yunikorn,
            installation,
            tests,
            warnings: report.warnings,
            notes: report.notes,
        })
    }
}

fn check_chains(resolver: &Resolver, setup: &mut Setup<'_>) {
    if resolver.chains().next().is_none() {
        return setup.problem("chains", "there is no chain; add [chains.default] with providers = [\"…\"]");
    }
    if resolver.chain(None).is_err() {
        setup.warn(
            "chains",
            format!("there is no [chains.{DEFAULT_CHAIN}], so every request must name a chain"),
        );
    }
    for name in resolver.sources().iter().map(|source| source.name()) {
        if !resolver.chains().flat_map(|chain| chain.sources()).any(|used| used.name() == name) {
            setup
                .at("providers")
                .warn(name, "no chain uses it; list it in a chain's `providers`, or remove it");
        }
    }
}

/// The `[admission]` table, built.
struct Admission {
    webhook: Option<Webhook>,
    policy: Arc<Policy>,
}

fn build_admission(
    mut table: ConfigTable,
    server: &groupd_server::Settings,
    resolver: &Resolver,
    yunikorn: Option<YuniKorn>,
    setup: &mut Setup<'_>,
) -> Option<Admission> {
    let listener: Option<WebhookSettings> = table.split_off(WebhookSettings::KEYS).read(&[], setup);
    listener.iter().for_each(|listener| listener.check_beside(server, setup));
    let settings = table.read(WebhookSettings::KEYS, setup)?;
    let kubernetes = Arc::new(groupd_kubernetes::Api::default());
    let policy = Policy::new(settings, &|name| std::env::var(name).ok(), resolver, kubernetes, setup);
    let scheduler = yunikorn.clone();
    let policy = policy.with_applications(move |id| scheduler.as_ref()?.live_application(id));
    let policy = Arc::new(policy.with_queues(move || yunikorn.as_ref()?.partition()));
    Some(Admission { webhook: Webhook::new(listener?, policy.clone(), setup), policy })
}
