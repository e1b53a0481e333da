//! etcd, kube-apiserver and the few controllers that deletion and RBAC depend on.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use serde_json::json;
use uuid::Uuid;

use super::Admin;
use super::pki::{self, Identity};
use crate::process::{Process, Scratch, free_ports};
use crate::{Tool, lock};

/// No workload controller runs, so no Pod appears and a test decides what is ready.
const CONTROLLERS: &str = "namespace,garbagecollector,serviceaccount,pvc-protection,pv-protection,\
                           clusterrole-aggregation";
/// A start takes about four seconds, and far longer when many share few cores.
const START_LIMIT: Duration = Duration::from_secs(180);
/// A port can be taken between our finding it free and a program's binding it.
const ATTEMPTS: usize = 3;
const PORT_TAKEN: &str = "address already in use";

/// A running Kubernetes control plane without nodes.
///
/// It holds nothing that belongs to an async runtime, so tests can share one from a static.
pub struct ControlPlane {
    url: String,
    ca_pem: String,
    token: String,
    kubeconfig: PathBuf,
    programs: Mutex<Option<Programs>>,
}

/// Processes by name, and the folder they work in, which is dropped after them.
struct Programs {
    processes: Vec<(&'static str, Process)>,
    scratch: Scratch,
}

impl ControlPlane {
    /// Fetches the programs if need be, starts them, and waits until they are at work.
    pub async fn start() -> Result<Arc<Self>> {
        let mut attempt = 1;
        loop {
            match Self::launch().await {
                Err(error) if attempt < ATTEMPTS && error.to_string().contains(PORT_TAKEN) => {
                    attempt += 1;
                }
                result => return result.map(Arc::new),
            }
        }
    }

    async fn launch() -> Result<Self> {
        let etcd = Tool::Etcd.fetch().await?;
        let apiserver = Tool::KubeApiserver.fetch().await?;
        let controller_manager = Tool::KubeControllerManager.fetch().await?;

        let mut programs = Programs { processes: Vec::new(), scratch: Scratch::new()? };
        let [client_port, peer_port, port] = free_ports::<3>()?;
        let store = format!("http://127.0.0.1:{client_port}");
        let url = format!("https://127.0.0.1:{port}");
        let token = Uuid::new_v4().simple().to_string();
        let ca_pem = write_credentials(programs.scratch.path(), &url, &token)?;
        let admin = Admin::new(&url, &ca_pem, &token)?;

        programs.spawn("etcd", &etcd, &etcd_flags(&store, peer_port))?;
        programs.spawn("kube-apiserver", &apiserver, &apiserver_flags(&store, port))?;
        programs.wait_for(&admin, "/readyz").await?;
        programs.spawn("kube-controller-manager", &controller_manager, &controller_flags())?;
        programs.wait_for(&admin, "/api/v1/namespaces/default/serviceaccounts/default").await?;

        let kubeconfig = programs.scratch.path().join("kubeconfig");
        Ok(Self { url, ca_pem, token, kubeconfig, programs: Mutex::new(Some(programs)) })
    }

    /// A new client with every right.
    pub fn admin(&self) -> Result<Admin> {
        Admin::new(&self.url, &self.ca_pem, &self.token)
    }

    /// A kubeconfig file with every right, for kubectl and helm.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// Ends the programs now, whoever still holds this.
    pub(super) fn stop(&self) {
        *lock(&self.programs) = None;
    }
}

impl Programs {
    fn spawn(&mut self, name: &'static str, program: &Path, flags: &[String]) -> Result<()> {
        let mut command = Command::new(program);
        command.args(flags).env_clear().current_dir(self.scratch.path());
        let process = Process::spawn_logged(&mut command, &self.log(name))?;
        self.processes.push((name, process));
        Ok(())
    }

