//! The request that each EKS resource will receive, and the handlers' plan for it.

use eks_cfn_kubernetes::Declarations;
use eks_cfn_provider::preview::{Preview, Refusal, Step};

use super::deployment::Comparison;
use super::resource::{MANIFEST, Resolved};

/// What CloudFormation does with a resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Create,
    Update,
    Replace,
    Delete,
    /// It leaves the stack without a Delete.
    Retain,
    /// Its properties are the same, so no request is sent.
    Keep,
}

impl Action {
    pub fn name(self) -> &'static str {
        match self {
            Self::Create => "create",
            Self::Update => "update",
            Self::Replace => "replace",
            Self::Delete => "delete",
            Self::Retain => "retain",
            Self::Keep => "keep",
        }
    }
}

/// One resource that the handlers serve, before and after.
pub struct Change<'a> {
    pub path: &'a str,
    pub resource_type: &'a str,
    pub old: Option<&'a Resolved>,
    pub new: Option<&'a Resolved>,
    pub action: Action,
    /// Absent where no request reaches a handler.
    pub preview: Option<Preview>,
}

impl Change<'_> {
    pub fn steps(&self) -> &[Step] {
        match &self.preview {
            Some(preview) => &preview.steps,
            None => &[],
        }
    }

    /// Both versions, if the resource is in both templates.
    pub fn both(&self) -> Option<(&Resolved, &Resolved)> {
        self.old.zip(self.new)
    }
}

/// The changes in CloudFormation's order: creates and updates, then the clean-up.
pub fn list(comparison: &Comparison) -> Vec<Change<'_>> {
    let Comparison { before, after } = comparison;
    let removed = before.order.iter().rev().filter(|path| !after.resources.contains_key(*path));
    let mut declared = Declarations::default();
    for (path, resource) in after.resources.iter().filter(|(_, it)| it.resource_type == MANIFEST) {
        declared.add(path, resource.effective());
    }
    let paths = after.order.iter().chain(removed);
    paths.filter_map(|path| change(comparison, path, &declared)).collect()
}

fn change<'a>(
    comparison: &'a Comparison,
    path: &'a str,
    declared: &Declarations,
) -> Option<Change<'a>> {
    let old = comparison.before.resources.get(path);
    let new = comparison.after.resources.get(path);
    let resource_type = new.or(old).filter(|one| one.is_handled())?.resource_type.as_str();
    let mut action = match (old, new) {
        (None, _) => Action::Create,
        (_, None) if comparison.is_retained(path) => Action::Retain,
        (_, None) => Action::Delete,
        // CloudFormation refuses a change of type itself, and the rules report it.
        (Some(old), _) if old.resource_type != resource_type => return None,
        (Some(old), Some(new)) if old.properties == new.properties => Action::Keep,
        _ => Action::Update,
    };

    let mut preview = None;
    if !matches!(action, Action::Keep | Action::Retain) {
        let (old, new) = (old.map(Resolved::effective), new.map(Resolved::effective));
        preview = eks_cfn_cluster::preview(resource_type, old, new)
            .or_else(|| eks_cfn_helm::preview(resource_type, old, new, declared))
            .or_else(|| new.map(|_| unknown_type(resource_type)));
    }
    if action == Action::Update && preview.as_ref().is_some_and(|p| p.replacement.is_some()) {
        action = Action::Replace;
    }
    Some(Change { path, resource_type, old, new, action, preview })
}

fn unknown_type(resource_type: &str) -> Preview {
    let reason = format!("No handler serves the type {resource_type}.");
    Preview {
        refusals: vec![Refusal { property: "Type".to_owned(), reason }],
        ..Preview::default()
    }
}
