//! The settings of a chain.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    GroupName,
    rules::{Role, Rules},
    setup::Setup,
};

/// A list of providers, with rules for names.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ChainSettings {
    /// Their names, in order. Required.
    pub(super) providers: Vec<String>,
    /// `"first"` takes only the first provider that finds the user.
    pub(super) mode: Mode,
    /// The answer when no group is left.
    pub(super) default_groups: Vec<GroupName>,
    /// One of these providers must find the user, unless all are skipped.
    pub(super) require: Vec<String>,
    /// `rename` and `case` rules for the user, before the providers'.
    pub(super) user: Rules,
    /// Name rules for all the groups.
    pub(super) groups: Rules,
}

impl Default for ChainSettings {
    fn default() -> Self {
        Self {
            providers: Vec::new(),
            mode: Mode::Merge,
            default_groups: vec![GroupName::built_in("nogroup")],
            require: Vec::new(),
            user: Rules::default(),
            groups: Rules::default(),
        }
    }
}

impl ChainSettings {
    pub(super) fn check(&self, declared: &[&str], setup: &mut Setup<'_>) {
        let known = if declared.is_empty() { "none".to_owned() } else { declared.join(", ") };
        if self.providers.is_empty() {
            setup.problem(
                "providers",
                format!("the chain names no provider; list at least one (defined: {known})"),
            );
        }
        for (position, name) in self.providers.iter().enumerate() {
            if !declared.contains(&name.as_str()) {
                let message =
                    format!("there is no provider {name:?}; add [providers.{name}] (defined: {known})");
                setup.problem("providers", message);
            } else if self.providers[..position].contains(name) {
                setup.problem("providers", format!("{name:?} is listed twice; remove one"));
            }
        }
        for name in self.require.iter().filter(|name| !self.providers.contains(name)) {
            setup.problem("require", format!("{name:?} is not among the chain's `providers`; add it there"));
        }
        if self.default_groups.is_empty() {
            let reason = "an empty list would start YuniKorn's own lookup; name a group, such as \"nogroup\"";
            setup.problem("default_groups", reason);
        }
        self.user.check(Role::ChainUser, &mut setup.at("user"));
        self.groups.check(Role::Groups, &mut setup.at("groups"));
    }
}

/// How a chain uses its providers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// Asks all of them at once and joins their groups.
    Merge,
    /// Takes the groups of the first that knows the user.
    First,
}

impl Mode {
    /// The word for it in the configuration.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Merge => "merge",
            Self::First => "first",
        }
    }
}
