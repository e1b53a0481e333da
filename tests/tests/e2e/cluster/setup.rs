//! The accounts that cluster and profile tests run in.

use std::ops::Deref;

use eks_cfn_sandbox::aws::{Policy, Readings};
use eks_cfn_sandbox::{CLUSTER_IS_COMPLETE, CLUSTER_ON_EVENT, event};
use eks_cfn_tests::{Mode, REGION, Reply, Resource, World, each, role};
use serde_json::{Value, json};

/// What the roles may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grant {
    /// Exactly what CDK allows its own handlers. A rollback must then be inferred.
    Stock,
    /// Also the permissions that the docs call optional.
    Extra,
}

/// A world with a calling mode and a creation role, at first narrowed to the cluster `demo`.
pub struct Setup {
    world: World,
    pub mode: Mode,
    pub grant: Grant,
}

/// Runs a test in both modes, with both grants.
pub fn everywhere(test: impl Fn(&Setup) + Sync) {
    each([Grant::Stock, Grant::Extra], |grant| granted(grant, &test));
}

/// Runs a test in both modes. Each mode and each grant meets both readings of EKS's documentation.
pub fn granted(grant: Grant, test: impl Fn(&Setup) + Sync) {
    each([(Mode::Direct, grant), (Mode::Framework, grant)], |(mode, grant)| {
        let setup = Setup::new(mode, grant);
        if (mode == Mode::Direct) == (grant == Grant::Extra) {
            setup.aws().set_readings(Readings::contrary());
        }
        test(&setup);
    });
}

impl Setup {
    pub fn new(mode: Mode, grant: Grant) -> Self {
        let world = World::new();
        let mut own = Policy::default().allow(&["sts:AssumeRole", "lambda:InvokeFunction"], &["*"]);
        if grant == Grant::Extra {
            own = own.allow(&["cloudformation:DescribeStacks"], &["*"]);
        }
        for function in [CLUSTER_ON_EVENT, CLUSTER_IS_COMPLETE] {
            world.aws().set_policy(&world.lambda().role_arn(function).unwrap(), own.clone());
        }
        world.stack_is("UPDATE_IN_PROGRESS");
        let setup = Self { world, mode, grant };
        setup.narrow_role_to(Some("demo"));
        setup
    }

    /// Does to the creation role what CDK does when a cluster gets or loses a name.
    pub fn narrow_role_to(&self, name: Option<&str>) {
        let policy = match self.grant {
            Grant::Stock => Policy::stock_creation_role(name),
            Grant::Extra => Policy::stock_creation_role(name).with_extra_permissions(),
        };
        self.aws().set_policy(&role("creation"), policy);
    }

    /// A cluster that is yet to be created, with [`config`] of the patch.
    pub fn cluster(&self, patch: Value) -> Resource<'_> {
        let config = config(&patch);
        self.narrow_role_to(config["name"].as_str());
        let properties =
            json!({"Config": config, "AssumeRoleArn": role("creation"), "AttributesRevision": 5});
        self.resource("Cluster", "Custom::AWSCDK-EKS-Cluster", properties, self.mode)
    }

    /// A cluster that the handlers have created.
    pub fn created(&self, patch: Value) -> Resource<'_> {
        let mut cluster = self.cluster(patch);
        cluster.create().succeeds();
        cluster
    }

    /// A cluster `demo` without any of our tags, whose properties and live settings may differ.
    pub fn inherited(&self, declared: Value, live: Value) -> Resource<'_> {
        self.aws().seed_cluster(REGION, &config(&live)).unwrap();
        self.cluster(declared).existing("demo")
    }

    /// Reverses the last Update while the stack says that it is rolling back.
    pub fn roll_back(&self, resource: &mut Resource<'_>) -> Reply {
        self.stack_is("UPDATE_ROLLBACK_IN_PROGRESS");
        let reply = resource.reverse();
        self.stack_is("UPDATE_IN_PROGRESS");
        reply
    }

    /// Asserts that the cluster `demo` has these settings.
    #[track_caller]
    pub fn assert_live(&self, wanted: &Value) {
        let live = self.aws().cluster("demo").expect("the cluster should exist");
        assert!(covers(&live, wanted), "expected {wanted}\nin {live:#}");
    }

    /// Asserts that a response holds all of stock's attributes, as the cluster has them now.
    #[track_caller]
    pub fn assert_attributes(&self, reply: &Reply, name: &str) {
        let live = self.aws().cluster(name).expect("the cluster should exist");
        let text =
            |pointer: &str| live.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
        let issuer = text("/identity/oidc/issuer");
        for (attribute, value) in [
            ("Name", name),
            ("Arn", text("/arn")),
            ("Endpoint", text("/endpoint")),
            ("CertificateAuthorityData", text("/certificateAuthority/data")),
            ("ClusterSecurityGroupId", text("/resourcesVpcConfig/clusterSecurityGroupId")),
            ("OpenIdConnectIssuerUrl", issuer),
            ("OpenIdConnectIssuer", issuer.trim_start_matches("https://")),
            ("EncryptionConfigKeyArn", text("/encryptionConfig/0/provider/keyArn")),
        ] {
            assert_eq!(reply.attribute(attribute), Some(value), "{attribute}\n{reply}");
        }
    }

    /// The Delete that follows a cancelled Create, under an id of CloudFormation's invention.
    pub fn delete_as_cancelled(&self, resource: &Resource<'_>) -> Reply {
        let id =
            format!("Stack-{}-1A2B3C4D5E6F", resource.event["LogicalResourceId"].as_str().unwrap());
        let reply = self.request(&event::delete(&resource.event, &id), self.mode);
        let sent = reply
            .calls
            .iter()
            .any(|call| call.body.to_string().contains(&id) && call.service == "eks");
        assert!(!sent, "the invented id reached EKS\n{reply}");
        reply
    }
}

