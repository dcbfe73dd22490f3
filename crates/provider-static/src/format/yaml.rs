//! YAML, read as parser events. Scalars are never given a type, so `007`, `1e3` and `no` stay as written.

use std::{
    borrow::Cow,
    io::{self, BufRead, Read},
    iter,
    rc::Rc,
    slice,
};

use foldhash::HashMap;
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, ScanError, Span};

use super::Format;
use crate::{
    fault::{Fault, excerpt},
    memberships::{KeyedBy, MembershipsBuilder},
    text::Text,
};

/// Without a limit, a small file of aliases could fill any memory.
const ALIASED_NAMES: usize = 5_000_000;
/// How deep lists may lie in lists, as when one is put together from others.
const LIST_DEPTH: usize = 8;

pub(super) fn read(text: &mut Text, builder: &mut MembershipsBuilder) -> Result<(), Fault> {
    let mut failure = None;
    let chunks = iter::from_fn(|| chunk(text).map_err(|error| failure = Some(error)).ok()?);
    let events = Parser::new_from_iter(chunks.flatten());
    let result = Reader { events, line: 1, anchors: HashMap::default(), aliased: 0 }.read_documents(builder);
    failure.map_or(result, |error| Err(error.into()))
}

fn chunk(text: &mut Text) -> io::Result<Option<Vec<char>>> {
    let mut bytes = Vec::new();
    text.by_ref().take(8192).read_to_end(&mut bytes)?;
    // Ends the chunk between two characters.
    while let Some(&byte @ 0x80..0xc0) = text.fill_buf()?.first() {
        bytes.push(byte);
        text.consume(1);
    }
    Ok((!bytes.is_empty()).then(|| String::from_utf8_lossy(&bytes).chars().collect()))
}

/// A name and its line. Aliases share the text.
type Name = (Rc<str>, usize);

#[derive(Clone)]
enum Value {
    /// An unquoted `null`: a name in a list or as a key, and no names where a list is expected.
    Null(Name),
    Lone(Name),
    List(Vec<Name>),
}

struct Reader<E> {
    events: E,
    line: usize,
    anchors: HashMap<usize, Value>,
    aliased: usize,
}

impl<'a, E: Iterator<Item = Result<(Event<'a>, Span), ScanError>>> Reader<E> {
    fn read_documents(&mut self, builder: &mut MembershipsBuilder) -> Result<(), Fault> {
        const SHAPE: &str = "the file must be a mapping with `users`, `groups` or both";
        let mut is_empty = true;
        loop {
            match self.next()? {
                Event::StreamEnd { .. } if is_empty => return Err(Format::Yaml.empty()),
                Event::StreamEnd { .. } => return Ok(()),
                Event::StreamStart { .. } | Event::DocumentStart { .. } | Event::DocumentEnd { .. } => {}
                event => {
                    let is_mapping = self.opens_mapping(event, SHAPE)?;
                    while is_mapping && let Some((key, line)) = self.key(SHAPE)? {
                        let keyed_by = KeyedBy::named(&key).map_err(|message| Fault::at(line, message))?;
                        self.read_section(keyed_by, builder)?;
                        is_empty = false;
                    }
                }
            }
        }
    }

    fn read_section(&mut self, keyed_by: KeyedBy, builder: &mut MembershipsBuilder) -> Result<(), Fault> {
        let event = self.next()?;
        let is_mapping = self.opens_mapping(event, keyed_by.shape())?;
        while is_mapping && let Some((key, line)) = self.key(keyed_by.shape())? {
            builder.line = line;
            let owner = builder.owner(keyed_by, &key).map_err(|message| Fault::at(line, message))?;
            let event = self.next()?;
            match self.value(event, keyed_by.shape(), 0)? {
                Value::Null(_) => {}
                Value::Lone((name, line)) => {
                    builder.line = line;
                    builder.add_lone(owner, &name).map_err(|message| Fault::at(line, message))?;
                }
                Value::List(names) => names.iter().try_for_each(|(name, line)| {
                    builder.line = *line;
                    builder.add(owner, name).map_err(|message| Fault::at(*line, message))
                })?,
            }
        }
        Ok(())
    }

