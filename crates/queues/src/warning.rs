//! What to tell someone whose pod would not land where they expect.

use crate::{
    Partition, Submission,
    names::Audience,
    place::{Placement, Placer},
    rule::Kind,
    step::{Miss, Step, Stop},
};

/// How many groups are tried as a remedy.
const TRIED_GROUPS: usize = 4;
/// How many of the rules for other people are looked through for a pod that asks for no queue.
const FIRST_RULES: usize = 16;

/// Whether `asked` is `path`, or its last parts.
pub(crate) fn means(asked: &str, path: &str) -> bool {
    path.strip_suffix(&asked.to_ascii_lowercase()).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}

impl Partition {
    /// The cause and the remedy, if `submission` would be rejected, would not land in the queue that it asks for, or
    /// is too large for it. What cannot be predicted draws no warning.
    pub fn warning(&self, submission: Submission<'_>) -> Option<String> {
        let placer = Placer { partition: self, submission, person: &submission.person() };
        let own = self.index.rules_for(placer.person);
        let placement = placer.run(own.iter().copied());
        match &placement.end {
            Ok(placed) if placer.is_as_asked(&placement) => {
                return self.oversize(submission, placer.person, &placed.path);
            }
            Err(Stop::Unknown(_)) => return None,
            _ => {}
        }
        let user = placer.person.user;
        let outcome = match (&placement.end, submission.queue) {
            (Ok(placed), asked) => format!(
                "YuniKorn would put a new application of user {user:?} into {}, not into {:?}",
                placed.path,
                asked.unwrap_or_default()
            ),
            (Err(_), None) => format!("YuniKorn would reject a new application of user {user:?}"),
            (Err(_), Some(asked)) => {
                format!("YuniKorn would reject a new application of user {user:?} for queue {asked:?}")
            }
        };
        let unless = placer.rival(&placement).map(|(path, _)| format!(" (unless {path} has been created)"));
        let (cause, remedy) = placer.diagnose(&placement, &own);
        Some(format!("{outcome}{}: {cause}; {remedy}", unless.unwrap_or_default()))
    }

    fn reads_request(&self, rule: Option<usize>) -> bool {
        rule.is_some_and(|rule| self.index.reading_request.binary_search(&rule).is_ok())
    }
}

