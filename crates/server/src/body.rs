//! Reading request bodies within bounds, and writing JSON ones.

use std::{convert::Infallible, iter, ops::Deref, time::Duration};

use axum::{
    body::{Body, Bytes, HttpBody},
    http::{
        HeaderValue, StatusCode,
        header::{CONTENT_LENGTH, CONTENT_TYPE},
    },
    response::Response,
};
use futures_util::stream;
use http_body_util::BodyExt;
use serde::{Deserialize, Serialize};
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::problem::Problem;

const MIB: usize = 1024 * 1024;
/// Bodies up to this size are bounded by the number of connections alone.
const SMALL: usize = 64 * 1024;
/// A larger reply is sent in pieces of this size.
const PIECE: usize = 16 * 1024;

/// One listener's bounds on bodies: on each, and on all the large ones that are in memory at once.
pub(crate) struct Bodies {
    what: &'static str,
    limit: usize,
    memory: Semaphore,
}

/// A body, which holds its share of the listener's memory until it is dropped.
pub(crate) struct Received<'a> {
    bytes: Bytes,
    _memory: Vec<SemaphorePermit<'a>>,
}

impl Deref for Received<'_> {
    type Target = [u8];
    fn deref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Bodies {
    pub(crate) fn new(what: &'static str, limit_mib: usize) -> Self {
        Self { what, limit: limit_mib * MIB, memory: Semaphore::new(64 * MIB) }
    }

    pub(crate) async fn read(&self, body: Body, timeout: Duration) -> Result<Received<'_>, Problem> {
        tokio::time::timeout(timeout, self.collect(body)).await.unwrap_or_else(|_| {
            let timeout = humantime::format_duration(timeout);
            let detail =
                format!("the body did not arrive within {timeout} (`server.read_timeout`); send it again");
            Err(Problem::new(StatusCode::REQUEST_TIMEOUT, "request_timeout", detail))
        })
    }

    async fn collect(&self, mut body: Body) -> Result<Received<'_>, Problem> {
        let too_large =
            || Problem::too_large(format!("{} may be at most {} MiB", self.what, self.limit / MIB));
        let announced = body.size_hint().lower();
        if announced > self.limit as u64 {
            return Err(too_large());
        }
        let (mut bytes, mut memory) = (Vec::new(), Vec::new());
        while !body.is_end_stream()
            && let Some(frame) = body.frame().await
        {
            let frame =
                frame.map_err(|error| Problem::bad_request(format!("the body cannot be read: {error}")))?;
            let Ok(chunk) = frame.into_data() else { continue };
            let length = bytes.len() + chunk.len();
            if length > self.limit {
                return Err(too_large());
            }
            while length > SMALL * (memory.len() + 1) {
                let busy = |_| Problem::overloaded("too many large requests are under way; retry");
                memory.push(self.memory.try_acquire_many(SMALL as u32).map_err(busy)?);
            }
            // Most bodies come in one piece, which needs no copy.
            if bytes.is_empty() && body.is_end_stream() {
                return Ok(Received { bytes: chunk, _memory: memory });
            }
            bytes.reserve(SMALL.min(announced as usize).saturating_sub(bytes.len()));
            bytes.extend_from_slice(&chunk);
        }
        Ok(Received { bytes: bytes.into(), _memory: memory })
    }
}

/// Reads a JSON object. An error names the field.
pub(crate) fn from_json<'a, T: Deserialize<'a>>(text: &'a [u8]) -> Result<T, Problem> {
    // Checked here because the parser would take a list for an object, and would quote a bare token.
    if !text.trim_ascii_start().starts_with(b"{") {
        return Err(Problem::bad_request(
            r#"the request must be a JSON object, such as {"user":"alice"}"#.into(),
        ));
    }
    serde_json::from_slice(text).map_err(|error| {
        // Tracking the path slows parsing down, so only a request that has failed pays for it.
        let tracked =
            serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_slice(text));
        Problem::bad_request(match tracked {
            Err(tracked) if error.is_data() && tracked.path().iter().len() > 0 => tracked.to_string(),
            _ if error.is_data() => error.to_string(),
            _ => format!("the body is not valid JSON: {error}"),
        })
    })
}

pub(crate) fn write_json(out: &mut Vec<u8>, value: &impl Serialize) {
    // Writing to memory cannot fail, and no type here has a map with keys other than strings.
    let _ = serde_json::to_writer(out, value);
}

pub(crate) fn to_json(value: &impl Serialize) -> Vec<u8> {
    let mut out = Vec::with_capacity(512);
    write_json(&mut out, value);
    out
}

pub(crate) fn typed(content_type: &'static str, body: impl Into<Bytes>) -> Response {
    let body: Bytes = body.into();
    let mut response = if body.len() <= SMALL { Response::new(body.into()) } else { in_pieces(body) };
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

/// hyper copies each piece into a buffer that lasts as long as the connection, so no piece may be large.
fn in_pieces(mut body: Bytes) -> Response {
    let length = body.len();
    let pieces = iter::from_fn(move || (!body.is_empty()).then(|| body.split_to(PIECE.min(body.len()))));
    let mut response = Response::new(Body::from_stream(stream::iter(pieces.map(Ok::<_, Infallible>))));
    response.headers_mut().insert(CONTENT_LENGTH, length.into());
    response
}

pub(crate) fn json(body: Vec<u8>) -> Response {
    typed("application/json", body)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_large_reply_is_whole_has_its_length_and_comes_in_small_pieces() {
        let sent: Vec<u8> = (0..MIB + 1).map(|position| (position % 251) as u8).collect();
        let (head, mut body) = json(sent.clone()).into_parts();
        let mut received = Vec::new();
        while let Some(frame) = body.frame().await {
            let piece = frame.unwrap().into_data().unwrap();
            assert!(piece.len() <= SMALL);
            received.extend(piece);
        }
        assert!(received == sent && head.headers[CONTENT_LENGTH] == sent.len().to_string());
    }
}
