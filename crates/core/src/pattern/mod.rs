//! Regular expressions that match a whole name.

mod automaton;
mod list;

use std::{
    fmt,
    sync::{Arc, LazyLock},
};

use regex_automata::{PatternID, util::captures::Captures};
use serde::Deserialize;

use self::automaton::Automaton;
pub(crate) use self::list::PatternList;
use crate::setup::Setup;

/// A regular expression that matches whole names only.
#[derive(Debug, Clone, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Pattern {
    written: String,
    automaton: Arc<Automaton>,
    /// Texts that every name which it matches holds, in some ASCII letter case.
    fixed_texts: Vec<Vec<u8>>,
}

impl Pattern {
    /// Compiles `written`; the error says what is wrong with it.
    pub fn new(written: &str) -> Result<Self, String> {
        let hir = regex_syntax::parse(written).map_err(|error| {
            let text = error.to_string();
            let reason = text.lines().last().unwrap_or_default().trim_start_matches("error: ");
            format!("'{written}' is not a regular expression: {reason} (`.*` stands for any text)")
        })?;
        let fixed_texts = list::fixed_texts(&hir);
        let automaton = Automaton::new(hir).ok_or_else(|| {
            format!("'{written}' is too large; write `+` or `*` in place of a counted repetition")
        })?;
        Ok(Self { written: written.to_owned(), automaton: automaton.into(), fixed_texts })
    }

    /// The memory that all patterns of the process take.
    pub fn bytes_of_all() -> usize {
        automaton::bytes_of_all()
    }

    /// Whether the pattern matches all of `name`.
    pub fn matches(&self, name: &str) -> bool {
        self.automaton.search(name, &mut []).is_some()
    }

    /// `template` with what the capture groups match in `name`, in place of `$1` and the like; `None` if the pattern
    /// does not match.
    pub fn expand(&self, name: &str, template: &str) -> Option<String> {
        let mut captures = Captures::all(self.automaton.groups().clone());
        let found = self.automaton.search(name, captures.slots_mut());
        captures.set_pattern(found);
        captures.is_match().then(|| captures.interpolate_string(name, template))
    }

    /// Why `template` cannot give a name. It catches references that would silently expand to nothing, such as `$1_ops`.
    pub fn template_problem(&self, template: &str) -> Option<String> {
        static REFERENCE: LazyLock<Option<regex::Regex>> =
            LazyLock::new(|| regex::Regex::new(r"\$\$|\$\{([^}]*)\}|\$([0-9A-Za-z_]+)").ok());

        if template.chars().any(char::is_control) {
            return Some("a name cannot hold a control character; remove it".into());
        }
        let known = self.automaton.groups();
        let exists = |group: &str| match group.parse::<usize>() {
            Ok(number) => number < known.group_len(PatternID::ZERO),
            Err(_) => known.to_index(PatternID::ZERO, group).is_some(),
        };
        let mut groups = REFERENCE.as_ref()?.captures_iter(template).filter_map(|c| c.get(1).or(c.get(2)));
        let missing = groups.find(|group| !exists(group.as_str()))?.as_str();
        Some(format!(
            "'{self}' has no capture group {missing:?}; write ${{1}} when a letter, digit or _ follows, and $$ for a dollar sign"
        ))
    }

    /// Refuses at `key` a shell wildcard such as `yk-*`, which is valid but matches none of the names meant.
    pub fn check(&self, key: &str, setup: &mut Setup<'_>) {
        let Some(stem) = self.written.strip_suffix('*') else { return };
        let mut backwards = stem.chars().rev();
        if let Some(last) = backwards.next().filter(|last| !".)]}\\".contains(*last))
            && backwards.next() != Some('\\')
        {
            setup.problem(
                key,
                format!("in '{self}', the * only repeats {last:?}; write '{stem}.*' for any text, or '{stem}{{0,}}' to repeat it"),
            );
        }
    }
}

impl AsRef<Pattern> for Pattern {
    fn as_ref(&self) -> &Self {
        self
    }
}

impl TryFrom<String> for Pattern {
    type Error = String;
    fn try_from(written: String) -> Result<Self, String> {
        Self::new(&written)
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.written)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_alternative_matches_the_whole_name() {
        let pattern = Pattern::new("dev|devops").unwrap();
        let matches = ["dev", "devops", "devs", "xdevops", "dev\n"].map(|name| pattern.matches(name));
        assert_eq!(matches, [true, true, false, false, false]);
    }

    #[test]
    fn a_very_long_name_is_matched_like_a_short_one() {
        let (pattern, long) = (Pattern::new(r"(\w+)-dev").unwrap(), "a".repeat(20_000));
        assert_eq!(pattern.expand(&format!("{long}-dev"), "$1"), Some(long.clone()));
        assert!(!pattern.matches(&long));
    }

    #[test]
    fn only_a_shell_wildcard_is_refused() {
        let mut report = crate::setup::Report::default();
        for written in ["yk-*", "yk-.*", r"\w*", "[a-z]*", "(ab)*", r"a\*", r"\p{L}*", "dev"] {
            Pattern::new(written).unwrap().check("keep", &mut Setup::new("".as_ref(), &mut report));
        }
        let problems: Vec<String> = report.problems.iter().map(ToString::to_string).collect();
        assert_eq!(
            problems,
            [
                "keep: in 'yk-*', the * only repeats '-'; write 'yk-.*' for any text, or 'yk-{0,}' to repeat it"
            ]
        );
    }

    #[test]
    fn a_pattern_cannot_escape_its_anchors() {
        assert!(Pattern::new("a)|(b").unwrap_err().contains("unopened group"));
    }
}
