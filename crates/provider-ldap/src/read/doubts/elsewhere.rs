//! Entries that are elsewhere: behind an alias, on another server, or in another domain.

use super::{Doubt, doubt};
use crate::{
    fault::Fault,
    read::{attributes::ALIASED, reader::Reader, user::alias_target},
    session::{NO_ATTRIBUTES, Session},
    settings::Preset,
};

/// The parts of Active Directory that hold no users or groups. It refers to them on every search of a domain.
const PARTITIONS: [&str; 3] = ["/cn=configuration,", "/dc=domaindnszones,", "/dc=forestdnszones,"];

impl Reader {
    /// An alias below a base for an entry that is not.
    pub(crate) async fn unfollowed_alias(&self, session: &mut Session<'_>) -> Doubt {
        if self.layout.dereference_aliases || self.layout.preset == Preset::ActiveDirectory {
            return Ok(None);
        }
        let mut whole = Ok(());
        for base in [&self.layout.users, &self.layout.groups] {
            let aliases = session.survey(base, "(objectClass=alias)", &[ALIASED]).await?;
            let leading_out = aliases
                .entries
                .iter()
                .find(|alias| alias_target(alias).is_none_or(|dn| !dn.is_within(&base.dn)));
            if let Some(alias) = leading_out {
                return doubt(
                    format!("{:?} is an alias for an entry outside `{}`", alias.dn.as_str(), base.key),
                    "if that entry counts, set `dereference_aliases = true`",
                );
            }
            whole = whole.and(aliases.check_whole());
        }
        whole.map(|()| None)
    }

    /// A part of the tree below a base that another server holds.
    pub(crate) async fn unfollowed_referral(&self, session: &mut Session<'_>) -> Doubt {
        let mut whole = Ok(());
        for base in [&self.layout.users, &self.layout.groups] {
            session.references = Some(Vec::new());
            let searched = session.part(1, base, "(objectClass=referral)", &[NO_ATTRIBUTES]).await;
            let mut urls = session.references.take().unwrap_or_default().into_iter();
            whole = whole.and(searched?.check_whole());
            if let Some(url) =
                urls.find(|url| !PARTITIONS.iter().any(|part| url.to_lowercase().contains(part)))
            {
                return doubt(
                    format!("a part of `{}` is on another server, {url:?}, which is not asked", base.key),
                    "if its users or groups count, give it a provider of its own, or ask a Global Catalog",
                );
            }
        }
        whole.map(|()| None)
    }

    /// What a Global Catalog cannot know.
    pub(crate) fn catalog_gap(&self) -> Option<Fault> {
        if self.layout.preset != Preset::ActiveDirectory || !self.layout.users.dn.is_root() {
            return None;
        }
        Some(Fault::unusable(
            "outside its own domain, a Global Catalog holds the members of universal groups only",
            "with `srv_global_catalog`, each user is looked up in a catalog of their own domain, if it has one; \
             if yet other groups count, give their domain a provider of its own too",
        ))
    }
}
