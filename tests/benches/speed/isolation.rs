//! What other work does to the latency of admission. groupd has both cores, and shares them with its callers.
//!
//! Quiet and disturbed spells take turns on one daemon. A disturbance proves that it took place and says when, and only
//! the pods that were due in that time count towards its percentiles.

use std::{
    fs,
    ops::Range,
    path::Path,
    time::{Duration, Instant},
};

use groupd_tests::{
    Daemon,
    bench::{median, thousands},
    eventually,
    process::PATIENCE,
    proxy::Proxy,
    slapd::{Options, Population, Slapd},
    snapshot_file::SNAPSHOT,
};
use serde_json::Value;
use tokio::{task::spawn_blocking, time::sleep};

use crate::{
    LASTING_CACHE, Plan,
    admission::Webhook,
    check,
    group_file::{GroupFile, Layout},
    pace::{PER_SECOND, pods_during},
    scale::{seed_snapshot, snapshot_tables},
    table::Row,
    wrk::{Clock, LOOKUP, Load},
};

/// How many users submit the pods. Each comes ten times a second, and so stays cached even with a `ttl` of 1 s.
const SUBMITTERS: usize = 20;
const CLIENTS: usize = 64;
/// How long a spell lasts, unless the disturbance sets its own length.
const SPELL: Duration = Duration::from_secs(4);
/// The time that wrk gets to start and to end, and groupd to free what it has replaced.
const MARGIN: Duration = Duration::from_millis(250);

fn submitters(plan: &Plan) -> Population {
    Population { users: SUBMITTERS, ..plan.people }
}

/// One spell of a disturbance.
struct Spell {
    time: Range<Instant>,
    /// How much of it there was.
    amount: f64,
}

/// Adds the row for `disturb`. `describe` is given the median of its amounts.
async fn compare(
    plan: &Plan,
    daemon: &Daemon,
    during: &str,
    mut disturb: impl AsyncFnMut() -> Spell,
    describe: impl Fn(f64) -> String,
) {
    let people = submitters(plan);
    let (mut quiet, mut disturbed, mut amounts) = (Vec::new(), Vec::new(), Vec::new());
    let (mut slowest, mut unstamped) = (0.0_f64, 0);
    for _ in 0..plan.rounds(3) {
        let (before, ()) = pods_during(daemon, people, sleep(SPELL)).await;
        let (pods, spell) = pods_during(daemon, people, disturb()).await;
        unstamped += before.iter().chain(&pods).filter(|pod| !pod.is_stamped).count();
        slowest = pods.iter().map(|pod| pod.latency_ms).fold(slowest, f64::max);
        quiet.extend(before.iter().map(|pod| pod.latency_ms));
        disturbed.extend(pods.iter().filter(|pod| spell.time.contains(&pod.due)).map(|pod| pod.latency_ms));
        amounts.push(spell.amount);
    }
    let ([p50, p99], [quiet_p50, quiet_p99]) = (percentiles(&mut disturbed), percentiles(&mut quiet));
    let mut result = format!(
        "**{:.2}×, {p99:.2} ms** over {} pods; slowest {slowest:.0} ms; {}",
        p99 / quiet_p99,
        thousands(disturbed.len()),
        describe(median(amounts))
    );
    if unstamped > 0 {
        result += &format!("; **{unstamped} pods were not admitted with their identity**");
    }
    plan.table.lead(Row {
        work: format!("Admission's p99 at {PER_SECOND} pods a second, {during}"),
        beside: "the same when quiet".into(),
        target: "≤ 3×, or ≤ 10 ms".into(),
        result,
        met: Some(unstamped == 0 && p99 <= f64::max(3.0 * quiet_p99, 10.0)),
        latency: format!("{p50:.2} / {p99:.2} and {quiet_p50:.2} / {quiet_p99:.2}"),
        ..Row::default()
    });
}

fn percentiles(latencies: &mut [f64]) -> [f64; 2] {
    latencies.sort_by(f64::total_cmp);
    [50, 99].map(|percent| latencies[latencies.len() * percent / 100])
}

/// Waits for something that may be over too soon for [`eventually`] to see it.
async fn moment_when(what: &str, mut holds: impl FnMut() -> bool) -> Instant {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < PATIENCE, "gave up waiting until {what}");
        sleep(Duration::from_millis(5)).await;
    }
    Instant::now()
}

