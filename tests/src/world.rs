//! One test's sandbox, without the `await`s.

use std::ops::Deref;
use std::thread;
use std::time::Duration;

use eks_cfn_sandbox::{
    CLUSTER_IS_COMPLETE, CLUSTER_ON_EVENT, KUBECTL_HANDLER, Mode, Options, Provider, Sandbox, event,
};
use serde_json::{Value, json};

use crate::{PATIENCE, Reply, Resource, binaries, binary, block_on, eventually, grants};

/// The sandbox's defaults, with the three built handlers.
pub fn options() -> Options {
    for handler in [CLUSTER_ON_EVENT, CLUSTER_IS_COMPLETE, KUBECTL_HANDLER] {
        binary(handler);
    }
    Options { service_timeout: PATIENCE, ..Options::new(binaries()) }
}

/// A [`Sandbox`], which it dereferences to, and a stack in it.
pub struct World {
    sandbox: Sandbox,
    /// The stack that [`World::resource`] puts resources in.
    pub stack_id: String,
}

impl World {
    /// Starts a sandbox with the default [`options`].
    pub fn new() -> Self {
        Self::with(options())
    }

    /// Starts a sandbox.
    pub fn with(options: Options) -> Self {
        let stack_id = event::stack_id(&options.region, &options.account, "Stack");
        let sandbox = block_on(Sandbox::start(options)).expect("the sandbox should start");
        Self { sandbox, stack_id }
    }

    /// A resource of this world's stack, not yet created.
    pub fn resource(
        &self,
        logical_id: &str,
        resource_type: &str,
        properties: Value,
        mode: Mode,
    ) -> Resource<'_> {
        self.replaying(&event::create(&self.stack_id, logical_id, resource_type, properties), mode)
    }

    /// The resource, not yet created, whose Create is this event.
    pub fn replaying(&self, create: &Value, mode: Mode) -> Resource<'_> {
        Resource::new(self, create.clone(), mode)
    }

    /// Sends any event to the provider of its resource type.
    pub fn request(&self, event: &Value, mode: Mode) -> Reply {
        let provider = event["ResourceType"].as_str().and_then(Provider::of);
        self.request_to(&provider.expect("a handler should serve the type"), event, mode)
    }

    /// Sends any event to any provider.
    pub fn request_to(&self, provider: &Provider, event: &Value, mode: Mode) -> Reply {
        let earlier = self.aws().calls().len();
        let outcome = block_on(self.sandbox.send_to(provider, event, mode))
            .expect("the sandbox should deliver the event");
        let calls = self.aws().calls().into_iter().skip(earlier).collect();
        Reply::new(event, mode, outcome, calls)
    }

    /// Sends a request that cannot finish yet, and calls `then` once it has been seen polling EKS.
    pub fn while_waiting(
        &self,
        request: impl FnOnce() -> Reply + Send,
        then: impl FnOnce(),
    ) -> Reply {
        let calls = || self.aws().calls_of("eks:*").len();
        let enough = calls() + 8;
        thread::scope(|scope| {
            let open = scope.spawn(request);
            eventually("the handler polled", || open.is_finished() || calls() >= enough);
            let waited = !open.is_finished();
            then();
            let reply = open.join().expect("the request should be sent");
            assert!(waited, "expected the handler to wait\n{reply}");
            reply
        })
    }

    /// Changes a function's timeout and warms it, so that starting takes none of a short one.
    pub fn set_timeout(&self, name: &str, seconds: u64) {
        let function = self.lambda().function(name).expect("the function should exist");
        self.lambda().register(function.timeout(Duration::from_secs(seconds)));
        block_on(self.lambda().invoke(name, json!({}))).expect("the function should start");
    }

    /// Makes an ACTIVE cluster behind the handlers' backs, and returns its description.
    pub fn seed_cluster(&self, name: &str) -> Value {
        let Options { region, account, .. } = self.options();
        let partition = self.stack_id.split(':').nth(1).expect("a stack id is an ARN");
        let body = json!({
            "name": name,
            "version": "1.34",
            "roleArn": format!("arn:{partition}:iam::{account}:role/cluster"),
            "resourcesVpcConfig": {"subnetIds": ["subnet-0a", "subnet-0b"]},
        });
        self.aws().seed_cluster(region, &body).expect("EKS should accept the cluster")
    }

    /// Sets what DescribeStacks says of this world's stack. Until then it does not exist.
    pub fn stack_is(&self, status: &str) {
        self.aws().set_stack_status(&self.stack_id, status);
    }
}

impl Default for World {
    fn default() -> Self {
        Self::new()
    }
}

impl Deref for World {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

/// Every test also checks that the deployed roles allow what it saw the handlers call.
impl Drop for World {
    fn drop(&mut self) {
        let granted = &grants::granted("ClusterRole") | &grants::granted("KubectlRole");
        let missing = &grants::called(self.aws().calls()) - &granted;
        assert!(
            missing.is_empty() || thread::panicking(),
            "template.yaml does not grant {missing:?}"
        );
    }
}
