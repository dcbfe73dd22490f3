//! The `[[tests]]` of a configuration.

use groupd_core::{GroupName, Resolver, UserName, setup::Setup};
use schemars::JsonSchema;
use serde::Deserialize;

/// A lookup with its expected result, which `groupd test` runs.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct TestCase {
    /// The test's name in the report.
    pub(crate) name: Option<String>,
    /// The user to look up. Required.
    pub(crate) user: UserName,
    /// The chain to run.
    pub(crate) chain: Option<String>,
    /// The user's login groups.
    pub(crate) request_groups: Option<Vec<GroupName>>,
    /// The answer has exactly these groups.
    pub(crate) groups: Option<Vec<GroupName>>,
    /// The answer has all of these.
    #[serde(default)]
    pub(crate) includes: Vec<GroupName>,
    /// The answer has none of these.
    #[serde(default)]
    pub(crate) excludes: Vec<GroupName>,
    /// The user must be refused.
    #[serde(default)]
    pub(crate) rejected: bool,
    /// The pod's namespace.
    pub(crate) namespace: Option<String>,
    /// The queue that the pod asks for.
    pub(crate) queue: Option<String>,
    /// The expected queue; `""` for none.
    pub(crate) lands_in: Option<String>,
    /// The group charged; `""` for none, `"*"` for the wildcard.
    pub(crate) charged_group: Option<String>,
}

impl TestCase {
    pub(crate) fn expects_placement(&self) -> bool {
        self.lands_in.is_some() || self.charged_group.is_some()
    }

    pub(super) fn check(&self, resolver: &Resolver, has_yunikorn: bool, setup: &mut Setup<'_>) {
        setup.take("chain", resolver.chain(self.chain.as_deref()));
        let expects_groups = self.groups.is_some() || !self.includes.is_empty() || !self.excludes.is_empty();
        if (expects_groups || self.expects_placement()) == self.rejected {
            setup.problem(
                "",
                "a test expects either groups (`groups`, `includes`, `excludes`) or `rejected = true`; \
                 beside groups, or without them, it may expect `lands_in` and `charged_group`",
            );
        }
        if self.expects_placement() && !has_yunikorn {
            setup.problem("", "a test of the queue needs [yunikorn]; add it with `url` or `queues_file`");
        }
        if self.queue.is_some() && !self.expects_placement() {
            setup.problem(
                "queue",
                "it is the queue that the pod asks for; add `lands_in` for the one it must get",
            );
        }
    }
}
