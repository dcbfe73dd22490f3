//! A server's answer.

use groupd_core::provider::ProviderError;
use reqwest::{
    Response, StatusCode,
    header::{HeaderMap, LINK},
};
use serde_json::Value;
use url::Url;

use crate::{failure, shown};

const MAX_MIB: usize = 8;
const GOOGLE_THROTTLING: [&str; 4] =
    ["userRateLimitExceeded", "rateLimitExceeded", "quotaExceeded", "dailyLimitExceeded"];

/// A whole response of at most 8 MiB.
pub struct Reply {
    url: Url,
    status: StatusCode,
    headers: HeaderMap,
    body: Vec<u8>,
}

impl Reply {
    pub(crate) async fn read(mut response: Response) -> Result<Self, ProviderError> {
        let (url, mut body) = (response.url().clone(), Vec::new());
        while let Some(chunk) = response.chunk().await.map_err(|error| failure::explain(&url, error))? {
            if body.len() + chunk.len() > MAX_MIB << 20 {
                return Err(ProviderError::unusable(format!(
                    "the reply of {} is past the limit of {MAX_MIB} MiB; have the server send less at a time",
                    shown(&url)
                )));
            }
            body.extend_from_slice(&chunk);
        }
        Ok(Self { url, status: response.status(), headers: std::mem::take(response.headers_mut()), body })
    }

    /// The URL that answered, after redirects.
    pub fn url(&self) -> &Url {
        &self.url
    }

    /// The status code. The 403 by which Google throttles counts as a 429.
    pub fn status(&self) -> u16 {
        let throttles = |code: String| GOOGLE_THROTTLING.contains(&code.as_str());
        match self.status.as_u16() {
            403 if self.code().is_some_and(throttles) => 429,
            status => status,
        }
    }

    /// The header of this name, if it is text.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// The body of a 200. Any other status, even a 202 or 206, is an error.
    pub fn json(&self) -> Result<Value, ProviderError> {
        let remedy = match self.status() {
            200 if self.header("content-type").is_some_and(|kind| kind.starts_with("application/jwt")) => {
                "the reply is a JWT, so have the server send it as plain JSON"
            }
            200 => {
                return self.parse().map_err(|error| {
                    ProviderError::unavailable(format!(
                        "the reply of {} is not JSON ({error}); check that the URL names the API and not a \
                         login page",
                        shown(&self.url)
                    ))
                });
            }
            300..400 => {
                "redirects are followed only five times and on the same origin, so configure the final URL"
            }
            404 | 405 => "check the URL",
            _ => "see the server's log",
        };
        Err(ProviderError::unavailable(format!("{}; {remedy}", self.summary())))
    }

    fn parse(&self) -> serde_json::Result<Value> {
        serde_json::from_slice(self.body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.body))
    }

    /// The error code of an OAuth, Graph, Google, Okta or SCIM error. Free text is left out: it may echo a credential.
    pub fn code(&self) -> Option<String> {
        let body = self.parse().ok()?;
        let pointers = ["/error/code", "/error/errors/0/reason", "/errorCode", "/scimType", "/error"];
        let code = pointers.iter().find_map(|pointer| body.pointer(pointer)?.as_str())?;
        let is_word = code.len() <= 40 && code.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_');
        is_word.then(|| match body["error_codes"][0].as_u64() {
            Some(number) => format!("{code}, AADSTS{number}"),
            None => code.to_owned(),
        })
    }

    /// Who answered what, such as `https://host/path answered 403 Forbidden (E0000006)`.
    pub fn summary(&self) -> String {
        let code = self.code().map(|code| format!(" ({code})")).unwrap_or_default();
        let reason = self.status.canonical_reason().map(|reason| format!(" {reason}")).unwrap_or_default();
        format!("{} answered {}{reason}{code}", shown(&self.url), self.status.as_u16())
    }

    /// The target of the `Link` header whose relation is `next`, as written.
    pub fn next_link(&self) -> Option<String> {
        self.headers.get_all(LINK).iter().find_map(|header| {
            let header = String::from_utf8_lossy(header.as_bytes());
            let mut links = header.split('<').filter_map(|link| link.split_once('>'));
            let (target, _) = links.find(|(_, parameters)| parameters.split([';', ',']).any(is_next))?;
            Some(target.to_owned())
        })
    }
}

fn is_next(parameter: &str) -> bool {
    parameter.split_once('=').is_some_and(|(name, relations)| {
        name.trim().eq_ignore_ascii_case("rel")
            && relations.split([' ', '"']).any(|relation| relation.eq_ignore_ascii_case("next"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Reply {
        pub(crate) fn sample(status: u16, headers: &[(&str, &str)], body: &str) -> Self {
            let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
            Self {
                url: Url::parse("https://example.org/a?key=hunter2").unwrap(),
                status: StatusCode::from_u16(status).unwrap(),
                headers: headers.collect(),
                body: body.into(),
            }
        }
    }

    #[test]
    fn the_next_link_is_found_among_others() {
        for (values, next) in [
            (&[r#"</1>; rel="self""#, r#"</2?a=b,c;d>; rel="next""#][..], Some("/2?a=b,c;d")),
            (&[r#"</1>; rel=prev, </3>;title="x";REL=Next, </9>; rel=last"#], Some("/3")),
            (&[r#"</3>; rel="last next""#], Some("/3")),
            (&[r#"</next>; rel="self"; title="next""#], None),
        ] {
            let headers: Vec<_> = values.iter().map(|value| ("link", *value)).collect();
            assert_eq!(Reply::sample(200, &headers, "").next_link().as_deref(), next, "{values:?}");
        }
    }

    #[test]
    fn a_summary_holds_the_error_code_and_no_free_text() {
        for (body, code) in [
            (r#"{"error":{"code":"Request_Denied","message":"hunter2"}}"#, " (Request_Denied)"),
            (r#"{"error":"invalid_client","error_codes":[7000215]}"#, " (invalid_client, AADSTS7000215)"),
            (r#"{"error":"bad token hunter2"}"#, ""),
            (
                r#"{"error":{"code":403,"errors":[{"reason":"forbidden","message":"hunter2"}]}}"#,
                " (forbidden)",
            ),
            ("hunter2", ""),
        ] {
            let expected = format!("https://example.org/a answered 403 Forbidden{code}");
            assert_eq!(Reply::sample(403, &[], body).summary(), expected);
        }
    }
}
