//! Who may take an object, and who may delete it.

use std::thread;

use eks_cfn_sandbox::event;
use eks_cfn_tests::stock::{self, Handler};
use eks_cfn_tests::{ACCOUNT, Kube, REGION, Reply, Resource};
use serde_json::{Value, json};

use super::support::*;

fn other_stack() -> String {
    event::stack_id(REGION, ACCOUNT, "Elsewhere")
}

/// `object` as `kubectl create --save-config` leaves it for a resource with this prune label.
fn left_by_kubectl(mut object: Value, label: &str) -> Value {
    object["metadata"]["labels"][label] = "".into();
    let last = object.to_string();
    object["metadata"]["annotations"]["kubectl.kubernetes.io/last-applied-configuration"] =
        last.into();
    object
}

#[test]
fn a_create_resumes_what_carries_its_claim_or_its_prune_label() {
    let kube = Kube::new();
    let objects = [plain("claimed"), plain("labelled")];
    let mut app = kube.manifest("App", &objects);
    let outdated = config_map("labelled", json!({"key": "old"}));
    kube.plant(&left_by_kubectl(outdated, text(&app.properties()["PruneLabel"])));
    app.create().succeeds_quietly();
    kube.manifest("App", &objects).create().succeeds_quietly();
    for object in &objects {
        assert_eq!(kube.holders(object), ["App"]);
        assert_eq!(kube.live(object)["data"], object["data"]);
    }
}

#[test]
fn a_create_refuses_what_others_hold_and_joins_it_with_overwrite() {
    let kube = Kube::new();
    let theirs = |name: &str| config_map(name, json!({"key": "theirs"}));
    kube.plant(&theirs("unmarked"));
    kube.plant(&left_by_kubectl(theirs("labelled"), "aws.cdk.eks/prune-other"));
    kube.manifest("Theirs", &[theirs("claimed")]).in_stack(&other_stack()).create().succeeds();

    for (name, holder) in [
        ("unmarked", "outside this stack"),
        ("labelled", "aws.cdk.eks/prune-other"),
        ("claimed", "Theirs of stack Elsewhere"),
    ] {
        let objects = [plain(name)];
        let before = kube.live(&objects[0]);
        let mut careful = kube.manifest("App", &objects);
        careful.create().fails(&[name, holder, "Overwrite"]);
        careful.delete().succeeds();
        assert_eq!(kube.live(&objects[0]), before);

        kube.manifest("App", &objects).with("Overwrite", "true").create().succeeds_quietly();
        assert_eq!(kube.live(&objects[0])["data"]["key"], "value");
        assert!(kube.holders(&objects[0]).contains(&"App".to_owned()));
    }
}

#[test]
fn a_renamed_or_moved_resource_keeps_its_objects_whichever_way_the_deploy_ends() {
    for (moved, rolls_back) in [(false, false), (false, true), (true, false), (true, true)] {
        let (kube, objects) = (Kube::new(), [plain("data")]);
        let (mut old, mut new) = (kube.manifest("Old", &objects), kube.manifest("New", &objects));
        old.create().succeeds();
        let uid = kube.live(&objects[0])["metadata"]["uid"].clone();
        if moved {
            new = new.in_stack(&other_stack()).with("Overwrite", "true");
            new.create().succeeds_quietly();
        } else {
            new.create().warns(&["Old of stack Stack"]);
        }

        let (mut goes, mut stays, holder) =
            if rolls_back { (new, old, "Old") } else { (old, new, "New") };
        goes.delete().warns(&["not deleted", holder]);
        let reply = goes.repeat().succeeds();
        assert!(reply.log().contains(&format!("{holder} of stack")), "{reply}");
        let live = kube.live(&objects[0]);
        assert_eq!(live["metadata"]["uid"], uid);
        let label = stays.properties()["PruneLabel"].clone();
        assert_eq!(live["metadata"]["labels"], json!({text(&label): ""}));
        stays.delete().succeeds_quietly();
        assert!(!kube.has(&objects[0]));
    }
}

