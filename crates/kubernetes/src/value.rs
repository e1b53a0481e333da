//! `KubernetesObjectValue`: reads one value from an object, waiting until it is there.

use std::time::Duration;

use eks_cfn_provider::preview::Preview;
use eks_cfn_provider::property::{Parsed, Property};
use eks_cfn_provider::{Action, Answer, Context, Error, Request, Result};
use serde_json::Value;

use crate::api::Api;
use crate::connection::{Connections, Target};
use crate::jsonpath::JsonPath;
use crate::reference::Reference;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);

struct Spec {
    target: Target,
    object: Reference,
    path: JsonPath,
    path_text: String,
    timeout: Duration,
}

impl Spec {
    fn parse(properties: &Value) -> Parsed<Self> {
        let root = Property::root(properties);
        root.only(&[
            "ClusterName",
            "RoleArn",
            "ObjectType",
            "ObjectName",
            "ObjectNamespace",
            "JsonPath",
            "TimeoutSeconds",
        ])?;
        let path_text = root.get("JsonPath").required()?;
        let path = JsonPath::parse(&path_text).map_err(|why| {
            root.get("JsonPath").problem(format!(
                "is not a kubectl JSONPath such as .status.phase (no braces): {why}"
            ))
        })?;
        let name = root.get("ObjectName");
        Ok(Self {
            target: Target::parse(&root)?,
            object: Reference::new(
                root.get("ObjectType").required()?,
                &name.required()?,
                &name,
                &root.get("ObjectNamespace"),
            )?,
            path,
            path_text,
            timeout: root.get("TimeoutSeconds").duration()?.unwrap_or(DEFAULT_TIMEOUT),
        })
    }
}

pub async fn handle(connections: &Connections, request: &Request, cx: &Context) -> Result<Answer> {
    if matches!(request.action, Action::Delete { .. }) {
        return Ok(Answer::default());
    }
    let spec = request.read(cx, Spec::parse)?;
    let api = connections.open(cx, &spec.target).await?;
    let (value, no_echo) = match read(&api.within(cx.remaining().mul_f32(0.95)), &spec).await {
        Err(error)
            if request.physical_id().is_some()
                && !error.is_no_access()
                && cx.rolling_back().await == Some(true) =>
        {
            cx.warn(error.and("Value is left empty, so that the rollback can finish.").to_string());
            (String::new(), false)
        }
        result => result?,
    };
    Ok(Answer { physical_id: None, data: [("Value".to_owned(), value)].into(), no_echo })
}

/// The value, and whether it comes from a Secret.
async fn read(api: &Api, spec: &Spec) -> Result<(String, bool)> {
    let located = spec.object.locate(api).await?;
    let waiting = api.cx().within(spec.timeout);
    let seconds = waiting.remaining().as_secs_f32().round();
    waiting.doing(format!("waiting for {} of {located}", spec.path_text));
    let mut backoff = waiting.backoff();
    loop {
        let lacking = match located.get(api).await? {
            None => "the object does not exist".to_owned(),
            Some(object) => match spec.path.render(&object) {
                Ok(value) if !value.is_empty() || selects_empty_text(&spec.path, &object) => {
                    return Ok((value, located.is_secret()));
                }
                Ok(_) => "the path matches nothing".to_owned(),
                Err(error) if error.may_pass => error.message,
                Err(error) => {
                    return Err(Error::new(format!(
                        "JsonPath {} cannot be applied to {located}: {}",
                        spec.path_text, error.message
                    )));
                }
            },
        };
        if !backoff.pause().await {
            return Err(Error::new(format!(
                "{} of {located} had no value after {seconds} seconds: {lacking}. Check JsonPath, \
                 or raise TimeoutSeconds.",
                spec.path_text
            )));
        }
    }
}

/// kubectl prints nothing both for a missing field and for an empty one. Filling the empty ones tells them apart.
fn selects_empty_text(path: &JsonPath, object: &Value) -> bool {
    fn fill(value: &mut Value) {
        match value {
            Value::String(text) if text.is_empty() => text.push('-'),
            Value::Array(items) => items.iter_mut().for_each(fill),
            Value::Object(fields) => fields.values_mut().for_each(fill),
            _ => {}
        }
    }
    let mut filled = object.clone();
    fill(&mut filled);
    path.render(&filled).is_ok_and(|value| !value.is_empty())
}

pub fn preview(new: Option<&Value>) -> Parsed<Preview> {
    let spec = new.map(Spec::parse).transpose()?;
    Ok(spec
        .map(|spec| Preview::of(format!("read {} of {}", spec.path_text, spec.object)))
        .unwrap_or_default())
}
