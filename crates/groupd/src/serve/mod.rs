//! `groupd serve`: start, follow the configuration file, look after the cache, and stop.

mod clock;
mod daemon;
mod demo;
mod demo_pods;
mod follow;
mod peers;
mod snapshot;
mod snapshot_format;

use std::{env, io, path::Path, sync::Arc, thread, time::Duration};

use bytesize::ByteSize;
use futures_util::future::OptionFuture;
use groupd_core::watch::{POLL, Stamp};
use groupd_kubernetes::Installation;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::{
    runtime::{Builder, Runtime},
    signal::unix::{SignalKind, signal},
    time::{Instant, sleep},
};

use self::{
    daemon::{Daemon, off_thread},
    follow::follow,
};
use crate::{config, logging};

/// How often answers that are too old for any use are freed.
const SWEEP: Duration = Duration::from_secs(300);
/// Each thread keeps some memory to itself, so the bound on memory needs one on threads.
const MAX_THREADS: usize = 16;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Serve sample users, queues and pods on 127.0.0.1:8080, or on GROUPD__SERVER__LISTEN
    #[arg(long)]
    demo: bool,
    #[command(flatten)]
    logging: logging::Args,
}

/// The runtime for [`run`], with a thread for each core.
pub(crate) fn runtime() -> io::Result<Runtime> {
    // tokio reads this itself.
    if env::var_os("TOKIO_WORKER_THREADS").is_some() {
        return Runtime::new();
    }
    match thread::available_parallelism().map_or(1, usize::from) {
        // On a single core there is no work to share, and the runtime that shares none is a little faster.
        1 => Builder::new_current_thread().enable_all().build(),
        threads => Builder::new_multi_thread().worker_threads(threads.min(MAX_THREADS)).enable_all().build(),
    }
}

/// Runs until SIGTERM or SIGINT. An error is one of usage or configuration.
pub(crate) async fn run(args: &Args, path: &Path) -> anyhow::Result<()> {
    let _log = logging::start(&args.logging)?;
    // Registered before the slow part, so that a signal during start-up is not fatal.
    let hangup = signal(SignalKind::hangup())?;
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let maximum = getrlimit(Resource::Nofile).maximum;
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }) {
        tracing::warn!(%error, "cannot raise the limit on open files");
    }

    let stamp = Stamp::of(path);
    let installation = if args.demo { None } else { config::installation(path)? };
    let daemon = tokio::select! {
        daemon = start(args, path, installation.as_ref()) => Arc::new(daemon?),
        _ = terminate.recv(), if installation.is_some() => return Ok(()),
        _ = interrupt.recv(), if installation.is_some() => return Ok(()),
    };
    let (api, admission) = (daemon.server.api_url(), daemon.server.admission_url());
    let memory_bound = ByteSize(daemon.server.memory_bound()).to_string();
    tracing::info!(version = env!("CARGO_PKG_VERSION"), api, admission, memory_bound, "ready");
    if args.demo {
        tracing::info!(
            lookup = format!("curl {api}/v1/users/alice/groups"),
            queues = format!("groupd queues alice --server {api}"),
            page = format!("{api}/ui"),
            "try the demo"
        );
    }

    tokio::select! {
        followed = follow(&daemon, path, stamp, hangup), if !args.demo => followed?,
        () = repeat(&daemon, |_| Duration::from_secs(1), Daemon::watch_providers) => {}
        () = repeat(&daemon, |_| SWEEP, Daemon::sweep) => {}
        () = repeat(&daemon, Daemon::snapshot_interval, Daemon::save) => {}
        Some(()) = OptionFuture::from(installation.as_ref().map(Installation::maintain)) => {}
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    tracing::info!("shutting down");
    daemon.server.shut_down().await;
    off_thread(&daemon, Daemon::save).await;
    Ok(())
}

/// In an installation nothing listens until the daemon has its secrets and its rights, and the webhooks lead to it.
async fn start(args: &Args, path: &Path, installation: Option<&Installation>) -> anyhow::Result<Daemon> {
    if let Some(installation) = installation {
        installation.fetch_secrets().await;
    }
    let loaded = if args.demo { demo::load()? } else { config::load(path)? };
    if let Some(installation) = installation {
        installation
            .register(&loaded.policy.as_ref().map(|policy| policy.rights()).unwrap_or_default())
            .await;
    }
    Ok(Daemon::start(loaded).await?)
}

async fn repeat(daemon: &Arc<Daemon>, interval: fn(&Daemon) -> Duration, work: fn(&Daemon)) {
    loop {
        // In steps, since a reload may shorten the interval meanwhile.
        let started = Instant::now();
        while let Some(left) = interval(daemon).checked_sub(started.elapsed()) {
            sleep(left.min(POLL)).await;
        }
        off_thread(daemon, work).await;
    }
}
