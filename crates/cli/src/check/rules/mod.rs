//! The rules. Each is a pure function from the two versions of a stack to findings.

mod lifecycle;
mod objects;
mod payload;
mod plan;
mod token;
mod unknowns;

use eks_cfn_template::symbol;

use super::change::Change;
use super::deployment::Comparison;
use super::finding::Finding;

/// Runs every rule.
pub fn apply(comparison: &Comparison, changes: &[Change<'_>]) -> Vec<Finding> {
    let mut findings = lifecycle::check(comparison);
    for change in changes {
        findings.extend(token::missing(change));
        findings.extend(token::changed(change));
        findings.extend(token::names_stock_handler(change, &comparison.after));
        findings.extend(plan::check(change));
        findings.extend(payload::check(change));
        findings.extend(unknowns::may_change(change, &comparison.after));
    }
    findings.extend(objects::check(changes));
    findings.extend(unknowns::not_checked(comparison, changes));
    findings
}

/// Words a difference without claiming more than is known: two expressions may have one value.
fn from_to(old: &str, new: &str) -> String {
    let certain = !symbol::occurs_in(old) && !symbol::occurs_in(new);
    format!("{} from {old} to {new}", if certain { "changes" } else { "may change" })
}
