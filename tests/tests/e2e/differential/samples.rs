//! The sample events.

use eks_cfn_tests::stock::Handler::{self, Ours, Stock};
use eks_cfn_tests::stock::compare;
use eks_cfn_tests::{Mode, Resource, sample};

use crate::manifests::samples::{named, prepare};
use crate::manifests::support::*;

fn create_and_delete(name: &str, mixes: &[&[Handler]]) {
    let (_names, event) = (fixed_names(), sample(name));
    println!("comparing {name}");
    compare(mixes, |run| {
        let paths: Vec<String> = prepare(run, &event).iter().map(path_of).collect();
        paths.iter().for_each(|path| run.watch(path));
        let mut resource = run.replaying(&event, Mode::Framework);
        run.step(&mut resource, Resource::create);
        run.step(&mut resource, Resource::delete);
        for path in &paths {
            run.delete(path);
        }
    });
}

#[test]
fn sample_manifests_make_the_same_objects_and_we_delete_stocks() {
    // Stock cannot deploy a CRD together with its instance: see the departures.
    for name in named("manifest").iter().filter(|name| !name.contains("crd")) {
        create_and_delete(name, &[&[Stock, Ours], &[Ours]]);
    }
}

#[test]
fn sample_patches_apply_and_restore_the_same() {
    for name in named("patch") {
        create_and_delete(&name, &[&[Stock], &[Ours]]);
    }
    create_and_delete("patch-json", &[&[Ours], &[Stock, Ours], &[Ours, Stock]]);
}

#[test]
fn sample_object_values_are_the_same() {
    for name in named("object-value") {
        create_and_delete(&name, &[&[Stock, Ours], &[Ours]]);
    }
}
