//! The parts of a Kubernetes object that say whose it is and which application it is in.

use std::{borrow::Cow, fmt, marker::PhantomData, ops::Deref};

use groupd_queues::{Amounts, Sizes};
use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, Visitor, value::MapAccessDeserializer},
};
use serde_json::{Value, value::RawValue};

use crate::{
    annotation::Annotation,
    application::{APP_ID, LEGACY_ID, is_unique},
    containers::{Containers, small},
};

/// A string that is borrowed from the body unless it holds an escape.
#[derive(Default, Deserialize, PartialEq)]
#[serde(transparent)]
pub(crate) struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl Deref for Text<'_> {
    type Target = str;
    fn deref(&self) -> &str {
        &self.0
    }
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
pub(crate) struct Object<'a> {
    #[serde(rename = "apiVersion")]
    api_version: Option<Text<'a>>,
    #[serde(default, deserialize_with = "map_or_null")]
    metadata: Option<Metadata<'a>>,
    #[serde(default, deserialize_with = "map_or_null")]
    spec: Option<Spec<'a>>,
    status: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Metadata<'a> {
    namespace: Option<Text<'a>>,
    name: Option<Text<'a>>,
    generate_name: Option<Text<'a>>,
    creation_timestamp: Option<Text<'a>>,
    deletion_timestamp: Option<Text<'a>>,
    managed_fields: Option<&'a RawValue>,
    uid: Option<Text<'a>>,
    #[serde(default, deserialize_with = "map_or_null")]
    annotations: Option<Annotations<'a>>,
    #[serde(default, deserialize_with = "map_or_null")]
    labels: Option<Labels<'a>>,
    owner_references: Option<Vec<OwnerReference<'a>>>,
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Annotations<'a> {
    #[serde(rename = "yunikorn.apache.org/user.info")]
    stamp: Option<Text<'a>>,
    #[serde(rename = "kubernetes.io/config.mirror")]
    mirror: Option<Text<'a>>,
    #[serde(rename = "groupd.internal/login-groups")]
    login_groups: Option<Text<'a>>,
    #[serde(rename = "groupd.internal/job")]
    job: Option<Text<'a>>,
    #[serde(rename = "groupd.internal/owner")]
    owner: Option<Text<'a>>,
    #[serde(rename = "groupd.internal/owner-seal")]
    owner_seal: Option<Text<'a>>,
    #[serde(rename = "groupd.internal/parent")]
    parent: Option<Text<'a>>,
    #[serde(rename = "groupd.internal/seal")]
    seal: Option<Text<'a>>,
    #[serde(rename = "groupd.internal/warning")]
    warning: Option<Text<'a>>,
    #[serde(rename = "yunikorn.apache.org/task-groups")]
    task_groups: Option<&'a RawValue>,
    #[serde(rename = "yunikorn.apache.org/app-id")]
    id: Option<Text<'a>>,
    #[serde(rename = "yunikorn.apache.org/queue")]
    queue: Option<Text<'a>>,
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Labels<'a> {
    #[serde(rename = "yunikorn.apache.org/username")]
    user: Option<Text<'a>>,
    #[serde(rename = "yunikorn.apache.org/app-id")]
    id: Option<Text<'a>>,
    #[serde(rename = "applicationId")]
    legacy_id: Option<Text<'a>>,
    #[serde(rename = "spark-app-selector")]
    spark_id: Option<Text<'a>>,
    #[serde(rename = "yunikorn.apache.org/queue")]
    queue: Option<Text<'a>>,
    #[serde(rename = "queue")]
    legacy_queue: Option<Text<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(crate) struct OwnerReference<'a> {
    pub(crate) api_version: Text<'a>,
    pub(crate) kind: Text<'a>,
    pub(crate) name: Text<'a>,
    pub(crate) uid: Text<'a>,
    pub(crate) controller: Option<bool>,
}

/// A custom kind can have anything under these keys, so they are read only when they are needed.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Spec<'a> {
    scheduler_name: Option<&'a RawValue>,
    selector: Option<&'a RawValue>,
    template: Option<&'a RawValue>,
    job_template: Option<&'a RawValue>,
    #[serde(default)]
    containers: Containers<'a>,
    #[serde(default)]
    init_containers: Containers<'a>,
    resources: Option<&'a RawValue>,
    overhead: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Status<'a> {
    phase: Option<Text<'a>>,
    conditions: Option<Vec<Condition<'a>>>,
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Condition<'a> {
    #[serde(rename = "type")]
    kind: Text<'a>,
    status: Text<'a>,
}

/// A ReplicationController's selector is a bare map of labels, where others have `matchLabels`.
struct Selector(Value);

