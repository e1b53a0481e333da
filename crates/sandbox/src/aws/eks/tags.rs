//! Tags on clusters and profiles. They change at once, even during an update.

use serde_json::{Map, Value, json};

use super::Eks;
use super::readings::Readings;
use crate::aws::error::ApiError;
use crate::aws::json::{items, text};

const MAX_TAGS: usize = 50;
const MAX_KEY: usize = 128;
const MAX_VALUE: usize = 256;

type Tags = Map<String, Value>;

impl Eks {
    /// The three tag operations, whose error codes differ from the rest of the API's.
    pub(super) fn tagging(&mut self, operation: &str, body: &Value) -> Result<Value, ApiError> {
        let (readings, arn) = (self.readings, text(&body["resourceArn"]));
        let tags = self.tags_of(arn).ok_or_else(|| {
            ApiError::new(404, "NotFoundException", format!("No resource found for {arn}"))
        })?;
        let outcome = match operation {
            "TagResource" => add(tags, &body["tags"], &readings),
            "UntagResource" => remove(tags, items(&body["tagKeys"])),
            _ => return Ok(json!({"tags": tags.clone()})),
        };
        outcome.map_err(|why| ApiError::new(400, "BadRequestException", why))?;
        Ok(json!({}))
    }

    fn tags_of(&mut self, arn: &str) -> Option<&mut Tags> {
        for cluster in self.clusters.values_mut() {
            if cluster.id.arn == arn {
                return cluster.description["tags"].as_object_mut();
            }
            if let Some(profile) =
                cluster.profiles.values_mut().find(|profile| profile.arn() == arn)
            {
                return profile.description["tags"].as_object_mut();
            }
        }
        None
    }
}

pub(super) fn check_at_creation(asked: &Value, readings: &Readings) -> Result<(), ApiError> {
    if asked.is_null() {
        return Ok(());
    }
    add(&mut Tags::new(), asked, readings).map_err(ApiError::invalid_parameter)
}

fn add(tags: &mut Tags, asked: &Value, readings: &Readings) -> Result<(), String> {
    let asked =
        asked.as_object().filter(|asked| !asked.is_empty()).ok_or("tags must not be empty")?;
    for (key, value) in asked {
        check(key, text(value), readings)?;
    }
    let new = asked.keys().filter(|key| !tags.contains_key(key.as_str())).count();
    if tags.len() + new > MAX_TAGS {
        return Err(format!("A resource can have at most {MAX_TAGS} tags"));
    }
    tags.extend(asked.clone());
    Ok(())
}

fn remove(tags: &mut Tags, keys: &[Value]) -> Result<(), String> {
    if !(1..=MAX_TAGS).contains(&keys.len()) {
        return Err(format!("tagKeys must hold 1 to {MAX_TAGS} keys"));
    }
    for key in keys {
        tags.remove(text(key));
    }
    Ok(())
}

fn check(key: &str, value: &str, readings: &Readings) -> Result<(), String> {
    let common = |c: char| c.is_alphanumeric() || " _.:/=+-@".contains(c);
    let problem = if !(1..=MAX_KEY).contains(&key.chars().count()) {
        format!("must have a key of 1 to {MAX_KEY} characters")
    } else if value.chars().count() > MAX_VALUE {
        format!("must have a value of at most {MAX_VALUE} characters")
    } else if key.to_ascii_lowercase().starts_with("aws:") {
        "uses the reserved prefix aws:".to_owned()
    } else if readings.any_tag_characters || key.chars().chain(value.chars()).all(common) {
        return Ok(());
    } else {
        "may hold only letters, digits, spaces and _ . : / = + - @".to_owned()
    };
    Err(format!("The tag {key:?} {problem}"))
}
