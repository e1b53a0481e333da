//! Reads the settings of a live cluster.

use aws_sdk_eks::types::Cluster;
use eks_cfn_provider::immutability::Setting;
use eks_cfn_provider::property::parse_duration;

use super::settings::{Meaning, Settings};

pub fn encryption_key(cluster: &Cluster) -> Option<&str> {
    cluster.encryption_config().first()?.provider()?.key_arn()
}

pub fn settings(cluster: &Cluster) -> Settings {
    let mut settings = Settings::default();
    Setting::ALL.iter().for_each(|setting| settings.state(*setting, read(cluster, *setting)));
    settings
}

fn read(cluster: &Cluster, setting: Setting) -> Option<Meaning> {
    let text = |text: &str| Meaning::Text(text.to_owned());
    let set = |items: &[String]| Meaning::Set(items.iter().cloned().collect());
    let number = |number: i32| Some(Meaning::Number(number.unsigned_abs())).filter(|_| number != 0);
    let seconds = |text: &str| number(i32::try_from(parse_duration(text)?.as_secs()).ok()?);

    let (vpc, network, outpost) = (
        cluster.resources_vpc_config(),
        cluster.kubernetes_network_config(),
        cluster.outpost_config(),
    );
    let (server, controllers) =
        (cluster.kube_api_server_config(), cluster.kube_controller_manager_config());
    let scoring =
        cluster.kube_scheduler_config().and_then(|it| it.node_resources_fit()?.scoring_strategy());
    let remote = cluster.remote_network_config();
    Some(match setting {
        Setting::RoleArn => text(cluster.role_arn()?),
        Setting::IpFamily => text(network?.ip_family()?.as_str()),
        Setting::ServiceCidr => text(network?.service_ipv4_cidr()?),
        Setting::OutpostArns => set(outpost?.outpost_arns()),
        Setting::OutpostInstanceType => text(outpost?.control_plane_instance_type()),
        Setting::OutpostGroup => text(outpost?.control_plane_placement()?.group_name()?),
        Setting::OutpostSpread => {
            text(outpost?.control_plane_placement()?.spread_level()?.as_str())
        }
        Setting::OutpostEtcdType => text(outpost?.etcd_instance_type()?),
        Setting::OutpostEtcdSpread => text(outpost?.etcd_placement()?.spread_level()?.as_str()),
        Setting::BootstrapAddons | Setting::BootstrapAdmin => Meaning::Unknown,
        Setting::LogTypes => {
            let enabled = cluster
                .logging()?
                .cluster_logging()
                .iter()
                .filter(|setup| setup.enabled() == Some(true));
            Meaning::Set(
                enabled
                    .flat_map(|setup| setup.types())
                    .map(|kind| kind.as_str().to_owned())
                    .collect(),
            )
        }
        Setting::DeletionProtection => Meaning::Flag(cluster.deletion_protection()?),
        Setting::SupportType => text(cluster.upgrade_policy()?.support_type()?.as_str()),
        Setting::ZonalShift => Meaning::Flag(cluster.zonal_shift_config()?.enabled()?),
        Setting::PublicAccess => Meaning::Flag(vpc?.endpoint_public_access()),
        Setting::PrivateAccess => Meaning::Flag(vpc?.endpoint_private_access()),
        Setting::PublicCidrs => set(vpc?.public_access_cidrs()),
        Setting::Subnets => set(vpc?.subnet_ids()),
        Setting::SecurityGroups => set(vpc?.security_group_ids()),
        Setting::Tier => text(cluster.control_plane_scaling_config()?.tier()?.as_str()),
        Setting::EventTtl => seconds(server?.event_ttl()?)?,
        Setting::MinNodePort => number(server?.service_node_port_range()?.min_port())?,
        Setting::MaxNodePort => number(server?.service_node_port_range()?.max_port())?,
        Setting::ScoringType => text(scoring?.r#type()?.as_str()),
        Setting::ScoringWeights => Meaning::Set(
            scoring?
                .resources()
                .iter()
                .map(|it| format!("{}={}", it.name().unwrap_or_default(), it.weight().unwrap_or(1)))
                .collect(),
        ),
        Setting::PodGcThreshold => Meaning::Number(
            controllers?.pod_gc_controller_config()?.terminated_pod_gc_threshold()?.unsigned_abs(),
        ),
        Setting::AutoscalerPeriod => seconds(
            controllers?
                .horizontal_pod_autoscaler_controller_config()?
                .horizontal_pod_autoscaler_sync_period()?,
        )?,
        Setting::RemoteNodes => Meaning::Set(
            remote?.remote_node_networks().iter().flat_map(|it| it.cidrs()).cloned().collect(),
        ),
        Setting::RemotePods => Meaning::Set(
            remote?.remote_pod_networks().iter().flat_map(|it| it.cidrs()).cloned().collect(),
        ),
        Setting::Compute => Meaning::Flag(cluster.compute_config()?.enabled()?),
        Setting::NodePools => set(cluster.compute_config()?.node_pools()),
        Setting::NodeRole => text(cluster.compute_config()?.node_role_arn()?),
        Setting::BlockStorage => {
            Meaning::Flag(cluster.storage_config()?.block_storage()?.enabled()?)
        }
        Setting::LoadBalancing => Meaning::Flag(network?.elastic_load_balancing()?.enabled()?),
        Setting::GatewayCrds => {
            Meaning::Flag(network?.elastic_load_balancing()?.gateway_api()?.crds()?.managed()?)
        }
        Setting::AuthenticationMode => {
            text(cluster.access_config()?.authentication_mode()?.as_str())
        }
        Setting::EgressMode => text(vpc?.control_plane_egress_mode()?.as_str()),
        Setting::EncryptionKey => text(encryption_key(cluster)?),
        Setting::Version => text(cluster.version()?),
    })
}
