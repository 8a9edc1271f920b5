//! Files that are renamed into place, seen by Bevy's real watcher.
//!
//! Each is there before the app starts. A file that is renamed just after it was made is reported
//! as a new file, which would hide the rename.

use super::{MANIFEST, MODEL, NEGATE, Studio, assert_refused, brain, fixture, keep, scaled};
use std::path::Path;
use throng::Policy;
use throng::prelude::*;

impl Studio {
    fn with_files(model: &'static str, files: &[(&str, &[u8])]) -> Self {
        Self::loading(model, 0, files, |model| brain().policy_asset(model))
    }

    /// Paths are relative to the assets' folder.
    fn rename(&self, from: impl AsRef<Path>, to: impl AsRef<Path>) {
        std::fs::rename(self.folder.path().join(from), self.folder.path().join(to)).unwrap();
    }

    /// Waits for a new policy that gives this action. The watcher may report a change twice.
    fn wait_for_action(&mut self, action: f32) {
        while self.next_news().is_err() || self.next_action() != action {}
    }
}

#[test]
fn a_model_and_its_manifest_are_renamed_into_place() {
    let (other, double, triple) = (keep(), scaled(2.0), scaled(3.0));
    let files = [
        (MODEL, NEGATE),
        ("model.tmp", &other),
        ("double.tmp", double.as_bytes()),
        ("staging/triple.tmp", triple.as_bytes()),
        ("staging/brain.onnx", NEGATE),
    ];
    let mut studio = Studio::with_files(MODEL, &files);
    studio.wait_for_action(-1.0);
    for (from, to, action) in [
        ("model.tmp", MODEL, 1.0),
        ("double.tmp", MANIFEST, 2.0),
        ("staging/triple.tmp", MANIFEST, 3.0),
        ("staging/brain.onnx", MODEL, -3.0),
    ] {
        studio.rename(from, to);
        studio.wait_for_action(action);
    }
}

#[test]
fn a_missing_model_and_then_its_weights_are_renamed_into_place() {
    let (model, weights) = (fixture("external.onnx"), fixture("external.onnx.data"));
    let compile = |weights: &[u8]| {
        let source = throng::policies::ModelSource::from_bytes("", model.clone()).unwrap();
        source.external_file("external.onnx.data", weights.to_vec()).compile().unwrap()
    };
    let zeros = vec![0; weights.len()];
    let files = [("model.tmp", &model[..]), ("weights.tmp", &weights), ("zeros.tmp", &zeros)];
    let behavior =
        |model| Behavior::from_spec("Split", compile(&weights).spec()).policy_asset(model);
    let mut studio = Studio::new(0, &files, behavior);
    assert_refused(studio.next_news(), &[MODEL, "still waiting"]);

    studio.rename("model.tmp", MODEL);
    assert_refused(studio.next_news(), &["`external.onnx.data` are missing"]);
    assert_ne!(compile(&weights).fingerprint(), compile(&zeros).fingerprint());
    for (name, bytes) in [("weights.tmp", &weights), ("zeros.tmp", &zeros)] {
        let expected = Some(compile(bytes).fingerprint());
        studio.rename(name, "external.onnx.data");
        studio.wait(|studio| studio.fingerprint() == expected);
    }
}

#[test]
fn a_folder_or_a_file_is_moved_in_from_inside_or_outside() {
    let outside = tempfile::tempdir().unwrap();
    std::fs::create_dir(outside.path().join("third")).unwrap();
    std::fs::write(outside.path().join("third").join(MODEL), NEGATE).unwrap();
    std::fs::write(outside.path().join(MANIFEST), scaled(2.0)).unwrap();
    let files = [("models/brain.onnx", NEGATE), ("second/brain.onnx", &keep())];
    let mut studio = Studio::with_files("models/brain.onnx", &files);
    studio.wait_for_action(-1.0);

    studio.rename(outside.path().join(MANIFEST), "models/brain.manifest.ron");
    studio.wait_for_action(-2.0);
    studio.rename("models", "old");
    studio.rename("second", "models");
    studio.wait_for_action(1.0);
    studio.rename("models", "older");
    studio.rename(outside.path().join("third"), "models");
    studio.wait_for_action(-1.0);
}

#[test]
#[cfg(target_os = "linux")]
fn a_link_to_the_models_folder_is_replaced() {
    let files = [("first/brain.onnx", NEGATE), ("second/brain.onnx", &keep())];
    let mut studio = Studio::with_files("latest/brain.onnx", &files);
    assert_refused(studio.next_news(), &["still waiting"]);
    for (target, action) in [("first", -1.0), ("second", 1.0)] {
        std::os::unix::fs::symlink(target, studio.folder.path().join("link.tmp")).unwrap();
        studio.rename("link.tmp", "latest");
        studio.wait_for_action(action);
    }
}

#[test]
fn a_model_is_renamed_into_place_in_a_named_source() {
    let files = [("extra/brain.onnx", NEGATE), ("extra/model.tmp", &keep())];
    let mut studio = Studio::with_files("extra://brain.onnx", &files);
    studio.wait_for_action(-1.0);
    studio.rename("extra/model.tmp", "extra/brain.onnx");
    studio.wait_for_action(1.0);
}

#[test]
fn a_meta_file_is_renamed_into_place() {
    let meta = br#"(
        meta_format_version: "1.0",
        asset: Load(loader: "throng::ModelLoader", settings: (read_manifest: false)),
    )"#;
    let double = scaled(2.0);
    let files = [(MODEL, NEGATE), (MANIFEST, double.as_bytes()), ("new.meta", meta)];
    let mut studio = Studio::with_files(MODEL, &files);
    studio.wait_for_action(-2.0);
    studio.rename("new.meta", "brain.onnx.meta");
    studio.wait_for_action(-1.0);
}
