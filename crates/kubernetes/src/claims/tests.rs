use serde_json::json;

use super::*;

fn resource(stack: &str, logical_id: &str, label: &str) -> Claim {
    let labels =
        [format!("{PRUNE_PREFIX}{label}")].into_iter().filter(|_| !label.is_empty()).collect();
    Claim {
        stack: stack.into(),
        logical_id: logical_id.into(),
        request: "r".into(),
        labels,
        ..Claim::default()
    }
}

/// The claims on an object that `maker` made under stock.
fn stock_made(maker: &Claim) -> Claims {
    Claims { version: VERSION, labels: maker.labels.clone(), ..Claims::default() }
}

fn joined(mut claims: Claims, me: &Claim, arrival: Arrival) -> Claims {
    claims.add(me.clone(), arrival, None, 7);
    claims.labels.extend(me.labels.clone());
    claims
}

#[test]
fn a_rename_keeps_the_object_whichever_resource_is_deleted() {
    for (old_label, new_label) in [("a", "b"), ("a", "a"), ("", "")] {
        let (old, new) = (resource("s", "Old", old_label), resource("s", "New", new_label));
        for made in [stock_made(&old), joined(stock_made(&old), &old, Arrival::Owner)] {
            for (gone, stays) in [(&old, &new), (&new, &old)] {
                let mut claims = joined(made.clone(), &new, Arrival::Joiner);
                for _delivery in 0..2 {
                    assert_ne!(claims.release(gone, Proof::Declaration), Fate::Free);
                }
                assert_eq!(claims.release(stays, Proof::Declaration), Fate::Free);
            }
        }
    }
}

#[test]
fn create_joins_only_what_is_plainly_related() {
    let me = resource("s", "Me", "me");
    let held_by = |other: Claim| joined(stock_made(&other), &other, Arrival::Owner);
    assert_eq!(stock_made(&me).admit(&me, false), Ok(None));
    assert_eq!(
        held_by(resource("s", "Sibling", "")).admit(&me, false),
        Ok(Some("Sibling of stack s".into()))
    );
    assert_eq!(held_by(resource("t", "Far", "")).admit(&me, true), Err("Far of stack t".into()));
    assert!(stock_made(&resource("s", "Old", "old")).admit(&me, true).is_ok());
    assert!(stock_made(&resource("s", "Old", "old")).admit(&me, false).is_err());
    assert!(stock_made(&resource("s", "Old", "")).admit(&me, true).is_err());
}

#[test]
fn an_unmarked_object_yields_only_to_an_ordinary_delete() {
    let me = resource("s", "Me", "me");
    for proof in [Proof::ThisRequest, Proof::Claim, Proof::Mark] {
        assert_eq!(stock_made(&Claim::default()).release(&me, proof), Fate::NotOurs);
    }
    assert_eq!(stock_made(&Claim::default()).release(&me, Proof::Declaration), Fate::Free);
}

#[test]
fn a_version_1_annotation_opens_whole() {
    let stored = json!({"version": 1, "predecessor": {"since": 5, "labels": ["p"], "left": ["s X"]}, "holders": [{
        "stack": "s", "logicalId": "A", "request": "r", "labels": ["l"], "content": "c",
        "change": {"from": "b", "request": "q", "at": 6, "reverts": true}, "entries": ["e"], "inherited": ["e"],
    }]});
    let object = json!({"metadata": {"annotations": {ANNOTATION: stored.to_string()}}});
    let written = Claims::read(&object, &Claim::default()).unwrap().annotation().unwrap();
    assert_eq!(serde_json::from_str::<Value>(&written).unwrap(), stored);
}

#[test]
fn a_newer_annotation_is_never_read_as_unclaimed() {
    let object = json!({"metadata": {"annotations": {ANNOTATION: r#"{"version":2}"#}}});
    assert!(Claims::read(&object, &Claim::default()).unwrap_err().to_string().contains("newer"));
}
