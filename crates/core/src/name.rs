//! User and group names that have passed the checks at the edge.

use std::{borrow::Borrow, fmt, ops::Deref, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};
use smol_str::SmolStr;

use crate::limits;

/// Why a text cannot be a name.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum NameError {
    /// There is no text.
    #[error("a name must not be empty")]
    Empty,
    /// The text is past the limit.
    #[error("the name is {length} bytes long; the limit is {limit} bytes")]
    TooLong {
        /// The length of the text in bytes.
        length: usize,
        /// The limit that applies.
        limit: usize,
    },
    /// The text holds a control character.
    #[error("the name {0:?} holds a control character; remove it")]
    Control(String),
    /// The text starts or ends with white space.
    #[error("the name {0:?} starts or ends with a space; remove it")]
    OuterSpace(String),
}

fn check(text: &str, limit: usize) -> Result<(), NameError> {
    if text.is_empty() {
        Err(NameError::Empty)
    } else if text.len() > limit {
        Err(NameError::TooLong { length: text.len(), limit })
    } else if text.chars().any(char::is_control) {
        Err(NameError::Control(text.to_owned()))
    } else {
        Ok(())
    }
}

/// A username: 1 to 512 bytes, with no control characters or outer spaces. Letter case matters.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema)]
#[serde(transparent)]
pub struct UserName(#[schemars(with = "String")] SmolStr);

impl UserName {
    /// Checks `text` and makes it a username.
    pub fn new(text: &str) -> Result<Self, NameError> {
        check(text, limits::USER_BYTES)?;
        // Directories ignore outer spaces, so "alice " would otherwise get the groups of "alice".
        if text.trim() != text {
            return Err(NameError::OuterSpace(text.to_owned()));
        }
        Ok(Self(text.into()))
    }
}

/// A group name: 1 to 1,024 bytes, with no control characters.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema)]
#[serde(transparent)]
pub struct GroupName(#[schemars(with = "String")] SmolStr);

impl GroupName {
    /// Checks `text` and makes it a group name.
    pub fn new(text: &str) -> Result<Self, NameError> {
        check(text, limits::GROUP_BYTES)?;
        Ok(Self(text.into()))
    }
}

/// What a user's or group's name takes beside its own 24 bytes, which hold a short one.
pub(crate) fn heap_bytes(name: &str) -> usize {
    // Two reference counts, and the allocator's size classes.
    if name.len() > 23 { 24 + name.len() + name.len() / 4 } else { 0 }
}

macro_rules! text_traits {
    ($name:ident) => {
        impl $name {
            /// The name as text.
            pub fn as_str(&self) -> &str {
                &self.0
            }

            pub(crate) const fn built_in(text: &'static str) -> Self {
                Self(SmolStr::new_inline(text))
            }
        }

        impl Deref for $name {
            type Target = str;
            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl FromStr for $name {
            type Err = NameError;
            fn from_str(text: &str) -> Result<Self, NameError> {
                Self::new(text)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Debug::fmt(self.as_str(), f)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                Self::new(&SmolStr::deserialize(deserializer)?).map_err(de::Error::custom)
            }
        }
    };
}

text_traits!(UserName);
text_traits!(GroupName);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_username_is_refused_with_its_reason() {
        let long = "x".repeat(513);
        for (text, reason) in [
            ("", "must not be empty"),
            (&long, "the limit is 512 bytes"),
            ("a\nb", "\"a\\nb\" holds a control character"),
            (" alice", "starts or ends with a space"),
            ("alice\u{a0}", "starts or ends with a space"),
        ] {
            let message = UserName::new(text).unwrap_err().to_string();
            assert!(message.contains(reason), "{text:?}: {message}");
        }
    }

    #[test]
    fn names_that_identity_providers_use_are_kept_as_they_are() {
        for text in ["auth0|1", "Ada Lovelace", "büro", "system:serviceaccount:a:b", &"x".repeat(512)] {
            assert_eq!(UserName::new(text).unwrap().as_str(), text);
        }
    }
}
