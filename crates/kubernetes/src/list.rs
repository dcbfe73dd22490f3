//! Reading all objects of a kind, a page at a time.

use std::time::Duration;

use groupd_admission::{Kind, Resource};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIGroup;
use kube::{Client, api::ListParams, core::Request};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::timeout;

use crate::client::{connect, group_of, path, qualified, root_cause};

const PAGE: u32 = 500;
/// For each request.
const TIMEOUT: Duration = Duration::from_secs(60);

/// A cluster's lists. Each error names the cause and the remedy.
pub struct Lister {
    client: Client,
    /// The API groups, with their versions.
    groups: Vec<APIGroup>,
}

/// Where the objects of a kind are listed.
#[derive(Debug, Clone)]
pub struct Listing {
    api_version: String,
    /// Such as `deployments`.
    pub plural: String,
}

impl From<Resource> for Listing {
    fn from(resource: Resource) -> Self {
        Self { api_version: resource.api_version.to_owned(), plural: resource.plural.to_owned() }
    }
}

impl Listing {
    /// The name that kubectl and RBAC know it by, such as `deployments.apps`.
    pub fn name(&self) -> String {
        qualified(&self.plural, group_of(&self.api_version))
    }
}

#[derive(Deserialize)]
struct Page<'a> {
    #[serde(default)]
    metadata: Position,
    #[serde(borrow)]
    items: Vec<&'a RawValue>,
}

#[derive(Default, Deserialize)]
struct Position {
    #[serde(rename = "continue")]
    next: Option<String>,
}

async fn call<T>(what: &str, request: impl Future<Output = kube::Result<T>>) -> Result<T, String> {
    let cause = match timeout(TIMEOUT, request).await {
        Ok(Ok(value)) => return Ok(value),
        Err(_) => format!("the API server did not answer within {} s; try again", TIMEOUT.as_secs()),
        Ok(Err(kube::Error::Api(status))) => match status.code {
            401 => "the API server does not accept the credentials; log in again".to_owned(),
            403 => "the API server refused; grant the right to `list` them, such as by binding the chart's \
                        ClusterRole `groupd:groupd-audit` as docs/queues.md#audit shows"
                .to_owned(),
            410 => {
                "the list took so long that it expired; try again, or one --namespace at a time".to_owned()
            }
            code => format!("the API server answered {code}; try again"),
        },
        Ok(Err(error)) => {
            format!("the API server cannot be reached ({}); check KUBECONFIG", root_cause(&error))
        }
    };
    Err(format!("cannot list {what}: {cause}"))
}

impl Lister {
    /// Reads the kubeconfig, and asks what the cluster has.
    pub async fn connect() -> Result<Self, String> {
        let client = connect()
            .await
            .map_err(|cause| format!("{cause}; set KUBECONFIG to one that kubectl works with"))?;
        let groups = call("the API groups", client.list_api_groups()).await?.groups;
        Ok(Self { client, groups })
    }

    /// Where `kind` is listed; `None` if the cluster does not have it.
    pub async fn find(&self, kind: &Kind) -> Result<Option<Listing>, String> {
        let is_it = |known: &Resource| known.kind == kind.name && known.group() == kind.group;
        if let Some(built_in) = Resource::WORKLOADS.into_iter().find(is_it) {
            return Ok(Some(built_in.into()));
        }
        for version in
            self.groups.iter().filter(|group| group.name == kind.group).flat_map(|group| &group.versions)
        {
            let api_version = version.group_version.clone();
            let list = call(
                &format!("the kinds of {api_version}"),
                self.client.list_api_group_resources(&api_version),
            )
            .await?;
            if let Some(found) =
                list.resources.into_iter().find(|it| it.kind == kind.name && !it.name.contains('/'))
            {
                return Ok(Some(Listing { api_version, plural: found.name }));
            }
        }
        Ok(None)
    }

    /// Hands each object, as JSON, to `read`. Only one page is in memory at a time.
    pub async fn each(
        &self,
        listing: &Listing,
        namespace: Option<&str>,
        mut read: impl FnMut(&str) -> serde_json::Result<()>,
    ) -> Result<(), String> {
        let (name, request) =
            (listing.name(), Request::new(path(&listing.api_version, &listing.plural, namespace)));
        let mut params = ListParams::default().limit(PAGE);
        // The parser's text could quote an object, and with it a secret in its environment.
        let unreadable = |_| format!("cannot list {name}: the reply is no Kubernetes list; check KUBECONFIG");
        loop {
            let request = request.list(&params).map_err(|error| format!("cannot list {name}: {error}"))?;
            let text = call(&name, self.client.request_text(request)).await?;
            let page: Page<'_> = serde_json::from_str(&text).map_err(unreadable)?;
            page.items.iter().try_for_each(|item| read(item.get())).map_err(unreadable)?;
            params.continue_token = page.metadata.next.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(());
            }
        }
    }
}
