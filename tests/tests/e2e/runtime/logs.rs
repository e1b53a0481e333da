//! What the functions print.

use eks_cfn_sandbox::responses::Fault;
use eks_cfn_tests::{Kube, MODES, each, options};
use serde_json::{Value, json};

use super::{MANIFEST, cluster, config_map, manifest};

#[test]
fn every_line_is_json_that_names_the_stack_the_resource_and_the_request() {
    each(MODES, |mode| {
        let kube = Kube::new();
        for mut resource in [cluster(&kube, mode), config_map(&kube, mode)] {
            let log = resource.create().succeeds().log();
            assert!(!log.is_empty());
            for line in log.lines() {
                assert!(serde_json::from_str::<Value>(line).is_ok(), "{line}");
                for field in ["StackId", "LogicalResourceId", "RequestId"] {
                    assert!(line.contains(&resource.event[field].to_string()), "{field}: {line}");
                }
            }
        }
    });
}

#[test]
fn no_secret_is_logged_at_any_log_level_even_when_things_fail() {
    each(MODES, |mode| {
        let kube =
            Kube::with(options().env("RUST_LOG", "trace").env("AWS_LAMBDA_LOG_LEVEL", "TRACE"));
        let secrets = [
            "aHVudGVyMg==",
            "hunter2",
            "k8s-aws-v1.",
            "X-Amz-Credential",
            "SecretAccessKey",
            kube.responses().signature(),
        ];
        let secret = |password: &str| manifest(&kube, "Secret", json!({"password": password}));
        kube.responses().inject(Fault::Drop, 1);

        let mut resource = kube.resource("Password", MANIFEST, secret("aHVudGVyMg=="), mode);
        resource.create().succeeds().hides(&secrets);
        resource.update(secret("hunter2 is not base64")).fails(&["settings"]).hides(&secrets);
        resource.reverse().succeeds().hides(&secrets);
        resource.delete().succeeds().hides(&secrets);
        cluster(&kube, mode).create().succeeds().hides(&secrets);
    });
}
