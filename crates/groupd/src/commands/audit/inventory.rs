//! The little that the audit keeps of each workload and running pod.

use std::{collections::HashMap, sync::Arc, time::SystemTime};

use anyhow::Error;
use groupd_admission::{Handover, Listed, Policy, Resource};
use groupd_core::{Chain, GroupName, Resolver, UserName, yunikorn::UserInfo};
use groupd_kubernetes::{Lister, Listing};
use indexmap::IndexSet;

use super::progress::Progress;
use crate::commands::output::warn;

/// What a chain is asked about.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Identity {
    pub(super) chain: String,
    /// After the chain's `user` rules.
    pub(super) user: UserName,
    pub(super) login_groups: Vec<GroupName>,
}

/// What a pod says of its user. Pods that say the same share one.
pub(super) struct Stamp {
    /// An index in [`Inventory::identities`].
    pub(super) identity: usize,
    /// Those of its groups that the chain must still give.
    pub(super) groups: Vec<GroupName>,
    /// Whether it records its login groups. If not, any group may have been one.
    pub(super) has_record: bool,
}

pub(super) struct Workload {
    pub(super) kind: Arc<Kind>,
    pub(super) namespace: Arc<str>,
    pub(super) name: String,
    /// An index in [`Inventory::identities`].
    pub(super) identity: Option<usize>,
    /// Why its pods have no user.
    pub(super) unstamped: Option<&'static str>,
    /// Whether its pods keep an id that anyone's pods of that kind can name.
    pub(super) is_unscoped: bool,
    /// Whether it can still make pods.
    pub(super) is_live: bool,
    /// The kind of its owner, if that is no workload.
    pub(super) made_for: Option<Arc<str>>,
    /// The custom kind of the object above it.
    pub(super) parent: Option<Arc<Kind>>,
    /// The robot whose stamp it has, though `owners` would now give it to a team.
    pub(super) robot: Option<UserName>,
    pub(super) handover: Option<Handover>,
}

pub(super) struct Kind {
    pub(super) name: String,
    pub(super) group: String,
    pub(super) is_custom: bool,
    /// As kubectl takes it.
    pub(super) resource: String,
}

pub(super) struct Pod {
    pub(super) namespace: Arc<str>,
    pub(super) name: Box<str>,
    pub(super) created: Box<str>,
    /// An index in [`Inventory::workloads`].
    pub(super) workload: Option<usize>,
    /// The kind of its owner, as `VERSION KIND`, if that is no workload.
    pub(super) made_for: Option<Arc<str>>,
    pub(super) stamp: Option<Arc<Stamp>>,
    pub(super) application: Option<Arc<str>>,
    pub(super) bypasses_scheduler: bool,
}

#[derive(Default)]
pub(super) struct Inventory {
    /// Those that no other workload owns, and those of another user than their owner's.
    pub(super) workloads: Vec<Workload>,
    /// Those that have not ended.
    pub(super) pods: Vec<Pod>,
    pub(super) identities: IndexSet<Identity>,
}

struct Reader<'a> {
    policy: &'a Policy,
    resolver: &'a Resolver,
    exempt: &'a [String],
    now: String,
    inventory: Inventory,
    /// For the UID of each workload, its own index or that of the workload above it.
    tops: HashMap<String, usize>,
    /// By chain, identity and login groups, as they are written.
    stamps: HashMap<String, Option<Arc<Stamp>>>,
    texts: IndexSet<Arc<str>>,
}

impl Inventory {
    pub(super) async fn read(
        policy: &Policy,
        resolver: &Resolver,
        namespace: Option<&str>,
        exempt: &[String],
        progress: &mut Progress,
    ) -> anyhow::Result<Self> {
        let lister = Lister::connect().await.map_err(Error::msg)?;
        let now = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
        let (inventory, tops, stamps, texts) = Default::default();
        let mut reader = Reader { policy, resolver, exempt, now, inventory, tops, stamps, texts };
        // Custom kinds come first, and of the rest Jobs and ReplicaSets last.
        let mut kinds: Vec<_> = policy.workload_kinds().collect();
        kinds.sort_by_key(|kind| !kind.is_custom());
        for known in kinds {
            let (name, group) = (known.name.clone(), known.group.clone());
            let Some(listing) = lister.find(known).await.map_err(Error::msg)? else {
                if policy.lists(known) {
                    warn(format!("the cluster has no {name} of {group}; check that entry of `workloads`"));
                }
                continue;
            };
            let kind = Arc::new(Kind { name, group, is_custom: known.is_custom(), resource: listing.name() });
            let mut count = 0;
            let read = |json: &str| {
                count += 1;
                progress.show(format_args!("reading {}: {count}", kind.resource));
                Listed::from_json(json).map(|listed| reader.workload(known, &kind, &listed))
            };
            lister.each(&listing, namespace, read).await.map_err(Error::msg)?;
        }
        let read = |json: &str| {
            progress.show(format_args!("reading pods: {}", reader.inventory.pods.len()));
            Listed::from_json(json).map(|pod| reader.pod(&pod))
        };
        lister.each(&Listing::from(Resource::POD), namespace, read).await.map_err(Error::msg)?;
        Ok(reader.inventory)
    }

    pub(super) fn user(&self, identity: usize) -> &UserName {
        &self.identities[identity].user
    }
}

