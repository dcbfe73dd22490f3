//! Collecting memberships from any format, and the table that they become.

use std::fmt;

use foldhash::{HashSet, fast::RandomState};
use groupd_core::{GroupId, GroupName, Groups, Interner, UserName, provider::Listing};
use indexmap::IndexMap;

use crate::{
    Cases,
    fault::excerpt,
    names::{self, Spellings, trimmed},
};

/// Which way round a file writes its lists.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum KeyedBy {
    /// A user, then their groups.
    Users,
    /// A group, then its users.
    Groups,
}

impl KeyedBy {
    /// The section that a top-level key of TOML, YAML or JSON opens.
    pub(crate) fn named(key: &str) -> Result<Self, String> {
        match key.trim() {
            key if key.eq_ignore_ascii_case("users") => Ok(Self::Users),
            key if key.eq_ignore_ascii_case("groups") => Ok(Self::Groups),
            key => Err(format!(
                "unknown key {}; entries go under `users` (user to groups) or `groups` (group to users)",
                excerpt(key)
            )),
        }
    }

    /// What belongs under this section's key.
    pub(crate) fn shape(self) -> &'static str {
        match self {
            Self::Users => "each key of `users` must be a user, and its value a list of group names",
            Self::Groups => "each key of `groups` must be a group, and its value a list of usernames",
        }
    }
}

/// The user or group whose list is being read.
#[derive(Clone, Copy)]
pub(crate) enum Owner {
    User(usize),
    Group(GroupId),
}

/// What a user gets after their first list.
#[derive(Default)]
struct Additions {
    own: Vec<GroupId>,
    gathered: Vec<GroupId>,
}

/// The memberships read so far. A name that occurs again adds to what it has, so nothing is lost.
///
/// A user's first list takes its final form as soon as it ends. So a file with one list for each user needs no more
/// memory than its table, which matters in a reload, when the old table is held too.
pub(crate) struct MembershipsBuilder {
    /// The line that is being read.
    pub(crate) line: usize,
    user_separators: Option<String>,
    user_spellings: Spellings<u32>,
    group_spellings: Spellings<GroupId>,
    names: Interner,
    users: IndexMap<UserName, Groups, RandomState>,
    /// The index in `users` of the one whose list is being read.
    open_user: usize,
    open_list: Vec<GroupId>,
    /// By the same places, up to the last user who has any.
    additions: Vec<Additions>,
}

impl MembershipsBuilder {
    pub(crate) fn new(cases: Cases, user_separators: Option<&str>) -> Self {
        Self {
            line: 1,
            user_separators: user_separators.map(Into::into),
            user_spellings: Spellings::new("user", cases.user),
            group_spellings: Spellings::new("groups", cases.groups),
            names: Interner::default(),
            users: IndexMap::default(),
            open_user: 0,
            open_list: Vec::new(),
            additions: Vec::new(),
        }
    }

    /// Starts a list. A user is known from here on, even if it stays empty.
    pub(crate) fn owner(&mut self, keyed_by: KeyedBy, name: &str) -> Result<Owner, String> {
        match keyed_by {
            KeyedBy::Users => self.user(name).map(Owner::User),
            KeyedBy::Groups => self.group(name).map(Owner::Group),
        }
    }

    /// Adds a name to a list. A blank is no name.
    pub(crate) fn add(&mut self, owner: Owner, name: &str) -> Result<(), String> {
        if name.trim().is_empty() {
            return Ok(());
        }
        match owner {
            Owner::User(user) => {
                if user != self.open_user {
                    self.close_list();
                    self.open_user = user;
                }
                let group = self.group(name)?;
                self.open_list.push(group);
            }
            Owner::Group(group) => {
                let user = self.user(name)?;
                append(&mut additions_of(&mut self.additions, user).gathered, &[group]);
            }
        }
        Ok(())
    }

    fn close_list(&mut self) {
        if self.open_list.is_empty() {
            return;
        }
        let first = &mut self.users[self.open_user];
        if first.is_empty() {
            *first = self.names.list(self.open_list.iter().copied());
        } else {
            append(&mut additions_of(&mut self.additions, self.open_user).own, &self.open_list);
        }
        self.open_list.clear();
    }

    /// Adds a text that stands where a list is expected.
    pub(crate) fn add_lone(&mut self, owner: Owner, text: &str) -> Result<(), String> {
        let lists_users = matches!(owner, Owner::Group(_));
        if lists_users && self.user_separators.is_some() {
            return self.split_users(text, "")?.iter().try_for_each(|user| self.add(owner, user));
        }
        if text.contains([',', ';']) || (lists_users && text.trim().contains(char::is_whitespace)) {
            let or_key = if lists_users { ", or set `user_separators`" } else { "" };
            return Err(format!(
                "{} could be one name or several; write it as a list, in [ ]{or_key}",
                excerpt(text)
            ));
        }
        self.add(owner, text)
    }