async fn status(daemon: &Daemon, pointer: &str) -> Value {
    daemon.get("/v1/status").await.json.pointer(pointer).cloned().unwrap_or_default()
}

pub async fn lookups(plan: &Plan) {
    let load =
        |daemon: &Daemon, _: &[String]| Load::spread(daemon, &daemon.url, LOOKUP, None, plan.people.users);
    saturated(plan, "lookups", load).await;
}

pub async fn batches(plan: &Plan) {
    let size = check::BATCH.min(plan.people.users);
    saturated(plan, "batches", |daemon, bodies| Load::batches(daemon, &daemon.url, bodies, size)).await;
}

/// `load` is given the bodies of batches that cover all users.
async fn saturated(plan: &Plan, kind: &str, load: impl Fn(&Daemon, &[String]) -> Load) {
    let webhook = Webhook::new(&(plan.slapd().await.provider("corp") + LASTING_CACHE), plan.people);
    let daemon = webhook.start(submitters(plan)).await;
    let bodies = check::batches(&daemon, plan.people).await;
    let saturate = async || {
        let mut load = load(&daemon, &bodies);
        load.connections = CLIENTS;
        let started = Instant::now();
        let sample = spawn_blocking(move || load.run(SPELL.as_secs(), Clock::Wall)).await.unwrap();
        Spell { time: started + MARGIN..started + SPELL, amount: sample.rate }
    };
    let during = format!("while {CLIENTS} clients send cached {kind} without a pause");
    compare(plan, &daemon, &during, saturate, |rate| {
        format!("they got {} users /s", thousands(rate as usize))
    })
    .await;
    let calls = check::cache_count(&daemon, "backend_calls").await;
    assert_eq!(calls, Some(plan.people.users), "some users were not cached");
}

fn has_open(pid: u32, path: &Path) -> bool {
    let mut descriptors = fs::read_dir(format!("/proc/{pid}/fd")).unwrap().flatten();
    descriptors.any(|descriptor| fs::read_link(descriptor.path()).is_ok_and(|target| target == path))
}

/// From when groupd opens the new file until just after it answers from it. The pods' users are in that file.
pub async fn reload(plan: &Plan) {
    let (people, webhook) = (plan.people_times(100), Webhook::new(&Layout::ByUser.provider(), plan.people));
    let mut file = GroupFile::write(&webhook.site, Layout::ByUser, people);
    let daemon = webhook.start(submitters(plan)).await;
    let reload = async || {
        let path = file.replace();
        let started = moment_when("groupd reads the new file", || has_open(daemon.pid(), &path)).await;
        file.until_served_by(&daemon).await;
        let seconds = started.elapsed().as_secs_f64();
        sleep(MARGIN).await;
        Spell { time: started..Instant::now(), amount: seconds }
    };
    let during = format!("while a CSV file of {} users is reloaded", thousands(people.users));
    compare(plan, &daemon, &during, reload, |seconds| format!("a reload took {seconds:.1} s")).await;
}

/// Edits the configuration, and waits until groupd has reloaded it.
async fn change_snapshot_interval(daemon: &Daemon, from: &str, to: &str) {
    let reloads = status(daemon, "/config/reloads").await;
    let [from, to] = [from, to].map(|interval| format!("snapshot_interval = {interval:?}"));
    let config = fs::read_to_string(daemon.site.path("groupd.toml")).unwrap();
    daemon.site.write("groupd.toml", config.replace(&from, &to));
    eventually("groupd reloads", async || (status(daemon, "/config/reloads").await != reloads).then_some(()))
        .await;
}

