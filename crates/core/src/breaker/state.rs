//! The state of a directory, and how the outcome of a call changes it.

use std::{mem::discriminant, time::Duration};

use tokio::time::Instant;

use crate::{
    UserName,
    provider::{Failure, PROBE_USER, ProviderError},
};

const WITNESSES: usize = 4;
/// The longest `Retry-After` that is obeyed.
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
const SEE_STATUS: &str = "retry; `groupd status` and the log give the cause";

#[derive(Clone)]
pub(super) enum State {
    /// No call has ended.
    Unchecked,
    /// It answers.
    Up,
    /// A check has failed, or a lookup that no witness could vouch for. Lookups go on, since it may be one user's trouble.
    Doubted(ProviderError),
    /// A lookup has failed, and others would. They are refused until a check succeeds.
    Down {
        /// Whose lookup failed.
        user: UserName,
        /// For that user and for administrators. It may name the user, their entry or their groups.
        cause: ProviderError,
    },
    /// It has rejected this version of the credentials. Since retries lock accounts, they are tried again only by
    /// a lookup, and only after a long pause. Others are tried at once.
    Rejected { cause: ProviderError, credentials: u64 },
}

impl State {
    fn cause(&self) -> Option<&ProviderError> {
        match self {
            Self::Unchecked | Self::Up => None,
            Self::Doubted(cause) | Self::Down { cause, .. } | Self::Rejected { cause, .. } => Some(cause),
        }
    }

    /// How long the directory is left alone in this state: at first, and once doubling has made it longest.
    fn pauses(&self) -> [Duration; 2] {
        let seconds = match self {
            Self::Unchecked | Self::Up => [60.0, 60.0],
            Self::Doubted(_) => [4.0, 60.0],
            Self::Down { .. } => [0.25, 4.0],
            // Directories lock an account after a handful of bad passwords within some minutes.
            Self::Rejected { .. } => [120.0, 900.0],
        };
        seconds.map(Duration::from_secs_f32)
    }

    pub(super) fn log_change_from(&self, before: &Self, provider: &str) {
        let cause = self.cause().map(ToString::to_string);
        match (before, self) {
            (Self::Down { .. } | Self::Rejected { .. }, Self::Down { .. } | Self::Rejected { .. })
            | (Self::Doubted(_), Self::Doubted(_))
            | (Self::Unchecked | Self::Up, Self::Up)
            | (_, Self::Unchecked) => {}
            (_, Self::Up) => tracing::info!(provider, "provider is available again"),
            (_, Self::Doubted(_)) => tracing::error!(provider, cause, "provider fails its health check"),
            _ => tracing::error!(provider, cause, "provider is unavailable; backing off"),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Lookup,
    /// A lookup that tries rejected credentials again.
    Retry,
    Check,
}

pub(super) struct Call<'a> {
    pub(super) user: &'a UserName,
    pub(super) purpose: Purpose,
    pub(super) started: Instant,
    /// The version of the credentials at its start.
    pub(super) credentials: u64,
}

/// What the outcome of a call says of the directory.
pub(super) enum Verdict {
    /// It has answered, if only with an error about that one user.
    Answered { is_found: bool },
    /// The call failed as anyone's would.
    FailsForAll(ProviderError),
    /// The call failed, and there is no witness to tell whether others would.
    Unproven(ProviderError),
}

/// All that is known of a directory.
#[derive(Clone)]
pub(super) struct Record {
    pub(super) state: State,
    /// How many calls have kept it in that state.
    repeats: u32,
    /// How often it has rejected the credentials since it was last up, whatever states came between.
    rejections: u32,
    /// When its pause ends. `None` until someone wants to know its health, or a call has ended.
    due: Option<Instant>,
    /// Whether someone wants to know its health. If not, it is checked only in an outage.
    is_watched: bool,
    /// The start of the latest call that showed it to be up.
    proven: Option<Instant>,
    /// The last found comes first.
    witnesses: Vec<UserName>,
    /// The user of a lookup that may time out, until a check of someone else has ended.
    late: Option<UserName>,
    /// The last user who got no answer. Checks try them too, in case no witness can show how the directory is.
    pub(super) unserved: Option<UserName>,
}

impl Record {
    pub(super) fn new(known_user: Option<&UserName>) -> Self {
        let witnesses = known_user.into_iter().cloned().collect();
        Self {
            state: State::Unchecked,
            repeats: 0,
            rejections: 0,
            due: None,
            is_watched: false,
            proven: None,
            witnesses,
            late: None,
            unserved: None,
        }
    }

