//! Invalidations, reloads and sweeps against loads in flight, on real threads and the real clock.

use std::{
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    },
    thread,
    time::Duration,
};

use arc_swap::ArcSwap;
use async_trait::async_trait;
use groupd_core::{
    Priority, Request, Resolver, Source, SourceSettings, UserName,
    cache::{Cache, CacheSettings},
    provider::{Account, Backend, Directory, Finding, Provider, ProviderError},
    setup::{Report, Setup},
};
use tokio::{runtime::Runtime, time::Instant};

use crate::fixture::{groups, user};

/// The test ends once this many invalidations, and as many reloads, have met a load in flight.
const RACES: u64 = 200;

/// Gives everyone the one group whose name is the number of its edits so far.
#[derive(Default)]
struct Edited {
    edits: AtomicU64,
    in_flight: AtomicU64,
}

#[async_trait]
impl Provider for Edited {
    async fn probe(&self, _: Duration) -> Vec<Finding> {
        Vec::new()
    }
}

#[async_trait]
impl Directory for Edited {
    async fn lookup(&self, _: &UserName, _: Instant) -> Result<Account, ProviderError> {
        let seen = self.edits.load(SeqCst);
        self.in_flight.fetch_add(1, SeqCst);
        tokio::time::sleep(Duration::from_millis(seen % 3)).await;
        self.in_flight.fetch_sub(1, SeqCst);
        Ok(Account::Found(groups(&seen.to_string())))
    }
}

fn patient() -> SourceSettings {
    toml::from_str("timeout = '5m'").unwrap()
}

fn resolver(source: Arc<Source>, cache: &Arc<Cache>) -> Arc<Resolver> {
    let chains = [("default".into(), toml::from_str("providers = ['corp']").unwrap())];
    let mut report = Report::default();
    let setup = &mut Setup::new(Path::new(""), &mut report);
    Arc::new(Resolver::new(
        vec![source],
        &["corp"],
        chains,
        (cache.clone(), &CacheSettings::default()),
        setup,
    ))
}

/// So that a panic ends the other threads too.
struct SetOnDrop<'a>(&'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, SeqCst);
    }
}

#[test]
fn no_lookup_that_starts_after_an_invalidation_gets_an_answer_from_before_it() {
    let (runtime, cache, corp) = (Runtime::new().unwrap(), Cache::new(1 << 20), Arc::new(Edited::default()));
    let _inside = runtime.enter();
    let backend = || Backend::Directory(corp.clone());
    let fresh = || Source::new("corp", "edited", patient(), backend(), &cache);
    let live = ArcSwap::new(resolver(fresh(), &cache));
    // The last edit whose invalidation has returned.
    let revoked = AtomicU64::new(0);
    let (is_over, checked) = (AtomicBool::new(false), AtomicU64::new(0));
    let [raced_invalidations, raced_reloads] = [0, 0].map(AtomicU64::new);
    let note_race = |races: &AtomicU64| races.fetch_add(corp.in_flight.load(SeqCst).min(1), SeqCst);

    let look_up = |priority| {
        while !is_over.load(SeqCst) {
            let (oldest, resolver) = (revoked.load(SeqCst), live.load_full());
            let request = Request::for_user(user("alice"));
            let answer = runtime.block_on(resolver.chain(None).unwrap().resolve(&request, priority)).unwrap();
            let seen: u64 = answer.groups.iter().next().unwrap().parse().unwrap();
            assert!(seen >= oldest, "edit {oldest} was invalidated, and the answer is from edit {seen}");
            checked.fetch_add(1, SeqCst);
            thread::yield_now();
        }
    };
    let reload = || {
        let _inside = runtime.enter();
        for round in (0..).take_while(|_| !is_over.load(SeqCst)) {
            // Most keep their answers. One in four asks the directory something else.
            let successor = || live.load().sources()[0].successor(patient(), backend(), true);
            let next = resolver(if round % 4 == 0 { fresh() } else { successor() }, &cache);
            note_race(&raced_reloads);
            live.store(next.clone());
            next.sweep();
            thread::sleep(Duration::from_millis(1));
        }
    };
    thread::scope(|scope| {
        let priorities = [Priority::Lookup, Priority::Lookup, Priority::Batch, Priority::Admission];
        let mut threads = Vec::from(priorities.map(|priority| scope.spawn(move || look_up(priority))));
        threads.push(scope.spawn(reload));
        let _ends_them = SetOnDrop(&is_over);
        let started = Instant::now();
        let counts = [&raced_invalidations, &raced_reloads, &checked];
        while counts.iter().any(|count| count.load(SeqCst) < RACES)
            && !threads.iter().any(|thread| thread.is_finished())
        {
            assert!(started.elapsed() < Duration::from_secs(120), "too few races: {counts:?}");
            let edit = corp.edits.fetch_add(1, SeqCst) + 1;
            note_race(&raced_invalidations);
            match edit % 2 {
                0 => live.load().invalidate(&[&user("Alice")])[0],
                _ => live.load().invalidate_all(),
            };
            revoked.store(edit, SeqCst);
            thread::sleep(Duration::from_micros(edit % 5 * 700));
        }
    });
}
