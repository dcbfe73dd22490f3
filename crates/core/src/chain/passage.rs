//! The way of one provider's groups through its own rules and then the chain's.

use std::cell::RefCell;

use foldhash::HashMap;
use thread_local::ThreadLocal;

use crate::{GroupName, Groups, NameError, Source, rules::Rules, trace::GroupTrace};

const REMEMBERED_NAMES: usize = 14_000;
const REMEMBERED_BYTES: usize = 128;

/// What becomes of a group that its provider's rules let through.
#[derive(Clone)]
struct Fate {
    /// Its name after those rules.
    own: GroupName,
    /// Its name after the chain's too.
    last: Result<Option<GroupName>, Box<NameError>>,
}

/// Both sets of rules, and their results so far: the same few names come by in every lookup, and a table lookup
/// costs far less than the patterns. Each thread has its own table, so there is no lock.
pub(super) struct Passage {
    provider: Rules,
    chain: Rules,
    /// Nobody wrote a directory's list, so it stays sorted under the names that its own rules give.
    sorts: bool,
    fates: ThreadLocal<RefCell<HashMap<GroupName, Option<Fate>>>>,
}

/// The groups that a provider's own rules let through.
pub(super) struct Passed(Vec<Fate>);

impl Passage {
    /// `None` if neither has rules.
    pub(super) fn new(source: &Source, chain: &Rules) -> Option<Self> {
        let provider = &source.group_rules;
        (!provider.is_empty() || !chain.is_empty()).then(|| Self {
            provider: provider.clone(),
            chain: chain.clone(),
            sorts: source.remote.is_some() && !provider.is_empty(),
            fates: ThreadLocal::new(),
        })
    }

    fn fate(&self, raw: &GroupName, mut trace: Option<&mut GroupTrace>) -> Result<Option<Fate>, NameError> {
        let own = self.provider.group(raw, trace.as_deref_mut().map(|trace| &mut trace.provider_steps))?;
        Ok(own.map(|own| {
            let last = self.chain.group(&own, trace.map(|trace| &mut trace.chain_steps)).map_err(Box::new);
            Fate { own, last }
        }))
    }

    /// The name that `raw` ends with, if any. Its steps go to `trace`.
    pub(super) fn traced(&self, raw: &GroupName, trace: &mut GroupTrace) -> Option<GroupName> {
        self.fate(raw, Some(trace)).ok()??.last.ok()?
    }

    pub(super) fn apply(&self, groups: &Groups) -> Result<Passed, NameError> {
        let mut fates = self.fates.get_or_default().borrow_mut();
        let mut passed = Vec::with_capacity(groups.len());
        for raw in groups.iter() {
            if let Some(known) = fates.get(raw) {
                passed.extend(known.clone());
                continue;
            }
            let fate = self.fate(raw, None)?;
            if fates.len() >= REMEMBERED_NAMES {
                fates.clear();
            }
            if raw.len() <= REMEMBERED_BYTES {
                fates.insert(raw.clone(), fate.clone());
            }
            passed.extend(fate);
        }
        if self.sorts {
            passed.sort_unstable_by(|one, other| one.own.cmp(&other.own));
        }
        Ok(Passed(passed))
    }
}

impl Passed {
    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    /// Appends their names after the chain's rules: all, or on an error none.
    pub(super) fn append_to(self, names: &mut Vec<GroupName>) -> Result<(), NameError> {
        if let Some(error) = self.0.iter().find_map(|fate| fate.last.as_ref().err()) {
            return Err((**error).clone());
        }
        names.extend(self.0.into_iter().filter_map(|fate| fate.last.ok()?));
        Ok(())
    }
}