#[test]
fn renaming_what_stock_made_keeps_its_objects_whichever_way_the_deploy_ends() {
    for (labelled, rolls_back) in [(true, false), (true, true), (false, false), (false, true)] {
        let (kube, objects) = (Kube::with(stock::options()), [plain("data")]);
        let (mut old, mut new) = if labelled {
            (kube.manifest("Old", &objects), kube.manifest("New", &objects))
        } else {
            (
                kube.unpruned("Old", &objects),
                kube.unpruned("New", &objects).with("Overwrite", "true"),
            )
        };
        Handler::Stock.serve(&mut old);
        old.create().succeeds();
        Handler::Ours.serve(&mut old);
        let uid = kube.live(&objects[0])["metadata"]["uid"].clone();
        let joined = new.create().succeeds();
        assert_eq!(joined.reason().contains("prune label"), labelled, "{joined}");

        kube.stack_is(if rolls_back { CLEANING_UP_ROLLBACK } else { CLEANING_UP });
        let (mut goes, mut stays) = if rolls_back { (new, old) } else { (old, new) };
        goes.delete().warns(&["not deleted"]);
        goes.repeat().succeeds();
        assert_eq!(kube.live(&objects[0])["metadata"]["uid"], uid);
        kube.stack_is("DELETE_IN_PROGRESS");
        stays.delete().succeeds_quietly();
        assert!(!kube.has(&objects[0]));
    }
}

#[test]
fn what_was_there_first_is_deleted_only_when_a_rollback_is_ruled_out() {
    for (status, warning) in [
        (Some("DELETE_IN_PROGRESS"), None),
        (Some("ROLLBACK_IN_PROGRESS"), Some("rolling back")),
        (None, Some("DescribeStacks")),
    ] {
        let (kube, objects) = (Kube::new(), [plain("older")]);
        kube.plant(&objects[0]);
        let mut app = kube.manifest("App", &objects).with("Overwrite", "true");
        app.create().succeeds();
        if let Some(status) = status {
            kube.stack_is(status);
        }
        match warning {
            Some(warning) => app.delete().warns(&["older", warning]),
            None => app.delete().succeeds_quietly(),
        };
        app.repeat().succeeds();
        assert_eq!(kube.has(&objects[0]), warning.is_some(), "{status:?}");
    }
}

#[test]
fn rolling_back_an_update_spares_the_object_that_it_joined() {
    let kube = Kube::new();
    kube.plant(&plain("older"));
    let mut app = kube.manifest("App", &[plain("own")]);
    app.create().succeeds();
    kube.declare(&mut app, &[plain("own"), plain("older"), plain("new"), refused()])
        .fails(&["replicas"]);
    kube.stack_is(ROLLING_BACK);
    app.reverse().warns(&["older", "not deleted"]);
    assert_eq!(kube.config_maps(), ["older", "own"]);
}

fn at_once(resources: &mut [Resource<'_>], request: fn(&mut Resource<'_>) -> Reply) {
    thread::scope(|scope| {
        for resource in resources {
            scope.spawn(move || drop(request(resource).succeeds()));
        }
    });
}

#[test]
fn fifty_resources_at_once_lose_no_claim() {
    let kube = Kube::new();
    let ids: Vec<String> = (0..50).map(|index| format!("R{index:02}")).collect();
    let team = |index: usize| plain(&format!("team-{}", index % 5));
    let mut resources = Vec::new();
    for (index, id) in ids.iter().enumerate() {
        resources.push(kube.manifest(id, &[plain("all"), team(index), plain(&id.to_lowercase())]));
    }
    at_once(&mut resources, |resource| resource.create());
    assert_eq!(kube.holders(&plain("all")), ids);
    for index in 0..5 {
        let members: Vec<String> = ids.iter().skip(index).step_by(5).cloned().collect();
        assert_eq!(kube.holders(&team(index)), members);
    }

    at_once(&mut resources[2..], |resource| resource.delete());
    assert_eq!(kube.holders(&plain("all")), ["R00", "R01"]);
    assert_eq!(kube.config_maps(), ["all", "r00", "r01", "team-0", "team-1"]);
    at_once(&mut resources[..2], |resource| resource.delete());
    assert!(kube.config_maps().is_empty());
}
