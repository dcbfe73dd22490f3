//! `[[admission.owners]]`: robots that submit for the team of a namespace.

use groupd_core::{GroupName, NameError, Pattern, UserName, setup::Setup, yunikorn::UserInfo};
use schemars::JsonSchema;
use serde::Deserialize;

/// A submitter that counts as a namespace's team.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Owner {
    /// The authenticated names that the entry is for.
    pub(crate) submitter: Pattern,
    /// The namespaces that it is for. `user` and `groups` can name its capture groups, as `$1`.
    namespace: Pattern,
    /// Whom the submitter counts as.
    user: String,
    /// That user's login groups.
    #[serde(default)]
    groups: Vec<String>,
}

impl Owner {
    pub(crate) fn applies(&self, submitter: &str, namespace: &str) -> bool {
        self.submitter.matches(submitter) && self.namespace.matches(namespace)
    }

    /// The team of `namespace`; `None` if the entry is not for it.
    pub(crate) fn team(&self, namespace: &str) -> Option<Result<UserInfo, NameError>> {
        let user = UserName::new(&self.namespace.expand(namespace, &self.user)?);
        let groups = self.groups.iter().filter_map(|group| self.namespace.expand(namespace, group));
        let groups: Result<Vec<_>, _> = groups.map(|group| GroupName::new(&group)).collect();
        Some(user.and_then(|user| Ok(UserInfo::new(user, groups?))))
    }

    pub(crate) fn check(&self, setup: &mut Setup<'_>) {
        self.submitter.check("submitter", setup);
        self.namespace.check("namespace", setup);
        let names = self.groups.iter().map(|group| ("groups", group));
        for (key, name) in [("user", &self.user)].into_iter().chain(names) {
            if let Some(problem) = self.namespace.template_problem(name) {
                setup.problem(key, problem);
            } else if let Err(error) = UserName::new(name) {
                setup.problem(key, error);
            } else if name.starts_with('$') {
                let risk = "whoever may create a matching namespace chooses this name, and so can be anyone";
                setup.warn(key, format!("{risk}; give it a prefix, such as \"team-{name}\""));
            }
        }
    }
}
