//! The rows of a spreadsheet. Whatever could put a name into the wrong column or row is refused.

use std::io::{BufRead, Read};

use csv::StringRecord;

use super::{
    Layout,
    csv_cells::GroupCells,
    csv_header::{Header, is_comment, line_of, reader},
};
use crate::{
    fault::{Fault, excerpt},
    memberships::{KeyedBy, MembershipsBuilder},
    names::{self, split},
    text::Text,
};

/// How far into the file the header is looked for.
const HEADER_BYTES: u64 = 64 * 1024;
/// Put after the text, which has no carriage returns. The parser takes it for an empty line, unless a quotation
/// mark was left open, which it would otherwise accept.
const END: &str = "\r";
const OPEN_QUOTE: &str = "a quotation mark in this row is not closed; close or remove it";

pub(super) fn read(text: &mut Text, layout: &Layout, builder: &mut MembershipsBuilder) -> Result<(), Fault> {
    let mut start = Vec::new();
    text.by_ref().take(HEADER_BYTES).read_to_end(&mut start)?;
    text.read_until(b'\n', &mut start)?;
    let header = Header::find(&start, layout)?;
    let mut cells = GroupCells::default();

    let mut reader = reader(header.separator, start.as_slice().chain(text).chain(END.as_bytes()));
    let (mut row, mut count) = (StringRecord::new(), 0);
    while reader.read_record(&mut row).map_err(Fault::whole)? {
        count += 1;
        if row.as_slice().ends_with(END) {
            // No line feed of its own ends this row.
            let line = reader.position().line() as usize - row.as_slice().matches('\n').count();
            return Err(Fault::at(line, OPEN_QUOTE));
        }
        if count > header.rows {
            let line = line_of(&row, &reader);
            builder.line = line;
            read_row(&header, layout, &row, &mut cells, builder)
                .map_err(|message| Fault::at(line, message))?;
        }
    }
    Ok(())
}

fn read_row(
    header: &Header,
    layout: &Layout,
    row: &StringRecord,
    group_cells: &mut GroupCells,
    builder: &mut MembershipsBuilder,
) -> Result<(), String> {
    // An open quotation mark that the next quoted cell closed, with the rows between them inside.
    if row.iter().any(|cell| cell.contains('\n') && cell.matches('"').count() % 2 == 1) {
        return Err(OPEN_QUOTE.into());
    }
    let cell = |column: usize| row.get(column).unwrap_or_default().trim();
    if is_comment(row) || header.is_repeated_by(row, layout)? {
        return Ok(());
    }
    if cell(0).starts_with('#') && !names::is_formula_error(cell(0)) {
        if header.user == 0 {
            return Ok(());
        }
        if layout.user_column.is_none() && cell(0)[1..].starts_with(char::is_alphabetic) {
            return Err(format!(
                "{} may start a comment; if it does, put a space after the #, and if not, set `user_column`",
                excerpt(cell(0))
            ));
        }
    }
    let mut unnamed = header.unnamed.iter().copied().chain(header.width..row.len()).map(cell);
    if let Some(extra) = unnamed.find(|cell| !cell.is_empty()) {
        return Err(format!(
            "{} stands in no column of the header; put several groups into one quoted cell, or name the column",
            excerpt(extra)
        ));
    }
    if row.len() == 1 && cell(0).contains([',', ';', '\t']) {
        let separator = char::from(header.separator);
        return Err(format!("the row is one cell; separate its columns by {separator:?}, as in the header"));
    }
    let user = cell(header.user);
    let mut lists: Vec<_> = cells(row, &header.groups).zip(&header.ranks).collect();
    lists.sort_by_key(|(_, rank)| **rank);
    let lists = lists.iter().map(|((_, list), _)| list.trim());
    let mut named = lists.clone().chain([user]);
    if let Some(cell) = named.find(|cell| cell.contains('"') || cell.starts_with("['")) {
        return Err(format!(
            "{} holds a quotation mark; quote whole cells only, with no space before the mark",
            excerpt(cell)
        ));
    }

    if layout.group_separators.is_none() {
        cells(row, &header.groups)
            .try_for_each(|(column, cell)| group_cells.check(header, column, cell, builder.line))?;
    }
    let mut groups = lists.flat_map(|list| split(list, layout.separators())).peekable();
    if groups.peek().is_none() && !user.is_empty() && header.starts_with_group() {
        return Err(format!(
            "user {} has no group, as under a merged cell; fill in the group on every row or, if users may have \
             none, name the column `groups`",
            excerpt(user)
        ));
    }
    // A bar is part of usernames such as `auth0|1`.
    let is_list = header.lists_users || layout.user_separators.is_some();
    let users = if is_list { builder.split_users(user, ",;")? } else { Vec::new() };
    if users.len() > 1 || (header.lists_users && header.groups[0] < header.user) {
        return match (groups.next(), groups.next()) {
            (None, _) => users.iter().try_for_each(|user| builder.owner(KeyedBy::Users, user).map(drop)),
            (Some(group), None) => {
                let group = builder.owner(KeyedBy::Groups, group)?;
                users.iter().try_for_each(|user| builder.add(group, user))
            }
            (Some(_), Some(_)) => Err("a row that lists users can name only one group; split it".into()),
        };
    }
    let user = users.first().unwrap_or(&user);
    if user.is_empty() {
        return groups.next().map_or(Ok(()), |group| {
            Err(format!("group {} has no user; fill in the user on every row", excerpt(group)))
        });
    }
    let user = builder.owner(KeyedBy::Users, user)?;
    groups.try_for_each(|group| builder.add(user, group))
}

fn cells<'a>(row: &'a StringRecord, columns: &'a [usize]) -> impl Iterator<Item = (usize, &'a str)> {
    columns.iter().map_while(|column| Some((*column, row.get(*column)?)))
}
