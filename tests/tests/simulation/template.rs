//! Spells a blueprint as CDK would, and uploads the files that it refers to.

use std::io::{Cursor, Write};

use eks_cfn_sandbox::aws::Aws;
use eks_cfn_template::Template;
use eks_cfn_tests::role;
use serde_json::{Value, json};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use crate::blueprint::{Blueprint, CLUSTER, Cluster, FOREIGN, Flaw, Kind, Part, SECRET, namespace};

/// A stand-in that starts together with the cluster.
pub const BESIDE_CLUSTER: &str = "BesideCluster";
/// One that starts together with the parts.
pub const BESIDE_PARTS: &str = "BesideParts";
/// One that waits for everything else.
pub const LAST: &str = "Last";

/// The role that makes clusters and profiles.
pub const CREATION_ROLE: &str = "creation";

const BUCKET: &str = "assets";

const CHART: [(&str, &str); 2] = [
    ("Chart.yaml", "apiVersion: v2\nname: tiny\nversion: 1.0.0\n"),
    (
        "templates/settings.yaml",
        "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}\ndata:\n  \
         revision: {{ .Values.revision | quote }}\n",
    ),
];

pub fn publish(blueprint: &Blueprint, seed: u64, aws: &Aws) -> Template {
    let generation = blueprint.cluster.generation;
    let writer = Writer { aws, generation, namespace: namespace(seed, generation) };
    // Nothing runs beside an unnamed profile, so its Create is never cancelled. No role here may
    // list profiles, and one that cannot be found blocks the deletion of its cluster.
    let unnamed = blueprint.parts.iter().find(|part| part.kind == Kind::UnnamedProfile);
    let gate = unnamed.map_or(CLUSTER, |part| part.logical_id.as_str());

    let mut resources = json!({});
    let mut everything = vec![CLUSTER];
    resources[CLUSTER] = cluster(&blueprint.cluster);
    for part in &blueprint.parts {
        let mut resource = writer.part(part);
        if part.logical_id != gate {
            resource["DependsOn"] = json!([gate]);
        }
        resources[part.logical_id.as_str()] = resource;
        everything.push(part.logical_id.as_str());
    }
    resources[BESIDE_CLUSTER] = stand_in(&[]);
    resources[BESIDE_PARTS] = stand_in(&[gate]);
    resources[LAST] = stand_in(&everything);
    Template::from_value("simulation", json!({"Resources": resources}))
        .expect("the template should be valid")
}

fn stand_in(depends_on: &[&str]) -> Value {
    json!({"Type": "AWS::SSM::Parameter", "Properties": {"Value": "-"}, "DependsOn": depends_on})
}

fn custom(resource_type: &str, mut properties: Value) -> Value {
    // The sandbox puts the real token in its place.
    properties["ServiceToken"] = json!("provider");
    properties["ServiceTimeout"] = json!(90);
    json!({"Type": format!("Custom::{resource_type}"), "Properties": properties})
}

fn cluster(cluster: &Cluster) -> Value {
    let mut config = json!({
        "version": cluster.version(),
        "roleArn": role(&format!("control-plane-{}", cluster.generation)),
        "resourcesVpcConfig": {
            "subnetIds": ["subnet-0a", "subnet-0b"],
            "securityGroupIds": ["sg-0a"],
            "endpointPublicAccess": true,
            "endpointPrivateAccess": cluster.private,
        },
        "tags": {"revision": cluster.tag},
    });
    if let Some(name) = &cluster.name {
        config["name"] = json!(name);
    }
    if let Some(key) = cluster.key {
        config["encryptionConfig"] =
            json!([{"provider": {"keyArn": key.arn()}, "resources": ["secrets"]}]);
    }
    if cluster.audited {
        config["logging"] = json!({"clusterLogging": [{"enabled": true, "types": ["audit"]}]});
    }
    custom(
        "AWSCDK-EKS-Cluster",
        json!({"AssumeRoleArn": role(CREATION_ROLE), "AttributesRevision": 5, "Config": config}),
    )
}

fn kubectl(resource_type: &str, mut properties: Value) -> Value {
    properties["ClusterName"] = json!({"Ref": CLUSTER});
    properties["RoleArn"] = json!(role("kubectl"));
    custom(&format!("AWSCDK-EKS-{resource_type}"), properties)
}

/// Writes the parts of one cluster.
struct Writer<'a> {
    aws: &'a Aws,
    generation: u32,
    namespace: String,
}

