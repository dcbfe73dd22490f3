//! Groups that a lookup does not see, or cannot tell apart.

use ldap3::ldap_escape;

use super::{Doubt, doubt};
use crate::{
    kind::Kind,
    read::{namesakes::Namesakes, reader::Reader},
    session::{NO_ATTRIBUTES, Session},
    settings::{Membership, Naming, Preset},
    syntax::filter::DN,
};

const UNIQUE_MEMBER: &str = "uniqueMember";

impl Reader {
    /// A group with members that the preset's own `group_filter` does not read.
    pub(crate) async fn unread_group(&self, session: &mut Session<'_>) -> Doubt {
        if self.layout.preset != Preset::Posix || self.layout.has_own_group_filter {
            return Ok(None);
        }
        let filter = &format!("(&{}(!(objectClass=posixGroup)))", Kind::filter(&Kind::BY_DN));
        let found = session.part(1, &self.layout.groups, filter, &[NO_ATTRIBUTES]).await?.whole_or_some()?;
        let Some(group) = found.first() else { return Ok(None) };
        doubt(
            format!("{:?} is a kind of group that this `preset` does not read", group.dn.as_str()),
            "if such groups count, set `preset = \"openldap\"`, which reads both kinds",
        )
    }

    /// Dynamic groups, if lookups find none of them.
    pub(crate) async fn unread_dynamic_group(&self, session: &mut Session<'_>) -> Doubt {
        let layout = &self.layout;
        let found = session.part(20, &layout.groups, "(objectClass=groupOfURLs)", &[NO_ATTRIBUTES]).await?;
        let found = found.whole_or_some()?;
        for group in &found {
            let is_read = if layout.membership == Membership::MemberOf {
                let filter = format!("({}={})", layout.member_of_attribute, ldap_escape(group.dn.as_str()));
                !session.some(1, &layout.users, &filter, &[NO_ATTRIBUTES]).await?.is_empty()
            } else {
                session.one(&group.dn, &layout.group_filter.anyone(), &[NO_ATTRIBUTES]).await?.is_some()
            };
            if is_read {
                return Ok(None);
            }
        }
        let Some(group) = found.first() else { return Ok(None) };
        doubt(
            format!("{:?} is a dynamic group (groupOfURLs), which lookups do not find", group.dn.as_str()),
            "if such groups count, let the server's dynlist overlay fill `member`, and leave `membership` and \
             `group_filter` to the `openldap` preset",
        )
    }

    /// A `uniqueMember` with the optional identifier, as in `uid=ada,dc=org#'0101'B`. It does not equal the bare DN.
    pub(crate) async fn tagged_member(&self, session: &mut Session<'_>) -> Doubt {
        let layout = &self.layout;
        if !layout.group_filter.attributes_for(DN).iter().any(|name| name.eq_ignore_ascii_case(UNIQUE_MEMBER))
        {
            return Ok(None);
        }
        let filter = format!("(&{}({UNIQUE_MEMBER}=*))", layout.group_filter.anyone());
        let groups = session.survey(&layout.groups, &filter, &[UNIQUE_MEMBER]).await?;
        for group in &groups.entries {
            if let Some(value) =
                group.texts(UNIQUE_MEMBER).find(|value| value.ends_with("'B") && value.contains("#'"))
            {
                return doubt(
                    format!(
                        "{:?} lists {value:?}, which the server does not match with the bare DN",
                        group.dn.as_str()
                    ),
                    "remove the #'…'B from such values, or their members lack the group",
                );
            }
        }
        groups.check_whole().map(|()| None)
    }

    /// A group that loses its name to another.
    pub(crate) async fn namesakes(&self, session: &mut Session<'_>) -> Doubt {
        let layout = &self.layout;
        if layout.naming.is_some() && !(layout.adds_posix && layout.naming == Some(Naming::Attribute)) {
            return Ok(None);
        }
        let groups = session.survey(&layout.groups, &layout.every_group, &layout.group_attributes()).await?;
        let namesakes = Namesakes::new(groups.entries.iter().filter_map(|entry| self.group(entry).ok()));
        let doubts: Vec<_> =
            namesakes.groups().filter_map(|group| self.verdict(group, &namesakes).ok()?.doubt).collect();
        let Some(first) = doubts.iter().min_by_key(|doubt| &doubt.cause) else {
            return groups.check_whole().map(|()| None);
        };
        match doubts.len() - 1 {
            0 => Ok(Some(first.clone())),
            count => doubt(format!("{}, and {count} more lose their names", first.cause), &first.remedy),
        }
    }
}
