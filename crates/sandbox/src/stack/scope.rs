//! Answers a template's questions from the state of its stack.

use eks_cfn_template::{Parameter, Scope};
use serde_json::{Value, json};

use super::engine::Engine;
use super::stand_in;
use super::state::{Record, State};
use crate::aws::url_suffix;
use crate::event::partition;

pub(super) struct StackScope<'s, 'a> {
    pub engine: &'s Engine<'a>,
    pub state: &'s State,
}

impl StackScope<'_, '_> {
    fn record(&self, logical_id: &str) -> Result<&Record, String> {
        self.state.resources.get(logical_id).ok_or_else(|| format!("{logical_id} does not exist"))
    }

    fn guess(&self, hint: &str) -> String {
        stand_in::guess(self.engine.sandbox.options(), hint, hint)
    }
}

impl Scope for StackScope<'_, '_> {
    fn reference(&self, name: &str) -> Result<Value, String> {
        let options = self.engine.sandbox.options();
        Ok(match name {
            "AWS::AccountId" => json!(options.account),
            "AWS::NotificationARNs" => json!([]),
            "AWS::Partition" => json!(partition(&options.region)),
            "AWS::Region" => json!(options.region),
            "AWS::StackId" => json!(self.state.id),
            "AWS::StackName" => json!(self.state.name),
            "AWS::URLSuffix" => json!(url_suffix(partition(&options.region))),
            _ => json!(self.record(name)?.current.id),
        })
    }

    fn attribute(&self, logical_id: &str, attribute: &str) -> Result<Value, String> {
        let record = self.record(logical_id)?;
        let value = match (&record.nested, &record.current.attributes) {
            (Some(nested), _) => {
                attribute.strip_prefix("Outputs.").and_then(|name| nested.outputs.get(name))
            }
            (None, Some(attributes)) => attributes.get(attribute),
            (None, None) => return Ok(stand_in::attribute(self.engine.sandbox, record, attribute)),
        };
        value.cloned().ok_or_else(|| format!("{logical_id} has no attribute {attribute}"))
    }

    fn import(&self, name: &str) -> Result<Value, String> {
        Ok(self.guess(name).into())
    }

    fn missing_parameter(&self, name: &str, parameter: &Parameter) -> Result<String, String> {
        let what = format!("a real value of the parameter {name}, for which none was given");
        self.engine.skip(self.state.label(), what);
        if let Some(allowed) = parameter.allowed_values.first() {
            return Ok(allowed.clone());
        }
        if parameter.parameter_type.contains("Number") {
            return Ok("1".into());
        }
        let hint = format!("{name} {}", parameter.parameter_type);
        let count = if parameter.is_list() { 3 } else { 1 };
        let items: Vec<String> =
            (0..count).map(|index| self.guess(&format!("{hint} {index}"))).collect();
        Ok(items.join(","))
    }

    fn stored_parameter(&self, key: &str) -> Result<String, String> {
        Ok(self.guess(key))
    }
}