impl Writer<'_> {
    fn part(&self, part: &Part) -> Value {
        match part.kind {
            Kind::Manifest | Kind::File => kubectl("KubernetesResource", self.manifest(part)),
            Kind::Patch => kubectl("KubernetesPatch", self.patch(part)),
            Kind::Value => kubectl("KubernetesObjectValue", self.value(part)),
            Kind::Chart => kubectl("HelmChart", self.chart(part)),
            Kind::NamedProfile | Kind::UnnamedProfile => {
                custom("AWSCDK-EKS-FargateProfile", self.profile(part))
            }
            Kind::Attributes => {
                let properties = json!({
                    "ClusterName": {"Ref": CLUSTER},
                    "AssumeRoleArn": role(CREATION_ROLE),
                    "Revision": part.revision,
                });
                custom("EKS-ClusterAttributes", properties)
            }
        }
    }

    /// A ConfigMap that each revision changes, and a Secret that each revision prunes.
    fn manifest(&self, part: &Part) -> Value {
        let label = format!("aws.cdk.eks/prune-{}", part.logical_id.to_lowercase());
        let object = |kind: &str, name: &str, field: &str, content: Value| {
            let metadata = json!({"name": name, "namespace": self.namespace});
            let mut object = json!({"apiVersion": "v1", "kind": kind, "metadata": metadata});
            object[field] = content;
            if part.kind == Kind::Manifest {
                object["metadata"]["labels"][label.as_str()] = json!("");
            }
            object
        };
        let settings = |name: &str| {
            object("ConfigMap", name, "data", json!({"revision": part.revision.to_string()}))
        };
        let secret = |name: &str| object("Secret", name, "stringData", json!({"password": SECRET}));

        let mut objects = vec![settings(&part.lasting_name()), secret(&part.passing_name())];
        match part.flaw {
            Some(Flaw::Invalid) => {
                let mut invalid = secret("invalid");
                invalid["metadata"]["labels"]["hint"] = json!(format!("{SECRET}!"));
                objects.push(invalid);
            }
            Some(Flaw::Trespass) => objects.push(settings(FOREIGN)),
            None => {}
        }
        let text = Value::Array(objects).to_string();
        if part.kind == Kind::Manifest {
            return json!({"Manifest": text, "PruneLabel": label});
        }
        let flawed = if part.flaw.is_some() { "-flawed" } else { "" };
        let key = format!("{}/{}{flawed}.json", self.namespace, part.passing_name());
        json!({"ManifestUrl": self.upload(&key, text.into_bytes()), "PruneLabel": label})
    }

    /// Adds a key to the foreign ConfigMap.
    fn patch(&self, part: &Part) -> Value {
        let (key, value) = (part.lasting_name(), part.revision.to_string());
        let path = format!("/data/{key}");
        let set = |value: Value| {
            let mut patch = json!({});
            patch["data"][key.as_str()] = value;
            patch
        };
        let (patch_type, apply, restore) = match part.serial % 3 {
            0 => ("strategic", set(json!(value)), set(Value::Null)),
            1 => ("merge", set(json!(value)), set(Value::Null)),
            _ => (
                "json",
                json!([{"op": "add", "path": path, "value": value}]),
                json!([{"op": "remove", "path": path}]),
            ),
        };
        json!({
            "ResourceName": format!("configmap/{FOREIGN}"),
            "ResourceNamespace": self.namespace,
            "PatchType": patch_type,
            "ApplyPatchJson": apply.to_string(),
            "RestorePatchJson": restore.to_string(),
        })
    }

    fn value(&self, part: &Part) -> Value {
        json!({
            "ObjectType": "configmap",
            "ObjectName": FOREIGN,
            "ObjectNamespace": self.namespace,
            "JsonPath": format!(".data.{}", part.value_key()),
        })
    }

    fn chart(&self, part: &Part) -> Value {
        let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
        for (name, content) in CHART {
            archive.start_file(name, SimpleFileOptions::default()).unwrap();
            archive.write_all(content.as_bytes()).unwrap();
        }
        let url = self.upload("chart.zip", archive.finish().unwrap().into_inner());
        let values = json!({"revision": part.revision.to_string(), "password": SECRET});
        json!({
            "Release": part.lasting_name(),
            "Namespace": self.namespace,
            "ChartAssetURL": url,
            "Values": values.to_string(),
            "Timeout": "10s",
        })
    }

    fn profile(&self, part: &Part) -> Value {
        let mut config = json!({
            "clusterName": {"Ref": CLUSTER},
            "podExecutionRoleArn": role("pods"),
            "selectors": [{"namespace": part.passing_name()}],
        });
        if part.kind == Kind::NamedProfile {
            let name = format!("{}-c{:02}", part.passing_name(), self.generation);
            config["fargateProfileName"] = json!(name);
        }
        json!({"AssumeRoleArn": role(CREATION_ROLE), "Config": config})
    }

    fn upload(&self, key: &str, content: Vec<u8>) -> String {
        self.aws.put_object(BUCKET, key, content);
        format!("s3://{BUCKET}/{key}")
    }
}
