//! The actions that `template.yaml` grants for the handlers' own calls.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use eks_cfn_sandbox::aws::Call;
use serde_json::Value;

use crate::repository;

static TEMPLATE: LazyLock<Value> = LazyLock::new(|| {
    eks_cfn_template::read_document(&repository().join("template.yaml"))
        .expect("the template should be readable")
});

/// The actions of the role with this logical id, under any condition. Statements whose `Sid` begins
/// with `Dependent` are left out: AWS checks those on a handler's behalf.
pub fn granted(role: &str) -> BTreeSet<String> {
    let mut actions = BTreeSet::new();
    collect(&TEMPLATE["Resources"][role]["Properties"]["Policies"], &mut actions);
    actions
}

/// The actions of `calls` that need a permission.
pub fn called(calls: Vec<Call>) -> BTreeSet<String> {
    calls
        .into_iter()
        .map(|call| call.action)
        .filter(|action| action != "sts:GetCallerIdentity")
        .collect()
}

fn collect(value: &Value, actions: &mut BTreeSet<String>) {
    match (value, value["Sid"].as_str()) {
        (_, Some(sid)) if sid.starts_with("Dependent") => {}
        (_, Some(_)) => {
            let listed = value["Action"].as_array().into_iter().flatten().chain([&value["Action"]]);
            actions.extend(listed.filter_map(Value::as_str).map(str::to_owned));
        }
        (Value::Array(items), _) => items.iter().for_each(|item| collect(item, actions)),
        (Value::Object(fields), _) => fields.values().for_each(|field| collect(field, actions)),
        _ => {}
    }
}
