//! The way of one provider's groups through its own rules and then the chain's.
//!
//! The same few names come by in every lookup, so for names that the provider keeps in a table, the results are
//! remembered by place in that table. Groups that arrive with a request are in no table and leave nothing behind.

use std::sync::{Arc, OnceLock};

use arc_swap::ArcSwap;

use crate::{GroupName, Groups, NameError, Source, groups::Places, rules::Rules, trace::GroupTrace};

/// Boxed, to keep the remembered results small.
type Ruled<T> = Result<Option<T>, Box<NameError>>;

/// What becomes of a group that its provider's rules let through.
struct Fate {
    /// Its name after those rules.
    own: GroupName,
    /// Its name after the chain's too.
    last: Ruled<GroupName>,
}

/// The results so far for the names of one table.
#[derive(Default)]
struct Fates {
    table: u64,
    by_place: Box<[OnceLock<Ruled<Fate>>]>,
}

pub(super) struct Passage {
    provider: Rules,
    chain: Rules,
    /// Nobody wrote a directory's list, so it stays sorted under the names that its own rules give.
    sorts: bool,
    fates: ArcSwap<Fates>,
}

impl Passage {
    /// `None` if neither has rules.
    pub(super) fn new(source: &Source, chain: &Rules) -> Option<Self> {
        let provider = &source.group_rules;
        (!provider.is_empty() || !chain.is_empty()).then(|| Self {
            provider: provider.clone(),
            chain: chain.clone(),
            sorts: source.remote.is_some() && !provider.is_empty(),
            fates: ArcSwap::default(),
        })
    }

    fn fate(&self, raw: &GroupName, mut trace: Option<&mut GroupTrace>) -> Ruled<Fate> {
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

    /// Returns how many of `groups` pass the provider's rules, and appends their last names to `out`: all, or on
    /// an error none.
    pub(super) fn apply(
        &self,
        groups: &Groups,
        out: Option<&mut Vec<GroupName>>,
    ) -> Result<usize, NameError> {
        if let Some(places) = groups.places() {
            self.make_room(&places);
            // A list may be older than the provider's newest table.
            if let Fates { table, by_place } = &**self.fates.load()
                && *table == places.table
                && by_place.len() >= places.count
            {
                let remembered = places.list.iter().enumerate().map(|(position, place)| {
                    by_place[*place as usize].get_or_init(|| self.fate(groups.at(position), None))
                });
                return self.gather(remembered, out);
            }
        }
        let fates: Vec<_> = groups.iter().map(|raw| self.fate(raw, None)).collect();
        self.gather(fates.iter(), out)
    }

    /// Starts afresh for a newer table, or for one that has outgrown the results.
    fn make_room(&self, places: &Places<'_>) {
        let fates = self.fates.load();
        if (fates.table, fates.by_place.len()) < (places.table, places.count) {
            let by_place = (0..places.count + places.count / 2).map(|_| OnceLock::new()).collect();
            self.fates.compare_and_swap(&fates, Arc::new(Fates { table: places.table, by_place }));
        }
    }

    fn gather<'a>(
        &self,
        fates: impl ExactSizeIterator<Item = &'a Ruled<Fate>>,
        out: Option<&mut Vec<GroupName>>,
    ) -> Result<usize, NameError> {
        let mut passed: Vec<&Fate> = Vec::with_capacity(fates.len());
        for fate in fates {
            passed.extend(fate.as_ref().map_err(|error| NameError::clone(error))?);
        }
        let Some(out) = out else { return Ok(passed.len()) };
        if let Some(error) = passed.iter().find_map(|fate| fate.last.as_ref().err()) {
            return Err(NameError::clone(error));
        }
        if self.sorts {
            passed.sort_unstable_by_key(|fate| fate.own.as_str());
        }
        for fate in &passed {
            if let Ok(Some(last)) = &fate.last {
                out.push(last.clone());
            }
        }
        Ok(passed.len())
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    use super::*;
    use crate::Interner;

    #[test]
    fn remembered_results_are_those_of_the_rules_whichever_table_a_list_is_from() {
        let provider: Rules =
            toml::from_str("drop = ['x.*']\nrename = [{ match = '(.)(.)', to = '$2$1' }]").unwrap();
        let chain: Rules = toml::from_str("drop = ['b.*']\ncase = 'upper'").unwrap();
        let config = ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() };
        proptest!(config, |(lists in vec((0..3_usize, vec("[abcx]{1,3}", 0..6)), 1..20), sorts: bool)| {
            let (provider, chain) = (provider.clone(), chain.clone());
            let passage = Passage { provider, chain, sorts, fates: ArcSwap::default() };
            let mut tables: [Interner; 3] = Default::default();
            for (table, names) in lists {
                let plain: Groups = names.iter().map(|name| GroupName::new(name).unwrap()).collect();
                let packed = Groups::from_packed(tables[table].pack(plain.iter()));
                let [remembered, direct] = [packed, plain].map(|groups| {
                    let mut out = Vec::new();
                    (passage.apply(&groups, Some(&mut out)), out)
                });
                prop_assert_eq!(remembered, direct);
            }
        });
    }
}
