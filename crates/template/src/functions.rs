//! The intrinsic functions whose result follows from their arguments alone.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ipnet::IpNet;
use serde_json::Value;

use crate::limits;
use crate::value::text;

type Outcome = Result<Value, String>;

/// `Fn::Cidr` makes at most this many blocks.
const MOST_BLOCKS: usize = 256;

/// Applies a function to evaluated arguments.
pub(crate) fn apply(function: &str, argument: &Value) -> Outcome {
    match (function, items(argument)) {
        ("Fn::Base64", _) => Ok(STANDARD.encode(scalar(argument)?).into()),
        ("Fn::Cidr", [block, count, bits]) => cidr(&scalar(block)?, number(count)?, number(bits)?),
        ("Fn::Cidr", _) => Err("expected [block, count, host bits]".into()),
        ("Fn::GetAZs", _) => {
            let region = scalar(argument)?;
            Ok(["a", "b", "c"].iter().map(|zone| format!("{region}{zone}")).collect())
        }
        ("Fn::Join", [separator, Value::Array(parts)]) => join(&scalar(separator)?, parts),
        ("Fn::Join", _) => Err("expected [separator, list]".into()),
        ("Fn::Length", list) if argument.is_array() => Ok(list.len().into()),
        ("Fn::Length", _) => Err("expected a list".into()),
        ("Fn::Select", [index, Value::Array(list)]) => {
            let index = number(index)?;
            let missing = || format!("a list of {} has no item {index}", list.len());
            list.get(index).cloned().ok_or_else(missing)
        }
        ("Fn::Select", _) => Err("expected [index, list]".into()),
        ("Fn::Split", [separator, whole]) => split(&scalar(separator)?, &scalar(whole)?),
        ("Fn::Split", _) => Err("expected [separator, string]".into()),
        ("Fn::ToJsonString", _) => Ok(argument.to_string().into()),
        ("Fn::Transform", _) => Err("only AWS can run a macro; use the processed template".into()),
        _ => Err("no such function".into()),
    }
}

/// The items of a list. Anything else has none, and so matches no pattern of arguments.
pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map(Vec::as_slice).unwrap_or_default()
}

pub(crate) fn scalar(value: &Value) -> Result<String, String> {
    text(value).ok_or_else(|| "expected a string, not a list, a map or nothing".to_owned())
}

pub(crate) fn too_large() -> String {
    format!("the result is larger than the limit of {} MiB", limits::EVALUATED_BYTES >> 20)
}

fn number(value: &Value) -> Result<usize, String> {
    scalar(value)?.parse().map_err(|_| "expected a whole number".to_owned())
}

fn join(separator: &str, parts: &[Value]) -> Outcome {
    if separator.len().saturating_mul(parts.len()) > limits::EVALUATED_BYTES {
        return Err(too_large());
    }
    Ok(parts.iter().map(scalar).collect::<Result<Vec<_>, _>>()?.join(separator).into())
}

fn split(separator: &str, whole: &str) -> Outcome {
    if separator.is_empty() {
        return Err("the separator is empty".into());
    }
    if whole.matches(separator).count() > limits::NODES {
        return Err(too_large());
    }
    Ok(whole.split(separator).collect())
}

fn cidr(block: &str, count: usize, host_bits: usize) -> Outcome {
    let block: IpNet = block.parse().map_err(|_| "the first argument is not a CIDR block")?;
    if !(1..=MOST_BLOCKS).contains(&count) {
        return Err(format!("the count must be 1 to {MOST_BLOCKS}"));
    }
    let prefix = u8::try_from(host_bits).ok().and_then(|n| block.max_prefix_len().checked_sub(n));
    let subnets = prefix.and_then(|prefix| block.subnets(prefix).ok()).into_iter().flatten();
    let subnets: Vec<String> = subnets.take(count).map(|subnet| subnet.to_string()).collect();
    if subnets.len() < count {
        return Err(format!("{block} has no room for {count} blocks of {host_bits} host bits"));
    }
    Ok(subnets.into())
}
