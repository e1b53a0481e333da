//! What depends on what, and the order that follows.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::Resource;
use crate::evaluate::{Bindings, as_call};
use crate::functions::items;
use crate::substitution::{Piece, pieces};
use crate::value::sole_entry;

type Graph = BTreeMap<String, BTreeSet<String>>;

/// The resources that must exist before this one. `declared` also has those that a condition
/// leaves out, which `DependsOn` may name but a reference may not.
pub(crate) fn dependencies(
    resource: &Resource,
    bindings: &Bindings,
    existing: &BTreeMap<String, Resource>,
    declared: &BTreeMap<String, Value>,
) -> Result<BTreeSet<String>, String> {
    let mut names = BTreeSet::new();
    references(&resource.properties, bindings, &mut names);
    names.retain(|name| !name.starts_with("AWS::") && !bindings.parameters.contains_key(name));
    names.retain(|name| !bindings.has_macros || declared.contains_key(name));
    if let Some(name) = names.iter().find(|name| !existing.contains_key(*name)) {
        return Err(if declared.contains_key(name) {
            format!("refers to {name}, whose condition is false")
        } else {
            format!("refers to {name}, which is neither a resource nor a parameter")
        });
    }
    for name in &resource.depends_on {
        if existing.contains_key(name) {
            names.insert(name.clone());
        } else if !bindings.has_macros && !declared.contains_key(name) {
            return Err(format!("DependsOn names {name}, which is not a resource"));
        }
    }
    Ok(names)
}

/// Collects the names that an expression refers to, leaving out branches that are not taken.
fn references(value: &Value, bindings: &Bindings, names: &mut BTreeSet<String>) {
    let (function, argument) = as_call(value).unwrap_or(("", value));
    let first = items(argument).first().unwrap_or(argument).as_str();
    let logical_id = |path: &str| path.split('.').next().unwrap_or(path).to_owned();
    match (function, first, items(argument)) {
        ("Ref" | "Fn::GetAtt", Some(path), _) => {
            names.insert(logical_id(path));
        }
        ("Fn::Sub", Some(pattern), _) => {
            for piece in pieces(pattern) {
                if let Piece::Variable(path) = piece
                    && argument[1].get(path).is_none()
                {
                    names.insert(logical_id(path));
                }
            }
        }
        ("Fn::If", _, [name, then, otherwise]) => {
            if let Ok(Value::Bool(truth)) = bindings.condition(name) {
                return references(if *truth { then } else { otherwise }, bindings, names);
            }
        }
        _ => {}
    }
    match value {
        Value::Array(list) => list.iter().for_each(|item| references(item, bindings, names)),
        Value::Object(map) => map.values().for_each(|item| references(item, bindings, names)),
        _ => {}
    }
}

/// The conditions, each after those that it names.
pub(crate) fn condition_order(conditions: &BTreeMap<String, Value>) -> Result<Vec<String>, String> {
    let mut graph = Graph::new();
    for (name, expression) in conditions {
        let mut named = BTreeSet::new();
        named_conditions(expression, &mut named);
        // Evaluation reports an unknown name, with its place.
        named.retain(|other| conditions.contains_key(other));
        graph.insert(name.clone(), named);
    }
    sort(&graph)
}

fn named_conditions(value: &Value, names: &mut BTreeSet<String>) {
    match sole_entry(value) {
        Some((key, argument)) => {
            if key == "Condition" || key == "Fn::If" {
                let name = items(argument).first().unwrap_or(argument);
                names.extend(name.as_str().map(str::to_owned));
            }
            named_conditions(argument, names);
        }
        None => items(value).iter().for_each(|item| named_conditions(item, names)),
    }
}

/// Puts each node after those that it needs, and otherwise in alphabetical order.
pub(crate) fn sort(graph: &Graph) -> Result<Vec<String>, String> {
    let mut waiting: BTreeMap<&str, usize> = BTreeMap::new();
    let mut dependents: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    let mut ready: BTreeSet<&str> = BTreeSet::new();
    for (node, needs) in graph {
        if needs.is_empty() {
            ready.insert(node);
        } else {
            waiting.insert(node, needs.len());
        }
        for need in needs {
            dependents.entry(need).or_default().push(node);
        }
    }

    let mut order = Vec::new();
    while let Some(node) = ready.pop_first() {
        order.push(node.to_owned());
        for dependent in dependents.remove(node).unwrap_or_default() {
            match waiting.remove(dependent) {
                Some(count) if count > 1 => {
                    waiting.insert(dependent, count - 1);
                }
                _ => {
                    ready.insert(dependent);
                }
            }
        }
    }
    if waiting.is_empty() {
        return Ok(order);
    }
    Err(format!("circular dependency: {}", cycle(graph, &waiting).join(" -> ")))
}

/// Every waiting node needs another that waits, so a walk among them must meet itself.
fn cycle<'a>(graph: &'a Graph, waiting: &BTreeMap<&'a str, usize>) -> Vec<&'a str> {
    let mut path: Vec<&str> = Vec::new();
    let mut visited: BTreeMap<&str, usize> = BTreeMap::new();
    let mut next = waiting.keys().next().copied();
    while let Some(node) = next {
        path.push(node);
        if let Some(start) = visited.insert(node, path.len() - 1) {
            return path.split_off(start);
        }
        next = graph[node].iter().map(String::as_str).find(|need| waiting.contains_key(*need));
    }
    path
}
