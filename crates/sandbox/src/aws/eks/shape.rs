//! The JSON types of EKS's requests. CloudFormation turns every scalar into a string, and a handler
//! that passes one on unconverted must be refused here as it would be by EKS.

use serde_json::Value;

use self::Shape::{Flag, List, Map, Number, Object, OneOf, Text};
use super::settings::{AUTHENTICATION_MODES, LOG_TYPES};
use crate::aws::error::{ApiError, require};

enum Shape {
    Text,
    Flag,
    /// An integer within inclusive bounds.
    Number(i64, i64),
    OneOf(&'static [&'static str]),
    List(&'static Shape),
    /// From strings to strings.
    Map,
    Object(Members),
}

type Members = &'static [(&'static str, Shape)];

const TEXTS: Shape = List(&Text);
const SWITCH: Shape = Object(&[("enabled", Flag)]);
const PORT: Shape = Number(1, 65535);
const SPREAD: Shape = OneOf(&["host", "rack"]);
const NETWORKS: Shape = List(&Object(&[("cidrs", TEXTS)]));
const KEY: Shape = Object(&[("keyArn", Text)]);
const ENCRYPTION: Shape = List(&Object(&[("resources", TEXTS), ("provider", KEY)]));
const LOG_SETUP: Shape = Object(&[("types", List(&OneOf(LOG_TYPES))), ("enabled", Flag)]);
const SELECTOR: Shape = Object(&[("namespace", Text), ("labels", Map)]);
const WEIGHT: Shape = Object(&[("name", Text), ("weight", Number(1, 100))]);
const SCORING: Shape =
    Object(&[("type", OneOf(&["LeastAllocated", "MostAllocated"])), ("resources", List(&WEIGHT))]);
const GATEWAY_API: Shape = Object(&[("crds", Object(&[("managed", Flag)]))]);
const TIER: Shape = OneOf(&["standard", "tier-xl", "tier-2xl", "tier-4xl", "tier-8xl"]);
const EGRESS: Shape = OneOf(&["AWS_MANAGED", "CUSTOMER_ROUTED", "CUSTOMER_ISOLATED"]);

const VPC: Shape = Object(&[
    ("subnetIds", TEXTS),
    ("securityGroupIds", TEXTS),
    ("endpointPublicAccess", Flag),
    ("endpointPrivateAccess", Flag),
    ("publicAccessCidrs", TEXTS),
    ("controlPlaneEgressMode", EGRESS),
]);
const NETWORK: Shape = Object(&[
    ("serviceIpv4Cidr", Text),
    ("ipFamily", OneOf(&["ipv4", "ipv6"])),
    ("elasticLoadBalancing", Object(&[("enabled", Flag), ("gatewayApi", GATEWAY_API)])),
]);
const ACCESS: Shape = Object(&[
    ("authenticationMode", OneOf(AUTHENTICATION_MODES)),
    ("bootstrapClusterCreatorAdminPermissions", Flag),
]);
const COMPUTE: Shape = Object(&[("enabled", Flag), ("nodePools", TEXTS), ("nodeRoleArn", Text)]);
const REMOTE: Shape = Object(&[("remoteNodeNetworks", NETWORKS), ("remotePodNetworks", NETWORKS)]);
const API_SERVER: Shape = Object(&[
    ("eventTtl", Text),
    ("serviceNodePortRange", Object(&[("minPort", PORT), ("maxPort", PORT)])),
]);
const SCHEDULER: Shape = Object(&[("nodeResourcesFit", Object(&[("scoringStrategy", SCORING)]))]);
const CONTROLLER_MANAGER: Shape = Object(&[
    ("podGcControllerConfig", Object(&[("terminatedPodGcThreshold", Number(0, i32::MAX as i64))])),
    (
        "horizontalPodAutoscalerControllerConfig",
        Object(&[("horizontalPodAutoscalerSyncPeriod", Text)]),
    ),
]);
const OUTPOST: Shape = Object(&[
    ("outpostArns", TEXTS),
    ("controlPlaneInstanceType", Text),
    ("controlPlanePlacement", Object(&[("groupName", Text), ("spreadLevel", SPREAD)])),
    ("etcdInstanceType", Text),
    ("etcdPlacement", Object(&[("spreadLevel", SPREAD)])),
]);

