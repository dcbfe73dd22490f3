//! Finding the one entry of a user, and whether the account is enabled.

use super::Reader;
use crate::{
    entry::Entry,
    fault::Fault,
    layout::Layout,
    session::Session,
    settings::{Membership, Preset},
};

/// Active Directory's flags, and the one of them that is called ACCOUNTDISABLE.
const ACCOUNT_CONTROL: &str = "userAccountControl";
const DISABLED: i64 = 2;
/// How FreeIPA and 389 Directory Server, and OpenLDAP's password policy, mark an account that an administrator has
/// locked. A lock-out after wrong passwords does not count: anyone can bring one about.
const LOCKS: [(&str, &str); 2] = [("nsAccountLock", "TRUE"), ("pwdAccountLockedTime", "000001010000Z")];

pub(crate) struct User {
    pub(crate) entry: Entry,
    /// What `{user}` stands for in `group_filter`. It is the directory's spelling, since `memberUid` minds case.
    pub(super) login: String,
}

/// What to ask for in a user's entry.
pub(super) fn attributes(layout: &Layout, naming: &[String]) -> Vec<String> {
    let locks = LOCKS.map(|(attribute, _)| attribute);
    let mut wanted: Vec<&str> = naming.iter().map(String::as_str).collect();
    wanted.extend(if layout.preset == Preset::ActiveDirectory { &[ACCOUNT_CONTROL][..] } else { &locks });
    if layout.preset == Preset::Posix {
        wanted.extend(["uid", "gidNumber"]);
    }
    match layout.membership {
        Membership::MemberOf => wanted.push(&layout.member_of_attribute),
        Membership::TokenGroups => wanted.push("objectSid"),
        Membership::Search | Membership::InChain => {}
    }
    wanted.sort_unstable();
    wanted.dedup();
    wanted.into_iter().map(str::to_owned).collect()
}

impl Reader {
    pub(super) async fn find_user(
        &self,
        session: &mut Session<'_>,
        name: &str,
    ) -> Result<Option<User>, Fault> {
        let entries = self.users(session, 2, &self.layout.user_filter.fill(name, &[])).await?;
        if let [one, other, ..] = &entries[..] {
            let (one, other) = (one.dn.as_str(), other.dn.as_str());
            return Err(Fault::unusable(
                format!("the name {name:?} is ambiguous: it matches both {one:?} and {other:?}"),
                "remove one of them, or narrow `user_base_dn` or `user_filter`",
            ));
        }
        let Some(entry) = entries.into_iter().next() else { return Ok(None) };
        // Servers also ignore accents, widths and repeated spaces, by which one name could borrow another's groups.
        let folded = name.to_lowercase();
        let same = self.spellings(&entry).find(|spelling| spelling.to_lowercase() == folded);
        if same.is_none() && self.spellings(&entry).next().is_some() {
            return Err(Fault::unusable(
                format!(
                    "the server takes {name:?} for {:?}, whose name is spelt differently",
                    entry.dn.as_str()
                ),
                "ask by the name as the directory has it",
            ));
        }
        Ok(Some(User { login: self.login(&entry, same.unwrap_or(name)), entry }))
    }

    /// Some users, whichever the server gives first.
    pub(crate) async fn sample(&self, session: &mut Session<'_>, count: u8) -> Result<Vec<User>, Fault> {
        let entries = self.users(session, count, &self.layout.user_filter.anyone()).await?;
        let user = |entry: Entry| {
            let own = entry.dn.own().next().map(|(_, value)| value).unwrap_or_default();
            let login = self.login(&entry, self.spellings(&entry).next().unwrap_or(&own));
            User { login, entry }
        };
        Ok(entries.into_iter().take(count.into()).map(user).collect())
    }

    async fn users(&self, session: &mut Session<'_>, count: u8, filter: &str) -> Result<Vec<Entry>, Fault> {
        let wanted: Vec<&str> = self.user_attributes.iter().map(String::as_str).collect();
        session.some(count, &self.layout.users, filter, &wanted).await
    }

    fn spellings<'a>(&'a self, entry: &'a Entry) -> impl Iterator<Item = &'a str> {
        self.naming_attributes.iter().flat_map(|attribute| entry.texts(attribute))
    }

    /// A POSIX group lists the `uid`, whatever the user was found by.
    fn login(&self, entry: &Entry, name: &str) -> String {
        let is_alias = self.layout.preset == Preset::Posix && entry.texts("uid").all(|uid| uid != name);
        entry.texts("uid").next().filter(|_| is_alias).unwrap_or(name).to_owned()
    }

    /// Decided here and not in the filter, so that it holds with any `user_filter`.
    pub(super) fn is_disabled(&self, user: &Entry) -> Result<bool, Fault> {
        if self.layout.preset == Preset::ActiveDirectory {
            return Ok(number(user, ACCOUNT_CONTROL)? & DISABLED != 0);
        }
        Ok(LOCKS.iter().any(|(name, mark)| user.texts(name).any(|value| value.eq_ignore_ascii_case(mark))))
    }
}

/// A number that the preset expects every user to have.
pub(super) fn number(user: &Entry, attribute: &str) -> Result<i64, Fault> {
    user.texts(attribute).find_map(|value| value.parse().ok()).ok_or_else(|| {
        Fault::unusable(
            format!("{:?} has no readable {attribute}", user.dn.as_str()),
            "check `preset`, and let `bind_dn` read that attribute",
        )
    })
}
