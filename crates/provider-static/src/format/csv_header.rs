//! Finding a spreadsheet's separator, header row and the columns that matter.

use std::io::Read;

use csv::{Reader, ReaderBuilder, StringRecord};

use super::layout::{Layout, plain};
use crate::fault::{Fault, excerpt};

const SEPARATORS: [u8; 4] = *b",;\t|";
/// The headings of the user column, the surest first.
const USER: [&[&str]; 5] = [
    &["user", "users"],
    &["username", "usernames", "member", "members"],
    &["login", "userid", "uid"],
    &["samaccountname"],
    &["userprincipalname"],
];
const USER_LISTS: [&str; 3] = ["users", "usernames", "members"];
const GROUP: [&str; 5] = ["group", "groups", "groupname", "groupnames", "memberof"];

pub(super) struct Header {
    pub(super) separator: u8,
    /// How many rows it takes, with any title above it.
    pub(super) rows: usize,
    pub(super) user: usize,
    /// Whether the user column's heading is a plural, so that its cells are lists.
    pub(super) lists_users: bool,
    /// In ascending order, and never empty.
    pub(super) groups: Vec<usize>,
    /// For each of `groups`, its index in `group_columns`, or 0 without that key.
    pub(super) ranks: Vec<usize>,
    /// Those of `groups` whose heading promises one group a cell.
    pub(super) singular: Vec<usize>,
    /// The columns up to the last that has a heading.
    pub(super) width: usize,
    /// Those before that, and after a group column, that have none.
    pub(super) unnamed: Vec<usize>,
    cells: StringRecord,
}

pub(super) fn reader<R: Read>(separator: u8, text: R) -> Reader<R> {
    ReaderBuilder::new().delimiter(separator).has_headers(false).flexible(true).from_reader(text)
}

/// The line on which the row that was just read starts. The row's own position lies before any empty lines.
pub(super) fn line_of<R: Read>(row: &StringRecord, reader: &Reader<R>) -> usize {
    (reader.position().line() as usize).saturating_sub(1 + row.as_slice().matches('\n').count()).max(1)
}

pub(super) fn is_comment(row: &StringRecord) -> bool {
    row.get(0).is_some_and(|cell| cell.trim().starts_with("# "))
}

fn filled(row: &StringRecord) -> usize {
    row.iter().filter(|cell| !cell.trim().is_empty()).count()
}

fn is_user_heading(heading: &str) -> bool {
    USER.iter().any(|names| names.contains(&heading))
}

impl Header {
    /// The first row of `start` that, by some separator, has a user and a group column.
    pub(super) fn find(start: &[u8], layout: &Layout) -> Result<Self, Fault> {
        let first_by = |separator: u8| {
            let (mut reader, mut cells, mut above) =
                (reader(separator, start), StringRecord::new(), Vec::new());
            while reader.read_record(&mut cells).ok()? {
                let line = line_of(&cells, &reader);
                if let Some(header) = Self::of(&cells, separator, above.len() + 1, layout) {
                    return Some((line, header, above));
                }
                above.push((line, cells.clone()));
            }
            None
        };
        let first = SEPARATORS.into_iter().filter_map(first_by).min_by_key(|(line, ..)| *line);
        let (line, header, above) = first.ok_or_else(|| Fault::at(1, no_header(layout)))?;
        let header = header.map_err(|message| Fault::at(line, message))?;
        if layout.user_column.is_none() && header.may_be_data(line, &above) {
            return Err(Fault::at(
                line,
                format!(
                    "this is the first row with the words {} and {}, but it looks like one of the table's rows; start \
                     the file with its header, and set `user_column` and `group_columns` to the headings",
                    header.heading(header.user),
                    header.heading(header.groups[0])
                ),
            ));
        }
        header.check_unread_columns(layout).map_err(|message| Fault::at(line, message))?;
        Ok(header)
    }

    /// Whether it may be a row whose values happen to be headings, or a header that sorting has moved down.
    fn may_be_data(&self, line: usize, above: &[(usize, StringRecord)]) -> bool {
        let is_known = |cell: &str| {
            let heading = plain(cell);
            heading.is_empty() || is_user_heading(&heading) || GROUP.contains(&unnumbered(&heading))
        };
        let (has_other_words, least) = (!self.cells.iter().all(is_known), filled(&self.cells));
        let is_of_table = |(above, row): &(usize, StringRecord)| {
            let user = row.get(self.user).unwrap_or_default().trim();
            // A title with a comma in it has two cells too.
            let is_date = |cell: &str| {
                cell.len() >= 8 && cell.contains(['-', '.', '/']) && !cell.contains(char::is_alphabetic)
            };
            let is_sorted_up = above + 1 == line && !row.as_slice().contains(' ') && !row.iter().any(is_date);
            !row[0].starts_with('#')
                && !user.is_empty()
                && filled(row) >= least
                && (has_other_words || is_sorted_up)
        };
        self.cells.iter().any(|cell| cell.contains('@') && !cell.starts_with('@'))
            || above.iter().any(is_of_table)
    }