    /// Takes over the witnesses of `earlier` and any outage. What else it shows holds only for the `same_credentials`.
    pub(super) fn continue_from(&mut self, earlier: Self, same_credentials: bool) {
        earlier.witnesses.iter().rev().for_each(|user| self.add_witness(user));
        self.rejections = if same_credentials { earlier.rejections } else { 0 };
        match earlier.state {
            State::Rejected { .. } => {}
            State::Unchecked | State::Up | State::Doubted(_) if !same_credentials => {}
            state => (self.state, self.repeats, self.due) = (state, earlier.repeats, earlier.due),
        }
    }

    /// Takes over a rejection of the credentials that `other` and this directory know by these versions.
    pub(super) fn share_rejection(&mut self, other: Self, [others, own]: [u64; 2]) {
        if let State::Rejected { cause, credentials } = other.state
            && credentials == others
        {
            self.state = State::Rejected { cause, credentials: own };
            (self.rejections, self.due) = (other.rejections, other.due);
        }
    }

    pub(super) fn add_witness(&mut self, user: &UserName) {
        self.witnesses.retain(|witness| witness != user);
        self.witnesses.insert(0, user.clone());
        self.witnesses.truncate(WITNESSES);
    }

    pub(super) fn witness_besides(&self, user: &UserName) -> UserName {
        self.witnesses.iter().find(|witness| *witness != user).cloned().unwrap_or(PROBE_USER)
    }

    /// Whether the directory has shown itself up in a call that started after this one.
    pub(super) fn has_overtaken(&self, call: &Call<'_>) -> bool {
        self.proven.is_some_and(|started| started > call.started)
    }

    /// Asks for a check while `call` is still under way, so that its time-out is not taken for an outage unless it is one.
    pub(super) fn note_delay(&mut self, call: &Call<'_>) {
        if call.purpose == Purpose::Lookup
            && !self.has_overtaken(call)
            && self.witness_besides(call.user) != PROBE_USER
        {
            self.late = Some(call.user.clone());
        }
    }

    pub(super) fn is_unchecked(&self, version: u64) -> bool {
        match self.state {
            State::Rejected { credentials, .. } => credentials != version,
            _ => matches!(self.state, State::Unchecked),
        }
    }

    pub(super) fn problem(&self, version: u64) -> Option<&ProviderError> {
        self.state.cause().filter(|_| !self.is_unchecked(version))
    }

    fn has_paused(&self) -> bool {
        self.due.is_some_and(|due| due <= Instant::now())
    }

    /// The error that stands in for the lookup of `asker`, while the directory is left alone.
    pub(super) fn refusal(&self, asker: &UserName, version: u64) -> Option<ProviderError> {
        match &self.state {
            State::Down { user, cause } if user == asker || *user == PROBE_USER => Some(cause.clone()),
            State::Down { cause, .. } => Some(nameless(cause)),
            State::Rejected { .. } if !self.has_paused() => self.problem(version).cloned(),
            _ => None,
        }
    }

    /// Has it checked whenever it is idle, and by `time` if nothing is known of it.
    pub(super) fn watch(&mut self, time: Instant) {
        self.is_watched = true;
        if matches!(self.state, State::Unchecked) {
            self.due = Some(self.due.map_or(time, |due| due.min(time)));
        }
    }

    pub(super) fn is_check_due(&self, version: u64) -> bool {
        match self.state {
            State::Rejected { credentials, .. } => credentials != version,
            State::Down { .. } => self.has_paused(),
            _ => self.late.is_some() || (self.is_watched && self.has_paused()),
        }
    }

    /// Witnesses take turns. In an outage, the made-up user's turn brings a cause that every caller may see.
    pub(super) fn next_to_check(&self) -> UserName {
        if let Some(user) = &self.late {
            return self.witness_besides(user);
        }
        let witness = |turn: u32| self.witnesses.iter().cycle().nth(turn as usize % (WITNESSES * 3));
        let user = match (&self.state, self.repeats % 4) {
            (State::Doubted(_), _) if self.witnesses.is_empty() => self.unserved.as_ref(),
            _ if self.witnesses.is_empty() => None,
            (State::Down { .. }, 1) => None,
            (State::Down { .. }, 3) => self.unserved.as_ref().or(self.witnesses.first()),
            // The trouble may be that one user's.
            (State::Down { user, .. }, _) if self.repeats == 0 && witness(0) == Some(user) => {
                self.unserved.as_ref().or(Some(user))
            }
            (State::Down { .. }, _) => witness(self.repeats / 2),
            _ => witness(self.repeats),
        };
        user.cloned().unwrap_or(PROBE_USER)
    }

