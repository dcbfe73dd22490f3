//! All chains and providers of one configuration.

use std::{collections::BTreeMap, sync::Arc};

use crate::{
    Chain, ChainSettings, Error, Source, UserName,
    cache::{Answers, Cache, CacheSettings, Lifetimes},
    setup::Setup,
};

/// The chain that answers a request which names none.
pub const DEFAULT_CHAIN: &str = "default";

/// All chains and providers of one configuration.
pub struct Resolver {
    sources: Vec<Arc<Source>>,
    chains: BTreeMap<String, Chain>,
    cache: Arc<Cache>,
    lifetimes: Lifetimes,
}

impl Resolver {
    /// Builds the chains over `sources`, which were made with `cache`. Problems go to `setup`, the root of the
    /// configuration; a resolver that had any must not be used.
    ///
    /// `declared` names every configured provider, so that one which failed to build is not reported twice.
    pub fn new(
        sources: Vec<Arc<Source>>,
        declared: &[&str],
        chains: impl IntoIterator<Item = (String, ChainSettings)>,
        (cache, cache_settings): (Arc<Cache>, &CacheSettings),
        setup: &mut Setup<'_>,
    ) -> Self {
        let lifetimes = cache_settings.lifetimes();
        let mut built = BTreeMap::new();
        for (name, settings) in chains {
            let setup = &mut setup.at("chains");
            let chain = Chain::new(&name, settings, &sources, declared, lifetimes, &mut setup.at(&name));
            built.insert(name, chain);
        }
        Self { sources, chains: built, cache, lifetimes }
    }

    /// The chain `name`, or the default one.
    pub fn chain(&self, name: Option<&str>) -> Result<&Chain, Error> {
        let name = name.unwrap_or(DEFAULT_CHAIN);
        self.chains.get(name).ok_or_else(|| Error::UnknownChain {
            name: name.chars().take(100).collect(),
            known: self.chains().map(Chain::name).collect::<Vec<_>>().join(", "),
        })
    }

    /// Every chain, by name.
    pub fn chains(&self) -> impl Iterator<Item = &Chain> {
        self.chains.values()
    }

    /// Every provider.
    pub fn sources(&self) -> &[Arc<Source>] {
        &self.sources
    }

    /// The cache behind the remote providers.
    pub fn cache(&self) -> &Arc<Cache> {
        &self.cache
    }

    /// Forgets each of `users`, whether that is their name in a request, in an answer or in a directory, and in any
    /// letter case, since directories ignore it. A load in flight stores nothing, and the directories forget all group
    /// names. It walks the whole cache once.
    ///
    /// Returns how many answers were removed for each. One that several of them name counts for the first.
    pub fn invalidate(&self, users: &[&UserName]) -> Vec<usize> {
        let mut removed = vec![0; users.len()];
        for source in &self.sources {
            let Some(directory) = &source.directory else { continue };
            let mut positions = BTreeMap::new();
            for (position, &user) in users.iter().enumerate() {
                let in_answers = self.chains().filter_map(|chain| chain.user_rules.name_for(user));
                let asked =
                    in_answers.chain([user.clone()]).filter_map(|name| source.user_rules.name_for(&name));
                for name in asked.chain([user.clone()]) {
                    positions.entry(name.to_lowercase()).or_insert(position);
                }
            }
            let position = |name: &UserName| positions.get(&name.to_lowercase()).copied();
            let count =
                |name: &UserName| position(name).into_iter().for_each(|position| removed[position] += 1);
            directory.invalidate(|name| position(name).is_some(), count);
        }
        removed
    }

    /// Forgets every user. Returns how many answers were removed.
    pub fn invalidate_all(&self) -> usize {
        self.sources
            .iter()
            .filter_map(|source| source.directory.as_ref())
            .map(|directory| directory.invalidate(|_| true, |_| {}))
            .sum()
    }

    /// Frees answers that are too old for any use, and those of providers that this resolver does not have.
    /// It walks the whole cache.
    pub fn sweep(&self) {
        let live: Vec<_> =
            self.sources.iter().filter_map(|source| Some(&*source.directory.as_ref()?.answers)).collect();
        Answers::sweep(&self.cache, &live, self.lifetimes.longest());
    }
}
