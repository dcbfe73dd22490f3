//! A compiled pattern, whose memory is known.
//!
//! A configuration may have thousands, and names are short. So this is only a forward automaton, without the tables
//! that speed up a search in long text: with those, one `\w` takes a quarter of a megabyte. It keeps nothing from a search.

use std::{
    cell::RefCell,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use regex_automata::{
    Input, PatternID,
    nfa::thompson::{
        NFA,
        backtrack::{BoundedBacktracker, Cache},
        pikevm::PikeVM,
    },
    util::{captures::GroupInfo, primitives::NonMaxUsize},
};
use regex_syntax::hir::{Hir, Look};

const LARGEST: usize = 10 * 1024 * 1024;
/// The backtracker takes a bit for each state and each byte of the name.
const SCRATCH_BYTES: usize = 64 * 1024;

static BYTES: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// It serves the searches of all patterns.
    static SCRATCH: RefCell<Option<Cache>> = const { RefCell::new(None) };
}

#[derive(Debug)]
pub(super) struct Automaton {
    backtracker: BoundedBacktracker,
    /// Slower, for a name that is too long for the other.
    pike: PikeVM,
}

pub(super) fn bytes_of_all() -> usize {
    BYTES.load(Relaxed)
}

impl Automaton {
    /// One that matches whole names; `None` if it would be too large.
    pub(super) fn new(hir: Hir) -> Option<Self> {
        let whole = Hir::concat(vec![Hir::look(Look::Start), hir, Hir::look(Look::End)]);
        let nfa = NFA::compiler()
            .configure(NFA::config().nfa_size_limit(Some(LARGEST)))
            .build_from_hir(&whole)
            .ok()?;
        let config = BoundedBacktracker::config().visited_capacity(SCRATCH_BYTES);
        let automaton = Self {
            backtracker: BoundedBacktracker::builder().configure(config).build_from_nfa(nfa.clone()).ok()?,
            pike: PikeVM::new_from_nfa(nfa).ok()?,
        };
        BYTES.fetch_add(automaton.bytes(), Relaxed);
        Some(automaton)
    }

    /// Doubled, for the spare room in its lists and for the pattern's texts.
    fn bytes(&self) -> usize {
        2 * self.pike.get_nfa().memory_usage()
    }

    pub(super) fn groups(&self) -> &GroupInfo {
        self.pike.get_nfa().group_info()
    }

    /// `Some` if `name` matches. It fills `slots` with the bounds of as many capture groups as they have room for.
    pub(super) fn search(&self, name: &str, slots: &mut [Option<NonMaxUsize>]) -> Option<PatternID> {
        let Self { backtracker, pike } = self;
        let input = Input::new(name);
        let found = SCRATCH.with_borrow_mut(|scratch| {
            let scratch = scratch.get_or_insert_with(|| backtracker.create_cache());
            scratch.reset(backtracker);
            backtracker.try_search_slots(scratch, &input, slots)
        });
        found.unwrap_or_else(|_| pike.search_slots(&mut pike.create_cache(), &input, slots))
    }
}

impl Drop for Automaton {
    fn drop(&mut self) {
        BYTES.fetch_sub(self.bytes(), Relaxed);
    }
}