    fn of(
        cells: &StringRecord,
        separator: u8,
        rows: usize,
        layout: &Layout,
    ) -> Option<Result<Self, &'static str>> {
        let headings: Vec<String> = cells.iter().map(plain).collect();
        let columns = |wanted: &dyn Fn(&str) -> bool| -> Vec<usize> {
            (0..headings.len()).filter(|column| wanted(&headings[*column])).collect()
        };
        let named_user = layout.user_column.as_deref().map(plain);
        let groups = match &layout.group_columns {
            Some(names) => {
                let names: Vec<String> = names.iter().map(|name| plain(name)).collect();
                names.iter().all(|name| headings.contains(name)).then_some(())?;
                columns(&|heading| names.iter().any(|name| name == heading))
            }
            None => columns(&|heading| {
                GROUP.contains(&unnumbered(heading)) && named_user.as_deref() != Some(heading)
            }),
        };
        let users = match &named_user {
            Some(name) => columns(&|heading| heading == name),
            None => USER.iter().find_map(|names| {
                let mut users = columns(&|heading| names.contains(&heading));
                users.retain(|column| groups.binary_search(column).is_err());
                (!users.is_empty()).then_some(users)
            })?,
        };
        let user = match users[..] {
            _ if users.is_empty() || groups.is_empty() => return None,
            [user] => user,
            _ => {
                return Some(Err(
                    "more than one column could hold the user; name exactly one `user`, or set `user_column` to a heading that occurs once",
                ));
            }
        };
        let width = (0..cells.len()).rfind(|column| !cells[*column].trim().is_empty())? + 1;
        let lists_users = USER_LISTS.contains(&headings[user].as_str());
        let is_singular = |column: &usize| {
            let heading = unnumbered(&headings[*column]);
            !heading.ends_with('s') && heading != "memberof"
        };
        let rank = |column: &usize| {
            layout.group_columns.iter().flatten().position(|name| plain(name) == headings[*column])
        };
        let ranks = groups.iter().map(|column| rank(column).unwrap_or(0)).collect();
        let singular = groups.iter().copied().filter(is_singular).collect();
        let is_unnamed = |column: &usize| layout.group_columns.is_none() && cells[*column].trim().is_empty();
        let unnamed = (groups[0]..width).filter(is_unnamed).collect();
        Some(Ok(Self {
            separator,
            rows,
            user,
            lists_users,
            groups,
            ranks,
            singular,
            width,
            unnamed,
            cells: cells.clone(),
        }))
    }

    pub(super) fn heading(&self, column: usize) -> String {
        excerpt(bare(&self.cells[column]))
    }

    /// Whether each row is a group and then its users.
    pub(super) fn starts_with_group(&self) -> bool {
        matches!(self.singular[..], [only] if only < self.user) && self.groups.len() == 1
    }

    /// Refuses a column that looks as if it should be read, unless a key has settled which are.
    fn check_unread_columns(&self, layout: &Layout) -> Result<(), String> {
        let is_unread = |column: &usize| *column != self.user && self.groups.binary_search(column).is_err();
        for column in (0..self.width).filter(is_unread) {
            let heading = plain(&self.cells[column]);
            let (read, remedy) = if layout.user_column.is_none() && is_user_heading(&heading) {
                (self.user, "the usernames; set `user_column` to the one that does")
            } else if layout.group_columns.is_none() && heading.contains("group") {
                (self.groups[0], "groups; set `group_columns` to all that do")
            } else {
                continue;
            };
            return Err(format!(
                "both {} and {} could hold {remedy}",
                self.heading(read),
                self.heading(column)
            ));
        }
        Ok(())
    }

    /// Joined exports repeat their header. One whose columns are in another order is an error.
    pub(super) fn is_repeated_by(&self, row: &StringRecord, layout: &Layout) -> Result<bool, String> {
        let is_heading = |column: usize| {
            let cell = bare(row.get(column).unwrap_or_default());
            !cell.is_empty() && self.cells.iter().any(|heading| bare(heading).eq_ignore_ascii_case(cell))
        };
        if !is_heading(self.user) && !is_heading(self.groups[0]) {
            return Ok(false);
        }
        match Self::of(row, self.separator, self.rows, layout) {
            None => Ok(false),
            Some(Ok(again)) if again.user == self.user && again.groups == self.groups => Ok(true),
            Some(_) => {
                Err("this is a second header, with other columns; give each table a file and a provider"
                    .into())
            }
        }
    }
}

fn no_header(layout: &Layout) -> String {
    if layout.user_column.is_none() && layout.group_columns.is_none() {
        return "no row near the top names a `user` and a `group` or `groups` column; add a header such as \
                `user,groups`, or set `user_column` and `group_columns` to your headings"
            .into();
    }
    let user = layout.user_column.as_deref().unwrap_or("user");
    let groups = layout.group_columns.as_ref().map_or_else(
        || "\"groups\"".into(),
        |names| names.iter().map(|name| excerpt(name)).collect::<Vec<_>>().join(", "),
    );
    format!(
        "no row near the top has the headings {} and {groups}; check `user_column` and `group_columns`",
        excerpt(user)
    )
}

fn unnumbered(heading: &str) -> &str {
    heading.trim_end_matches(char::is_numeric)
}

fn bare(cell: &str) -> &str {
    cell.trim_matches(['\u{feff}', '"', ' '])
}
