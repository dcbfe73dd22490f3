//! The limits and filters that would stop applying, because `sanitize` changes a group's name.

use std::path::Path;

use anyhow::Result;
use groupd_core::yunikorn::sanitize;

use super::draft::{Draft, Format};
use crate::commands::input::read_queues;

pub(super) fn compare(path: &Path, draft: &mut Draft) -> Result<()> {
    let (file, partition) = read_queues(path, "default")?;
    let when = if draft.format == Format::Helm { "" } else { "With `groups.sanitize`: " };
    let mut is_affected = false;
    for mention in partition.group_mentions() {
        let (location, name) = (&mention.location, mention.name);
        let effect = if mention.is_pattern {
            // Whether it still matches hangs on the names that it is meant for.
            let names_punctuation = name.contains([':', ' ', '/', '@', '#']) || name.contains(r"\.");
            names_punctuation.then(|| {
                format!("asks for groups that match {name:?}, but sanitize turns such punctuation into \"_\"; match that too")
            })
        } else {
            let new = sanitize(name);
            (new != name)
                .then(|| format!("names {name:?}, which becomes {new:?}; add that name before you enforce"))
        };
        if let Some(effect) = effect {
            draft.note(format!("{when}{location} {effect}."));
            is_affected = true;
        }
    }
    if !is_affected {
        draft.note(format!("No limit or filter in {file:?} names a group whose name would change."));
    }
    Ok(())
}
