//! Runs the planner offline, taking the old properties for the live cluster.

use eks_cfn_provider::immutability::Setting;
use eks_cfn_provider::preview::{Preview, Refusal, Step};
use serde_json::Value;

use super::config::Config;
use super::plan::{Direction, Live, plan};

pub fn preview(old: Option<&Value>, new: Option<&Value>) -> Preview {
    let named = |config: &Config| {
        config
            .name
            .as_deref()
            .map_or("a cluster with a generated name".to_owned(), |name| format!("cluster {name}"))
    };
    let (old, mut new) = match (old.map(Config::read), new.map(Config::read)) {
        (Some(old), Some(new)) => (old, new),
        (None, Some(new)) => {
            let mut preview = Preview::invalid(new.problems.clone());
            preview.step(format!("create {}", named(&new)));
            return preview;
        }
        (Some(old), None) => {
            let mut preview = Preview {
                steps: vec![Step { text: format!("delete {}", named(&old)), one_way: true }],
                ..Preview::default()
            };
            preview.refusals.extend(old.settings.is_on(Setting::DeletionProtection).then(|| {
                Refusal {
                    property: "Config.deletionProtection".to_owned(),
                    reason: "The cluster has deletion protection. Deploy with \
                             Config.deletionProtection false first."
                        .to_owned(),
                }
            }));
            return preview;
        }
        (None, None) => return Preview::default(),
    };
    let mut preview = Preview::invalid(
        new.problems.extract_if(.., |problem| problem.unresolved).collect::<Vec<_>>(),
    );
    let name = old.name.clone().unwrap_or_else(|| "with the generated name".to_owned());
    let live = Live {
        name,
        settings: old.settings.clone(),
        tags: old.tags.clone().unwrap_or_default(),
        ..Live::default()
    };
    let old = Config {
        problems: old.problems.iter().filter(|problem| !problem.unresolved).cloned().collect(),
        ..old
    };
    let plan = plan(&old, &new, &live, Direction::Forward);
    if plan.replacement.is_some() {
        preview.step(format!("create {}", named(&new)));
    }
    if !plan.tags.is_empty() {
        preview.step(plan.tags.to_string());
    }
    preview
        .steps
        .extend(plan.steps.into_iter().map(|step| Step { text: step.text, one_way: step.one_way }));
    preview.warnings.extend(plan.warnings);
    Preview { replacement: plan.replacement, refusals: plan.refusals, ..preview }
}
