//! Name rules: keep, drop, rename, case and sanitize, in that order.

use std::{borrow::Cow, slice};

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    GroupName, NameError, Pattern, UserName, pattern::PatternList, setup::Setup, trace::Step, yunikorn,
};

/// A `user` or `groups` table of the configuration.
#[derive(Debug, Default, Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Rules {
    /// If set, a name must match one of these patterns.
    #[schemars(with = "Option<Vec<Pattern>>")]
    keep: Option<PatternList<Pattern>>,
    /// Patterns of names to remove.
    #[schemars(with = "Vec<Pattern>")]
    drop: PatternList<Pattern>,
    /// Entries of `match` and `to`. The first match applies.
    #[schemars(with = "Vec<Rename>")]
    rename: PatternList<Rename>,
    /// `"lower"`, `"upper"` or `"keep"`.
    case: Option<Case>,
    /// Makes groups legal in an ACL: `Domain Users` becomes `Domain_Users`, and `büro` `b_u00fcro`.
    sanitize: bool,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Rename {
    /// The pattern of the names to rename.
    #[serde(rename = "match")]
    pattern: Pattern,
    /// The new name, in which `$1` is the pattern's first capture.
    to: String,
}

impl AsRef<Pattern> for Rename {
    fn as_ref(&self) -> &Pattern {
        &self.pattern
    }
}

/// What happens to the letter case of a name.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Case {
    /// Nothing.
    #[default]
    Keep,
    /// It becomes lower case.
    Lower,
    /// It becomes upper case.
    Upper,
}

impl Case {
    /// `name` in this case.
    pub fn fold(self, name: &str) -> Cow<'_, str> {
        match self {
            Self::Keep => name.into(),
            Self::Lower => name.to_lowercase().into(),
            Self::Upper => name.to_uppercase().into(),
        }
    }
}

/// Where a `Rules` table stands, which decides the steps that it may have.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Groups,
    ProviderUser,
    ChainUser,
}

impl Rules {
    /// The `case` step.
    pub fn case(&self) -> Case {
        self.case.unwrap_or_default()
    }

    /// The same, if it is written out.
    pub fn written_case(&self) -> Option<Case> {
        self.case
    }

