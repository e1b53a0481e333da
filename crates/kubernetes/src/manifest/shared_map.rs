//! Claims on the entries of `aws-auth`, which several resources and EKS itself write to. Pure.

use std::collections::BTreeSet;

use eks_cfn_provider::{Error, Result};
use serde_json::{Map, Value};

use super::object::last_applied;
use crate::aws_auth::{entry_names, merge, select};
use crate::claims::{Claim, Claims};

/// Fills in the entries of `me`, which is about to claim `live` and has `held` some so far.
pub fn record(
    me: &mut Claim,
    claims: &Claims,
    held: &BTreeSet<String>,
    declared: &Value,
    live: &Value,
) {
    me.entries = entry_names(declared);
    let found = &entry_names(live) - held;
    let inherited = claims.own(me).map_or(found.clone(), |own| &own.inherited | &found);
    me.inherited = &inherited & &me.entries;
}

/// The entries that `me` has held so far.
///
/// A resource that stock made has only its old properties to say. Beside a claim, they count where
/// they were applied: stock adds entries without renewing the claim, while a failed Update adds none.
pub fn held(me: &Claim, claims: &Claims, before: Option<&Value>, live: &Value) -> BTreeSet<String> {
    let declared = before.map(entry_names).unwrap_or_default();
    let Some(own) = claims.own(me) else { return declared };
    let applied = last_applied(live).as_ref().map(entry_names).unwrap_or_default();
    &own.entries | &(&declared & &applied)
}

/// The data of `live` with `declared` merged in and `held` entries dropped, but for those that
/// another resource declares.
pub fn data(
    me: &Claim,
    claims: &Claims,
    held: &BTreeSet<String>,
    declared: Option<&Value>,
    live: &Value,
) -> Result<Map<String, Value>> {
    let dropped = select(live, |name| {
        held.contains(name) && !claims.others(me).any(|other| other.entries.contains(name))
    });
    merge(Some(&dropped), declared, live)
        .map_err(|why| Error::new(format!("Cannot update aws-auth: {why}.")))
}

/// The merge patch for `data` that turns the live data into `data`.
pub fn patch(data: Map<String, Value>, live: &Value) -> Value {
    let removed =
        live["data"].as_object().into_iter().flatten().map(|(key, _)| (key.clone(), Value::Null));
    Value::Object(removed.chain(data).collect())
}
