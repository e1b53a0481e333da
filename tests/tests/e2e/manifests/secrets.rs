//! No Secret value reaches a log or a reason, even when the API server quotes it.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use eks_cfn_tests::{Kube, MODES, options};
use serde_json::{Value, json};

use super::support::*;

/// Every test value holds this, so that no escaped spelling of one can go unnoticed.
const CORE: &str = "tr0ub4dor";
const VALUE: &str = "<\"tr0ub4dor\">&horse";

fn login() -> Value {
    secret("login", json!({"password": VALUE}))
}

#[test]
fn a_secret_stays_out_of_the_most_detailed_log() {
    let kube = Kube::with(options().env("RUST_LOG", "trace").env("AWS_LAMBDA_LOG_LEVEL", "TRACE"));
    let encoded = STANDARD.encode(VALUE);
    let hidden = [CORE, encoded.as_str(), "k8s-aws-v1."];
    for mode in MODES {
        let mut app = kube.manifest("App", &[login()]);
        app.mode = mode;
        app.create().succeeds().hides(&hidden);
        assert_eq!(text(&kube.live(&login())["data"]["password"]), encoded);
        for (pointer, value, problem) in [
            ("/colour", json!("red"), "Secret"),
            ("/type", json!("example.com/other"), "immutable"),
            ("/stringData", json!([VALUE]), "Secret"),
            ("/data", json!({"other": VALUE}), "Secret"),
            ("/metadata/name", Value::Null, "metadata.name"),
        ] {
            kube.declare(&mut app, &[set(login(), pointer, value)])
                .fails(&[problem])
                .hides(&hidden);
            app.reverse().succeeds().hides(&hidden);
        }
        let cut_short = format!("[{}", login());
        app.edit(|properties| properties["Manifest"] = cut_short.into())
            .fails(&["Manifest"])
            .hides(&hidden);
        app.reverse().succeeds();
        app.delete().succeeds().hides(&hidden);
    }
}

#[test]
fn a_value_that_an_admission_policy_quotes_is_masked() {
    let kube = Kube::new();
    let admission = "admissionregistration.k8s.io/v1";
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["secrets"]});
    let policy = json!({"spec": {
        "matchConstraints": {"resourceRules": [rule],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "{ns}"}}},
        "validations": [{"expression": "false", "messageExpression": "'too weak: ' + string(object.data.password)"}],
    }});
    let binding = json!({"spec": {"policyName": "{ns}", "validationActions": ["Deny"]}});
    let rules = [
        object(admission, "ValidatingAdmissionPolicyBinding", "{ns}", binding),
        object(admission, "ValidatingAdmissionPolicy", "{ns}", policy),
    ];
    for rule in &rules {
        kube.plant(rule);
    }
    kube.until_refused(&login());
    let reply = kube.manifest("App", &[login()]).create();
    for rule in &rules {
        kube.delete(&path_of(rule));
    }
    reply.fails(&["login", "too weak"]).hides(&[CORE, &STANDARD.encode(VALUE)]);
}