    async fn wait_for(&mut self, admin: &Admin, path: &str) -> Result<()> {
        let started = Instant::now();
        while !matches!(admin.get(path).await, Ok(Some(_))) {
            let ended = self
                .processes
                .iter_mut()
                .find_map(|(name, process)| Some((*name, process.exit_status()?)));
            if let Some((name, status)) = ended {
                bail!("{name} ended with {status}:\n{}", self.last_words(name));
            }
            ensure!(
                started.elapsed() < START_LIMIT,
                "the Kubernetes API server did not serve {path} within {START_LIMIT:?}:\n{}",
                self.last_words("kube-apiserver")
            );
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        Ok(())
    }

    fn log(&self, name: &str) -> PathBuf {
        self.scratch.path().join(format!("{name}.log"))
    }

    fn last_words(&self, name: &str) -> String {
        let log = fs::read_to_string(self.log(name)).unwrap_or_default();
        let lines: Vec<&str> = log.lines().collect();
        lines[lines.len().saturating_sub(10)..].join("\n")
    }
}

/// Writes the files that the flags below name, and returns the certificate authority.
fn write_credentials(folder: &Path, url: &str, token: &str) -> Result<String> {
    let identity = Identity::generate()?;
    let signer = pki::key()?;
    let kubeconfig = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "sandbox",
        "clusters": [{"name": "sandbox", "cluster": {"server": url, "certificate-authority": "ca.crt"}}],
        "users": [{"name": "admin", "user": {"token": token}}],
        "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": "admin"}}],
    });
    for (name, content) in [
        ("ca.crt", identity.ca_pem.clone()),
        ("server.crt", identity.certificate.pem()),
        ("server.key", identity.key.serialize_pem()),
        ("accounts.key", signer.serialize_pem()),
        ("accounts.pub", signer.public_key_pem()),
        ("tokens.csv", format!("{token},admin,admin,system:masters\n")),
        ("kubeconfig", kubeconfig.to_string()),
    ] {
        let mut file =
            File::options().write(true).create_new(true).mode(0o600).open(folder.join(name))?;
        file.write_all(content.as_bytes())?;
    }
    Ok(identity.ca_pem)
}

fn etcd_flags(store: &str, peer_port: u16) -> Vec<String> {
    let peer = format!("http://127.0.0.1:{peer_port}");
    vec![
        "--data-dir=etcd".into(),
        format!("--listen-client-urls={store}"),
        format!("--advertise-client-urls={store}"),
        format!("--listen-peer-urls={peer}"),
        format!("--initial-advertise-peer-urls={peer}"),
        format!("--initial-cluster=default={peer}"),
        "--unsafe-no-fsync".into(),
    ]
}

fn apiserver_flags(store: &str, port: u16) -> Vec<String> {
    vec![
        format!("--etcd-servers={store}"),
        format!("--secure-port={port}"),
        "--bind-address=127.0.0.1".into(),
        "--advertise-address=127.0.0.1".into(),
        // A loopback address is not valid in the endpoints of the `kubernetes` Service.
        "--endpoint-reconciler-type=none".into(),
        "--tls-cert-file=server.crt".into(),
        "--tls-private-key-file=server.key".into(),
        format!("--service-account-issuer=https://127.0.0.1:{port}"),
        "--service-account-key-file=accounts.pub".into(),
        "--service-account-signing-key-file=accounts.key".into(),
        "--token-auth-file=tokens.csv".into(),
        "--authorization-mode=RBAC".into(),
        "--service-cluster-ip-range=10.100.0.0/16".into(),
        "--allow-privileged".into(),
        // Webhooks and API services resolve to endpoints, so no cluster IP is ever dialled.
        "--enable-aggregator-routing".into(),
        "--profiling=false".into(),
    ]
}

fn controller_flags() -> Vec<String> {
    vec![
        "--kubeconfig=kubeconfig".into(),
        format!("--controllers={CONTROLLERS}"),
        "--secure-port=0".into(),
        "--leader-elect=false".into(),
        // Emptying a namespace takes a call for every kind.
        "--kube-api-qps=1000".into(),
        "--kube-api-burst=1000".into(),
    ]
}
