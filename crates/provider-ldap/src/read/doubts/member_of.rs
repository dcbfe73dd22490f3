//! Whether `memberOf` is whole. OpenLDAP's overlay follows one class of groups only, and only changes made since it
//! was turned on.

use std::collections::HashSet;

use super::Doubt;
use crate::{
    entry::parse_dn,
    read::{reader::Reader, user::User},
    session::{NO_ATTRIBUTES, Session},
    settings::Membership,
    syntax::filter::DN,
};

/// How many groups are tried for each attribute that lists members.
const GROUPS: u8 = 50;

impl Reader {
    /// A group that lists `user` whose `memberOf` lacks it.
    pub(crate) async fn unlisted_group(&self, session: &mut Session<'_>, user: &User) -> Doubt {
        let (layout, dn) = (&self.layout, &user.entry.dn);
        if layout.membership != Membership::MemberOf {
            return Ok(None);
        }
        let filter = layout.group_filter.fill_by(Some("="), &user.logins, &[dn.as_str()]);
        let listing = session.all(&layout.groups, &filter, &[NO_ATTRIBUTES]).await?;
        let mut entry = session.again(dn, &layout.member_of_attribute).await?;
        let listed = self.parents(session, &mut entry).await?;
        let listed: HashSet<&str> = listed.iter().map(|group| group.key()).collect();
        let unlisted = listing.iter().find(|group| !listed.contains(group.dn.key()));
        Ok(unlisted.map(|group| self.lacks_member_of(dn, &group.dn)))
    }

    /// The same from the side of the groups, so that each class of them has its turn. A group's oldest member
    /// usually comes first.
    pub(crate) async fn unlisted_member(&self, session: &mut Session<'_>) -> Doubt {
        let layout = &self.layout;
        if layout.membership != Membership::MemberOf {
            return Ok(None);
        }
        let (users, groups) = (layout.user_filter.anyone(), layout.group_filter.anyone());
        let members = if layout.nested { format!("(|{users}{groups})") } else { users };
        for attribute in layout.group_filter.attributes_for(DN) {
            let filter = format!("(&{groups}({attribute}=*))");
            for mut group in
                session.part(GROUPS, &layout.groups, &filter, &[attribute]).await?.whole_or_some()?
            {
                let dns = group.take(attribute)?.0.into_iter().filter_map(|value| parse_dn(&value).ok());
                let mut dns =
                    dns.filter(|dn| dn.is_within(&layout.users.dn) || dn.is_within(&layout.groups.dn));
                for dn in [dns.next(), dns.next_back()].into_iter().flatten() {
                    let member = session.one(&dn, &members, &[&layout.member_of_attribute]).await?;
                    let Some(mut member) = member else { continue };
                    if self.parents(session, &mut member).await?.iter().all(|own| own.key() != group.dn.key())
                    {
                        return Ok(Some(self.lacks_member_of(&dn, &group.dn)));
                    }
                }
            }
        }
        Ok(None)
    }
}