impl Selector {
    /// The values of the label `key` that it names.
    fn values<'s>(&'s self, key: &'s str) -> impl Iterator<Item = &'s str> {
        let terms = self.0["matchExpressions"].as_array().into_iter().flatten();
        let listed =
            terms.filter(move |term| term["key"] == key).filter_map(|term| term["values"].as_array());
        listed.flatten().chain([&self.0[key], &self.0["matchLabels"][key]]).filter_map(Value::as_str)
    }
}

/// To YuniKorn an empty value is none.
fn first<'t>(sources: impl IntoIterator<Item = Option<&'t str>>) -> Option<&'t str> {
    sources.into_iter().flatten().find(|value| !value.is_empty())
}

impl<'a> Object<'a> {
    fn annotations(&self) -> Option<&Annotations<'a>> {
        self.metadata.as_ref()?.annotations.as_ref()
    }

    pub(crate) fn annotation(&self, annotation: Annotation) -> Option<&str> {
        let all = self.annotations()?;
        let value = match annotation {
            Annotation::Stamp => &all.stamp,
            Annotation::LoginGroups => &all.login_groups,
            Annotation::Job => &all.job,
            Annotation::Owner => &all.owner,
            Annotation::OwnerSeal => &all.owner_seal,
            Annotation::Parent => &all.parent,
            Annotation::Seal => &all.seal,
            Annotation::Id => &all.id,
            Annotation::Warning => &all.warning,
        };
        value.as_deref()
    }

    fn in_labels(&self, pick: for<'m> fn(&'m Labels<'a>) -> &'m Option<Text<'a>>) -> Option<&str> {
        pick(self.metadata.as_ref()?.labels.as_ref()?).as_deref()
    }

    /// The identity annotation.
    pub(crate) fn stamp(&self) -> Option<&str> {
        self.annotation(Annotation::Stamp)
    }

    pub(crate) fn login_groups(&self) -> Option<&str> {
        self.annotation(Annotation::LoginGroups)
    }

    /// The deprecated username label.
    pub(crate) fn label(&self) -> Option<&str> {
        self.in_labels(|all| &all.user)
    }

    /// The canonical label with the application's id, unless it is empty.
    pub(crate) fn id_label(&self) -> Option<&str> {
        first([self.in_labels(|all| &all.id)])
    }

    pub(crate) fn legacy_id_label(&self) -> Option<&str> {
        self.in_labels(|all| &all.legacy_id)
    }

    /// Every place that YuniKorn takes an id from, in its order.
    pub(crate) fn id_sources(&self) -> [Option<&str>; 4] {
        [
            self.in_labels(|all| &all.id),
            self.annotation(Annotation::Id),
            self.legacy_id_label(),
            self.in_labels(|all| &all.spark_id),
        ]
    }

    /// The id that YuniKorn would read; `None` if it would make one up.
    pub(crate) fn application_id(&self) -> Option<&str> {
        first(self.id_sources())
    }

    /// The queue that the pod asks for.
    pub(crate) fn queue(&self) -> Option<&str> {
        let annotation = self.annotations().and_then(|all| all.queue.as_deref());
        first([self.in_labels(|all| &all.queue), annotation, self.in_labels(|all| &all.legacy_queue)])
    }

    /// What the pod takes of a limit.
    pub(crate) fn asks(&self) -> Amounts {
        let Some(spec) = &self.spec else { return Amounts::new() };
        let (containers, init_containers) = (spec.containers.read(), spec.init_containers.read());
        Sizes {
            containers,
            init_containers,
            resources: small(spec.resources),
            overhead: small(spec.overhead),
        }
        .asks()
    }

    pub(crate) fn has_gang(&self) -> bool {
        self.annotations().is_some_and(|all| all.task_groups.is_some())
    }

    pub(crate) fn scheduler(&self) -> Text<'a> {
        self.in_spec(|spec| spec.scheduler_name).unwrap_or_default()
    }

    pub(crate) fn is_for_yunikorn(&self) -> bool {
        &*self.scheduler() == "yunikorn"
    }

    /// Whether a workload's selector names values of the canonical label, which scoping changes.
    pub(crate) fn selects_on_id(&self) -> bool {
        self.selector()
            .is_some_and(|it| Selector(it).values(APP_ID).any(|id| !id.is_empty() && !is_unique(id)))
    }

    pub(crate) fn selects_on_legacy_id(&self) -> bool {
        self.selector().is_some_and(|it| Selector(it).values(LEGACY_ID).next().is_some())
    }

    /// A real one is short, and this bounds what reading it into a tree can take.
    fn own_selector(&self) -> Option<Value> {
        self.in_spec(|spec| spec.selector.filter(|selector| selector.get().len() <= 64 * 1024))
    }

    /// That of a workload, or of a CronJob's Jobs.
    pub(crate) fn selector(&self) -> Option<Value> {
        self.own_selector().or_else(|| self.in_spec::<Self>(|spec| spec.job_template)?.own_selector())
    }

    /// The pod template of one of Kubernetes' workloads.
    pub(crate) fn template(&self) -> serde_json::Result<Option<Self>> {
        let parse = |text: &'a RawValue| serde_json::from_str::<Self>(text.get());
        let job = self.spec.as_ref().and_then(|spec| spec.job_template).map(parse).transpose()?;
        job.as_ref().unwrap_or(self).spec.as_ref().and_then(|spec| spec.template).map(parse).transpose()
    }

    fn in_spec<T: Deserialize<'a>>(&self, pick: fn(&Spec<'a>) -> Option<&'a RawValue>) -> Option<T> {
        serde_json::from_str(pick(self.spec.as_ref()?)?.get()).ok()
    }

    pub(crate) fn owners(&self) -> impl Iterator<Item = &OwnerReference<'a>> {
        self.metadata.iter().filter_map(|metadata| metadata.owner_references.as_ref()).flatten()
    }

    /// The owner that controls it.
    pub(crate) fn controller(&self) -> Option<&OwnerReference<'a>> {
        self.owners().find(|owner| owner.controller == Some(true))
    }

    pub(crate) fn api_version(&self) -> &str {
        self.api_version.as_deref().unwrap_or_default()
    }

    pub(crate) fn is_terminating(&self) -> bool {
        !self.in_metadata(|all| &all.deletion_timestamp).is_empty()
    }

    fn in_metadata(&self, pick: for<'m> fn(&'m Metadata<'a>) -> &'m Option<Text<'a>>) -> &str {
        self.metadata.as_ref().and_then(|metadata| pick(metadata).as_deref()).unwrap_or_default()
    }

    pub(crate) fn uid(&self) -> &str {
        self.in_metadata(|all| &all.uid)
    }

    /// The namespace and the name.
    pub(crate) fn namespaced_name(&self) -> (&str, &str) {
        (self.in_metadata(|all| &all.namespace), self.in_metadata(|all| &all.name))
    }

    pub(crate) fn created(&self) -> &str {
        self.in_metadata(|all| &all.creation_timestamp)
    }

    pub(crate) fn is_mirror(&self) -> bool {
        self.annotations().is_some_and(|all| all.mirror.is_some())
    }

    /// A Binding leaves no record of who set the field, so a record is that of the pod's creator.
    pub(crate) fn was_created_on_a_node(&self) -> bool {
        let fields = self.metadata.as_ref().and_then(|metadata| metadata.managed_fields);
        fields.is_some_and(|fields| fields.get().contains(r#""f:nodeName""#))
    }

    /// Whether a pod or Job has succeeded or failed.
    pub(crate) fn has_ended(&self) -> bool {
        let is_end = |word: &str| matches!(word, "Succeeded" | "Complete" | "Failed");
        self.status.and_then(|status| serde_json::from_str::<Status<'a>>(status.get()).ok()).is_some_and(
            |status| {
                let mut holding =
                    status.conditions.iter().flatten().filter(|condition| &*condition.status == "True");
                status.phase.is_some_and(|phase| is_end(&phase))
                    || holding.any(|condition| is_end(&condition.kind))
            },
        )
    }

    pub(crate) fn generate_name(&self) -> Option<&str> {
        self.metadata.as_ref()?.generate_name.as_deref()
    }

    /// Whether `metadata`, its `annotations` and its `labels` exist.
    pub(crate) fn maps(&self) -> [bool; 3] {
        self.metadata
            .as_ref()
            .map_or([false; 3], |all| [true, all.annotations.is_some(), all.labels.is_some()])
    }
}

/// As `Option<T>`, but refusing the list that serde would accept for a struct.
pub(crate) fn map_or_null<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    input: D,
) -> Result<Option<T>, D::Error> {
    struct MapOrNull<T>(PhantomData<T>);

    impl<'de, T: Deserialize<'de>> Visitor<'de> for MapOrNull<T> {
        type Value = Option<T>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a map")
        }

        fn visit_unit<E>(self) -> Result<Self::Value, E> {
            Ok(None)
        }

        fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
            T::deserialize(MapAccessDeserializer::new(map)).map(Some)
        }
    }

    input.deserialize_any(MapOrNull(PhantomData))
}
