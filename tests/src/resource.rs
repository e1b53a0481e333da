//! One resource's life, as CloudFormation remembers it.

use eks_cfn_sandbox::{Mode, Provider, event};
use serde_json::Value;

use crate::{Reply, World};

/// A custom resource. Each request follows from the one before, whether or not that succeeded.
///
/// A clone taken before a replacement is the predecessor, which the clean-up deletes.
#[derive(Clone)]
pub struct Resource<'w> {
    world: &'w World,
    /// How requests reach the handler.
    pub mode: Mode,
    /// The functions that serve it, if not those of its type.
    pub provider: Option<Provider>,
    /// The last event sent, or the Create that has yet to be.
    pub event: Value,
    /// The physical id of the last response.
    pub id: String,
}

impl<'w> Resource<'w> {
    pub(crate) fn new(world: &'w World, create: Value, mode: Mode) -> Self {
        Self { world, mode, provider: None, event: create, id: String::new() }
    }

    /// Sends the requests to these functions.
    pub fn served_by(self, provider: Provider) -> Self {
        Self { provider: Some(provider), ..self }
    }

    /// Moves it to another stack. For use before the Create.
    pub fn in_stack(mut self, stack_id: &str) -> Self {
        self.event["StackId"] = stack_id.into();
        self
    }

    /// Takes it as already created under this id, as by stock's handlers.
    pub fn existing(self, id: &str) -> Self {
        Self { id: id.to_owned(), ..self }
    }

    /// The properties of the last event.
    pub fn properties(&self) -> Value {
        self.event["ResourceProperties"].clone()
    }

    /// The request id of the last event.
    pub fn request_id(&self) -> &str {
        self.event["RequestId"].as_str().unwrap_or_default()
    }

    /// Sends the Create.
    pub fn create(&mut self) -> Reply {
        assert_eq!(self.event["RequestType"], "Create", "the resource is past its Create");
        self.repeat()
    }

    /// Sends an Update to these properties.
    pub fn update(&mut self, properties: Value) -> Reply {
        self.send(event::update(&self.event, &self.id, properties))
    }

    /// Sends an Update to the present properties with a change.
    pub fn edit(&mut self, change: impl FnOnce(&mut Value)) -> Reply {
        let mut properties = self.properties();
        change(&mut properties);
        self.update(properties)
    }

    /// Sends the reverse of the last Update, as a rollback does.
    pub fn reverse(&mut self) -> Reply {
        assert_eq!(self.event["RequestType"], "Update", "only an Update can be reversed");
        self.send(event::reverse(&self.event, &self.id))
    }

    /// Sends the Delete.
    pub fn delete(&mut self) -> Reply {
        self.send(event::delete(&self.event, &self.id))
    }

    /// Sends the last event again, request id and all.
    pub fn repeat(&mut self) -> Reply {
        self.send(self.event.clone())
    }

    /// Sends any event as this resource's next.
    pub fn send(&mut self, event: Value) -> Reply {
        let reply = match &self.provider {
            Some(provider) => self.world.request_to(provider, &event, self.mode),
            None => self.world.request(&event, self.mode),
        };
        self.event = event;
        if reply.response.is_some() {
            self.id = reply.physical_id().to_owned();
        }
        reply
    }
}
