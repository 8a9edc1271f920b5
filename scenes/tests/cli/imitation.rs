//! `throng train --demos`.

use crate::support::{Folder, number, text, win_rate};

#[test]
fn a_clone_plays_as_its_script_and_ppo_goes_on_from_it() {
    let folder = Folder::new();
    folder.write("small.ron", "(batch: 1024, minibatch: 128, hidden: [16])");
    for seed in [1, 2] {
        folder.stdout(&format!("run corridor --policy scripted --agents 20 --ticks 200 --seed {seed} --record {seed}.demo"));
    }
    let clone = "train corridor --agents 32 --config small.ron --demos 1.demo 2.demo --steps 0 --out m.onnx --json";
    let summary = folder.json(clone);
    assert_eq!((&summary["steps"], &summary["stopped_early"]), (&0.into(), &false.into()));
    assert_eq!(folder.json(&format!("{clone} --threads 3"))["model_hash"], summary["model_hash"]);
    let score = || number(&folder.json("eval corridor m.onnx --seeds 77 --json")["mean_reward"]);
    assert!(score() > 0.92);

    folder.refuses("train corridor --resume --out m.onnx", &["give `--steps`"]);
    let warming_up =
        folder.json("train corridor --agents 32 --resume --steps 1500 --out m.onnx --json");
    assert_eq!(warming_up["model_hash"], summary["model_hash"]);
    let later = folder.json("train corridor --agents 32 --resume --steps 6000 --out m.onnx --json");
    assert_ne!(later["model_hash"], summary["model_hash"]);
    assert!(score() > 0.92);
}

#[test]
fn a_clone_with_memory_remembers_what_its_script_did() {
    let folder = Folder::new();
    folder.write("small.ron", "(minibatch: 128, hidden: [16], memory: 8)");
    folder.stdout("run recall --policy scripted --agents 50 --ticks 400 --record r.demo");
    folder.stdout("train recall --config small.ron --demos r.demo --steps 0 --out m.onnx");
    assert!(win_rate(&folder.run("recall --policy m.onnx --seed 77 --ticks 300")) > 0.95);
}

#[test]
fn a_demonstration_that_does_not_fit_is_refused_with_its_field() {
    let folder = Folder::new();
    folder.stdout("run forage --policy scripted --agents 4 --ticks 50 --record f.demo");
    folder.stdout("run corridor --policy scripted --agents 1 --ticks 12 --record short.demo");
    folder.write("text.demo", "hello");
    let before = folder.files();
    let reversed = r#"--set rays.tags=["poison","food","obstacle"]"#;
    let cases: [(&str, &[&str]); 5] = [
        ("balance --demos f.demo", &["f.demo", "`rays`", "`state`"]),
        ("forage --demos f.demo --set grid.cells=(3,3)", &["`grid` [3, 5, 5]", "`grid` [3, 3, 3]"]),
        (&format!("forage --demos f.demo {reversed}"), &["f.demo", "rays", "tags"]),
        ("corridor --demos text.demo", &["text.demo"]),
        ("corridor --demos none.demo", &["none.demo"]),
    ];
    for (line, parts) in cases {
        let output = folder.output(&format!("train --out m.onnx {line}"));
        let message = text(&output.stderr);
        assert!(
            output.status.code() == Some(1) && parts.iter().all(|it| message.contains(it)),
            "{message}"
        );
        assert!(folder.files() == before, "{line}");
    }
    folder.refuses("train corridor --out m.onnx --demos short.demo", &["too few decisions"]);
}

#[test]
#[ignore = "needs THRONG_SHARED"]
fn unitys_recording_of_one_ball_is_cloned() {
    let demos = std::path::PathBuf::from(std::env::var_os("THRONG_SHARED").unwrap()).join("demos");
    let folder = Folder::new();
    for (ours, theirs) in
        [("ball.demo", "unity_Expert3DBall.demo"), ("basic.demo", "unity_ExpertBasic.demo")]
    {
        folder.write(ours, std::fs::read(demos.join(theirs)).unwrap());
    }
    folder.stdout("train balance --demos ball.demo --steps 0 --out m.onnx");
    let length = |policy: &str| {
        number(&folder.json(&format!("eval balance {policy} --agents 100 --json"))["mean_length"])
    };
    assert!(length("m.onnx") > 5.0 * length("random"));
    folder
        .refuses("train balance --demos basic.demo --out m.onnx", &["`obs_0` [20]", "`state` [8]"]);
}
