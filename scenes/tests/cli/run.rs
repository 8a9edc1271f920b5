//! `throng run` and `throng scenes`: the report, parameters, the episode log and Ctrl-C.

use crate::support::*;
use serde_json::json;

#[test]
fn the_json_report_has_every_key() {
    let report = run("balance --agents 40 --ticks 21 --latency 0 --threads 1 --seed 3");
    // Agents join on the first tick, and then each decides once in five.
    let exact = json!({
        "scene": "balance", "agents": 40, "ticks": 21, "seed": 3, "threads": 1,
        "stopped_early": false, "decisions": 160, "episodes": 0, "unfinished_episodes": 40,
        "mean_episode_reward": null, "opponent_score": null, "max_wait_ticks": 0,
        "max_decisions_in_a_tick": 8, "late_batches": 0, "faults": 0,
    });
    for (key, value) in exact.as_object().unwrap() {
        assert_eq!(report.get(key), Some(value), "{key}");
    }
    assert_eq!(report["kernel"], throng::policies::Kernel::best().name());
    assert!(number(&report["memory_bytes"]) > 40.0 * 8.0);
    let rate = 160.0 / number(&report["seconds"]);
    assert!((number(&report["decisions_per_second"]) / rate - 1.0).abs() < 1e-9);
    for key in ["action_checksum", "model_hash"] {
        let digits = report[key].as_str().unwrap();
        assert!(digits.len() == 16 && u64::from_str_radix(digits, 16).unwrap() != 0, "{key}");
    }
    let [tick, engine] = ["tick_us", "engine_us"]
        .map(|key| ["p50", "p99", "max"].map(|part| number(&report[key][part])));
    assert!(tick.is_sorted() && engine.is_sorted() && 0.0 < engine[0] && engine[0] <= tick[0]);
}

#[test]
fn the_report_says_where_the_time_went() {
    let arguments = "forage --agents 200 --ticks 20 --threads 0";
    let report = run(arguments);
    let parts = report["parts_us"].as_array().unwrap();
    let names = parts.iter().map(|part| json!([part["part"], part["behavior"], part["field"]]));
    let expected = json!([
        ["index", null, null],
        ["sensor", "Forage", "rays"],
        ["sensor", "Forage", "grid"],
        ["policy", null, null],
    ]);
    assert_eq!(json!(Vec::from_iter(names)), expected);
    for part in parts {
        assert!(number(&part["on_caller"]) > 0.0 && number(&part["on_workers"]) == 0.0, "{part}");
    }
    let sum: f64 = parts.iter().map(|part| number(&part["on_caller"])).sum();
    assert!(sum <= number(&report["engine_us"]["max"]));

    let readable = Folder::new().stdout(&format!("run {arguments}"));
    for name in ["index: ", "sensor `rays`: ", "sensor `grid`: ", "policy: "] {
        assert!(readable.contains(name), "no `{name}` in: {readable}");
    }
}

#[test]
fn the_readable_report_agrees_with_the_json() {
    let arguments = "balance --agents 1200 --ticks 21 --set episode_ticks=10";
    let report = Folder::new().stdout(&format!("run {arguments}"));
    let checksum = checksum(arguments);
    let parts = ["1,200 agents, 21 ticks", "0.20 ± 0.00", "2,400 finished", "4,800, or"];
    for part in parts.into_iter().chain(checksum.as_str()) {
        assert!(report.contains(part), "no `{part}` in: {report}");
    }
}

#[test]
fn each_listed_scene_prints_a_file_that_runs_as_its_name_does() {
    let folder = Folder::new();
    let list = folder.stdout("scenes");
    let names: Vec<_> = list.lines().map(|line| line.split(' ').next().unwrap()).collect();
    assert_eq!(names, crate::determinism::SCENES);
    for name in names {
        folder.write("copy.ron", folder.stdout(&format!("scenes {name}")));
        let [by_name, by_file] =
            [name, "copy.ron"].map(|it| folder.run(&format!("{it} --ticks 30")));
        assert_eq!(by_name["action_checksum"], by_file["action_checksum"], "{name}");
    }
}