    pub(super) fn note(&mut self, call: &Call<'_>, verdict: Verdict) {
        self.late.take_if(|_| call.purpose == Purpose::Check);
        match (verdict, &self.state) {
            (Verdict::Answered { is_found }, _) => self.answered(call, is_found),
            (Verdict::FailsForAll(error), _) => self.failed(call, error),
            (Verdict::Unproven(_), State::Down { .. } | State::Rejected { .. })
                if call.purpose == Purpose::Lookup => {}
            (Verdict::Unproven(error), _) => {
                self.witnesses.retain(|witness| witness != call.user);
                self.unserved = Some(call.user.clone());
                self.enter(State::Doubted(error), None);
            }
        }
    }

    fn answered(&mut self, call: &Call<'_>, is_found: bool) {
        let (is_real, was_witness) = (*call.user != PROBE_USER, self.witnesses.contains(call.user));
        let is_proof = (is_found && is_real) || self.witnesses.is_empty();
        match is_found && is_real {
            true => self.add_witness(call.user),
            false => self.witnesses.retain(|witness| witness != call.user),
        }
        if is_proof {
            self.proven = self.proven.max(Some(call.started));
        }
        match &mut self.state {
            // It began before the outage, and says nothing about its end.
            State::Down { .. } | State::Rejected { .. } if call.purpose == Purpose::Lookup => {}
            // The next check follows without a pause.
            State::Down { user, cause } if !is_proof && !was_witness => {
                if !is_real && *user == PROBE_USER {
                    *cause = ProviderError::unavailable(
                        "it answers, but gives no known user's groups; run `groupd doctor`",
                    );
                }
                self.repeats = self.repeats.wrapping_add(1);
            }
            _ => self.enter(State::Up, None),
        }
    }

    fn failed(&mut self, call: &Call<'_>, error: ProviderError) {
        let (asked_pause, is_rejection) = (error.retry_after(), error.kind() == Failure::Credentials);
        // The next check is to start with someone else.
        self.witnesses.sort_by_key(|witness| call.purpose != Purpose::Check && witness == call.user);
        let state = match (&self.state, call.purpose) {
            (State::Rejected { .. }, Purpose::Lookup) => return,
            _ if is_rejection => State::Rejected { cause: error, credentials: call.credentials },
            (State::Down { .. }, Purpose::Lookup) if asked_pause.is_none() => return,
            (State::Down { .. }, _) if *call.user != PROBE_USER => self.state.clone(),
            (State::Down { .. }, _) | (_, Purpose::Lookup | Purpose::Retry) => {
                State::Down { user: call.user.clone(), cause: error }
            }
            (_, Purpose::Check) => State::Doubted(error),
        };
        self.enter(state, asked_pause);
    }

    fn enter(&mut self, state: State, asked_pause: Option<Duration>) {
        let is_repeat = discriminant(&state) == discriminant(&self.state);
        self.repeats = if is_repeat { self.repeats.wrapping_add(1) } else { 0 };
        let mut doublings = self.repeats;
        match state {
            State::Rejected { .. } => {
                doublings = self.rejections;
                self.rejections = doublings.saturating_add(1);
            }
            State::Up => self.rejections = 0,
            _ => {}
        }
        let [first, longest] = state.pauses();
        let pause = longest.min(first * 2_u32.pow(doublings.min(8)));
        self.due = Some(Instant::now() + pause.max(asked_pause.unwrap_or_default().min(LONGEST_PAUSE)));
        self.state = state;
    }
}

/// What other callers are told of one user's failed lookup.
fn nameless(cause: &ProviderError) -> ProviderError {
    match cause.retry_after() {
        Some(wait) => {
            let seconds = wait.as_secs_f64().ceil();
            ProviderError::unavailable(format!("it has asked for a wait of {seconds} s; {SEE_STATUS}"))
                .with_retry_after(wait)
        }
        None => ProviderError::unavailable(format!("a call to it has just failed; {SEE_STATUS}")),
    }
}
