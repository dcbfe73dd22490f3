//! The exposition for Prometheus: the `counts` of traffic, and what the status shows. No label holds a user.

use std::{fmt, sync::Arc};

use groupd_core::tally::Timings;
use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, MetricEncoder, NoLabelSet, text},
    metrics::MetricType,
    registry::Registry,
};

use crate::{Status, listener::Listener, shared::Shared};

pub(crate) fn exposition(shared: Arc<Shared>) -> Result<String, fmt::Error> {
    let mut registry = Registry::with_prefix("groupd");
    shared.counts.register(&mut registry);
    registry.register_collector(Box::new(Scrape(shared)));
    let mut out = String::new();
    text::encode(&mut out, &registry)?;
    Ok(out)
}

enum Sample<'a> {
    Count(u64),
    Level(i64),
    Times(&'a Timings),
}

impl Sample<'_> {
    fn kind(&self) -> MetricType {
        match self {
            Self::Count(_) => MetricType::Counter,
            Self::Level(_) => MetricType::Gauge,
            Self::Times(_) => MetricType::Histogram,
        }
    }

    fn encode(&self, encoder: &mut MetricEncoder<'_>) -> fmt::Result {
        match self {
            Self::Count(count) => encoder.encode_counter::<NoLabelSet, _, u64>(count, None),
            Self::Level(level) => encoder.encode_gauge(level),
            Self::Times(timings) => {
                let buckets = timings.buckets();
                let count = buckets.iter().map(|(_, count)| count).sum();
                encoder.encode_histogram::<NoLabelSet>(timings.total().as_secs_f64(), count, &buckets, None)
            }
        }
    }
}

struct Families<'a>(DescriptorEncoder<'a>);

impl Families<'_> {
    /// One metric with a sample for each set of label values; nothing if there is no sample.
    fn add<'s, const N: usize>(
        &mut self,
        name: &str,
        help: &str,
        labels: [&str; N],
        samples: impl IntoIterator<Item = ([&'s str; N], Sample<'s>)>,
    ) -> fmt::Result {
        let mut samples = samples.into_iter().peekable();
        let Some((_, first)) = samples.peek() else { return Ok(()) };
        let mut metric = self.0.encode_descriptor(name, help, None, first.kind())?;
        for (values, sample) in samples {
            let pairs: Vec<(&str, &str)> = labels.into_iter().zip(values).collect();
            if N == 0 {
                sample.encode(&mut metric)
            } else {
                sample.encode(&mut metric.encode_family(&pairs)?)
            }?;
        }
        Ok(())
    }

    fn one(&mut self, name: &str, help: &str, sample: Sample<'_>) -> fmt::Result {
        self.add(name, help, [], [([], sample)])
    }
}

struct Scrape(Arc<Shared>);

impl fmt::Debug for Scrape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Scrape")
    }
}

impl Collector for Scrape {
    fn encode(&self, encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let (mut out, status) = (Families(encoder), self.0.status());
        self.providers(&mut out, &status)?;
        self.0.live.load().yunikorn.iter().try_for_each(|it| crate::team_metrics::encode(&mut out.0, it))?;
        self.daemon(&mut out, &status)
    }
}

use Sample::{Count, Level, Times};

impl Scrape {
    fn providers(&self, out: &mut Families<'_>, status: &Status) -> fmt::Result {
        let healthy = status.providers.iter().map(|p| ([&*p.name], Level(p.healthy.into())));
        out.add(
            "provider_healthy",
            "0 while a provider has an outage, fails its health check or has a broken file",
            ["provider"],
            healthy,
        )?;
        let lookups = status.providers.iter().flat_map(|p| {
            let outcomes =
                [("found", p.found), ("absent", p.absent), ("skipped", p.skipped), ("error", p.errors)];
            outcomes.map(|(outcome, count)| ([&*p.name, outcome], Count(count)))
        });
        out.add("provider_lookups", "What came of asking a provider", ["provider", "outcome"], lookups)?;
        let remote = status.providers.iter().filter_map(|p| Some((&*p.name, p.cache.as_ref()?)));
        let served = remote.flat_map(|(name, cache)| {
            let states = [("hit", cache.hits), ("miss", cache.misses), ("stale", cache.stale)];
            states.map(|(state, count)| ([name, state], Count(count)))
        });
        out.add("cache_lookups", "Where a directory's answers came from", ["provider", "state"], served)?;
        let live = self.0.live.load();
        let calls = live
            .resolver
            .sources()
            .iter()
            .filter_map(|source| Some(([source.name()], Times(source.timings()?))));
        out.add("backend_call_duration_seconds", "Time that a directory took", ["provider"], calls)?;
        out.one("cache_entries", "Answers in the cache", Level(status.cache.entries as i64))?;
        out.one("cache_bytes", "Estimated memory of the cache", Level(status.cache.bytes as i64))?;
        out.one("cache_max_bytes", "The cache's max_memory", Level(status.cache.max_bytes as i64))
    }

    fn daemon(&self, out: &mut Families<'_>, status: &Status) -> fmt::Result {
        let healthy = |problem: &Option<String>| Level(problem.is_none().into());
        let config = &status.config;
        out.add("build_info", "The running version", ["version"], [([&*status.version], Level(1))])?;
        let listeners = [Listener::Api, Listener::Admission];
        let open = listeners
            .map(|listener| ([listener.as_str()], Level(self.0.slots[listener as usize].taken() as i64)));
        out.add("connections", "Open connections", ["listener"], open)?;
        let bound = Level(status.memory.bound_bytes as i64);
        out.one("memory_bound_bytes", "The most memory that the settings allow", bound)?;
        let held = Level(status.memory.requests_bytes as i64);
        out.one("memory_requests_bytes", "Memory held by large requests and replies", held)?;
        let lost = Count(status.lost_log_lines);
        out.one("log_lines_lost", "Lines dropped because the log could not take them", lost)?;
        out.one(
            "config_healthy",
            "0 while the configuration file cannot be loaded",
            healthy(&config.problem),
        )?;
        let waiting = Level(config.restart_needed.len() as i64);
        out.one("config_restart_needed", "Changed keys that wait for a restart", waiting)?;
        let reloads = [(["success"], Count(config.reloads)), (["failure"], Count(config.failed_reloads))];
        out.add("config_reloads", "Reloads of the configuration", ["result"], reloads)?;
        let snapshot = status.snapshot.iter().map(|snapshot| ([], healthy(&snapshot.problem)));
        out.add("snapshot_healthy", "0 while the cache snapshot cannot be written", [], snapshot)?;
        if let Some(yunikorn) = &status.yunikorn {
            out.one(
                "yunikorn_healthy",
                "0 while YuniKorn's queues cannot be read",
                healthy(&yunikorn.problem),
            )?;
            out.one(
                "yunikorn_queues",
                "Queues in the last good configuration",
                Level(yunikorn.queues as i64),
            )?;
        }
        let files = status.files.iter().map(|file| ([&*file.key], healthy(&file.problem)));
        out.add("file_healthy", "0 while a token or certificate file cannot be used", ["key"], files)?;
        let live = self.0.live.load();
        let expiry =
            listeners.into_iter().filter_map(|it| Some(([it.as_str()], Level(it.tls(&live)?.expires()))));
        out.add(
            "tls_certificate_expiry_timestamp_seconds",
            "When the certificate in use ends",
            ["listener"],
            expiry,
        )
    }
}
