//! What lies just outside the search: a user under another name or base, and groups beyond the bases.

use ldap3::ldap_escape;

use super::{Doubt, doubt};
use crate::{
    entry::parse_dn,
    fault::Fault,
    read::{
        reader::{CHUNK, Reader},
        user::User,
        walk::Walk,
    },
    session::{Base, NO_ATTRIBUTES, Session},
    settings::{ACCOUNT_NAME, Membership, Preset},
    syntax::{dn::Dn, filter::DN},
};

const WIDEN: &str = "widen that if it is not meant";

impl Reader {
    /// An entry for an unknown name that is below `base_dn`, though not below `user_base_dn`.
    pub(super) async fn outside_user(&self, session: &mut Session<'_>, name: &str) -> Doubt {
        let Some(top) = self.layout.above(&self.layout.users) else { return Ok(None) };
        let found = session.some(1, top, &self.layout.user_filter.fill(name, &[]), &[NO_ATTRIBUTES]).await?;
        let Some(entry) = found.first() else { return Ok(None) };
        doubt(format!("{:?} has that name, but is outside `user_base_dn`", entry.dn.as_str()), WIDEN)
    }

    /// An entry that an unknown name may stand for. Lookups never guess so: another domain's `ada` is someone else.
    pub(super) async fn other_spelling(&self, session: &mut Session<'_>, name: &str) -> Doubt {
        let (layout, is_windows) = (&self.layout, self.layout.preset == Preset::ActiveDirectory);
        let prefixed = name.rfind(['\\', ':', '#']).map(|at| name.split_at(at + 1));
        let suffixed = name.rfind('@').map(|at| name.split_at(at));
        let spellings = [
            prefixed.map(|(prefix, rest)| (rest.to_owned(), format!("{}(.*)", literal(prefix)), "$1")),
            suffixed.map(|(rest, suffix)| (rest.to_owned(), format!("(.*){}", literal(suffix)), "$1")),
            is_windows.then(|| (format!("{name}$"), format!("({})", literal(name)), "${1}$$")),
        ];
        for (other, pattern, to) in spellings.into_iter().flatten().filter(|(other, ..)| !other.is_empty()) {
            let filter = layout.user_filter.fill(&other, &[]);
            if let Some(entry) = session.some(1, &layout.users, &filter, &[NO_ATTRIBUTES]).await?.first() {
                return doubt(
                    format!("the name {other:?} would find {:?}", entry.dn.as_str()),
                    format!(
                        "if that is the same account, set `user.rename = [{{ match = '{pattern}', to = '{to}' }}]`"
                    ),
                );
            }
        }
        for attribute in [if is_windows { ACCOUNT_NAME } else { "uid" }, "mail"] {
            let filter = format!("({attribute}={})", ldap_escape(name));
            // Without an index for it, nobody is meant to be found by this attribute.
            if let Some(entry) =
                session.part(1, &layout.users, &filter, &[NO_ATTRIBUTES]).await?.entries.first()
            {
                return doubt(
                    format!("{:?} has that {attribute}, but does not match `user_filter`", entry.dn.as_str()),
                    format!("if it is a user, set a `user_filter` that allows for `({attribute}={{user}})`"),
                );
            }
        }
        Ok(None)
    }

    /// A group below `base_dn` of a user who has none below `group_base_dn`.
    pub(super) async fn outside_group(&self, session: &mut Session<'_>, user: &User) -> Doubt {
        let Some(top) = self.layout.above(&self.layout.groups) else { return Ok(None) };
        let groups = session.all(top, &self.direct_filter(user)?, &[NO_ATTRIBUTES]).await?;
        let has_none = groups.iter().all(|group| !group.dn.is_within(&self.layout.groups.dn));
        let Some(group) = groups.first().filter(|_| has_none) else { return Ok(None) };
        doubt(
            format!(
                "the user's direct groups, such as {:?}, are all outside `group_base_dn`",
                group.dn.as_str()
            ),
            WIDEN,
        )
    }

    /// A group that has, as a member, a group beyond the part of the tree in which nesting is followed: one of `user`,
    /// or any.
    pub(crate) async fn unfollowed_nesting(&self, session: &mut Session<'_>, user: Option<&User>) -> Doubt {
        let layout = &self.layout;
        let reach = layout.reach().unwrap_or(&layout.groups);
        let is_walked = layout.nested
            && layout.preset != Preset::Freeipa
            && layout.group_filter.uses(DN)
            && matches!(layout.membership, Membership::Search | Membership::MemberOf);
        let domain = parse_dn(reach.dn.domain().as_bytes()).ok();
        let Some(dn) = domain.filter(|dn| is_walked && dn.key() != reach.dn.key()) else { return Ok(None) };
        let filter =
            user.map_or_else(|| Ok(layout.group_filter.anyone()), |user| self.direct_filter(user))?;
        let domain = Base { dn, key: "base_dn" };
        let groups = match session.survey(&domain, &filter, &[NO_ATTRIBUTES]).await {
            Err(fault) if fault.is_unseen() => return Ok(None),
            groups => groups?,
        };
        let dns = groups.entries.iter().map(|group| &group.dn);
        let mut outside: Vec<_> = dns.filter(|dn| !dn.is_within(&reach.dn)).cloned().collect();
        if user.is_some() {
            outside = self.with_outside_parents(session, &domain, reach, outside).await?;
        }
        for dns in outside.iter().map(Dn::as_str).collect::<Vec<_>>().chunks(CHUNK) {
            let filter = layout.group_filter.fill("", dns);
            if let Some(parent) = session.some(1, &layout.groups, &filter, &[NO_ATTRIBUTES]).await?.first() {
                let (parent, reach) = (parent.dn.as_str(), reach.dn.as_str());
                return doubt(
                    format!(
                        "{parent:?} has members by way of a group outside {reach:?}, where nesting is not followed"
                    ),
                    format!(
                        "set `base_dn = {:?}`, narrow only `user_base_dn` and `group_base_dn`, and leave `dereference_aliases` off",
                        domain.dn.as_str()
                    ),
                );
            }
        }
        groups.check_whole().map(|()| None)
    }

    /// `groups`, and those that they are nested in, as far as these stay below `domain` and outside `reach`.
    async fn with_outside_parents(
        &self,
        session: &mut Session<'_>,
        domain: &Base,
        reach: &Base,
        groups: Vec<Dn>,
    ) -> Result<Vec<Dn>, Fault> {
        let (mut all, mut walk) = (Vec::new(), Walk::default());
        groups.into_iter().try_for_each(|dn| walk.meet(dn))?;
        while let Some(level) = walk.climb() {
            for dns in level.iter().map(Dn::as_str).collect::<Vec<_>>().chunks(CHUNK) {
                let parents =
                    session.all(domain, &self.layout.group_filter.fill("", dns), &[NO_ATTRIBUTES]).await?;
                let parents = parents.into_iter().map(|parent| parent.dn);
                parents.filter(|dn| !dn.is_within(&reach.dn)).try_for_each(|dn| walk.meet(dn))?;
            }
            all.extend(level);
        }
        Ok(all)
    }
}

/// `text` as a regular expression that matches only itself.
fn literal(text: &str) -> String {
    let escaped = |character| match character {
        '\'' => "\\x27".to_owned(),
        _ if r"\.+*?()|[]{}^$".contains(character) => format!("\\{character}"),
        _ => String::from(character),
    };
    text.chars().map(escaped).collect()
}
