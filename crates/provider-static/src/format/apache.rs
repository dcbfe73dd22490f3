//! The group file of Apache's `AuthGroupFile`: a group, a colon, and its users with spaces between them.

use std::io::BufRead;

use crate::{
    fault::{Fault, excerpt},
    memberships::{KeyedBy, MembershipsBuilder},
    text::Text,
};

pub(super) fn read(text: &mut Text, builder: &mut MembershipsBuilder) -> Result<(), Fault> {
    let mut lines = text.lines().zip(1..);
    while let Some((line, number)) = lines.next() {
        let mut line = line?;
        if line.trim_start_matches(is_space).starts_with('#') {
            continue;
        }
        // A backslash at its end continues a line.
        while let Some(start) = line.trim_end().strip_suffix('\\') {
            line.truncate(start.len());
            let Some((more, _)) = lines.next() else { break };
            line += &more?;
        }
        builder.line = number;
        read_line(line.trim_matches(is_space), builder).map_err(|message| Fault::at(number, message))?;
    }
    Ok(())
}

/// Joined files have a byte order mark in the middle.
fn is_space(c: char) -> bool {
    c.is_whitespace() || c == '\u{feff}'
}

fn read_line(line: &str, builder: &mut MembershipsBuilder) -> Result<(), String> {
    if line.is_empty() {
        return Ok(());
    }
    let (name, mut rest) = line.split_once(':').ok_or("write the line as `group: user1 user2`")?;
    let is_gid = |field: &str| field.trim().parse::<i64>().is_ok();
    if !rest.starts_with(is_space) && rest.split(':').nth(1).is_some_and(is_gid) {
        return Err(r#"this is a line of /etc/group; set `format = "group"`"#.into());
    }
    let group = builder.owner(KeyedBy::Groups, name)?;
    loop {
        rest = rest.trim_start_matches(is_space);
        let (user, after) = match rest.chars().next() {
            None | Some('#') => return Ok(()),
            Some(mark @ ('"' | '\'')) => {
                let closed = rest[1..].split_once(mark);
                let closed = closed.filter(|(_, after)| after.is_empty() || after.starts_with(is_space));
                closed.ok_or("a quotation mark is not closed at the end of a name; close or remove it")?
            }
            Some(_) => match rest.split_once(is_space).unwrap_or((rest, "")) {
                (word, _) if word.contains([',', ';', '"', '“', '”']) => {
                    return Err(format!(
                        "the members of {} hold a comma, a `;` or a stray quotation mark; separate them with \
                         spaces, and put a name that holds a space or comma in straight quotes",
                        excerpt(name)
                    ));
                }
                split => split,
            },
        };
        builder.add(group, user)?;
        rest = after;
    }
}
