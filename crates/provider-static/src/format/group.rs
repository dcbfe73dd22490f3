//! `/etc/group` and Trino's group file: one group a line.

use std::io::BufRead;

use super::Layout;
use crate::{
    fault::{Fault, excerpt},
    memberships::{KeyedBy, MembershipsBuilder},
    text::Text,
};

const NIS_MARKER: &str = "this marker adds the groups of NIS, which the file lacks; serve the output of \
                          `getent group`, or set `ignore_nis = true` to do without them";

pub(super) fn read(text: &mut Text, layout: &Layout, builder: &mut MembershipsBuilder) -> Result<(), Fault> {
    for (line, number) in text.lines().zip(1..) {
        builder.line = number;
        read_line(&line?, layout, builder).map_err(|message| Fault::at(number, message))?;
    }
    Ok(())
}

fn read_line(line: &str, layout: &Layout, builder: &mut MembershipsBuilder) -> Result<(), String> {
    // A marker with a minus only keeps out a group that one with a plus would add.
    let skip_marker = |line: &str| {
        if layout.ignore_nis || line.starts_with('-') { Ok(()) } else { Err(NIS_MARKER.to_owned()) }
    };
    let line = without_comment(line).trim();
    if line.is_empty() {
        return Ok(());
    }
    let is_number = |field: &str| field.trim().parse::<i64>().is_ok();
    let fields: Vec<&str> = line.splitn(4, ':').collect();
    let (group, members) = match fields[..] {
        [group, members] => (group, members),
        [_, _, uid, rest] if is_number(uid) && is_rest_of_passwd(rest) => {
            return Err(
                "this is a line of /etc/passwd; serve /etc/group, or the output of `getent group`".into()
            );
        }
        [group, _, gid, members] if is_number(gid) => (group, members),
        [group, _, gid] if is_number(gid) => (group, ""),
        _ if line.starts_with(['+', '-'])
            && fields.get(2).is_none_or(|gid| gid.trim().is_empty())
            && !line.contains(' ') =>
        {
            return skip_marker(line);
        }
        // The line is not quoted, since its second field may be a password hash.
        _ => {
            return Err("write the line as `group:user1,user2` or `group:x:GID:user1,user2`; \
                        a username that holds a colon needs the second form"
                .into());
        }
    };
    if group == "+" && members.is_empty() {
        return skip_marker(line);
    }
    if layout.user_separators.is_none() && members.contains(';') {
        return Err(format!(
            "the members of {} hold a `;`; separate them with commas, or set `user_separators`",
            excerpt(group)
        ));
    }
    let group = builder.owner(KeyedBy::Groups, group)?;
    builder.split_users(members, ",")?.iter().try_for_each(|user| builder.add(group, user))
}

/// A gid, a full name, a home and a shell.
fn is_rest_of_passwd(rest: &str) -> bool {
    let fields: Vec<&str> = rest.splitn(5, ':').collect();
    matches!(fields[..], [gid, _, home, _] if gid.parse::<u32>().is_ok() && home.starts_with('/'))
}

/// A `#` inside a word is part of a name, as in the guest accounts of Entra ID.
fn without_comment(line: &str) -> &str {
    let mut starts = line.match_indices('#').map(|(position, _)| &line[..position]);
    starts.find(|before| before.is_empty() || before.ends_with([' ', '\t'])).unwrap_or(line)
}
