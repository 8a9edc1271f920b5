//! `throng train`.

use crate::support::{Folder, number, text, win_rate};
use serde_json::Value;

/// Small enough that a run of any length takes a moment.
const TINY: &str = "(batch: 512, minibatch: 256, epochs: 1, hidden: [8])";

fn tiny_folder() -> Folder {
    let folder = Folder::new();
    folder.write("tiny.ron", TINY);
    folder
}

/// The `steps` column of a log.
fn logged_steps(log: &str) -> Vec<u64> {
    log.lines().skip(1).map(|line| line.split(',').next().unwrap().parse().unwrap()).collect()
}

#[test]
fn corridor_is_learnt_with_no_flags_but_the_output() {
    let folder = Folder::new();
    let summary = folder.json("train corridor --out models/walker.onnx --json");
    assert_eq!((&summary["steps"], &summary["stopped_early"]), (&200_000.into(), &false.into()));
    let rate = number(&summary["steps"]) / number(&summary["seconds"]);
    assert!((number(&summary["steps_per_second"]) / rate - 1.0).abs() < 1e-9);
    assert!(number(&summary["mean_episode_reward"]) > 0.92);

    let row = folder.json("eval corridor models/walker.onnx --seeds 77 --json");
    assert!(number(&row["mean_reward"]) > 0.92, "{row}");
    assert_eq!(row["model_hash"], summary["model_hash"]);
    assert!(folder.read("models/walker.manifest.ron").contains(r#"fields: [("position", 20)]"#));

    let log = folder.read("models/walker.training/log.csv");
    assert!(log.starts_with("steps,seconds,behavior,episodes,mean_episode_reward,"), "{log}");
    assert_eq!(logged_steps(&log).last(), Some(&200_000));
    assert!(folder.read("models/walker.training/curve.svg").contains("<polyline"));
    let files = folder.path("models/walker.training").read_dir().unwrap();
    let mut paths = files.map(|entry| entry.unwrap().path());
    let events = paths.find(|path| path.to_string_lossy().contains("events.out.tfevents."));
    let events = String::from_utf8_lossy(&std::fs::read(events.unwrap()).unwrap()).into_owned();
    assert!(events.contains("Corridor/mean_episode_reward") && events.contains("Win Rate"));
}

#[test]
fn one_seed_gives_one_model_with_any_number_of_workers() {
    let folder = Folder::new();
    // These networks are large enough for the workers to share each minibatch, and the acting.
    folder.write("wide.ron", "(batch: 2048, minibatch: 700, epochs: 1, hidden: [160, 160])");
    let scenes = [
        "balance --agents 300 --aligned",
        "skirmish --agents 70",
        "skirmish --agents 70 --opponent self",
        "recall --agents 100",
    ];
    for scene in scenes {
        let hash = |flags: &str| {
            let line =
                format!("train {scene} --config wide.ron --steps 4500 --out m.onnx --json {flags}");
            // So short a run of self-play is warned that it has no rating.
            let summary: Value = serde_json::from_slice(&folder.output(&line).stdout).unwrap();
            summary["model_hash"].clone()
        };
        let alone = hash("--threads 0");
        assert_eq!([hash("--threads 1"), hash("--threads 4")], [alone.clone(), alone.clone()]);
        assert_ne!(hash("--seed 1"), alone);
    }
}

#[test]
fn the_manifest_has_the_timing_that_was_trained_with() {
    let folder = tiny_folder();
    folder.stdout("train balance --agents 16 --period 3 --latency 2 --config tiny.ron --steps 900 --out m.onnx");
    let manifest = folder.read("m.manifest.ron");
    assert!(manifest.contains("period: 3") && manifest.contains("latency: 2"), "{manifest}");
}

#[test]
fn it_says_that_an_image_is_flattened() {
    let output =
        tiny_folder().output("train forage --agents 20 --config tiny.ron --steps 600 --out m.onnx");
    assert!(output.status.success());
    assert!(text(&output.stderr).contains("the field `grid` [3, 5, 5] of `Forage` is flattened"));
}

#[test]
fn the_trained_policies_beat_the_scripts() {
    let score = |line: &str| Folder::new().json(&format!("eval {line} --seeds 77 --json"));
    assert!(number(&score("forage trained --agents 300")["mean_reward"]) > 21.0);
    assert!(number(&score("pendulum trained")["mean_reward"]) > -200.0);
    assert!(number(&score("pendulum scripted")["mean_reward"]) > -200.0);
    assert!(win_rate(&Folder::new().run("recall --policy trained --ticks 300")) > 0.97);
    let report = Folder::new().run("skirmish --policy trained --agents 350 --ticks 700");
    assert!(win_rate(&report) > 0.75, "{report}");
    Folder::new().refuses("run corridor --policy trained", &["throng train corridor"]);
}

#[test]
fn mistakes_are_refused_before_any_file_is_touched() {
    let folder = tiny_folder();
    folder.write("m.onnx", "old").write("bad.ron", "(\n  epochs: 3,\n  discount: 2,\n)");
    folder.write("huge.ron", "(batch: 1_000_000_000)");
    folder.write("lists.ron", "(entity_lists: [\"thing\"])");
    let before = folder.files();
    let cases: [(&str, &[&str]); 10] = [
        ("recall --config lists.ron", &["`entity_lists`", "did you mean `things`"]),
        ("corridor --opponent self", &["opponent"]),
        ("corridor --config bad.ron", &["bad.ron:3:", "`discount`"]),
        ("corridor --config missing.ron", &["missing.ron"]),
        ("skirmish --config huge.ron", &["rollout", "MiB", "`batch`"]),
        ("corridor --resume", &["no such checkpoint"]),
        ("corridor --latency ready", &["ready"]),
        ("corridor --greedy", &["--greedy"]),
        ("corridor --steps 0", &["--steps"]),
        ("corridor --out tiny.ron", &[".onnx"]),
    ];
    for (line, parts) in cases {
        folder.refuses(&format!("train --out m.onnx {line}"), parts);
        assert!(folder.files() == before, "{line}");
    }
}

#[test]
fn a_model_that_has_learnt_nothing_never_replaces_a_file() {
    let folder = Folder::new();
    folder.write("m.onnx", "old").write("wild.ron", "(learning_rate: 1e30)");
    for (flags, cause) in [("--config wild.ron", "turned NaN"), ("--steps 1", "first update")] {
        let output = folder.output(&format!("train balance --out m.onnx {flags}"));
        assert_eq!(output.status.code(), Some(1));
        assert!(text(&output.stderr).contains(cause), "{output:?}");
        assert_eq!(folder.read("m.onnx"), "old");
    }
}

#[test]
fn nan_keeps_the_last_good_model_and_checkpoint() {
    let folder = tiny_folder();
    let line = "train pendulum --agents 8 --out m.onnx --json";
    let good = folder.json(&format!("{line} --config tiny.ron --steps 2000"));
    let checkpoint = std::fs::read(folder.path("m.training/checkpoint")).unwrap();
    std::fs::remove_file(folder.path("m.onnx")).unwrap();
    folder.write("wild.ron", "(learning_rate: 1e30)");
    let resume = format!("{line} --resume --config wild.ron --steps 9000");
    folder.refuses(&resume, &["turned NaN", "The last good model is in m.onnx"]);
    assert_eq!(
        folder.json("eval pendulum m.onnx --agents 1 --json")["model_hash"],
        good["model_hash"]
    );
    assert_eq!(std::fs::read(folder.path("m.training/checkpoint")).unwrap(), checkpoint);
}

/// Starts an endless run, and sends it a signal once it has logged some updates after its checkpoint.
#[cfg(unix)]
fn interrupt(folder: &Folder, signal: &str) -> std::process::Output {
    use std::process::{Command, Stdio};
    let line = "train pendulum --agents 8 --config tiny.ron --steps 1e9 --out m.onnx --json";
    let mut child = folder.command(line).stdout(Stdio::piped()).spawn().unwrap();
    let log = || std::fs::read_to_string(folder.path("m.training/log.csv")).unwrap_or_default();
    while log().lines().count() < 5 && child.try_wait().unwrap().is_none() {
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    folder.refuses(line, &["another run"]);
    let kill = format!("kill -{signal} {}", child.id());
    assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    child.wait_with_output().unwrap()
}

#[test]
#[cfg(unix)]
fn ctrl_c_saves_the_model_and_a_checkpoint() {
    let folder = tiny_folder();
    let output = interrupt(&folder, "INT");
    assert_eq!(output.status.code(), Some(130));
    let stopped: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(stopped["stopped_early"], true);
    assert_eq!(
        folder.json("eval pendulum m.onnx --agents 1 --json")["model_hash"],
        stopped["model_hash"]
    );
    // With no steps left to make, resuming only writes the checkpoint's model again.
    let again = folder.output(&format!(
        "train pendulum --out m.onnx --resume --json --steps {}",
        stopped["steps"]
    ));
    assert!(text(&again.stderr).contains("already"));
    assert_eq!(
        serde_json::from_slice::<Value>(&again.stdout).unwrap()["model_hash"],
        stopped["model_hash"]
    );
}

#[test]
#[cfg(unix)]
fn a_kill_leaves_the_old_model_and_a_checkpoint_to_go_on_from() {
    let folder = tiny_folder();
    folder.write("m.onnx", "old");
    interrupt(&folder, "KILL");
    assert_eq!(folder.read("m.onnx"), "old");
    let before = folder.read("m.training/log.csv");
    let whole_lines = &before[..before.rfind('\n').unwrap()];
    let total = logged_steps(whole_lines).last().unwrap() + 2000;
    let summary = folder
        .json(&format!("train pendulum --agents 8 --out m.onnx --resume --steps {total} --json"));
    assert_eq!(summary["steps"], total);
    let after = folder.read("m.training/log.csv");
    assert_eq!(after.lines().nth(1), before.lines().nth(1));
    assert!(logged_steps(&after).is_sorted_by(|earlier, later| earlier < later), "{after}");
}

#[test]
fn a_checkpoint_that_does_not_fit_is_refused_and_a_fresh_run_keeps_it() {
    let folder = tiny_folder();
    let fresh = "train pendulum --agents 8 --config tiny.ron --steps 1000 --out m.onnx";
    folder.stdout(fresh);
    let resume = "train pendulum --out m.onnx --resume --steps 2000";
    folder
        .refuses("train balance --out m.onnx --resume --steps 2000", &["`Pendulum`", "`Balance`"]);
    folder.write("wider.ron", "(hidden: [9])");
    folder.refuses(&format!("{resume} --config wider.ron"), &["[8]", "[9]"]);

    let whole = std::fs::read(folder.path("m.training/checkpoint")).unwrap();
    let model = std::fs::read(folder.path("m.onnx")).unwrap();
    folder.stdout(&format!("{fresh} --seed 1"));
    assert_eq!(std::fs::read(folder.path("m.training/previous/checkpoint")).unwrap(), whole);
    assert_eq!(std::fs::read(folder.path("m.training/previous/m.onnx")).unwrap(), model);
    folder.stdout("run pendulum --policy m.training/previous/m.onnx --ticks 5");
    std::fs::remove_file(folder.path("m.training/checkpoint")).unwrap();
    folder.refuses(resume, &["no such checkpoint", "previous"]);

    let changed = |at: usize| [&whole[..at], &[whole[at] ^ 3], &whole[at + 1..]].concat();
    let cases = [
        (whole[..500].to_vec(), "damaged"),
        (changed(500), "damaged"),
        ([&whole[..16], &[4], &whole[17..]].concat(), "version 4"),
        (vec![], "not a checkpoint"),
    ];
    for (bytes, cause) in cases {
        folder.write("m.training/checkpoint", bytes).refuses(resume, &[cause]);
    }
}

#[test]
fn a_checkpoint_and_a_config_of_version_1_open_whole() {
    let folder = Folder::new();
    folder.write("m.training/checkpoint", include_bytes!("../samples/version_1.checkpoint"));
    folder.write("config.ron", include_bytes!("../samples/version_1_training.ron"));
    let output = folder.output("train pendulum --out m.onnx --resume --json");
    let summary: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(
        (&summary["steps"], &summary["model_hash"]),
        (&4000.into(), &"fff8a082bcb44b21".into())
    );
    assert!((number(&summary["mean_episode_reward"]) + 1238.4145).abs() < 1e-3);
    let summary = folder.json(
        "train pendulum --agents 8 --out m.onnx --resume --config config.ron --steps 5000 --json",
    );
    assert_eq!(summary["steps"], 5000);
}

#[test]
fn recall_is_learnt_with_memory_and_not_without() {
    let folder = Folder::new();
    let right_share = |memory: usize| {
        let settings = format!("(steps: 200_000, batch: 4096, hidden: [32], memory: {memory})");
        folder.write("small.ron", settings).stdout("train recall --config small.ron --out m.onnx");
        win_rate(&folder.run("recall --policy m.onnx --seed 77 --ticks 500"))
    };
    assert!(right_share(16) > 0.95);
    assert!(right_share(0) < 0.56);
}

#[test]
fn self_play_is_rated_and_goes_on_from_its_checkpoint() {
    let folder = tiny_folder();
    let line =
        "train skirmish --agents 35 --set health=1 --set outnumbered_health=1 --opponent self";
    let summary =
        folder.json(&format!("{line} --config tiny.ron --steps 12000 --out m.onnx --json"));
    assert_eq!(summary["steps"], 12_000);
    let rating = number(&summary["rating"]);
    let last_logged =
        |log: &str| log.trim_end().rsplit(',').next().unwrap().parse::<f64>().unwrap();
    assert!((last_logged(&folder.read("m.training/log.csv")) - rating).abs() < 0.01);
    assert!(folder.read("m.training/curve.svg").contains("Elo rating"));

    let again = folder.json(&format!("{line} --resume --steps 12100 --out m.onnx --json"));
    assert_eq!(number(&again["rating"]), rating);
    // Without self-play the column stays, so that the log is still one table.
    let output = folder.output("train skirmish --agents 35 --resume --steps 13000 --out m.onnx");
    assert!(text(&output.stderr).contains("without `--opponent self`"));
    assert!(folder.read("m.training/log.csv").ends_with(",\n"));
    let back = folder.json(&format!("{line} --resume --steps 13100 --out m.onnx --json"));
    assert_eq!(number(&back["rating"]), rating);
}
