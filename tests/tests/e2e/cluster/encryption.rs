//! A key can be added once, and never changed or removed.

use serde_json::json;

use super::setup::{Change, Grant, all, encrypted, everywhere, granted, key_arn, logging};

#[test]
fn a_different_key_is_refused_naming_both_and_the_rollback_succeeds() {
    everywhere(|setup| {
        let mut cluster = setup.created(encrypted("key/first"));
        let refused = cluster.change(all([encrypted("key/second"), logging(&["api"])]));
        let refused = refused.fails(&[&key_arn("key/first"), &key_arn("key/second"), "logical id"]);
        refused.changed_nothing().has_id("demo");

        let reply = setup.roll_back(&mut cluster).succeeds().changed_nothing();
        assert_eq!(reply.attribute("EncryptionConfigKeyArn"), Some(key_arn("key/first").as_str()));
    });
}

#[test]
fn removing_the_key_is_refused_and_never_replaces_the_cluster() {
    everywhere(|setup| {
        let mut unnamed = encrypted("key/first");
        unnamed["name"] = json!(null);
        let mut cluster = setup.created(unnamed);
        cluster
            .change(json!({"encryptionConfig": null}))
            .fails(&[&key_arn("key/first")])
            .changed_nothing();
        setup.roll_back(&mut cluster).succeeds().changed_nothing();
    });
}

#[test]
fn an_alias_of_the_live_key_is_no_change_and_an_alias_of_another_is_refused() {
    granted(Grant::Extra, |setup| {
        setup.aws().set_key_alias(&key_arn("alias/same"), &key_arn("key/first"));
        setup.aws().set_key_alias(&key_arn("alias/other"), &key_arn("key/second"));
        let mut cluster = setup.created(encrypted("key/first"));
        cluster.change(encrypted("alias/same")).succeeds_quietly().changed_nothing();
        cluster.change(encrypted("alias/other")).fails(&[&key_arn("key/first")]).changed_nothing();
        setup.roll_back(&mut cluster).succeeds().changed_nothing();
    });
}

#[test]
fn an_alias_that_cannot_be_resolved_names_the_permission() {
    granted(Grant::Stock, |setup| {
        setup.aws().set_key_alias(&key_arn("alias/same"), &key_arn("key/first"));
        let mut cluster = setup.created(encrypted("key/first"));
        cluster.change(encrypted("alias/same")).fails(&["kms:DescribeKey"]).changed_nothing();
        setup.roll_back(&mut cluster).succeeds().changed_nothing();
    });
}

#[test]
fn a_cluster_created_with_an_alias_needs_no_kms_permission_later() {
    granted(Grant::Stock, |setup| {
        let mut cluster = setup.created(encrypted("alias/first"));
        cluster.change(logging(&["api"])).succeeds();
        cluster.change(encrypted("key/second")).fails(&[&key_arn("key/second")]).changed_nothing();
        setup.roll_back(&mut cluster).succeeds().changed_nothing();
    });
}

#[test]
fn a_first_key_is_added_in_place_and_outlasts_a_rollback() {
    granted(Grant::Extra, |setup| {
        let mut cluster = setup.created(json!({}));
        let reply = cluster.change(encrypted("key/first")).succeeds().has_id("demo");
        assert_eq!(reply.operations(), ["AssociateEncryptionConfig"]);
        setup.assert_attributes(&reply, "demo");

        setup.roll_back(&mut cluster).warns(&[&key_arn("key/first")]).changed_only_tags();
        cluster.change(logging(&["api"])).succeeds();
        setup.assert_live(&encrypted("key/first"));
    });
}

#[test]
fn adding_a_key_with_stocks_role_names_the_missing_permission() {
    granted(Grant::Stock, |setup| {
        let mut cluster = setup.created(json!({}));
        cluster
            .change(encrypted("key/first"))
            .fails(&["eks:AssociateEncryptionConfig"])
            .has_id("demo");
        setup.roll_back(&mut cluster).succeeds().changed_only_tags();
    });
}