    pub(crate) fn check(&self, role: Role, setup: &mut Setup<'_>) {
        if self.sanitize && role != Role::Groups {
            setup.problem("sanitize", "only group names can be sanitized; use `rename` for users");
        }
        for (key, set) in [("keep", self.keep.is_some()), ("drop", !self.drop.items().is_empty())] {
            if set && role == Role::ChainUser {
                setup.problem(
                    key,
                    "a chain's `user` rules take only `rename` and `case`; filter users on a provider",
                );
            }
        }
        if self.keep.as_ref().is_some_and(|keep| keep.items().is_empty()) {
            setup.problem("keep", "an empty list would keep no name; add a pattern or remove the key");
        }
        for (key, patterns) in
            [("keep", self.keep.as_ref().map_or(&[][..], PatternList::items)), ("drop", self.drop.items())]
        {
            patterns.iter().for_each(|pattern| pattern.check(key, setup));
        }
        for (index, rename) in self.rename.items().iter().enumerate() {
            rename.pattern.check(&format!("rename[{index}].match"), setup);
            if let Some(problem) = rename.pattern.template_problem(&rename.to) {
                setup.problem(&format!("rename[{index}].to"), problem);
            }
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.keep.is_none()
            && self.drop.items().is_empty()
            && self.rename.items().is_empty()
            && self.case() == Case::Keep
            && !self.sanitize
    }

    /// Whether `name`, which these rules gave, starts with `system:` although no `keep` has asked for it.
    pub(crate) fn leaves_to_kubernetes(&self, name: &str) -> bool {
        let prefix = if self.case() == Case::Upper { "SYSTEM:" } else { yunikorn::SYSTEM_PREFIX };
        self.keep.is_none() && name.starts_with(prefix)
    }

    /// False if these rules cannot make `name` of another name.
    pub(crate) fn may_change_to(&self, name: &str) -> bool {
        !self.rename.items().is_empty() || self.case() != Case::Keep || (self.sanitize && name.contains('_'))
    }

    /// False if these rules cannot make `name` of any name.
    pub(crate) fn may_give(&self, name: &str) -> bool {
        if !self.may_change_to(name) {
            return self.apply(name, None).as_deref() == Some(name);
        }
        if !self.sanitize {
            return self.case().fold(name) == name;
        }
        // A code point is spelt after the `case` step.
        yunikorn::sanitize(name) == name && (name.contains('_') || self.case().fold(name) == name)
    }

    /// Guesses at the names that `rename` turns into `name`, for the caller to try.
    pub(crate) fn unrenamed(&self, name: &str) -> impl Iterator<Item = String> {
        self.rename.items().iter().filter_map(move |Rename { pattern, to }| {
            let written = (to.contains('$') || to.eq_ignore_ascii_case(name)).then(|| pattern.to_string())?;
            let guess = match to.replace("${1}", "$1").split_once("$1") {
                None => written,
                Some((before, after)) => {
                    let captured = name.strip_prefix(before)?.strip_suffix(after)?;
                    let written = written.trim_start_matches("(?i)");
                    format!("{}{captured}{}", written.split_once('(')?.0, written.rsplit_once(')')?.1)
                }
            };
            // What is left of a pattern, such as `.*`, would match itself.
            let guess = guess.trim_start_matches('^').trim_end_matches('$').replace('\\', "");
            (!guess.contains(['*', '+', '?', '[', '|'])).then_some(guess)
        })
    }

    /// What becomes of `name`; `None` if it is filtered out. Steps that had an effect go to `steps`.
    fn apply<'a>(&self, name: &'a str, mut steps: Option<&mut Vec<Step>>) -> Option<Cow<'a, str>> {
        let mut note = |rule: &str, patterns: &[Pattern], result: Option<&str>| {
            if let Some(steps) = steps.as_deref_mut() {
                steps.push(Step {
                    rule: rule.to_owned(),
                    pattern: patterns
                        .iter()
                        .map(Pattern::to_string)
                        .reduce(|all, next| format!("{all}|{next}")),
                    result: result.map(str::to_owned),
                });
            }
        };
        if let Some(keep) = &self.keep
            && keep.first_match(name).is_none()
        {
            note("keep", keep.items(), None);
            return None;
        }
        if let Some(pattern) = self.drop.first_match(name) {
            note("drop", slice::from_ref(pattern), None);
            return None;
        }
        let mut current = Cow::Borrowed(name);
        if let Some(rename) = self.rename.first_match(name)
            && let Some(renamed) = rename.pattern.expand(name, &rename.to)
        {
            let result = Some(renamed.as_str()).filter(|renamed| !renamed.is_empty());
            note("rename", slice::from_ref(&rename.pattern), result);
            result?;
            current = renamed.into();
        }
        if let Cow::Owned(folded) = self.case().fold(&current)
            && folded != current
        {
            note("case", &[], Some(&folded));
            current = folded.into();
        }
        if self.sanitize
            && let legal = yunikorn::sanitize(&current)
            && legal != current
        {
            note("sanitize", &[], Some(&legal));
            current = legal.into();
        }
        Some(current)
    }

    pub(crate) fn user(
        &self,
        user: &UserName,
        steps: Option<&mut Vec<Step>>,
    ) -> Result<Option<UserName>, NameError> {
        match self.apply(user, steps) {
            Some(Cow::Borrowed(_)) => Ok(Some(user.clone())),
            other => other.as_deref().map(UserName::new).transpose(),
        }
    }

    /// The name that these rules give `user`, if they give a legal one.
    pub(crate) fn name_for(&self, user: &UserName) -> Option<UserName> {
        self.user(user, None).ok().flatten()
    }

    pub(crate) fn group(
        &self,
        group: &GroupName,
        steps: Option<&mut Vec<Step>>,
    ) -> Result<Option<GroupName>, NameError> {
        self.apply(group, steps).as_deref().map(GroupName::new).transpose()
    }
}
