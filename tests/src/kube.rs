//! A world whose cluster has a real Kubernetes API.

use std::ops::Deref;
use std::sync::{Arc, LazyLock};

use eks_cfn_sandbox::kubernetes::{Admin, Endpoint};
use eks_cfn_sandbox::{ControlPlane, Options};
use serde_json::{Value, json};
use uuid::Uuid;

use crate::{World, block_on, options};

/// The control plane that all tests share, started at first use. Call it outside [`block_on`].
pub fn control_plane() -> Arc<ControlPlane> {
    static SHARED: LazyLock<Arc<ControlPlane>> =
        LazyLock::new(|| block_on(ControlPlane::start()).expect("the control plane should start"));
    Arc::clone(&SHARED)
}

/// A [`World`], which it dereferences to, with a cluster and a namespace of its own.
///
/// The control plane is shared, so what is not in the namespace needs a name that no other test
/// uses. Paths are the API's own, and `{ns}` in one stands for the namespace. Reads and writes go
/// straight to the API server, past the endpoint's faults and log.
pub struct Kube {
    world: World,
    /// A namespace that exists and that no other test knows.
    pub namespace: String,
    /// The administrator behind [`Kube::get`] and its like.
    pub admin: Admin,
}

impl Kube {
    /// The cluster's name, which is also that of the sample events.
    pub const CLUSTER: &'static str = "demo";

    /// Starts with the default [`options`].
    pub fn new() -> Self {
        Self::with(options())
    }

    /// Starts a sandbox, on the shared control plane unless the options name another.
    pub fn with(mut options: Options) -> Self {
        let plane = options.control_plane.get_or_insert_with(control_plane);
        let admin = plane.admin().expect("the control plane should have an administrator");
        let world = World::with(options);
        world.seed_cluster(Self::CLUSTER);
        let namespace = format!("test-{}", &Uuid::new_v4().simple().to_string()[..12]);
        let kube = Self { world, namespace, admin };
        kube.create("/api/v1/namespaces", &json!({"metadata": {"name": kube.namespace}}));
        kube
    }

    /// The endpoint that the handlers reach, with its faults and its log.
    pub fn endpoint(&self) -> Arc<Endpoint> {
        block_on(self.world.kubernetes(Self::CLUSTER)).expect("the cluster should exist")
    }

    /// An object, if there is one.
    pub fn get(&self, path: &str) -> Option<Value> {
        block_on(self.admin.get(&self.path(path))).expect("the read should succeed")
    }

    /// The items of a collection.
    pub fn list(&self, path: &str) -> Vec<Value> {
        block_on(self.admin.list(&self.path(path))).expect("the list should succeed")
    }

    /// Adds an object to a collection.
    pub fn create(&self, path: &str, object: &Value) -> Value {
        block_on(self.admin.create(&self.path(path), object)).expect("the create should succeed")
    }

    /// Changes an object by a JSON merge patch.
    pub fn patch(&self, path: &str, patch: &Value) -> Value {
        block_on(self.admin.patch(&self.path(path), patch)).expect("the patch should succeed")
    }

    /// Deletes an object without waiting. Says whether there was one.
    pub fn delete(&self, path: &str) -> bool {
        block_on(self.admin.delete(&self.path(path))).expect("the delete should succeed")
    }

    fn path(&self, path: &str) -> String {
        path.replace("{ns}", &self.namespace)
    }
}

impl Default for Kube {
    fn default() -> Self {
        Self::new()
    }
}

impl Deref for Kube {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}