impl<'a> Placer<'a, '_> {
    fn is_as_asked(&self, placement: &Placement<'_>) -> bool {
        let Ok(placed) = &placement.end else { return false };
        self.submission
            .queue
            .is_none_or(|asked| self.partition.reads_request(placement.last) || means(asked, &placed.path))
    }

    /// `group` as the one who adds a member must know it.
    fn in_directory(&self, group: &str) -> String {
        let Some(chain) = self.submission.chain else { return format!("group {group}") };
        match &*chain.origins(group) {
            [] => format!("a group that groupd's rules turn into {group}"),
            [same] if same == group => format!("group {group}"),
            names => format!("group {} ({group} to YuniKorn)", names.join(" or ")),
        }
    }

    /// `own` are the rules that gave `placement`.
    fn diagnose(&self, placement: &Placement<'a>, own: &[usize]) -> (String, String) {
        const LIST: &str = "`groupd queues` lists the user's queues";
        let (partition, may_ask) = (self.partition, self.may_ask(placement));
        let advice = |which: &str| {
            if may_ask {
                format!("ask for {which} queue ({LIST})")
            } else {
                "have an administrator change the placement rules or the ACLs".to_owned()
            }
        };
        match &placement.end {
            Err(stop @ Stop::IllegalUser) => {
                return (
                    stop.to_string(),
                    "an administrator can rename it with the chain's `user` rules".into(),
                );
            }
            Err(stop @ (Stop::IllegalQueue(_) | Stop::BelowLeaf(_))) => {
                return (stop.to_string(), advice("another"));
            }
            _ => {}
        }
        // A rule for other people may be the one that the submitter counted on.
        let counted_on: Vec<usize> = match self.submission.queue {
            Some(asked) => [&partition.index.reading_request, partition.index.ending_like(asked)].concat(),
            None => (0..partition.rules.len().min(FIRST_RULES)).collect(),
        };
        let Placement { steps, .. } = self.among(&[own, &counted_on]);
        let concerns = |step: &&Step<'_>| match (self.submission.queue, step.rule) {
            (None, _) => matches!(step.miss.cause(), Miss::Denied(..) | Miss::Filtered(_)),
            (Some(asked), Some(rule)) => {
                partition.reads_request(step.rule)
                    || matches!(&partition.rules[rule].kind, Kind::Fixed(path) if means(asked, path))
            }
            (Some(_), None) => false,
        };
        let mut concerned = steps.iter().filter(concerns).peekable();
        let Some(&first) = concerned.peek() else {
            return match (self.submission.queue, placement.last) {
                (None, _) => (Stop::NoRule.to_string(), advice("a")),
                (Some(_), last) => {
                    let has_rule = !partition.index.reading_request.is_empty();
                    let cause = match last.filter(|_| has_rule) {
                        Some(rule) => {
                            format!("placement rule {} comes before the one that reads the request", rule + 1)
                        }
                        None => "no placement rule reads the requested queue".into(),
                    };
                    (cause, "remove the request, or have an administrator put a `provided` rule first".into())
                }
            };
        };
        let mut tried = concerned
            .flat_map(|step| self.wanted(&step.miss).map(move |group| (step, group)))
            .take(TRIED_GROUPS);
        let (step, remedy) = match tried.find(|(_, group)| self.would_do(group, own)) {
            Some((step, group)) => {
                let more = match (self.submission.identity.is_stranger, may_ask) {
                    (true, _) => {
                        ", but the directory does not know this name; run `groupd resolve --explain` on it"
                    }
                    (false, true) => ", or ask for another queue",
                    (false, false) => "",
                };
                (step, format!("membership of {} would do{more}", self.in_directory(group)))
            }
            None => (first, advice("another")),
        };
        let cause = match (step.miss.cause(), step.rule) {
            (Miss::Filtered(filter), Some(rule)) => {
                format!("the filter of placement rule {} {}", rule + 1, filter.words(Audience::Submitter))
            }
            (miss, _) => miss.words(partition, Audience::Submitter),
        };
        (cause, remedy)
    }

    /// Whether a rule that reads the request is open to the person, and runs before `placement` ends.
    fn may_ask(&self, placement: &Placement<'_>) -> bool {
        let readers = self.partition.index.reading_request.iter();
        readers.take_while(|rule| placement.last.is_none_or(|last| **rule <= last)).any(|rule| {
            self.partition.rules[*rule].filter.as_ref().is_none_or(|filter| filter.passes(self.person))
        })
    }

    /// The groups that would get past `miss`.
    fn wanted(&self, miss: &Miss<'a>) -> impl Iterator<Item = &'a str> + use<'a> {
        let (queue, filter) = match miss.cause() {
            Miss::Denied(_, queue) => (Some(*queue), None),
            Miss::Filtered(filter) if !filter.denies() => (None, Some(*filter)),
            _ => (None, None),
        };
        let partition = self.partition;
        let acls =
            queue.into_iter().flat_map(move |queue| partition.upwards(queue)).flat_map(|queue| &queue.acls);
        acls.map(|acl| &acl.groups)
            .chain(filter.map(|filter| &filter.groups.names))
            .flatten()
            .map(String::as_str)
    }

    fn would_do(&self, group: &str, own: &[usize]) -> bool {
        let mut person = self.person.clone();
        person.groups.insert(group);
        let placer = Placer { partition: self.partition, submission: self.submission, person: &person };
        placer.is_as_asked(&placer.among(&[own, self.partition.index.rules_for_group(group)]))
    }
}