    /// The users in a list, which has the `usual` separators unless `user_separators` gives others.
    pub(crate) fn split_users<'a>(&self, list: &'a str, usual: &str) -> Result<Vec<&'a str>, String> {
        if self.user_separators.is_none()
            && !list.contains([',', ';', '\n', '='])
            && list.trim().contains(char::is_whitespace)
        {
            return Err(format!(
                "{} could be one user or several; if spaces separate users, set `user_separators = \" \"`, and if \
                 not, `user_separators = \",\"`",
                excerpt(list.trim())
            ));
        }
        Ok(names::split(list, self.user_separators.as_deref().unwrap_or(usual)).collect())
    }

    fn user(&mut self, name: &str) -> Result<usize, String> {
        let name = trimmed(name);
        let user =
            UserName::new(&self.user_spellings.case().fold(name)).map_err(|error| error.to_string())?;
        let (known, entry) = (self.users.len(), self.users.entry(user));
        let position = entry.index();
        entry.or_default();
        if position == known {
            names::check(name)?;
            if self.user_separators.is_none() && name.contains([',', ';']) && !name.contains('=') {
                return Err(format!(
                    "{} could be one user or several; give each user an entry of their own, or set \
                     `user_separators`: to the characters between users, or to \"\" if this is one",
                    excerpt(name)
                ));
            }
            let name_of = |at: u32| self.users.get_index(at as usize).map_or("", |(user, _)| user.as_str());
            self.user_spellings.add(position as u32, self.line, name_of)?;
        }
        Ok(position)
    }

    fn group(&mut self, name: &str) -> Result<GroupId, String> {
        let (name, known) = (trimmed(name), self.names.count());
        let id = self.names.id(&GroupName::new(name).map_err(|error| error.to_string())?);
        if self.names.count() > known {
            names::check(name)?;
            self.group_spellings.add(id, self.line, |id| self.names.name(id).as_str())?;
        }
        Ok(id)
    }

    pub(crate) fn finish(mut self) -> Memberships {
        self.close_list();
        let Self { mut names, mut users, additions, .. } = self;
        for (groups, Additions { own, mut gathered }) in users.values_mut().zip(additions) {
            let first: Vec<GroupId> = groups.iter().map(|name| names.id(name)).collect();
            gathered.sort_unstable_by_key(|id| names.name(*id));
            *groups = names.list([first, own, gathered].concat());
        }
        Memberships { users, groups: names.count() }
    }
}

fn additions_of(all: &mut Vec<Additions>, user: usize) -> &mut Additions {
    all.resize_with(all.len().max(user + 1), Additions::default);
    &mut all[user]
}

fn append(list: &mut Vec<GroupId>, more: &[GroupId]) {
    // Doubling would leave a third of the largest structure unused.
    if list.len() + more.len() > list.capacity() {
        list.reserve_exact((list.len() / 4).max(more.len()).max(4));
    }
    list.extend(more);
}

/// Every user's groups, in their final order.
pub(crate) struct Memberships {
    users: IndexMap<UserName, Groups, RandomState>,
    groups: usize,
}

impl Memberships {
    pub(crate) fn groups_of(&self, user: &UserName) -> Option<&Groups> {
        self.users.get(user)
    }

    pub(crate) fn listing(&self) -> Listing {
        let groups: HashSet<&GroupName> = self.users.values().flat_map(Groups::iter).collect();
        let (groups, users) = (groups.into_iter().cloned().collect(), self.users.keys().cloned().collect());
        Listing { groups, users, nested: Vec::new() }
    }

    /// A member who has the name of a group, and is not in that group as a user of that name would be.
    pub(crate) fn group_as_member(&self) -> Option<String> {
        let groups: HashSet<&GroupName> = self.users.values().flat_map(Groups::iter).collect();
        let is_member = |group: &&GroupName| {
            self.users
                .get(group.as_str())
                .is_some_and(|own| !own.is_empty() && own.iter().all(|own| own != *group))
        };
        groups.into_iter().filter(is_member).min().map(ToString::to_string)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.users.is_empty()
    }
}

impl fmt::Display for Memberships {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ending = |count: usize| if count == 1 { "" } else { "s" };
        let (users, groups) = (self.users.len(), self.groups);
        write!(f, "{users} user{}, {groups} group{}", ending(users), ending(groups))
    }
}
