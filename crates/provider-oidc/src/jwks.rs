//! An issuer's public keys, and checking a signature with them.

use aws_lc_rs::signature::{ECDSA_P521_SHA512_FIXED, UnparsedPublicKey};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use jsonwebtoken::DecodingKey;
use serde_json::Value;

use crate::token::{Token, quote};

const RSA: &[&str] = &["RS256", "RS384", "RS512", "PS256", "PS384", "PS512"];
const CURVES: &[(&str, &[&str])] =
    &[("P-256", &["ES256"]), ("P-384", &["ES384"]), ("P-521", &["ES512"]), ("Ed25519", ED25519)];
/// Two names of one algorithm, since RFC 9864.
const ED25519: &[&str] = &["EdDSA", "Ed25519"];

/// The keys of a JWK Set that can check a signature.
#[derive(Default)]
pub(crate) struct KeySet {
    keys: Vec<Key>,
    /// Why each of the other signing keys cannot.
    pub(crate) skipped: Vec<String>,
}

struct Key {
    id: Option<String>,
    /// Settled by the key, so that a token cannot choose how the key's bytes are read.
    algorithms: Vec<&'static str>,
    public: DecodingKey,
}

/// What a [`KeySet`] makes of a signature.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Signature {
    Good,
    Bad,
    UnknownKey,
}

/// Refuses a header that no key could make acceptable.
pub(crate) fn check_header(header: &Value) -> Result<(), String> {
    let mut known = CURVES.iter().flat_map(|(_, algorithms)| *algorithms).chain(RSA);
    if !known.any(|algorithm| header["alg"] == *algorithm) {
        let algorithm = quote(&header["alg"]);
        return Err(format!(
            "its algorithm is {algorithm}; have the issuer sign with RS, PS, ES, EdDSA or Ed25519"
        ));
    }
    match header.get("crit") {
        Some(names) => Err(format!("it depends on the unsupported header extensions {}", quote(names))),
        None => Ok(()),
    }
}

impl KeySet {
    /// Reads the JWK Set `document`, which came from `location`.
    pub(crate) fn read(document: &Value, location: &str) -> Result<Self, String> {
        let listed = document["keys"].as_array().ok_or_else(|| {
            format!(
                "{location} is not a JWK Set; it must be JSON with a list `keys`, as at the issuer's jwks_uri"
            )
        })?;
        let mut set = Self::default();
        for jwk in listed.iter().filter(|jwk| is_for_signatures(jwk)) {
            match Key::read(jwk) {
                Ok(key) => set.keys.push(key),
                Err(why) => set.skipped.push(format!("key {} {why}", quote(&jwk["kid"]))),
            }
        }
        Ok(set)
    }

    pub(crate) fn len(&self) -> usize {
        self.keys.len()
    }

    /// Says so if the set can verify nothing.
    pub(crate) fn problem(&self, location: &str) -> Option<String> {
        let why = self.skipped.first().map(|why| format!(" ({why})")).unwrap_or_default();
        let message =
            format!("{location} holds no usable signing key{why}; publish an RSA, EC or Ed25519 key");
        self.keys.is_empty().then_some(message)
    }

    pub(crate) fn check(&self, token: &Token<'_>) -> Signature {
        let id = token.header["kid"].as_str();
        let mut named = self
            .keys
            .iter()
            .filter(|key| id.is_none() || key.id.is_none() || key.id.as_deref() == id)
            .peekable();
        if named.peek().is_none() {
            return Signature::UnknownKey;
        }
        if named.any(|key| key.signed(token)) { Signature::Good } else { Signature::Bad }
    }
}

fn is_for_signatures(jwk: &Value) -> bool {
    jwk["use"].as_str().is_none_or(|purpose| purpose == "sig")
        && jwk["key_ops"].as_array().is_none_or(|operations| operations.iter().any(|name| name == "verify"))
}

impl Key {
    fn read(jwk: &Value) -> Result<Self, &'static str> {
        // Some issuers pad their base64.
        let part =
            |name: &str| jwk[name].as_str().map(|text| text.trim_end_matches('=')).ok_or("is malformed");
        let curve = || {
            let found = CURVES.iter().find(|(curve, _)| jwk["crv"] == *curve);
            found.map(|(_, algorithms)| *algorithms).ok_or("is on an unsupported curve")
        };
        let (algorithms, public) = match jwk["kty"].as_str() {
            Some("RSA") => (RSA, Ok(rsa_key(part("n")?, part("e")?)?)),
            Some("EC") => (curve()?, DecodingKey::from_ec_components(part("x")?, part("y")?)),
            Some("OKP") => (curve()?, DecodingKey::from_ed_components(part("x")?)),
            _ => return Err("is not an RSA, EC or OKP key"),
        };
        let allowed = |algorithm: &&str| {
            let is_alias = |only| ED25519.contains(&only) && ED25519.contains(algorithm);
            jwk["alg"].as_str().is_none_or(|only| only == *algorithm || is_alias(only))
        };
        let algorithms: Vec<&str> = algorithms.iter().copied().filter(allowed).collect();
        if algorithms.is_empty() {
            return Err("is for an unsupported algorithm");
        }
        let id = jwk["kid"].as_str().map(str::to_owned);
        Ok(Self { id, algorithms, public: public.map_err(|_| "is malformed")? })
    }

    fn signed(&self, token: &Token<'_>) -> bool {
        let message = token.signed.as_bytes();
        match self.algorithms.iter().find(|algorithm| token.header["alg"] == **algorithm) {
            // jsonwebtoken has no P-521.
            Some(&"ES512") => self.public.try_get_as_bytes().is_ok_and(|point| {
                let key = UnparsedPublicKey::new(&ECDSA_P521_SHA512_FIXED, point);
                URL_SAFE_NO_PAD.decode(token.signature).is_ok_and(|bytes| key.verify(message, &bytes).is_ok())
            }),
            Some(&name) => (if name == "Ed25519" { "EdDSA" } else { name })
                .parse()
                .and_then(|name| jsonwebtoken::crypto::verify(token.signature, message, &self.public, name))
                .unwrap_or(false),
            None => false,
        }
    }
}

fn rsa_key(modulus: &str, exponent: &str) -> Result<DecodingKey, &'static str> {
    // Issuers written in Java may put a sign byte before the number, which the verifier refuses.
    let number = |text: &str| -> Result<Vec<u8>, &'static str> {
        let bytes = URL_SAFE_NO_PAD.decode(text).map_err(|_| "is malformed")?;
        Ok(bytes.into_iter().skip_while(|byte| *byte == 0).collect())
    };
    let modulus = number(modulus)?;
    if modulus.len() < 2048 / 8 {
        return Err("is shorter than 2048 bits");
    }
    Ok(DecodingKey::from_rsa_raw_components(&modulus, &number(exponent)?))
}
