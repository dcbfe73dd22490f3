//! What runs in the cluster, followed in the background: for admission, and for the gauges.

use std::{
    collections::HashMap,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::{Duration, Instant},
};

use groupd_queues::{LiveApplication, Use};

use crate::{
    follow::Followed,
    scheduler::Scheduler,
    source::{Source, YuniKorn},
    trackers::Tracker,
};

/// YuniKorn keeps an application this long after its last pod, so one that ran within this time can still be joined.
const LINGERING: Duration = Duration::from_secs(30);

/// One whole reading.
pub(crate) struct Activity {
    asked: Instant,
    /// The owner and the queue of each application.
    applications: HashMap<Box<str>, [Arc<str>; 2]>,
    groups: HashMap<String, Tracker>,
}

/// What a group may use in a queue, and what it does use.
pub struct GroupUse {
    /// A group that a limit names.
    pub group: String,
    /// The queue of that limit, or root.
    pub queue: String,
    /// The limit, if this queue has one for the group.
    pub max: Option<Use>,
    /// Its use in the queue and below it, if the scheduler's last reply told that.
    pub used: Option<Use>,
}

impl Activity {
    async fn read(scheduler: &Scheduler) -> Result<Self, String> {
        let list = async |kind| {
            let all = scheduler.streamed::<Vec<Tracker>>(&["usage", kind], LINGERING).await?;
            Ok::<_, String>(all.into_iter().flatten())
        };
        let (asked, mut applications) = (Instant::now(), HashMap::new());
        for user in list("users").await? {
            let owner: Arc<str> = user.name.as_str().into();
            for leaf in user.leaves() {
                let owner_and_queue = [owner.clone(), leaf.queue_path.as_str().into()];
                applications
                    .extend(leaf.applications().iter().map(|id| (id.clone(), owner_and_queue.clone())));
            }
        }
        let groups = list("groups").await?.map(|group| (group.name.clone(), group)).collect();
        Ok(Self { asked, applications, groups })
    }
}

impl Followed {
    pub(crate) async fn refresh_activity(&self) {
        let read = Activity::read(&self.scheduler).await.map(|it| self.activity.store(Some(Arc::new(it))));
        match (self.activity_fails.swap(read.is_err(), Relaxed), read) {
            (false, Err(problem)) => tracing::warn!(problem, "YuniKorn's usage cannot be read"),
            (true, Ok(())) => tracing::info!("YuniKorn's usage is read again"),
            _ => {}
        }
    }
}

impl YuniKorn {
    /// The application with this id, from memory.
    pub fn live_application(&self, id: &str) -> Option<LiveApplication> {
        let Source::Scheduler(followed) = &self.source else { return None };
        let activity = followed.activity.load();
        let activity = activity.as_ref()?;
        let [user, queue] = activity.applications.get(id)?.clone();
        let is_whole = !followed.activity_fails.load(Relaxed) && followed.problem.load().is_none();
        Some(LiveApplication { user, queue, is_certain: is_whole && activity.asked.elapsed() < LINGERING })
    }

    /// Whether the last reading of the usage went well; `None` without a scheduler.
    pub fn knows_usage(&self) -> Option<bool> {
        let Source::Scheduler(followed) = &self.source else { return None };
        Some(!followed.activity_fails.load(Relaxed) && followed.activity.load().is_some())
    }

    /// From memory, each group that a limit names: in the queues of its limits, and in root, which has its total.
    pub fn group_use(&self) -> Vec<GroupUse> {
        let Some(partition) = self.partition() else { return Vec::new() };
        let activity = match &self.source {
            Source::Scheduler(followed) if self.knows_usage() == Some(true) => followed.activity.load_full(),
            _ => None,
        };
        let mut limits = std::collections::BTreeMap::new();
        for (group, queue, max) in partition.group_limits() {
            limits.entry((group, "root")).or_insert(None);
            limits.insert((group, queue), Some(max.clone()));
        }
        let row = |((group, queue), max): ((&str, &str), _)| {
            let used = activity
                .as_ref()
                .map(|it| it.groups.get(group).map(|it| it.used_in(queue)).unwrap_or_default());
            GroupUse { group: group.into(), queue: queue.into(), max, used }
        };
        limits.into_iter().map(row).collect()
    }
}
