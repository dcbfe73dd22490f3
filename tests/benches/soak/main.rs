//! Mixed load under repeated faults and overload, with every answer judged and the daemon's memory watched.
//!
//! ```text
//! cargo bench --workspace --bench soak -- [DURATION]      10m by default; from 1m to 2h
//! ```
//!
//! Two daemons use one slapd behind the fault proxy. The steady one runs throughout, as in the chart's container on
//! a node with 16 cores, and is the one overloaded and measured; the other is killed while it writes its snapshot.
//! A third serves a real API server, which it reads through another proxy.
//! A missed target gives exit status 1.

mod callers;
mod cluster;
mod report;
mod stage;

use std::{
    process::ExitCode,
    time::{Duration, Instant},
};

use groupd_tests::{bench, usage};
use stage::{Fault, Stage};

const DURATIONS: std::ops::RangeInclusive<Duration> = Duration::from_secs(60)..=Duration::from_secs(7200);

fn duration() -> Option<Duration> {
    match &bench::arguments()[..] {
        [] => Some(Duration::from_secs(600)),
        [text] => humantime::parse_duration(text).ok().filter(|duration| DURATIONS.contains(duration)),
        _ => None,
    }
}

#[tokio::main]
async fn main() -> ExitCode {
    let Some(duration) = duration() else {
        eprintln!("give one duration from 1m to 2h, such as 90s; the default is 10m");
        return ExitCode::from(2);
    };
    bench::prepare("soak");
    let mut stage = Stage::start().await;
    let (pid, started, mut resident) = (stage.pid(), Instant::now(), Vec::new());
    let sampling = async {
        loop {
            resident.push(usage::resident_mib(pid));
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
    };
    let faults = async {
        for fault in Fault::ALL.into_iter().cycle().take_while(|_| started.elapsed() < duration) {
            eprintln!(
                "{:>5} s  {:>5.1} MiB  {fault:?}",
                started.elapsed().as_secs(),
                usage::resident_mib(pid)
            );
            stage.suffer(fault).await;
        }
    };
    tokio::select! {
        () = sampling => {}
        () = faults => {}
    }
    let (took, peak) = (started.elapsed(), usage::peak_mib(pid));
    if report::print(&stage.finish().await, took, &resident, peak) {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}
