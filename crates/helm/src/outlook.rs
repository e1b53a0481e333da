//! What a change of a chart's properties would do, judged offline.

use eks_cfn_provider::preview::Preview;
use eks_cfn_provider::property::Property;
use serde_json::Value;

use crate::spec::Spec;

pub fn preview(old: Option<&Value>, new: Option<&Value>) -> Preview {
    let Some(new) = new else {
        let step = |old: &Value| {
            Preview::of(format!("uninstall {}, unless another resource holds it", release(old)))
        };
        return old.map(step).unwrap_or_default();
    };
    let mut preview = Preview::invalid(Spec::parse(new).err());
    if !preview.refusals.is_empty() {
        return preview;
    }
    let Some(old) = old else {
        preview.step(format!("install {}", release(new)));
        return preview;
    };
    let (from, to) = (release(old), release(new));
    if from != to {
        preview.replacement =
            Some(format!("Release or Namespace changes, so {to} replaces {from}"));
        preview.step(format!("install {to}"));
        preview.step(format!("uninstall {from} during clean-up"));
    } else if old["ClusterName"] != new["ClusterName"] {
        preview.step(format!("install {to} in the new cluster"));
        preview
            .warnings
            .push(format!("ClusterName changes, so {from} stays behind in the old cluster."));
    } else if old != new {
        preview.step(format!("upgrade {to}"));
    }
    preview
}

/// The release in words. Its names may be placeholders.
fn release(properties: &Value) -> String {
    let text = |name: &str| Property::root(properties).get(name).text().ok().flatten();
    format!(
        "release {}/{}",
        text("Namespace").as_deref().unwrap_or("default"),
        text("Release").unwrap_or_default()
    )
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn chart(release: &str) -> Value {
        json!({"ClusterName": "${Cluster}", "Release": release, "ChartAssetURL": "s3://${Bucket}/chart.zip"})
    }

    #[test]
    fn a_new_release_name_is_a_replacement() {
        assert!(preview(Some(&chart("a")), Some(&chart("b"))).replacement.is_some());
        assert_eq!(preview(Some(&chart("a")), Some(&chart("a"))), Preview::default());
    }

    #[test]
    fn a_placeholder_is_not_refused_but_a_bad_name_is() {
        let unknown = preview(None, Some(&chart("${Name}")));
        assert_eq!(
            (unknown.refusals.len(), unknown.unchecked.len(), unknown.steps.len()),
            (0, 1, 1)
        );
        assert_eq!(preview(None, Some(&chart("Web"))).refusals[0].property, "Release");
    }
}
