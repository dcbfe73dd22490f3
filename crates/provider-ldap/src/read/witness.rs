//! Proof that an empty result means what it says: other entries of the kind can be seen.

use parking_lot::Mutex;

use super::Reader;
use crate::{
    entry::{Entry, parse_dn},
    fault::Fault,
    session::{Base, Session},
    settings::Membership,
    syntax::dn::Dn,
};

/// How many entries are looked through for one that counts.
const CANDIDATES: u8 = 20;
/// The attribute name that asks for no attributes.
pub(super) const NOTHING: &str = "1.1";

pub(super) struct Witness {
    filter: String,
    /// The entry that was seen last. Reading it again is cheap where the filter has no index.
    last: Mutex<Option<Dn>>,
}

impl Witness {
    pub(super) fn new(filter: String) -> Self {
        Self { filter, last: Mutex::default() }
    }

    /// Whether there is a match below `base` that `counts`, judging by its DN and `attribute`.
    async fn is_seen(
        &self,
        session: &mut Session<'_>,
        base: &Base,
        attribute: &str,
        counts: impl Fn(&mut Entry) -> bool,
    ) -> Result<bool, Fault> {
        let last = self.last.lock().clone();
        if let Some(dn) = last
            && session.one(&dn, &self.filter, &[attribute]).await?.as_mut().is_some_and(&counts)
        {
            return Ok(true);
        }
        let entries = session.some(CANDIDATES, base, &self.filter, &[attribute]).await?;
        let seen = entries.into_iter().find_map(|mut entry| counts(&mut entry).then_some(entry.dn));
        self.last.lock().clone_from(&seen);
        Ok(seen.is_some())
    }

    fn unseen(&self, what: &str, base: &Base) -> Fault {
        let (dn, filter) = (base.dn.as_str(), &self.filter);
        Fault::unavailable(
            format!("no {what} at all can be seen below {dn:?} with the filter {filter}"),
            format!("check the rights of `bind_dn`, and `{}`, `preset` and `{what}_filter`", base.key),
        )
    }
}

impl Reader {
    pub(crate) async fn check_users(&self, session: &mut Session<'_>) -> Result<(), Fault> {
        // The bind account proves nothing: it may be allowed to see only itself.
        let is_other = |user: &mut Entry| self.bind_dn.as_ref().is_none_or(|own| own.key() != user.dn.key());
        let is_seen = self.any_user.is_seen(session, &self.layout.users, NOTHING, is_other).await?;
        if is_seen { Ok(()) } else { Err(self.any_user.unseen("user", &self.layout.users)) }
    }

    pub(crate) async fn check_groups(&self, session: &mut Session<'_>) -> Result<(), Fault> {
        let (layout, attribute) = (&self.layout, &self.layout.member_of_attribute);
        let is_group = |value: &Vec<u8>| parse_dn(value).is_ok_and(|dn| dn.is_within(&layout.groups.dn));
        let has_group =
            |user: &mut Entry| user.take(attribute).is_ok_and(|(dns, _)| dns.iter().any(is_group));
        // With `member-of` the account need not see any group's own entry.
        let is_seen = self.any_group.is_seen(session, &layout.groups, NOTHING, |_| true).await?
            || (layout.membership == Membership::MemberOf
                && self.any_member_of.is_seen(session, &layout.users, attribute, has_group).await?);
        if is_seen { Ok(()) } else { Err(self.any_group.unseen("group", &layout.groups)) }
    }
}
