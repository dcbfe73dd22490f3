//! What is doubtful about the answer for one user, for `--explain`.

use std::collections::HashSet;

use ldap3::ldap_escape;

use super::{Doubt, all_doubts, doubt};
use crate::{
    fault::Fault,
    read::{reader::Reader, user::User},
    session::{NO_ATTRIBUTES, Session},
    settings::{Membership, Preset},
};

impl Reader {
    /// A look that a limit of the server stops is a doubt itself.
    pub(crate) async fn doubts(&self, session: &mut Session<'_>, name: &str) -> Result<Vec<Fault>, Fault> {
        let Some(user) = self.find_user(session, name).await? else {
            return Ok(all_doubts([
                ("the name outside `user_base_dn`", settled(self.outside_user(session, name).await)?),
                ("other spellings of the name", settled(self.other_spelling(session, name).await)?),
            ]));
        };
        if let Some((_, bar)) = self.bar(&user.entry)? {
            return Ok(vec![bar]);
        }
        let mut doubts = all_doubts([
            ("a memberOf that is short", settled(self.unlisted_group(session, &user).await)?),
            ("other kinds of groups", settled(self.unread_membership(session, &user).await)?),
            ("groups outside `group_base_dn`", settled(self.outside_group(session, &user).await)?),
            ("nesting outside the bases", settled(self.unfollowed_nesting(session, Some(&user)).await)?),
            ("groups of other domains", settled(self.foreign_group(session, &user).await)?),
            ("a catalog's gaps", Ok(self.catalog_gap())),
        ]);
        session.doubts = Some(Vec::new());
        let named = settled(self.groups_of(session, user).await.map(|_| None))?;
        doubts.extend(session.doubts.take().unwrap_or_default());
        doubts.extend(all_doubts([("groups that share a name", named)]));
        Ok(doubts)
    }

    /// A group that lists the user in a way that the preset's own `group_filter` does not read.
    async fn unread_membership(&self, session: &mut Session<'_>, user: &User) -> Doubt {
        let (layout, dn) = (&self.layout, user.entry.dn.as_str());
        if layout.has_own_group_filter
            || layout.membership != Membership::Search
            || !matches!(layout.preset, Preset::Openldap | Preset::Posix)
        {
            return Ok(None);
        }
        let uids: String =
            user.logins.iter().map(|uid| format!("(memberUid={})", ldap_escape(uid))).collect();
        let any_way = format!("(|(member={0})(uniqueMember={0}){uids})", ldap_escape(dn));
        let listing = session.all(&layout.groups, &any_way, &[NO_ATTRIBUTES]).await?;
        let read = session.all(&layout.groups, &self.direct_filter(user)?, &[NO_ATTRIBUTES]).await?;
        let read: HashSet<&str> = read.iter().map(|group| group.dn.key()).collect();
        let Some(group) = listing.iter().find(|group| !read.contains(group.dn.key())) else {
            return Ok(None);
        };
        doubt(
            format!(
                "{:?} lists the user, but is a kind of group that this `preset` does not read",
                group.dn.as_str()
            ),
            "if it counts, set a `group_filter` that matches it",
        )
    }
}

/// Fails if the connection is of no more use. The account needs no rights beyond a lookup's, so their lack is no doubt.
fn settled(look: Doubt) -> Result<Doubt, Fault> {
    match look {
        Err(fault) if fault.code.is_none() => Err(fault),
        Err(fault) if !fault.is_limit() => Ok(Ok(None)),
        look => Ok(look),
    }
}