impl Deref for Setup {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

/// Updates written as changes to `Config`.
pub trait Change {
    /// Sends an Update that applies a JSON merge patch to `Config`.
    fn change(&mut self, patch: Value) -> Reply;
}

impl Change for Resource<'_> {
    fn change(&mut self, patch: Value) -> Reply {
        self.edit(|properties| json_patch::merge(&mut properties["Config"], &patch))
    }
}

/// The least `Config` of a cluster called `demo`, after a JSON merge patch.
pub fn config(patch: &Value) -> Value {
    let mut config = json!({
        "name": "demo",
        "version": "1.32",
        "roleArn": role("cluster"),
        "resourcesVpcConfig": {"subnetIds": ["subnet-0a", "subnet-0b"]},
    });
    json_patch::merge(&mut config, patch);
    config
}

/// The patch that encrypts with a key, given as `key/<id>` or `alias/<name>`.
pub fn encrypted(key: &str) -> Value {
    json!({"encryptionConfig": [{"provider": {"keyArn": key_arn(key)}, "resources": ["secrets"]}]})
}

pub fn key_arn(key: &str) -> String {
    format!("arn:aws:kms:us-east-1:111122223333:{key}")
}

/// The patch that sets the authentication mode.
pub fn authenticating(mode: &str) -> Value {
    json!({"accessConfig": {"authenticationMode": mode}})
}

/// The patch that turns these log types on, as CDK writes it.
pub fn logging(types: &[&str]) -> Value {
    json!({"logging": {"clusterLogging": [{"enabled": true, "types": types}]}})
}

/// What EKS says of a cluster that logs exactly these types.
pub fn logs(on: &[&str]) -> Value {
    let all = ["api", "audit", "authenticator", "controllerManager", "scheduler"];
    let off: Vec<&str> = all.into_iter().filter(|kind| !on.contains(kind)).collect();
    let mut groups =
        vec![json!({"enabled": true, "types": on}), json!({"enabled": false, "types": off})];
    groups.retain(|group| group["types"] != json!([]));
    json!({"logging": {"clusterLogging": groups}})
}

/// Several patches as one.
pub fn all(patches: impl IntoIterator<Item = Value>) -> Value {
    let mut merged = json!({});
    patches.into_iter().for_each(|patch| json_patch::merge(&mut merged, &patch));
    merged
}

/// Whether `live` has all that `wanted` states. Lists are sets, and what is absent is off or empty.
pub fn covers(live: &Value, wanted: &Value) -> bool {
    match (live, wanted) {
        (_, Value::Object(fields)) => fields.iter().all(|(key, field)| covers(&live[key], field)),
        (Value::Array(found), Value::Array(items)) => {
            let is_found = |item: &Value| found.iter().any(|candidate| covers(candidate, item));
            found.len() == items.len() && items.iter().all(is_found)
        }
        (Value::Null, Value::Array(items)) => items.is_empty(),
        (Value::Null, Value::Bool(on)) => !on,
        _ => live == wanted,
    }
}