#[test]
fn set_changes_one_parameter_and_keeps_the_others() {
    let folder = Folder::new();
    folder.write("short.ron", r#"(version: 1, scene: "balance", parameters: (episode_ticks: 20))"#);
    let run = |arguments| folder.run(&format!("{arguments} --agents 8 --ticks 50"));
    let (short, light) = (run("short.ron"), run("short.ron --set gravity=2"));
    assert_eq!((&short["episodes"], &light["episodes"]), (&json!(16), &json!(16)));
    assert_ne!(short["action_checksum"], light["action_checksum"]);
    // The last value counts, and a trainer's float does for a whole number.
    let same = run("balance --set gravity=5 --set episode_ticks=20.0 --set gravity=2.0");
    assert_eq!(same["action_checksum"], light["action_checksum"]);
}

#[test]
fn the_episode_log_has_a_row_for_each_episode_of_the_report() {
    let folder = Folder::new();
    folder.write("log.csv", "an older log\n".repeat(10_000));
    let report =
        folder.run("corridor --policy random --agents 5 --ticks 300 --episode-log log.csv");
    let log = folder.read("log.csv");
    let (header, rows) = log.split_once('\n').unwrap();
    assert_eq!(header, "tick,agent,episode,team,reward,group_reward,length,outcome,won");
    let rows: Vec<Vec<&str>> = rows.lines().map(|row| row.split(',').collect()).collect();
    assert_eq!(report["episodes"], rows.len());
    let sum =
        |column: usize| rows.iter().map(|row| row[column].parse::<f64>().unwrap()).sum::<f64>();
    assert!((sum(4) / rows.len() as f64 - reward(&report)).abs() < 1e-6);
    assert_eq!(sum(6) / rows.len() as f64, number(&report["score"]["mean_length"]));
    assert_eq!(sum(8), number(&report["score"]["wins"]));
    let numbers = rows.iter().filter(|row| row[1] == "2").map(|row| row[2].parse::<u32>().unwrap());
    assert!(numbers.take(3).eq(0..3));
}

#[test]
fn the_episode_log_never_replaces_an_input_nor_an_old_log_of_a_run_that_cannot_start() {
    let folder = Folder::new();
    let scene = r#"(version: 1, scene: "balance", policy: "model.onnx")"#;
    folder.write("scene.ron", scene).write("model.onnx", BALANCE_MODEL).write("log.csv", "old");
    for input in ["./scene.ron", "model.onnx"] {
        folder
            .refuses(&format!("run scene.ron --episode-log {input}"), &[input, "reads that file"]);
    }
    folder.write("model.manifest.ron", "(version: 1)");
    folder.refuses("run scene.ron --episode-log model.manifest.ron", &["would replace"]);
    folder.refuses("run scene.ron --latency 9 --episode-log log.csv", &["latency"]);
    folder.refuses("run scene.ron --episode-log nowhere/log.csv", &["nowhere/log.csv"]);
    assert_eq!((&*folder.read("scene.ron"), &*folder.read("log.csv")), (scene, "old"));
}

#[test]
fn a_refused_run_changes_no_file() {
    let folder = Folder::new();
    folder.run("corridor --agents 2 --ticks 50 --episode-log old.csv --record old.demo");
    assert!(folder.read("old.csv").lines().count() > 2);
    let before = folder.files();
    for (arguments, cause) in [
        ("--episode-log old.csv --record old.demo", "exists"),
        ("--episode-log new.csv --record old.demo", "exists"),
        ("--episode-log old.csv --record new.dem", "must end in `.demo`"),
        ("--episode-log old.csv --record nowhere/new.demo", "nowhere/new.demo"),
        ("--episode-log nowhere/new.csv --record new.demo", "nowhere/new.csv"),
        ("--episode-log old.demo --record new.demo", "would replace"),
        ("--episode-log new.demo --record new.demo", "new.demo"),
        ("--episode-log old.csv --record new.demo --ticks 1", "took a step"),
        ("--episode-log new.csv --record new.demo --ticks 1", "took a step"),
    ] {
        folder.refuses(&format!("run balance --agents 2 {arguments}"), &[cause]);
        assert_eq!(folder.files(), before, "{arguments}");
    }
}

#[test]
fn a_run_with_no_episodes_replaces_the_log_by_its_header() {
    let folder = Folder::new();
    for flags in ["", "--record new.demo"] {
        folder.write("log.csv", "an older log\n".repeat(100));
        folder.run(&format!("balance --agents 2 --ticks 20 --episode-log log.csv {flags}"));
        let header = "tick,agent,episode,team,reward,group_reward,length,outcome,won\n";
        assert_eq!(folder.read("log.csv"), header, "{flags}");
    }
}

#[cfg(unix)]
#[test]
fn an_output_that_cannot_be_written_leaves_no_empty_file() {
    let folder = Folder::new();
    let before = folder.write("model.onnx", BALANCE_MODEL).files();
    for line in [
        "run balance --ticks 20 --episode-log new.csv",
        "run balance --ticks 20 --episode-log new.csv --record new.dem",
        "inspect model.onnx --write-manifest",
    ] {
        // Every write to a file then fails, as on a full disk.
        let output = folder.output_after("trap '' XFSZ && ulimit -f 0", line);
        assert_eq!(output.status.code(), Some(1), "{line}: {output:?}");
        assert_eq!(folder.files(), before, "{line}");
    }
}

#[cfg(unix)]
#[test]
fn the_episode_log_may_be_a_pipe() {
    let printed = Folder::new().stdout("run corridor --ticks 50 --episode-log /dev/stdout");
    assert!(printed.starts_with("tick,agent,") && printed.contains(",ended,"), "{printed}");
}

#[cfg(unix)]
#[test]
fn ctrl_c_prints_the_report_so_far() {
    use std::process::{Command, Stdio};
    let folder = Folder::new();
    let line = "run corridor --agents 2 --ticks 3000 --realtime --episode-log log.csv --json";
    let mut child = folder.command(line).stdout(Stdio::piped()).spawn().unwrap();
    let rows =
        || std::fs::read_to_string(folder.path("log.csv")).map_or(0, |it| it.lines().count());
    while rows() < 2 && child.try_wait().unwrap().is_none() {
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    let signal = format!("kill -INT {}", child.id());
    assert!(Command::new("sh").args(["-c", &signal]).status().unwrap().success());
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(130));
    let report: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(report["stopped_early"], true);
    assert!((7.0..3000.0).contains(&number(&report["ticks"])));
    assert_eq!(report["episodes"], rows() - 1);
}
