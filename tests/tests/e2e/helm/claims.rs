//! Who holds a release, through renames, moves and failures.

use eks_cfn_tests::MODES;
use serde_json::json;

use super::support::*;

const CLEANING_UP: &str = "UPDATE_COMPLETE_CLEANUP_IN_PROGRESS";
const ROLLING_BACK: &str = "UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS";

#[test]
fn a_renamed_resource_keeps_its_release_whether_the_deploy_succeeds_or_rolls_back() {
    let lab = Lab::start();
    for (by_stock, rolls_back) in [(false, false), (false, true), (true, false), (true, true)] {
        println!("by stock: {by_stock}, rolls back: {rolls_back}");
        let old = if by_stock {
            lab.as_stock_left_it()
        } else {
            let mut old = lab.chart(json!({}));
            old.create().succeeds();
            old
        };
        let uid = lab.config("web")["metadata"]["uid"].clone();
        let mut new = lab.named("Renamed", json!({}));
        new.create().warns(&["already exists"]);

        let (mut leaving, mut staying) = if rolls_back { (new, old) } else { (old, new) };
        lab.stack_is(if rolls_back { ROLLING_BACK } else { CLEANING_UP });
        leaving.delete().warns(&["stays installed"]);
        leaving.repeat().succeeds();
        assert_eq!(lab.config("web")["metadata"]["uid"], uid);

        lab.stack_is("DELETE_IN_PROGRESS");
        staying.delete().succeeds_quietly();
        lab.assert_empty();
    }
}

#[test]
fn a_joined_release_stays_when_a_rollback_cannot_be_ruled_out() {
    let lab = Lab::start();
    lab.as_stock_left_it();
    let mut joiner = lab.named("Joiner", json!({"Values": {"greeting": "hi"}}));
    joiner.create().warns(&["joins"]);
    joiner.delete().warns(&["cloudformation:DescribeStacks"]);
    assert_eq!(lab.shows("greeting"), "hi");
}

#[test]
fn a_moved_release_is_installed_anew_and_the_clean_up_removes_the_old_one() {
    let lab = Lab::start();
    let other = format!("{}-other", lab.namespace);
    let mut chart = lab.chart(json!({"CreateNamespace": true}));
    chart.create().succeeds();

    let mut old = chart.clone();
    chart
        .edit(to(json!({"Release": "next"})))
        .succeeds()
        .has_id(&format!("helm:{}/next", lab.namespace));
    assert!(lab.config("web").is_object());
    old.delete().succeeds();
    assert!(lab.config("web").is_null() && lab.config("next").is_object());

    let mut old = chart.clone();
    chart.edit(to(json!({"Namespace": other}))).succeeds().has_id(&format!("helm:{other}/next"));
    // A Delete trusts the id over the properties, which here name the new release.
    old.event = chart.event.clone();
    old.delete().succeeds();
    lab.assert_empty();
    assert!(lab.get("/api/v1/namespaces/{ns}-other/configmaps/next").is_some());
}

#[test]
fn rolling_back_a_move_keeps_the_first_release_and_removes_the_second() {
    let lab = Lab::start();
    let mut chart = lab.chart(json!({}));
    let id = chart.create().succeeds().physical_id().to_owned();
    let uid = lab.config("web")["metadata"]["uid"].clone();

    chart.edit(to(json!({"Release": "next", "Values": {"refuse": "this"}}))).fails(&[]).has_id(&id);
    chart.reverse().succeeds().has_id(&id);

    chart.edit(to(json!({"Release": "next"}))).succeeds();
    let mut moved = chart.clone();
    lab.stack_is(ROLLING_BACK);
    chart.reverse().succeeds();
    moved.delete().succeeds();
    assert!(lab.config("next").is_null());
    assert_eq!(lab.config("web")["metadata"]["uid"], uid);

    lab.stack_is("DELETE_IN_PROGRESS");
    chart.delete().succeeds();
    lab.assert_empty();
}

#[test]
fn a_failed_create_removes_only_a_release_that_it_began() {
    with_each_helm(|lab| {
        let never_ready = json!({"Wait": true, "Timeout": "1s", "Values": {"stuck": true}});
        for mode in MODES {
            let mut chart = lab.chart(never_ready.clone());
            chart.mode = mode;
            chart.create().fails(&["web-server"]);
            lab.assert_empty();
            chart.delete().succeeds();
        }
        lab.as_stock_left_it();
        let mut joiner = lab.named("Joiner", never_ready);
        joiner.create().fails(&["web-server"]);
        joiner.delete().succeeds();
        assert_eq!(lab.history(), ["deployed", "failed"]);
        assert!(lab.config("web").is_object());
    });
}

#[test]
fn the_delete_of_a_cancelled_create_removes_only_what_that_create_claimed() {
    const INVENTED: &str = "Stack-Web-1A2B3C4D5E6F";
    let lab = Lab::start();
    let mut made_by_stock = lab.as_stock_left_it();
    lab.chart(json!({})).existing(INVENTED).delete().succeeds();
    assert_eq!(lab.history(), ["deployed"]);
    made_by_stock.delete().succeeds();

    let mut cancelled = lab.chart(json!({}));
    cancelled.create().succeeds();
    cancelled.existing(INVENTED).delete().succeeds();
    lab.assert_empty();
}

#[test]
fn the_first_id_still_stands_for_the_first_release_if_its_delete_has_the_new_properties() {
    let lab = Lab::start();
    let mut chart = lab.chart(json!({}));
    chart.create().succeeds();
    let mut old = chart.clone();
    chart.edit(to(json!({"Release": "next"}))).succeeds();
    old.event = chart.event.clone();
    old.delete().succeeds();
    old.repeat().succeeds();
    assert!(lab.config("web").is_null() && lab.config("next").is_object());
}
