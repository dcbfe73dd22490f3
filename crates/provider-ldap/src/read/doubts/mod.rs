//! Looking for what lookups would get wrong without an error. It takes too many searches for any but `doctor` and
//! `--explain`. Each look gives a doubt, which has a cause and a remedy as any fault does, or none.

mod accounts;
mod domains;
mod elsewhere;
mod groups;
mod member_of;
mod outside;
mod user;

use crate::fault::Fault;

/// An error means that the look could not be taken, or not to its end.
pub(crate) type Doubt = Result<Option<Fault>, Fault>;

fn doubt(cause: String, remedy: impl Into<String>) -> Doubt {
    Ok(Some(Fault::unusable(cause, remedy)))
}

/// The doubts of `looks`, each named by what it looks for, and then one for each cause by which some have failed.
pub(crate) fn all_doubts<'a>(looks: impl IntoIterator<Item = (&'a str, Doubt)>) -> Vec<Fault> {
    let (mut doubts, mut missed) = (Vec::new(), Vec::<(Vec<&str>, Fault)>::new());
    for (what, look) in looks {
        match look {
            Ok(doubt) => doubts.extend(doubt),
            Err(fault) => match missed.iter_mut().find(|(_, other)| other.cause == fault.cause) {
                Some((all, _)) => all.push(what),
                None => missed.push((vec![what], fault)),
            },
        }
    }
    doubts.extend(missed.into_iter().map(|(all, fault)| Fault {
        cause: format!("could not look for {}: {}", all.join(", "), fault.cause),
        ..fault
    }));
    doubts
}
