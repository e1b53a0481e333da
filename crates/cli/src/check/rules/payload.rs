//! Requests too large to reach a handler.

use crate::check::change::{Action, Change};
use crate::check::finding::{Finding, Id};
use crate::check::resource::Resolved;

/// Lambda's limit on an asynchronous invocation, which is how CloudFormation calls.
const LIMIT: usize = 1 << 20;

/// The limit until Lambda raised it. That CloudFormation has followed is not confirmed.
const EARLIER_LIMIT: usize = 256 << 10;

/// Room for the ids, the token and the presigned response URL.
const ENVELOPE: usize = 2 << 10;

pub fn check(change: &Change<'_>) -> Option<Finding> {
    if matches!(change.action, Action::Keep | Action::Retain) {
        return None;
    }
    let size = |side: Option<&Resolved>| side.map_or(0, |one| one.properties.to_string().len());
    let (id, cause) = judge(size(change.old), size(change.new))?;
    let cure = "Move the manifest to S3 with ManifestUrl (moveToAsset in CDK), or split the \
                resource. An Update carries both the old and the new properties.";
    Some(Finding::new(id, change.path, cause, cure))
}

fn judge(old: usize, new: usize) -> Option<(Id, String)> {
    let (now, next) = (ENVELOPE + old + new, ENVELOPE + 2 * new);
    let over = |which: &str, size: usize, limit: usize| {
        format!("{which} is about {} KiB, over the limit of {} KiB", size >> 10, limit >> 10)
    };
    if now > LIMIT {
        let cause = over("The request", now, LIMIT) + ", so it would never reach the handler.";
        Some((Id::PayloadTooLarge, cause))
    } else if next > LIMIT {
        Some((Id::PayloadLarge, over("This request fits, but a later Update", next, LIMIT) + "."))
    } else if now > EARLIER_LIMIT {
        let cause = over("The request", now, EARLIER_LIMIT)
            + " that Lambda used to have. CloudFormation is not known to accept more.";
        Some((Id::PayloadLarge, cause))
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn old_and_new_properties_count_together() {
        let id = |old: usize, new: usize| judge(old << 10, new << 10).map(|(id, _)| id);
        assert_eq!(id(100, 100), None);
        assert_eq!(id(150, 150), Some(Id::PayloadLarge));
        assert_eq!(id(0, 600), Some(Id::PayloadLarge));
        assert_eq!(id(600, 600), Some(Id::PayloadTooLarge));
    }
}
