//! The running daemon, and swapping its configuration.

use std::{sync::Arc, time::Duration};

use futures_util::future::BoxFuture;
use groupd_core::{Resolver, UserName, cache::CacheSettings, setup::Problem};
use groupd_server::{ConfigStatus, Host, Live, Server, SnapshotStatus};
use groupd_yunikorn::YuniKorn;
use parking_lot::Mutex;
use tokio::task::spawn_blocking;

use super::{clock::now, peers, snapshot::Snapshot};
use crate::{
    client::ServerArgs,
    config::{Configured, Document, Invalid, Loaded, Running},
};

pub(super) struct Daemon {
    pub(super) server: Server,
    state: Arc<State>,
    /// The cache is made once, so its size and its file are those of the start.
    cache_at_start: CacheSettings,
}

struct State {
    current: Mutex<Current>,
    config: Mutex<ConfigStatus>,
    /// Why a change of the configuration file is held back.
    held: Mutex<Option<String>>,
    snapshot: Option<Snapshot>,
}

#[derive(Clone)]
struct Current {
    resolver: Arc<Resolver>,
    providers: Vec<Configured>,
    yunikorn: Option<YuniKorn>,
    peers: Option<ServerArgs>,
    snapshot_interval: Duration,
}

/// A configuration, divided among those who use it.
struct Parts {
    live: Live,
    current: Current,
    cache: CacheSettings,
}

fn split(loaded: Loaded) -> Parts {
    let Loaded {
        resolver,
        providers,
        cache,
        api,
        webhook,
        yunikorn,
        peers,
        warnings,
        notes,
        directories_bytes,
        ..
    } = loaded;
    for Problem { key, message, .. } in warnings.iter().chain(&notes) {
        tracing::warn!(key, warning = message, "doubtful setting");
    }
    yunikorn.iter().for_each(YuniKorn::follow);
    let current = Current {
        resolver: resolver.clone(),
        providers,
        yunikorn: yunikorn.clone(),
        peers,
        snapshot_interval: cache.snapshot_interval,
    };
    Parts { live: Live { resolver, api, webhook, yunikorn, directories_bytes }, current, cache }
}

impl Daemon {
    pub(super) async fn start(loaded: Loaded) -> std::io::Result<Self> {
        let Parts { live, current, cache } = split(loaded);
        let snapshot = cache.snapshot_file.clone().map(Snapshot::new);
        if let Some(snapshot) = &snapshot {
            snapshot.restore(&current.providers);
            current.resolver.sweep();
        }
        let config = ConfigStatus { loaded_at: now(), ..ConfigStatus::default() };
        let state = Arc::new(State {
            current: Mutex::new(current),
            config: Mutex::new(config),
            held: Mutex::default(),
            snapshot,
        });
        // It listens first, so that an invalidation which a peer gets from now on reaches this replica too.
        let server = Server::start(live, state.clone())?;
        if let Current { peers: Some(peers), providers, .. } = state.current() {
            peers::take(&peers, &providers).await;
        }
        server.become_ready();
        Ok(Self { server, state, cache_at_start: cache })
    }

    /// Builds the file's `document` and swaps it in, or changes nothing. A retry that was not `asked` for, and fails as
    /// before, is not reported again.
    pub(super) fn reload(&self, document: Result<Document, Invalid>, asked: bool) {
        let Current { resolver, providers, yunikorn, .. } = self.state.current();
        let has_webhook = self.server.admission_url().is_some();
        let running = Running { cache: resolver.cache().clone(), providers, yunikorn, has_webhook };
        let loaded = match document.and_then(|document| document.build(&[], Some(&running))) {
            Ok(loaded) => loaded,
            Err(invalid) => {
                let (problem, mut config) = (invalid.to_string(), self.state.config.lock());
                if asked || config.problem.as_ref() != Some(&problem) {
                    tracing::error!(problem, "configuration not reloaded; the last good one stays in use");
                    config.failed_reloads += 1;
                    config.problem = Some(problem);
                }
                return;
            }
        };
        let Parts { live, current, cache } = split(loaded);
        running.providers.iter().for_each(|old| old.log_dropped_answers(&current.providers));
        *self.state.current.lock() = current;
        let mut keys = self.server.apply(live);
        keys.extend((cache.max_memory != self.cache_at_start.max_memory).then_some("cache.max_memory"));
        keys.extend(
            (cache.snapshot_file != self.cache_at_start.snapshot_file).then_some("cache.snapshot_file"),
        );
        if !keys.is_empty() {
            tracing::warn!(keys = keys.join(", "), "these keys keep their old values until a restart");
        }
        let mut config = self.state.config.lock();
        config.restart_needed = keys.into_iter().map(str::to_owned).collect();
        (config.loaded_at, config.problem) = (now(), None);
        config.reloads += 1;
        drop(config);
        tracing::info!("configuration reloaded");
        self.sweep();
    }

    /// Shows why a change of the file is held back, or that none is.
    pub(super) fn hold(&self, problem: Option<String>) {
        let earlier = std::mem::replace(&mut *self.state.held.lock(), problem.clone());
        if let (None, Some(problem)) = (earlier, problem) {
            tracing::warn!(problem, "changed file is held back; keeping the last good content");
        }
    }

    pub(super) fn reload_failed(&self) -> bool {
        self.state.config.lock().problem.is_some()
    }

    pub(super) fn sweep(&self) {
        self.state.current().resolver.sweep();
    }

    pub(super) fn watch_providers(&self) {
        let resolver = self.state.current.lock().resolver.clone();
        resolver.sources().iter().for_each(|source| source.watch());
    }

    pub(super) fn snapshot_interval(&self) -> Duration {
        self.state.current.lock().snapshot_interval
    }

    pub(super) fn save(&self) {
        if let Some(snapshot) = &self.state.snapshot {
            snapshot.save(|| self.state.current().providers);
        }
    }
}

impl State {
    fn current(&self) -> Current {
        self.current.lock().clone()
    }
}

impl Host for State {
    fn config(&self) -> ConfigStatus {
        let mut config = self.config.lock().clone();
        config.problem = self.held.lock().clone().or(config.problem);
        config
    }

    fn snapshot(&self) -> Option<SnapshotStatus> {
        self.snapshot.as_ref().map(Snapshot::status)
    }

    fn invalidated(&self) -> Result<(), String> {
        self.snapshot.as_ref().map_or(Ok(()), |snapshot| snapshot.replace(|| self.current().providers))
    }

    fn tell_peers<'a>(&'a self, user: Option<&'a UserName>) -> BoxFuture<'a, Result<usize, String>> {
        let peers = self.current.lock().peers.clone();
        Box::pin(async move {
            if let Some(peers) = peers { peers::invalidate(&peers, user).await } else { Ok(0) }
        })
    }

    fn write_answers(&self, out: &mut dyn std::io::Write) -> std::io::Result<()> {
        peers::give(out, &self.current().providers)
    }

    fn flush_log(&self) {
        crate::logging::flush();
    }

    fn log_written(&self) -> BoxFuture<'_, ()> {
        Box::pin(crate::logging::written())
    }

    fn lost_log_lines(&self) -> u64 {
        crate::logging::lost()
    }
}

/// Runs blocking work. If it panics, the panic is on standard error and the daemon serves on.
pub(super) async fn off_thread(daemon: &Arc<Daemon>, work: impl FnOnce(&Daemon) + Send + 'static) {
    let daemon = daemon.clone();
    let _ = spawn_blocking(move || work(&daemon)).await;
}
