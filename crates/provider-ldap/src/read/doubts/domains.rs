//! Groups in other domains.

use super::{Doubt, doubt};
use crate::{
    entry::parse_dn,
    fault::Fault,
    read::{
        reader::Reader,
        token_groups::{OBJECT_SID, TOKEN_GROUPS},
        user::User,
    },
    session::Session,
    settings::{Membership, Preset},
    syntax::sid::Sid,
};

const FOREST: &str = "if it counts, ask a Global Catalog (port 3269) with `base_dn = \"\"`";

impl Reader {
    /// A group of `user` that lies in another domain, and so is left out.
    pub(crate) async fn foreign_group(&self, session: &mut Session<'_>, user: &User) -> Doubt {
        let (layout, dn) = (&self.layout, &user.entry.dn);
        // A narrower base leaves groups out on purpose.
        if layout.preset != Preset::ActiveDirectory || layout.groups.dn.key() != layout.groups.dn.domain() {
            return Ok(None);
        }
        let group = if layout.membership == Membership::TokenGroups {
            self.foreign_sid(session, user).await?
        } else {
            let mut entry = session.again(dn, &layout.member_of_attribute).await?;
            let values = session.values(&mut entry, &layout.member_of_attribute).await?;
            let mut groups = values.iter().filter_map(|value| parse_dn(value).ok());
            let foreign =
                groups.find(|group| !layout.groups.dn.is_root() && group.domain() != layout.groups.dn.key());
            foreign.map(|group| format!("{:?}", group.as_str()))
        };
        let Some(group) = group else { return Ok(None) };
        let remedy = if layout.groups.dn.is_root() { "if it counts, let `bind_dn` read it" } else { FOREST };
        doubt(
            format!("{:?} is in {group}, a group of another domain, which lookups leave out", dn.as_str()),
            remedy,
        )
    }

    async fn foreign_sid(&self, session: &mut Session<'_>, user: &User) -> Result<Option<String>, Fault> {
        let Some(own) = user.entry.values(OBJECT_SID).find_map(Sid::parse) else { return Ok(None) };
        let mut entry = session.again(&user.entry.dn, TOKEN_GROUPS).await?;
        let sids = session.values(&mut entry, TOKEN_GROUPS).await?;
        for (bytes, sid) in sids.iter().filter_map(|bytes| Some((bytes, Sid::parse(bytes)?))) {
            // A group that was migrated keeps its former SID, and the token holds both.
            let filter = format!("(|({OBJECT_SID}={0})(sIDHistory={0}))", sid.escaped());
            if sid.is_of_a_domain()
                && !sid.shares_domain(own)
                && self.names.get(session, bytes).flatten().is_none()
                && session.some(1, &self.layout.groups, &filter, &[OBJECT_SID]).await?.is_empty()
            {
                return Ok(Some(sid.to_string()));
            }
        }
        Ok(None)
    }
}