/// What CreateCluster and UpdateClusterConfig both take.
const CONFIG: Members = &[
    ("name", Text),
    ("resourcesVpcConfig", VPC),
    ("kubernetesNetworkConfig", NETWORK),
    ("logging", Object(&[("clusterLogging", List(&LOG_SETUP))])),
    ("accessConfig", ACCESS),
    ("upgradePolicy", Object(&[("supportType", OneOf(&["STANDARD", "EXTENDED"]))])),
    ("zonalShiftConfig", SWITCH),
    ("computeConfig", COMPUTE),
    ("storageConfig", Object(&[("blockStorage", SWITCH)])),
    ("remoteNetworkConfig", REMOTE),
    ("deletionProtection", Flag),
    ("controlPlaneScalingConfig", Object(&[("tier", TIER)])),
    ("kubeApiServerConfig", API_SERVER),
    ("kubeSchedulerConfig", SCHEDULER),
    ("kubeControllerManagerConfig", CONTROLLER_MANAGER),
];
const CREATION: Members = &[
    ("version", Text),
    ("roleArn", Text),
    ("tags", Map),
    ("encryptionConfig", ENCRYPTION),
    ("outpostConfig", OUTPOST),
    ("bootstrapSelfManagedAddons", Flag),
];
const VERSION: Members = &[
    ("name", Text),
    ("version", Text),
    ("force", Flag),
    ("rollbackConfig", Object(&[("timeoutMinutes", Number(120, 10_080))])),
];
const ASSOCIATION: Members = &[("clusterName", Text), ("encryptionConfig", ENCRYPTION)];
const PROFILE: Members = &[
    ("clusterName", Text),
    ("fargateProfileName", Text),
    ("podExecutionRoleArn", Text),
    ("subnets", TEXTS),
    ("selectors", List(&SELECTOR)),
    ("tags", Map),
];
const TAGGING: Members = &[("resourceArn", Text), ("tags", Map)];
const TOKEN: Members = &[("clientRequestToken", Text)];

/// Checks the operations that have a JSON body.
pub(super) fn check(operation: &str, body: &Value) -> Result<(), ApiError> {
    match operation {
        "CreateCluster" => check_object(&[CONFIG, CREATION, TOKEN], body, operation),
        "UpdateClusterConfig" => check_object(&[CONFIG, TOKEN], body, operation),
        "UpdateClusterVersion" => check_object(&[VERSION, TOKEN], body, operation),
        "AssociateEncryptionConfig" => check_object(&[ASSOCIATION, TOKEN], body, operation),
        "CreateFargateProfile" => check_object(&[PROFILE, TOKEN], body, operation),
        "TagResource" => check_object(&[TAGGING], body, operation),
        _ => Ok(()),
    }
}

fn check_object(groups: &[Members], value: &Value, path: &str) -> Result<(), ApiError> {
    for (key, member) in value.as_object().ok_or_else(|| mistyped(path, "an object"))? {
        let path = format!("{path}.{key}");
        let known = groups.iter().copied().flatten().find(|(name, _)| *name == key.as_str());
        let (_, shape) = known
            .ok_or_else(|| ApiError::invalid_parameter(format!("{path} is not a parameter")))?;
        check_value(shape, member, &path)?;
    }
    Ok(())
}

fn check_value(shape: &Shape, value: &Value, path: &str) -> Result<(), ApiError> {
    match (shape, value) {
        (Text, Value::String(_)) | (Flag, Value::Bool(_)) => Ok(()),
        (Number(min, max), Value::Number(number)) => require(
            number.as_i64().is_some_and(|number| (*min..=*max).contains(&number)),
            format!("{path} must be an integer from {min} to {max}"),
        ),
        (OneOf(allowed), Value::String(found)) => require(
            allowed.contains(&found.as_str()),
            format!("{path} must be one of {}", allowed.join(", ")),
        ),
        (List(item), Value::Array(found)) => {
            found.iter().try_for_each(|value| check_value(item, value, path))
        }
        (Map, Value::Object(found)) => {
            found.values().try_for_each(|value| check_value(&Text, value, path))
        }
        (Object(members), _) => check_object(&[*members], value, path),
        (Text | OneOf(_), _) => Err(mistyped(path, "a string")),
        (Flag, _) => Err(mistyped(path, "a boolean")),
        (Number(..), _) => Err(mistyped(path, "a number")),
        (List(_), _) => Err(mistyped(path, "a list")),
        (Map, _) => Err(mistyped(path, "a map")),
    }
}

fn mistyped(path: &str, expected: &str) -> ApiError {
    ApiError::new(400, "SerializationException", format!("{path} must be {expected}"))
}
