//! Marks of a disabled or expired account that the bind account may not see.

use super::{Doubt, doubt};
use crate::{
    entry::parse_dn,
    read::{
        attributes::{SHADOW_EXPIRE, marks},
        reader::Reader,
    },
    session::{NO_ATTRIBUTES, Session},
    settings::Preset,
    syntax::filter::searchable,
};

const SCHEMA: &str = "subschemaSubentry";

impl Reader {
    /// Such attributes that the server's schema has, and that cannot be searched in a user's entry. Whether any
    /// account bears them cannot be known, so they are no reason to fail lookups.
    pub(crate) async fn hidden_marks(&self, session: &mut Session<'_>) -> Doubt {
        let layout = &self.layout;
        // There every account has them, so a lookup notices.
        if layout.preset == Preset::ActiveDirectory {
            return Ok(None);
        }
        let users = session.part(2, &layout.users, &layout.user_filter.anyone(), &[SCHEMA]).await?.entries;
        let user = users.iter().find(|user| self.is_other(session.certified_as, &user.dn));
        let schema = user.and_then(|user| parse_dn(user.values(SCHEMA).next()?).ok());
        let (Some(user), Some(schema)) = (user, schema) else { return Ok(None) };
        let mut hidden = Vec::new();
        // FreeIPA has the shadow attributes in its schema, and no use for them.
        for mark in marks(layout).filter(|mark| layout.preset != Preset::Freeipa || *mark != SHADOW_EXPIRE) {
            if session.one(&user.dn, &searchable(mark), &[NO_ATTRIBUTES]).await?.is_none()
                && session
                    .one(&schema, &format!("(attributeTypes={mark})"), &[NO_ATTRIBUTES])
                    .await?
                    .is_some()
            {
                hidden.push(mark);
            }
        }
        if hidden.is_empty() {
            return Ok(None);
        }
        doubt(
            format!(
                "the server hides {}, so an account that is disabled or has expired by that keeps its groups",
                hidden.join(", ")
            ),
            "if you use it, let `bind_dn` read it",
        )
    }
}
