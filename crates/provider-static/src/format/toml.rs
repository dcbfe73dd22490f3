//! TOML. Its parser builds a whole document in memory, so it is given one statement at a time.

use std::{io::BufRead, ops::Range};

use toml::{
    Spanned,
    de::{DeTable, DeValue},
};
use toml_parser::{Source, lexer::TokenKind};

use super::Format;
use crate::{
    fault::{Fault, excerpt},
    memberships::{KeyedBy, MembershipsBuilder},
    text::Text,
};

pub(super) fn read(text: &mut Text, builder: &mut MembershipsBuilder) -> Result<(), Fault> {
    let mut statement = Statement { text: String::new(), line: 1 };
    let (mut section, mut is_empty) = (None, true);
    while statement.advance(text)? {
        let table = DeTable::parse(&statement.text).map_err(|error| {
            let hint = "names are written as \"john.doe\" = [\"data-eng\", \"ml\"]";
            let message = format!("it is not valid TOML: {}; {hint}", error.message());
            statement.fault(error.span().unwrap_or_default(), message)
        })?;
        let is_header = statement.text.trim_start().starts_with('[');
        if let Some(keyed_by) = section.filter(|_| !is_header) {
            statement.read_entries(keyed_by, table.get_ref(), builder)?;
            continue;
        }
        for (key, value) in table.get_ref() {
            let keyed_by =
                KeyedBy::named(key.get_ref()).map_err(|message| statement.fault(key.span(), message))?;
            let DeValue::Table(entries) = value.get_ref() else {
                return Err(statement.fault(key.span(), format!("it must be a table: {}", keyed_by.shape())));
            };
            statement.read_entries(keyed_by, entries, builder)?;
            (section, is_empty) = (is_header.then_some(keyed_by), false);
        }
    }
    if is_empty { Err(Format::Toml.empty()) } else { Ok(()) }
}

/// A table's header, or a key and its value.
struct Statement {
    text: String,
    /// Where it starts in the file.
    line: usize,
}

impl Statement {
    /// Reads lines until all brackets are closed. False at the end of the file.
    fn advance(&mut self, source: &mut Text) -> Result<bool, Fault> {
        self.line += self.text.matches('\n').count();
        self.text.clear();
        let mut open = Vec::new();
        loop {
            let start = self.text.len();
            if source.read_line(&mut self.text)? == 0 {
                return Ok(start > 0);
            }
            for token in Source::new(&self.text[start..]).lex() {
                match token.kind() {
                    kind @ (TokenKind::LeftSquareBracket | TokenKind::LeftCurlyBracket) => open.push(kind),
                    TokenKind::RightSquareBracket | TokenKind::RightCurlyBracket => drop(open.pop()),
                    // A list was left open. The parser will say so without being given the rest of the file.
                    TokenKind::Equals if open.last() == Some(&TokenKind::LeftSquareBracket) => {
                        return Ok(true);
                    }
                    _ => {}
                }
            }
            if open.is_empty() {
                return Ok(true);
            }
        }
    }

    fn read_entries(
        &self,
        keyed_by: KeyedBy,
        entries: &DeTable<'_>,
        builder: &mut MembershipsBuilder,
    ) -> Result<(), Fault> {
        // In the file's order: under `case`, two keys can be one user.
        let mut entries: Vec<_> = entries.iter().collect();
        entries.sort_by_key(|(key, _)| key.span().start);
        // Lines are counted on from the last name, so that a long list takes linear time.
        let (mut position, mut line) = (0, self.line);
        let mut line_of = |span: Range<usize>| {
            line += self.text.get(position..span.start).unwrap_or_default().matches('\n').count();
            position = position.max(span.start);
            line
        };
        for (key, value) in entries {
            builder.line = line_of(key.span());
            let owner =
                builder.owner(keyed_by, key.get_ref()).map_err(|message| self.fault(key.span(), message))?;
            match value.get_ref() {
                DeValue::Array(items) => items.iter().try_for_each(|item| {
                    builder.line = line_of(item.span());
                    let added = self.name(keyed_by, item).and_then(|name| builder.add(owner, name));
                    added.map_err(|message| self.fault(item.span(), message))
                })?,
                DeValue::Table(_) => {
                    let (name, shape) = (excerpt(key.get_ref()), keyed_by.shape());
                    let message =
                        format!("{name} is a table; put a name that holds a dot in quotes ({shape})");
                    return Err(self.fault(key.span(), message));
                }
                _ => {
                    let added = self.name(keyed_by, value).and_then(|name| builder.add_lone(owner, name));
                    added.map_err(|message| self.fault(value.span(), message))?;
                }
            }
        }
        Ok(())
    }

    /// A number or date is the name that was typed, not its value.
    fn name<'a>(&'a self, keyed_by: KeyedBy, value: &'a Spanned<DeValue<'_>>) -> Result<&'a str, String> {
        match value.get_ref() {
            DeValue::String(name) => Some(name.as_ref()),
            DeValue::Integer(_) | DeValue::Float(_) | DeValue::Datetime(_) => self.text.get(value.span()),
            _ => None,
        }
        .ok_or_else(|| format!("expected a name in quotes: {}", keyed_by.shape()))
    }

    fn fault(&self, span: Range<usize>, message: String) -> Fault {
        let before = self.text.trim_end().bytes().take(span.start);
        Fault::at(self.line + before.filter(|byte| *byte == b'\n').count(), message)
    }
}