    /// False if nothing stands where a mapping may.
    fn opens_mapping(&mut self, event: Event<'a>, shape: &str) -> Result<bool, Fault> {
        let line = self.line;
        if matches!(event, Event::MappingStart { .. }) {
            return Ok(true);
        }
        match self.value(event, shape, 0)? {
            Value::Null(_) => Ok(false),
            Value::List(names) if names.is_empty() => Ok(false),
            _ => Err(Fault::at(line, shape)),
        }
    }

    /// `None` at the end of the mapping.
    fn key(&mut self, shape: &str) -> Result<Option<Name>, Fault> {
        match self.next()? {
            Event::MappingEnd { .. } => Ok(None),
            event => match self.value(event, shape, 0)? {
                Value::Lone((key, line)) if &*key == "<<" => {
                    Err(Fault::at(line, "merge keys are not read; write the entries out"))
                }
                Value::Null(key) | Value::Lone(key) => Ok(Some(key)),
                Value::List(_) => Err(Fault::at(self.line, shape)),
            },
        }
    }

    fn value(&mut self, event: Event<'a>, shape: &str, depth: usize) -> Result<Value, Fault> {
        if event.tag().is_some_and(|tag| !tag.is_yaml_core_schema_tag("str")) {
            return Err(Fault::at(self.line, "tags are not read; put a name that starts with `!` in quotes"));
        }
        let anchor = event.anchor_id();
        let value = match event {
            Event::Scalar { value, style, tag, .. } => {
                scalar(value, matches!(style, ScalarStyle::Plain { .. }) && tag.is_none(), self.line)
            }
            Event::SequenceStart { .. } if depth < LIST_DEPTH => {
                let mut names = Vec::new();
                loop {
                    match self.next()? {
                        Event::SequenceEnd { .. } => break Value::List(names),
                        event => match self.value(event, shape, depth + 1)? {
                            Value::Null(name) | Value::Lone(name) => names.push(name),
                            Value::List(inner) => names.extend(inner),
                        },
                    }
                }
            }
            Event::Alias { anchor_id, .. } => self.alias(anchor_id, shape)?,
            _ => return Err(Fault::at(self.line, shape)),
        };
        if let Some(anchor) = anchor {
            self.anchors.insert(anchor, value.clone());
        }
        Ok(value)
    }

    fn alias(&mut self, anchor: usize, shape: &str) -> Result<Value, Fault> {
        let value = self.anchors.get(&anchor).ok_or_else(|| Fault::at(self.line, shape))?;
        let names = match value {
            Value::Null(name) | Value::Lone(name) => slice::from_ref(name),
            Value::List(names) => names,
        };
        // A long name costs as much as several.
        self.aliased += names.iter().map(|(name, _)| 1 + name.len() / 64).sum::<usize>();
        if self.aliased > ALIASED_NAMES {
            let message =
                format!("aliases repeat more than the limit of {ALIASED_NAMES} names; write them out");
            return Err(Fault::at(self.line, message));
        }
        Ok(value.clone())
    }

    fn next(&mut self) -> Result<Event<'a>, Fault> {
        let next = self.events.next().ok_or_else(|| Fault::at(self.line, "the file ends too early"))?;
        let (event, span) = next.map_err(|error| {
            Fault::at(error.marker().line(), format!("it is not valid YAML: {}", error.info()))
        })?;
        self.line = span.start.line();
        // YAML joins such lines into one name, which is how a missing dash or comma would go unnoticed.
        if let Some((name, ScalarStyle::Plain { .. })) = event.scalar()
            && span.end.line() > self.line
            && name.contains(' ')
        {
            let message = format!(
                "{} runs over several lines; check the dashes, commas and indentation, or put it in quotes",
                excerpt(name)
            );
            return Err(Fault::at(self.line, message));
        }
        Ok(event)
    }
}

fn scalar(text: Cow<'_, str>, is_plain: bool, line: usize) -> Value {
    match &*text {
        // The parser also gives `~` for a value that was left out.
        "~" | "" if is_plain => Value::Null(("".into(), line)),
        "null" | "Null" | "NULL" if is_plain => Value::Null((text.into(), line)),
        _ => Value::Lone((text.into(), line)),
    }
}
