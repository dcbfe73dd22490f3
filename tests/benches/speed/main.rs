//! Measures groupd beside its baselines, checks the answers, and prints a Markdown table.
//!
//! ```text
//! cargo bench --workspace --bench speed -- [quick] [cached] [controller] [cluster] [isolation] [scale] [queues] [why] [audit] [uncached] [nested]
//! ```
//!
//! Without a section, all run. A part of one is named like `isolation/reload`. `quick` takes tiny sizes, to try the
//! benchmark itself. Each row goes to standard error when it is known, and the table to standard output at the end.
//! A wrong answer ends only its own part, and gives exit status 1; a missed target only shows in the table. It needs
//! Linux and two idle cores.

mod admission;
mod audit;
mod baseline;
mod cached;
mod check;
mod cluster;
mod controller;
mod cores;
mod group_file;
mod isolation;
mod pace;
mod queues;
mod scale;
mod table;
mod uncached;
mod why;
mod wrk;

use std::{
    panic::AssertUnwindSafe,
    process::ExitCode,
    time::{Duration, Instant},
};

use futures_util::{FutureExt, future::LocalBoxFuture};
use groupd_tests::{
    bench,
    pki::Authority,
    slapd::{Options, Population, Slapd},
};
use tokio::{runtime::Runtime, sync::OnceCell, time::timeout};

use crate::{group_file::Layout, table::Table};

/// The same as groupd's, for the baselines.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Measures, and adds its rows to the plan's table.
type Measure = fn(&Plan) -> LocalBoxFuture<'_, ()>;

/// In the order of the table.
const PARTS: [(&str, Measure); 22] = [
    ("cached", |plan| cached::measure(plan).boxed_local()),
    ("controller", |plan| controller::measure(plan).boxed_local()),
    ("cluster/rate", |plan| cluster::measure(plan).boxed_local()),
    ("cluster/rush", |plan| cluster::rush(plan).boxed_local()),
    ("isolation/lookups", |plan| isolation::lookups(plan).boxed_local()),
    ("isolation/batches", |plan| isolation::batches(plan).boxed_local()),
    ("isolation/reload", |plan| isolation::reload(plan).boxed_local()),
    ("isolation/snapshot", |plan| isolation::snapshot(plan).boxed_local()),
    ("isolation/killed", |plan| isolation::killed(plan).boxed_local()),
    ("isolation/frozen", |plan| isolation::frozen(plan).boxed_local()),
    ("isolation/slow", |plan| isolation::slow(plan).boxed_local()),
    ("scale/csv", |plan| scale::file(plan, Layout::ByUser).boxed_local()),
    ("scale/group", |plan| scale::file(plan, Layout::ByGroup).boxed_local()),
    ("scale/directory", |plan| scale::directory(plan).boxed_local()),
    ("scale/snapshot", |plan| scale::snapshot(plan).boxed_local()),
    ("scale/opa", |plan| scale::opa(plan).boxed_local()),
    ("queues/admission", |plan| queues::admission(plan).boxed_local()),
    ("queues/lint", |plan| queues::lint(plan).boxed_local()),
    ("why", |plan| why::measure(plan).boxed_local()),
    ("audit", |plan| audit::measure(plan).boxed_local()),
    ("uncached", |plan| uncached::measure(plan).boxed_local()),
    ("nested", |plan| uncached::count_queries(plan).boxed_local()),
];
/// A part that takes longer has hung.
const LONGEST_PART: Duration = Duration::from_secs(360);
/// The chain of most parts.
const CHAIN: &str = "[chains.default]\nproviders = [\"corp\"]\n";
/// So that no answer is refreshed within a part. More keys may be appended.
const LASTING_CACHE: &str = "[cache]\nttl = \"30m\"\n";

/// The sizes of a run, and what its parts share.
struct Plan {
    is_quick: bool,
    people: Population,
    slapd: OnceCell<Slapd>,
    table: Table,
}

impl Plan {
    fn rounds(&self, in_full: usize) -> usize {
        if self.is_quick { 1 } else { in_full }
    }

    fn people_times(&self, factor: usize) -> Population {
        Population { users: self.people.users * factor, ..self.people }
    }

    async fn slapd(&self) -> &Slapd {
        let options = || Options { log: false, ..Options::default() }.with_tls(&Authority::default());
        self.slapd.get_or_init(async || Slapd::start_with(&self.people.tree(), options()).await).await
    }
}

fn main() -> ExitCode {
    let arguments = bench::arguments();
    let words: Vec<&str> = arguments.iter().map(String::as_str).collect();
    let ["baseline", role] = words[..] else { return measure(words) };
    baseline::serve(serde_json::from_str(role).unwrap());
    ExitCode::SUCCESS
}

fn selects(word: &str, part: &str) -> bool {
    word == part || part.split_once('/').is_some_and(|(section, _)| word == section)
}

fn measure(mut words: Vec<&str>) -> ExitCode {
    let is_quick = words.extract_if(.., |word| *word == "quick").count() > 0;
    let names = PARTS.map(|(name, _)| name);
    if let Some(unknown) = words.iter().find(|word| !names.iter().any(|name| selects(word, name))) {
        eprintln!("there is no section {unknown:?}; give any of quick, {}", names.join(", "));
        return ExitCode::from(2);
    }
    bench::prepare("speed");

    let people = if is_quick { Population { users: 100, groups: 100, each: 20 } } else { Population::LARGE };
    let plan = Plan { is_quick, people, slapd: OnceCell::new(), table: Table::default() };
    let is_wanted = |name: &str| words.is_empty() || words.iter().any(|word| selects(word, name));
    let parts = PARTS.into_iter().filter(|(name, _)| is_wanted(name));
    let failed: Vec<&str> = parts.filter(|part| !run(&plan, *part)).map(|(name, _)| name).collect();
    plan.table.print(people);
    if failed.is_empty() {
        return ExitCode::SUCCESS;
    }
    println!("\n**These parts failed, so rows are missing: {}.**", failed.join(", "));
    ExitCode::FAILURE
}

/// Whether the part came to its end. It has a runtime of its own, so that no task outlives it.
fn run(plan: &Plan, (name, measure): (&str, Measure)) -> bool {
    let started = Instant::now();
    let part = async { timeout(LONGEST_PART, measure(plan)).await.expect("the part has hung") };
    let has_ended = Runtime::new().unwrap().block_on(AssertUnwindSafe(part).catch_unwind()).is_ok();
    eprintln!(
        "{name} {} after {} s",
        if has_ended { "ended" } else { "FAILED" },
        started.elapsed().as_secs()
    );
    has_ended
}
