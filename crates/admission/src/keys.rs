//! Secrets that the replicas share, one a line, and the seals that they make.

use std::path::{Path, PathBuf};

use aws_lc_rs::{constant_time::verify_slices_are_equal, hmac};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use groupd_core::watch::{Watched, read_text};

const SHORTEST: usize = 32;
/// 128 bits.
const SEAL_BYTES: usize = 16;

/// The first makes seals, and any of them is accepted. So a key can be replaced while its seals are still about.
pub(crate) struct Keys(Watched<Vec<Key>>);

struct Key {
    line: String,
    hmac: hmac::Key,
}

impl Keys {
    pub(crate) fn open(path: PathBuf) -> Result<Self, String> {
        Watched::open(vec![path.clone()], move || read(&path)).map(Self)
    }

    pub(crate) fn seal(&self, parts: &[&str]) -> String {
        self.0.with(|keys| keys.first().map(|key| sign(key, parts)).unwrap_or_default())
    }

    /// Whether one of the keys made `seal` of these parts.
    pub(crate) fn made(&self, seal: &str, parts: &[&str]) -> bool {
        let made_it =
            |key: &Key| verify_slices_are_equal(sign(key, parts).as_bytes(), seal.as_bytes()).is_ok();
        self.0.with(|keys| keys.iter().any(made_it))
    }

    /// Whether `secret` is one of the lines. The time taken shows only their length.
    pub(crate) fn contain(&self, secret: &str) -> bool {
        let is_it = |key: &Key| verify_slices_are_equal(key.line.as_bytes(), secret.as_bytes()).is_ok();
        self.0.with(|keys| keys.iter().any(is_it))
    }

    pub(crate) fn problem(&self) -> Option<String> {
        self.0.problem()
    }
}

/// Stored objects carry seals: a release that changed this would take their owners away.
fn sign(key: &Key, parts: &[&str]) -> String {
    let mut message = Vec::with_capacity(512);
    for part in parts {
        message.extend((part.len() as u64).to_be_bytes());
        message.extend(part.as_bytes());
    }
    BASE64_URL_SAFE_NO_PAD.encode(&hmac::sign(&key.hmac, &message).as_ref()[..SEAL_BYTES])
}

fn read(path: &Path) -> Result<Vec<Key>, String> {
    let key = |line: String| Key { hmac: hmac::Key::new(hmac::HMAC_SHA256, line.as_bytes()), line };
    Ok(read_secrets(path)?.into_iter().map(key).collect())
}

/// The secrets in a file of keys or of secret paths, of which there is at least one.
pub fn read_secrets(path: &Path) -> Result<Vec<String>, String> {
    const REMEDY: &str = "make one with `openssl rand -hex 32`";
    let (text, mut keys) = (read_text(path)?, Vec::new());
    for (index, line) in text.lines().map(str::trim).enumerate() {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        if line.len() < SHORTEST || !line.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) {
            let (file, number) = (path.display(), index + 1);
            return Err(format!(
                "{file}, line {number}: a secret is at least {SHORTEST} letters, digits, '-' or '_'; {REMEDY}"
            ));
        }
        keys.push(line.to_owned());
    }
    if keys.is_empty() { Err(format!("{} holds no secret; {REMEDY}", path.display())) } else { Ok(keys) }
}
