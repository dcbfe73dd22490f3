//! The groupd provider that reads what a request asserts: its `groups`, the user.info annotation, a stamped pod's
//! login groups and the deprecated username label.
//!
//! It only reports them. The core settles who the user is, and keeps these groups out of every other answer.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use groupd_core::{
    Error, GroupName, Request, limits,
    provider::{Assertion, Backend, Finding, PodReader, Provider, RecordedStamp},
    setup::Setup,
    yunikorn::{LOGIN_GROUPS_ANNOTATION, USER_INFO_ANNOTATION, USERNAME_LABEL, UserInfo},
};
use schemars::JsonSchema;
use serde::Deserialize;

/// The keys of a provider of type `annotation`.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// In HTTP lookups, the label that names the user of a pod without a stamp.
    user_label: String,
}

impl Default for Settings {
    fn default() -> Self {
        Self { user_label: USERNAME_LABEL.to_owned() }
    }
}

/// Makes the provider, or reports why it cannot be made.
pub fn build(settings: Settings, setup: &mut Setup<'_>) -> Option<Backend> {
    // Empty means YuniKorn's own label, as in the shim.
    let Settings { user_label } = if settings.user_label.is_empty() { Settings::default() } else { settings };
    if let Some(illegal) = user_label.chars().find(|c| !c.is_ascii_alphanumeric() && !"-_./".contains(*c)) {
        let problem = format!("a label's key cannot hold {illegal:?}; name one such as {USERNAME_LABEL:?}");
        setup.problem("user_label", problem);
        return None;
    }
    Some(Backend::Pod(Arc::new(Reader { user_label })))
}

struct Reader {
    user_label: String,
}

#[async_trait]
impl Provider for Reader {
    async fn probe(&self, _timeout: Duration) -> Vec<Finding> {
        let label = &self.user_label;
        vec![Finding::pass(format!("reads the annotation {USER_INFO_ANNOTATION}, or else the label {label}"))]
    }
}

impl PodReader for Reader {
    fn read(&self, request: &Request) -> Result<Assertion, Error> {
        let info = value(&request.annotations, USER_INFO_ANNOTATION).map(UserInfo::parse).transpose();
        let info = info.map_err(|error| {
            Error::BadRequest(format!("annotations: {USER_INFO_ANNOTATION} is malformed: {error}"))
        })?;
        let (user, mut annotated) = info.map(|info| (info.user, info.groups)).unzip();

        let stamp = match value(&request.annotations, LOGIN_GROUPS_ANNOTATION).filter(|_| annotated.is_some())
        {
            Some(recorded) => Some(RecordedStamp {
                groups: annotated.take().unwrap_or_default(),
                login_groups: login_groups(recorded)?,
            }),
            None => None,
        };
        let asserts = request.groups.is_some() || annotated.is_some();
        Ok(Assertion {
            user,
            label: value(&request.labels, &self.user_label).map(str::to_owned),
            groups: asserts.then(|| request.groups.iter().chain(&annotated).flatten().cloned().collect()),
            stamp,
        })
    }
}

fn login_groups(recorded: &str) -> Result<Vec<GroupName>, Error> {
    let cause = match serde_json::from_str::<Vec<GroupName>>(recorded) {
        Ok(groups) if groups.len() <= limits::GROUPS_PER_USER => return Ok(groups),
        Ok(groups) => format!("it has {} groups and the limit is {}", groups.len(), limits::GROUPS_PER_USER),
        Err(error) => error.to_string(),
    };
    Err(Error::BadRequest(format!(
        r#"annotations: {LOGIN_GROUPS_ANNOTATION} is malformed ({cause}); write it as ["data-eng"], or remove it"#
    )))
}

/// An empty value is no value, as in the shim.
fn value<'a>(map: &'a Option<BTreeMap<String, String>>, key: &str) -> Option<&'a str> {
    map.as_ref()?.get(key).map(String::as_str).filter(|value| !value.is_empty())
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use groupd_core::setup::Report;
    use serde_json::{Value, json};

    use super::*;

    fn built(settings: Value) -> Result<Arc<dyn PodReader>, String> {
        let mut report = Report::default();
        match build(serde_json::from_value(settings).unwrap(), &mut Setup::new(Path::new(""), &mut report)) {
            Some(Backend::Pod(reader)) => Ok(reader),
            _ => Err(report.problems[0].to_string()),
        }
    }

    fn read(settings: Value, parts: &Value) -> Result<Value, Error> {
        let request = Request {
            groups: serde_json::from_value(parts["groups"].clone()).unwrap(),
            annotations: serde_json::from_value(parts["annotations"].clone()).unwrap(),
            labels: serde_json::from_value(parts["labels"].clone()).unwrap(),
            ..Request::default()
        };
        let assertion = built(settings).unwrap().read(&request)?;
        Ok(json!([assertion.user, assertion.label, assertion.groups]))
    }

    #[test]
    fn each_part_of_a_request_is_reported_as_written() {
        let alice = json!({USER_INFO_ANNOTATION: r#"{"user":"alice","groups":["z","a"]}"#});
        for (parts, user_label_and_groups) in [
            (json!({"annotations": {"other": "x"}, "labels": {}}), json!([null, null, null])),
            (json!({"annotations": {USER_INFO_ANNOTATION: ""}}), json!([null, null, null])),
            (json!({"groups": []}), json!([null, null, []])),
            (json!({"annotations": alice}), json!(["alice", null, ["z", "a"]])),
            (json!({"annotations": alice, "groups": ["m", "a"]}), json!(["alice", null, ["m", "a", "z"]])),
            (json!({"annotations": {USER_INFO_ANNOTATION: r#"{"user":"a"}"#}}), json!(["a", null, []])),
            (json!({"labels": {USERNAME_LABEL: "bob"}}), json!([null, "bob", null])),
            (json!({"labels": {USERNAME_LABEL: ""}}), json!([null, null, null])),
        ] {
            assert_eq!(read(json!({}), &parts), Ok(user_label_and_groups), "{parts}");
        }
    }

    #[test]
    fn a_malformed_annotation_is_refused_even_beside_a_label() {
        let parts = json!({"annotations": {USER_INFO_ANNOTATION: "bob"}, "labels": {USERNAME_LABEL: "bob"}});
        let Err(Error::BadRequest(message)) = read(json!({}), &parts) else { panic!("it was not refused") };
        assert!(message.starts_with("annotations: ") && message.contains("not a JSON object"), "{message}");
    }

    #[test]
    fn user_label_names_the_only_label_that_is_read() {
        let parts = json!({"labels": {USERNAME_LABEL: "bob", "owner": "carol"}});
        assert_eq!(read(json!({"user_label": "owner"}), &parts).unwrap()[1], "carol");
        assert_eq!(read(json!({"user_label": ""}), &parts).unwrap()[1], "bob");
        let problem = built(json!({"user_label": "owner=bob"})).err().unwrap();
        assert!(problem.starts_with("user_label: a label's key cannot hold '='"), "{problem}");
    }
}