impl<'a> Reader<'a> {
    fn shared(&mut self, text: &str) -> Arc<str> {
        let index = self.texts.get_index_of(text).unwrap_or_else(|| self.texts.insert_full(text.into()).0);
        self.texts[index].clone()
    }

    /// `None` for an exempt namespace.
    fn chain(&self, namespace: &str) -> Option<&'a Chain> {
        let is_exempt = self.exempt.iter().any(|name| {
            name.strip_suffix('*').map_or(name == namespace, |prefix| namespace.starts_with(prefix))
        });
        self.policy.chain(namespace, self.resolver).ok().filter(|_| !is_exempt)
    }

    fn identity(&mut self, chain: &Chain, user: UserName, login_groups: Vec<GroupName>) -> usize {
        self.inventory
            .identities
            .insert_full(Identity { chain: chain.name().to_owned(), user, login_groups })
            .0
    }

    /// The workload above it, or else the kind of its owner.
    fn above(&mut self, listed: &Listed<'_>) -> (Option<usize>, Option<Arc<str>>) {
        let Some([version, kind, uid]) = listed.owner() else { return (None, None) };
        let top = self.tops.get(uid).copied();
        (top, top.is_none().then(|| self.shared(&format!("{version} {kind}"))))
    }

    fn workload(&mut self, known: &groupd_admission::Kind, kind: &Arc<Kind>, listed: &Listed<'_>) {
        let (namespace, name) = listed.namespaced_name();
        let Some(chain) = self.chain(namespace) else { return };
        let ((top, made_for), is_live) = (self.above(listed), !listed.has_ended());
        let ownership = self.policy.ownership(known, listed, &self.now);
        let robot = ownership.identity.as_ref().map(|it| it.user.clone());
        let robot = robot.filter(|user| is_live && self.policy.submits_for_a_team(user, namespace));
        let owner = ownership
            .identity
            .map(|it| (chain.rename(&it.user).unwrap_or(it.user), chain.asserted(&it.groups)));
        // Anyone can name any owner, as `kubectl create job --from` does. Old ReplicaSets keep earlier users.
        let is_apart = |top: &usize| {
            let above = self.inventory.workloads[*top].identity.map(|index| self.inventory.user(index));
            is_live
                && known.name != "ReplicaSet"
                && owner.as_ref().is_some_and(|(user, _)| Some(user) != above)
        };
        if let Some(top) = top.filter(|top| !is_apart(top)) {
            self.tops.insert(listed.uid().to_owned(), top);
            return;
        }
        let workload = Workload {
            kind: kind.clone(),
            namespace: self.shared(namespace),
            name: name.to_owned(),
            identity: owner.map(|(user, login_groups)| self.identity(chain, user, login_groups)),
            unstamped: ownership.unstamped.filter(|_| is_live),
            is_unscoped: ownership.is_unscoped && is_live,
            is_live,
            made_for,
            parent: top.map(|top| self.inventory.workloads[top].kind.clone()).filter(|kind| kind.is_custom),
            robot,
            handover: ownership.handover,
        };
        self.tops.insert(listed.uid().to_owned(), self.inventory.workloads.len());
        self.inventory.workloads.push(workload);
    }

    fn pod(&mut self, listed: &Listed<'_>) {
        let (namespace, name) = listed.namespaced_name();
        let Some(chain) = self.chain(namespace).filter(|_| !listed.has_ended()) else { return };
        let (written, recorded) = (listed.stamp().unwrap_or_default(), listed.login_groups());
        let key = [chain.name(), written, recorded.unwrap_or_default()].join("\0");
        let stamp = self.stamps.get(&key).cloned().unwrap_or_else(|| {
            let stamp = self.stamp(chain, written, recorded).map(Arc::new);
            self.stamps.entry(key).or_insert(stamp).clone()
        });
        let (workload, made_for) = self.above(listed);
        let pod = Pod {
            namespace: self.shared(namespace),
            name: name.into(),
            created: listed.created().into(),
            workload,
            made_for,
            stamp,
            application: listed.application().map(|id| self.shared(&id)),
            bypasses_scheduler: listed.bypasses_scheduler(),
        };
        self.inventory.pods.push(pod);
    }

    fn stamp(&mut self, chain: &Chain, written: &str, recorded: Option<&str>) -> Option<Stamp> {
        let UserInfo { user, mut groups, .. } =
            UserInfo::parse(written).ok().filter(|stamp| !self.policy.is_scheduler(&stamp.user))?;
        groups.retain(|group| !chain.is_default_group(group));
        let recorded: Option<Vec<GroupName>> = recorded.and_then(|text| serde_json::from_str(text).ok());
        if let Some(recorded) = recorded {
            let identity = self.identity(chain, user, chain.asserted_among(&recorded, &groups));
            return Some(Stamp { identity, groups, has_record: true });
        }
        let user = chain.rename(&user).unwrap_or(user);
        // YuniKorn's own stamp holds the login's groups and no others.
        if groups.iter().any(|group| group.as_str() == "system:authenticated") {
            let identity = self.identity(chain, user, chain.asserted(&groups));
            return Some(Stamp { identity, groups: Vec::new(), has_record: false });
        }
        Some(Stamp { identity: self.identity(chain, user, Vec::new()), groups, has_record: false })
    }
}