/// One write is too short for a percentile, so the periodic ones are made to follow each other without a pause.
pub async fn snapshot(plan: &Plan) {
    let people = plan.people_times(10);
    let webhook = Webhook::new(&snapshot_tables(plan).await, people);
    seed_snapshot(&webhook.site, people).await;
    let daemon = webhook.start(submitters(plan)).await;
    let (file, draft) = (daemon.site.path(SNAPSHOT), daemon.site.path(format!("{SNAPSHOT}.tmp")));
    let next_write_ends = async || {
        let modified = || fs::metadata(&file).unwrap().modified().unwrap();
        let before = modified();
        moment_when("the snapshot is replaced", || modified() != before).await
    };
    let write = async || {
        change_snapshot_interval(&daemon, "1h", "1ms").await;
        let started = next_write_ends().await;
        let mut writes = 1.0;
        while next_write_ends().await < started + SPELL {
            writes += 1.0;
        }
        let time = started..Instant::now();
        change_snapshot_interval(&daemon, "1ms", "1h").await;
        sleep(MARGIN).await;
        moment_when("the last write ends", || !draft.exists()).await;
        let lines = fs::read(&file).unwrap().iter().filter(|byte| **byte == b'\n').count();
        assert!(lines > people.users, "the snapshot has only {lines} lines");
        Spell { amount: (time.end - time.start).as_secs_f64() / writes, time }
    };
    let during = format!("while snapshots of {} users are written", thousands(people.users));
    compare(plan, &daemon, &during, write, |seconds| format!("a write took {seconds:.2} s")).await;
}

async fn directory(plan: &Plan) -> Slapd {
    Slapd::start_with(&submitters(plan).tree(), Options { log: false, ..Options::default() }).await
}

/// A daemon whose answers expire early in a spell.
async fn short_lived_cache(plan: &Plan, provider: String) -> Daemon {
    let people = submitters(plan);
    Webhook::new(&(provider + "[cache]\nttl = \"1s\"\n"), people).start(people).await
}

async fn until_healthy_is(daemon: &Daemon, wanted: bool) {
    let holds = async || (status(daemon, "/providers/0/healthy").await == wanted).then_some(());
    eventually(&format!("the provider's `healthy` is {wanted}"), holds).await;
}

/// Lets an outage last for a spell from now. Its amount is how many pods got a stale answer.
async fn outage(daemon: &Daemon) -> Spell {
    let stale = async || status(daemon, "/providers/0/cache/stale").await.as_f64().unwrap();
    let (started, before) = (Instant::now(), stale().await);
    sleep(SPELL).await;
    let spell = Spell { time: started..Instant::now(), amount: stale().await - before };
    assert!(
        spell.amount > 0.0 && status(daemon, "/providers/0/healthy").await == false,
        "there was no outage"
    );
    spell
}

/// Waits until the directory is back and every answer is fresh.
async fn recovery(daemon: &Daemon) {
    until_healthy_is(daemon, true).await;
    sleep(MARGIN).await;
}

fn stale_answers(count: f64) -> String {
    format!("{count} stale answers in {} s", SPELL.as_secs())
}

pub async fn killed(plan: &Plan) {
    let mut slapd = directory(plan).await;
    let daemon = short_lived_cache(plan, slapd.provider("corp")).await;
    let kill = async || {
        slapd.kill();
        let spell = outage(&daemon).await;
        slapd.restart().await;
        recovery(&daemon).await;
        spell
    };
    compare(plan, &daemon, "from when the directory is killed", kill, stale_answers).await;
}

/// Until a call has timed out, a pod whose answer has expired waits for the directory. The slowest pod shows that.
pub async fn frozen(plan: &Plan) {
    let slapd = directory(plan).await;
    let daemon = short_lived_cache(plan, slapd.provider("corp")).await;
    let freeze = async || {
        slapd.freeze();
        until_healthy_is(&daemon, false).await;
        let spell = outage(&daemon).await;
        slapd.thaw();
        recovery(&daemon).await;
        spell
    };
    compare(plan, &daemon, "while the directory is frozen, after its first `timeout`", freeze, stale_answers)
        .await;
}

/// Each reply comes in time, but a lookup needs several.
pub async fn slow(plan: &Plan) {
    let slapd = directory(plan).await;
    let proxy = Proxy::start(slapd.port).await;
    let daemon = short_lived_cache(plan, slapd.provider_at("corp", &[proxy.url()])).await;
    let slow_down = async || {
        proxy.delay(Duration::from_millis(1200));
        until_healthy_is(&daemon, false).await;
        let spell = outage(&daemon).await;
        proxy.delay(Duration::ZERO);
        recovery(&daemon).await;
        spell
    };
    compare(
        plan,
        &daemon,
        "while each reply takes 1.2 s, after the first `timeout`",
        slow_down,
        stale_answers,
    )
    .await;
}
