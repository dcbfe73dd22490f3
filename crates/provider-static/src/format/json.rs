//! JSON, read by visitors that hand each name to the builder as it comes by.

use std::{
    cell::Cell,
    fmt,
    io::{self, Read},
};

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Unexpected, Visitor};

use crate::{
    fault::{Fault, excerpt},
    memberships::{KeyedBy, MembershipsBuilder, Owner},
    text::Text,
};

pub(super) fn read(text: &mut Text, builder: &mut MembershipsBuilder) -> Result<(), Fault> {
    let line = &Cell::new(1);
    let mut json = serde_json::Deserializer::from_reader(Counted { text, line });
    Node { builder, line, level: Level::Top }.deserialize(&mut json).and_then(|()| json.end()).map_err(|error| {
        let (line, column) = (error.line(), error.column());
        let message = error.to_string();
        match message.strip_suffix(&format!(" at line {line} column {column}")) {
            Some(cause) if error.is_data() => Fault::at(line, format!("{cause} (column {column})")),
            Some("expected value" | "key must be a string") => Fault::at(line, format!("it is not valid JSON (column {column}); JSON has no comments, and its names need double quotes")),
            Some(cause) => Fault::at(line, format!("it is not valid JSON: {cause} (column {column})")),
            None => Fault::whole(message),
        }
    })
}

/// Tells the visitors their line. The parser takes a byte at a time, and stops at the end of a name.
struct Counted<'a> {
    text: &'a mut Text,
    line: &'a Cell<usize>,
}

impl Read for Counted<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.text.read(buffer)?;
        self.line.set(self.line.get() + buffer[..length].iter().filter(|byte| **byte == b'\n').count());
        Ok(length)
    }
}

#[derive(Clone, Copy)]
enum Level {
    Top,
    Section(KeyedBy),
    List(Owner),
    Item(Owner),
}

struct Node<'a> {
    builder: &'a mut MembershipsBuilder,
    line: &'a Cell<usize>,
    level: Level,
}

impl<'de> DeserializeSeed<'de> for Node<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Node<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.level {
            Level::Top => f.write_str("an object with `users`, `groups` or both"),
            Level::Section(keyed_by) => write!(f, "an object: {}", keyed_by.shape()),
            Level::List(_) => f.write_str("a list of names in quotes"),
            Level::Item(_) => f.write_str("a name in quotes"),
        }
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let keyed_by = match self.level {
            Level::Top => None,
            Level::Section(keyed_by) => Some(keyed_by),
            Level::List(_) | Level::Item(_) => return Err(de::Error::invalid_type(Unexpected::Map, &self)),
        };
        let mut is_empty = true;
        while let Some(key) = map.next_key::<String>()? {
            self.builder.line = self.line.get();
            let level = match keyed_by {
                None => KeyedBy::named(&key).map(Level::Section),
                Some(keyed_by) => self.builder.owner(keyed_by, &key).map(Level::List),
            };
            map.next_value_seed(Node {
                builder: self.builder,
                line: self.line,
                level: level.map_err(de::Error::custom)?,
            })?;
            is_empty = false;
        }
        if is_empty && keyed_by.is_none() { Err(de::Error::invalid_length(0, &self)) } else { Ok(()) }
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let Level::List(owner) = self.level else {
            return Err(de::Error::invalid_type(Unexpected::Seq, &self));
        };
        let (line, level) = (self.line, Level::Item(owner));
        while items.next_element_seed(Node { builder: self.builder, line, level })?.is_some() {}
        Ok(())
    }

    fn visit_str<E: de::Error>(self, name: &str) -> Result<(), E> {
        self.builder.line = self.line.get();
        match self.level {
            Level::List(owner) => self.builder.add_lone(owner, name).map_err(E::custom),
            Level::Item(owner) => self.builder.add(owner, name).map_err(E::custom),
            Level::Top | Level::Section(_) => Err(E::invalid_type(Unexpected::Other(&excerpt(name)), &self)),
        }
    }

    // Only a whole number has one spelling, so only that can be a name without quotes.
    fn visit_u64<E: de::Error>(self, number: u64) -> Result<(), E> {
        self.visit_str(&number.to_string())
    }

    fn visit_unit<E: de::Error>(self) -> Result<(), E> {
        match self.level {
            Level::Section(_) | Level::List(_) => Ok(()),
            Level::Top | Level::Item(_) => Err(E::invalid_type(Unexpected::Unit, &self)),
        }
    }
}
