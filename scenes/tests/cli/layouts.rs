//! Models, checkpoints and demonstrations remember what a scene's columns meant.

use crate::support::{Folder, text};

const REVERSED: &str = r#"--set rays.tags=["poison","food","obstacle"]"#;
const TRAIN: &str = "train forage --agents 16 --config small.ron --out f.onnx";

fn trained() -> Folder {
    let folder = Folder::new();
    folder.write("small.ron", "(steps: 600, batch: 256, minibatch: 128, hidden: [4])");
    assert!(folder.output(TRAIN).status.success());
    folder
}

#[test]
fn a_trained_model_refuses_other_tags_and_warns_of_another_length() {
    let folder = trained();
    let run = "run forage --agents 20 --ticks 12 --policy f.onnx";
    folder.stdout(run);
    let parts = [
        "`rays`",
        "`tags`",
        r#"["food","poison","obstacle"] in training"#,
        r#"["poison","food","obstacle"] in the game"#,
    ];
    folder.refuses(&format!("{run} {REVERSED}"), &parts);
    folder.stdout(&format!("{run} {REVERSED} --accept-change rays.tags"));

    let output = folder.output(&format!("{run} --set rays.length=3"));
    assert!(
        output.status.success() && text(&output.stderr).contains("`length` of the field `rays`")
    );
    folder.stdout(&format!("{run} --set rays.length=3 --accept-change rays"));
    assert!(folder.stdout("inspect f.onnx").contains("rays[9].food, rays[9].poison"));
    assert_eq!(folder.json("inspect f.onnx --json")["layout"]["fields"][2]["name"], "self");
}

#[test]
fn the_trained_model_refuses_them_too_the_default_one_warns_and_the_script_follows() {
    let folder = Folder::new();
    folder.refuses(&format!("run forage --policy trained {REVERSED}"), &["`rays`", "`tags`"]);
    let output = folder.output(&format!("run forage --agents 20 --ticks 12 {REVERSED}"));
    assert!(output.status.success() && text(&output.stderr).contains("`tags` of the field `rays`"));
    folder.run(&format!("forage --policy scripted --agents 20 --ticks 12 {REVERSED}"));
}

#[test]
fn a_run_does_not_resume_with_other_tags() {
    let folder = trained();
    let stored = include_bytes!("../samples/version_2.checkpoint");
    let resume = format!("{TRAIN} --resume --steps 1200 {REVERSED}");
    let assert_refused = || {
        let output = folder.output(&resume);
        let message = text(&output.stderr);
        assert!(!output.status.success() && message.contains("cannot resume"), "{message}");
        assert!(message.contains("`tags` of the field `rays`"), "{message}");
    };
    assert_refused();
    folder.write("f.training/checkpoint", stored);
    assert_refused();
    assert!(folder.output(&format!("{resume} --accept-change rays.tags")).status.success());
}

#[test]
fn one_command_writes_the_manifest_for_a_model_from_elsewhere() {
    let folder = Folder::new();
    folder.write("m.onnx", include_bytes!("../../src/forage/forage.onnx"));
    let run = "run forage --agents 20 --ticks 12 --policy m.onnx";
    let hash = folder.json(&format!("{run} {REVERSED} --json"))["model_hash"].take();

    assert_eq!(folder.stdout("manifest forage m.onnx"), "Wrote m.manifest.ron.\n");
    assert_eq!(folder.json(&format!("{run} --json"))["model_hash"], hash);
    folder.refuses(&format!("{run} {REVERSED}"), &["`rays`", "`tags`"]);
    let files = folder.files();
    folder.refuses(&format!("manifest forage m.onnx {REVERSED}"), &["already exists"]);
    folder.refuses("manifest forage m.txt", &[".onnx"]);
    assert_eq!(folder.files(), files);
}

#[test]
fn demonstrations_name_their_columns_and_a_changed_setting() {
    let folder = Folder::new();
    let record = "forage --policy scripted --agents 30 --ticks 300 --record";
    folder.run(&format!("{record} a.demo"));
    folder.run(&format!("{record} b.demo {REVERSED}"));
    let columns = folder.stdout("inspect a.demo");
    for name in
        ["rays[3].food", "grid.poison[0][4]", "self.energy", "action throttle", "branch sprint"]
    {
        assert!(columns.contains(name), "no {name} in {columns}");
    }
    let comparison = folder.stdout("inspect a.demo b.demo");
    assert!(comparison.contains("the setting `tags` of the field `rays`"), "{comparison}");
}
