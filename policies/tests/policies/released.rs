//! The fingerprints that release 0.1.0 gave, and a manifest that it wrote.
//!
//! Snapshots store fingerprints, and the command prints them as `model_hash`. If one changes, a
//! game's saves are refused. `docs/compatibility.md` says what to do if a test fails.

use crate::fixtures::fixture;
use crate::harness::every_way;
use crate::manifests::{VERSION_1, described_graph};
use throng_policies::{ModelSource, Policy, Precision, RandomPolicy, Scripted};

fn hash(policy: &impl Policy) -> String {
    format!("{:016x}", policy.fingerprint())
}

/// In f32 and in int16.
fn hashes(source: &ModelSource) -> [String; 2] {
    [Precision::F32, Precision::Int16]
        .map(|precision| hash(&source.clone().precision(precision).compile().unwrap()))
}

#[test]
fn models_keep_their_fingerprints_however_they_run() {
    let released = [
        ("attention.onnx", ["fe9e76cc868b6437", "f484c2bddcd2382c"]),
        ("external.onnx", ["f71918b15e8c47aa", "fd3955fbab093207"]),
        ("history.onnx", ["9ac4e197aa29427a", "5821e782ff5dd03c"]),
        ("modular.onnx", ["fbed4a9a6e21c3b5", "2b522a9c2a28102c"]),
        ("recurrent.onnx", ["50bb3571cfd8bfef", "84e0f37473ef09ca"]),
        ("visual.onnx", ["e4977c0c0e4f2318", "9db699a340548ca1"]),
    ];
    for (name, expected) in released {
        let source = ModelSource::open(fixture(name)).unwrap();
        for (way, source) in every_way(&source) {
            assert_eq!(hashes(&source), expected, "{name}, {way}");
        }
    }
}

#[test]
fn a_manifest_with_every_key_keeps_its_fingerprint() {
    let source = described_graph().source().manifest(VERSION_1).unwrap();
    assert_eq!(hashes(&source), ["e0ada8fc7cb8a736", "35260b618bbd9173"]);
}

#[test]
fn a_manifest_that_the_release_wrote_means_the_same() {
    let compile = |text| described_graph().source().manifest(text).unwrap().compile().unwrap();
    let written = compile(include_str!("../fixtures/version-1-written.ron"));
    let original = compile(VERSION_1);
    assert_eq!(written.spec(), original.spec());
    assert_eq!(hash(&written), hash(&original));
    assert_eq!(written.trained_period(), Some(5));
    assert_eq!(written.trained_latency(), Some(1));
}

#[test]
fn scripts_and_the_random_policy_keep_their_fingerprints() {
    assert_eq!(hash(&Scripted::new("patrol", |_| {})), "6d9de93d8cc28424");
    assert_eq!(hash(&Scripted::new("patrol", |_| {}).with_memory(3)), "936f4887e14fc2dd");
    assert_eq!(hash(&RandomPolicy), "236ad84c11c58f10");
}
