//! A whole stack: a cluster, and then manifests, patches, object values and charts on it.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use eks_cfn_sandbox::Mode;
use eks_cfn_sandbox::stack::{Deployment, Settings, Stack, Status};
use eks_cfn_template::Template;
use serde_json::{Value, json};

use crate::rig::{Rig, resource_type};
use crate::site::{CHART, FIRST, MANIFEST, OBJECT_VALUE, PATCH, SECOND, Site};
use crate::work::new_cluster;

/// Namespaces that get a manifest, a patch of it, and a reading of the patched value.
const APPS: usize = 12;
const CHARTS: usize = 3;
pub const RESOURCES: usize = 1 + 3 * APPS + CHARTS;
/// On Lambda each process has a CPU share of its own. More chains than a small machine has cores
/// would hold stock's heavier processes against it twice.
const CHAINS: usize = 2;

/// Times the creation of the stack.
pub async fn deploy(rig: &Rig) -> Result<Duration> {
    let mut sites = Vec::new();
    for _ in 0..APPS + CHARTS {
        sites.push(Site::new(&rig.admin).await?);
    }
    let (apps, charts) = sites.split_at(APPS);
    let deployment = Deployment::from(Template::from_value("bench", template(apps, charts))?);
    let settings = Settings { mode: Mode::Framework, verbatim: true, ..Settings::default() };
    let mut stack = Stack::new(&rig.sandbox, "Whole", settings);

    let started = Instant::now();
    let status = stack.deploy(&deployment).await?;
    let time = started.elapsed();

    ensure!(
        status == Status::CreateComplete,
        "the stack ended in {status}: {:#?}",
        stack.history()
    );
    let patched = stack.outputs().values().filter(|value| value.as_str() == Some(SECOND)).count();
    ensure!(patched == APPS, "only {patched} of {APPS} outputs hold the patched value");
    for site in charts {
        site.verify(1, FIRST).await?;
    }
    Ok(time)
}

fn template(apps: &[Site], charts: &[Site]) -> Value {
    let mut template = json!({"Resources": {"Cluster": resource("Cluster", new_cluster())}});
    let mut ends = vec!["Cluster".to_owned(); CHAINS];
    let mut append = |index: usize, kind: &str, mut properties: Value| {
        let id = format!("{kind}{index}");
        properties["ClusterName"] = json!({"Ref": "Cluster"});
        let mut resource = resource(kind, properties);
        resource["DependsOn"] = std::mem::replace(&mut ends[index % CHAINS], id.clone()).into();
        template["Resources"][id] = resource;
    };
    for (index, site) in apps.iter().enumerate() {
        append(index, MANIFEST, site.manifest(1, FIRST));
        append(index, PATCH, site.patch());
        append(index, OBJECT_VALUE, site.object_value());
    }
    for (index, site) in charts.iter().enumerate() {
        append(index, CHART, site.chart());
    }
    for index in 0..apps.len() {
        let value = json!({"Fn::GetAtt": [format!("{OBJECT_VALUE}{index}"), "Value"]});
        template["Outputs"][format!("Word{index}")] = json!({"Value": value});
    }
    template
}

fn resource(kind: &str, mut properties: Value) -> Value {
    properties["ServiceToken"] = "set by the sandbox".into();
    json!({"Type": resource_type(kind), "Properties": properties})
}
