//! Random old, new and live configurations, against a model of what a three-way update leaves.

use eks_cfn_sandbox::aws::Readings;
use eks_cfn_tests::{MODES, Reply, each};
use fastrand::Rng;
use serde_json::{Value, json};

use super::settings::auto_mode;
use super::setup::{Change, Grant, Setup, all, authenticating, encrypted, logs};

const THREADS: u64 = 4;
const SEEDS_PER_THREAD: u64 = 8;

/// A setting that varies on its own. The first value is the default, and is left out of `Config`.
struct Dimension {
    values: Vec<Value>,
    /// Whether a cluster can only move to a later value.
    one_way: bool,
}

fn dimensions(grant: Grant) -> Vec<Dimension> {
    let at = |path: &str, values: Value| -> Vec<Value> {
        let nest =
            |value: &Value| path.rsplit('.').fold(value.clone(), |inner, key| json!({key: inner}));
        values.as_array().unwrap().iter().map(nest).collect()
    };
    let reversible = [
        vec![logs(&[]), logs(&["api"])],
        vec![auto_mode(false), auto_mode(true)],
        at("tags.team", json!([null, "red", "blue"])),
        at("deletionProtection", json!([false, true])),
        at("upgradePolicy.supportType", json!(["EXTENDED", "STANDARD"])),
        at("zonalShiftConfig.enabled", json!([false, true])),
        at("controlPlaneScalingConfig.tier", json!(["standard", "tier-xl", "tier-2xl"])),
        at("kubeApiServerConfig.eventTtl", json!(["1h", "30m"])),
        at("remoteNetworkConfig.remoteNodeNetworks", json!([[], [{"cidrs": ["10.80.0.0/16"]}]])),
        at("resourcesVpcConfig.endpointPrivateAccess", json!([false, true])),
        at("resourcesVpcConfig.publicAccessCidrs", json!([["0.0.0.0/0"], ["203.0.113.0/24"]])),
        at("resourcesVpcConfig.securityGroupIds", json!([[], ["sg-0a"], ["sg-0a", "sg-0b"]])),
        at(
            "resourcesVpcConfig.subnetIds",
            json!([["subnet-0a", "subnet-0b"], ["subnet-0b", "subnet-0c"]]),
        ),
    ];
    let mut one_way = vec![
        at("version", json!(["1.32", "1.33", "1.34"])),
        ["CONFIG_MAP", "API_AND_CONFIG_MAP", "API"].map(authenticating).to_vec(),
        at("resourcesVpcConfig.controlPlaneEgressMode", json!(["AWS_MANAGED", "CUSTOMER_ROUTED"])),
    ];
    if grant == Grant::Extra {
        one_way.push(vec![json!({"encryptionConfig": []}), encrypted("key/first")]);
    }
    let reversible = reversible.into_iter().map(|values| Dimension { values, one_way: false });
    reversible
        .chain(one_way.into_iter().map(|values| Dimension { values, one_way: true }))
        .collect()
}

/// One dimension's values in a case, as indices.
struct Draw {
    dimension: Dimension,
    old: usize,
    new: usize,
    live: usize,
}

impl Draw {
    fn random(dimension: Dimension, rng: &mut Rng) -> Self {
        let count = dimension.values.len();
        let old = rng.usize(..count);
        let lowest = if dimension.one_way { old } else { 0 };
        let mut vary = || if rng.bool() { old } else { rng.usize(lowest..count) };
        let (new, live) = (vary(), vary());
        Self { dimension, old, new, live }
    }

    fn declared(&self, index: usize) -> Value {
        if index == 0 { json!({}) } else { self.dimension.values[index].clone() }
    }

    /// What the cluster has once it was asked for `target`. Untouched drift stays.
    fn after(&self, target: usize) -> &Value {
        let index = match (self.old == self.new, self.dimension.one_way) {
            (true, _) => self.live,
            (false, true) => self.live.max(self.new),
            (false, false) => target,
        };
        &self.dimension.values[index]
    }
}

fn run(seed: u64) {
    let mut rng = Rng::with_seed(seed);
    let grant = if rng.bool() { Grant::Stock } else { Grant::Extra };
    let setup = Setup::new(MODES[usize::from(rng.bool())], grant);
    setup.aws().set_readings(Readings::from_seed(seed));
    let draws: Vec<Draw> =
        dimensions(grant).into_iter().map(|dimension| Draw::random(dimension, &mut rng)).collect();
    let config = |pick: fn(&Draw) -> usize| all(draws.iter().map(|draw| draw.declared(pick(draw))));
    let (old, new, live) =
        (config(|draw| draw.old), config(|draw| draw.new), config(|draw| draw.live));
    println!("seed {seed}: {:?}, {grant:?}\n  old {old}\n  new {new}\n  live {live}", setup.mode);

    let mut cluster = setup.inherited(old, live);
    accepted(cluster.update(setup.cluster(new).properties()));
    draws.iter().for_each(|draw| setup.assert_live(draw.after(draw.new)));
    accepted(cluster.repeat()).changed_only_tags();

    accepted(setup.roll_back(&mut cluster));
    accepted(cluster.change(json!({"tags": {"unrelated": "change"}}))).changed_only_tags();
    draws.iter().for_each(|draw| setup.assert_live(draw.after(draw.old)));
}

/// The Update succeeded in place, and EKS refused none of its calls.
#[track_caller]
fn accepted(reply: Reply) -> Reply {
    assert!(reply.calls.iter().all(|call| call.service != "eks" || call.succeeded()), "{reply}");
    reply.succeeds().has_id("demo")
}

#[test]
fn any_update_converges_repeats_as_a_no_op_and_can_be_reversed() {
    for round in 0..SEEDS_PER_THREAD {
        each(round * THREADS..(round + 1) * THREADS, run);
    }
}
