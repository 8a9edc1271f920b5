//! The command's flags, JSON keys and CSV columns in release 0.1.0. More may come; none may go.

use crate::support::{BALANCE_MODEL, Folder, text};
use serde_json::Value;
use std::collections::BTreeSet;

/// The lines of a stored list, without its comments.
fn entries(list: &str) -> Vec<&str> {
    let lines = list.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let entries: Vec<_> = lines.collect();
    assert!(!entries.is_empty());
    entries
}

/// `--help` ends the command once all before it has been parsed, so nothing is run.
fn refusal(folder: &Folder, line: &str) -> Option<String> {
    let output = folder.output(&format!("{line} --help"));
    if output.status.success() { None } else { Some(text(&output.stderr)) }
}

#[test]
fn every_released_flag_is_accepted() {
    let folder = Folder::new();
    for wrong in ["run --no-such-flag", "run --agents many", "eval --format yaml", "walk"] {
        assert!(refusal(&folder, wrong).is_some(), "`--help` hides the mistake in `{wrong}`");
    }
    let mut refused = Vec::new();
    for line in entries(include_str!("../samples/flags.txt")) {
        if line.contains("--mlagents") && !cfg!(feature = "mlagents") {
            continue;
        }
        if let Some(message) = refusal(&folder, line) {
            refused.push(format!("throng {line}\n{message}"));
        }
    }
    assert!(refused.is_empty(), "{}", refused.join("\n"));
}

/// Adds a line such as `run.score.wins: integer` for each value below `path`.
fn describe(path: &str, value: &Value, lines: &mut BTreeSet<String>) {
    let kind = match value {
        Value::Object(object) => {
            for (key, item) in object {
                describe(&format!("{path}.{key}"), item, lines);
            }
            return;
        }
        Value::Array(items) => {
            for item in items {
                describe(&format!("{path}[]"), item, lines);
            }
            return;
        }
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "float",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
    };
    lines.insert(format!("{path}: {kind}"));
}

#[test]
fn every_released_json_key_is_printed_with_its_type() {
    let folder = Folder::new();
    folder.write("model.onnx", BALANCE_MODEL);
    folder.write("inputs.json", r#"{"inputs": {"obs_0": [[0, 0, 0, 0, 0, 0, 0, 0]]}}"#);
    let commands = [
        ("run", "skirmish --ticks 30 --set episode_ticks=10 --json"),
        ("eval", "balance scripted --agents 2 --set episode_ticks=10 --json"),
        ("profile", "model.onnx --batch 1 --json"),
        ("infer", "model.onnx --inputs inputs.json"),
    ];
    let mut printed = BTreeSet::new();
    for (command, arguments) in commands {
        describe(command, &folder.json(&format!("{command} {arguments}")), &mut printed);
    }
    let mut missing = entries(include_str!("../samples/json_keys.txt"));
    missing.retain(|line| !printed.contains(*line));
    assert!(missing.is_empty(), "no longer printed: {missing:#?}");
}

#[test]
fn the_released_csv_columns_keep_their_places() {
    let assert_starts_with = |csv: &str, released: &str| {
        let header = csv.lines().next().unwrap();
        assert!(format!("{header},").starts_with(&format!("{released},")), "it is now {header}");
    };
    let folder = Folder::new();
    assert_starts_with(
        &folder.stdout("eval balance scripted --agents 2 --set episode_ticks=10 --csv"),
        "model,model_hash,seed,episodes,mean_reward,standard_error,mean_group_reward,mean_length,\
         ended,interrupted,wins,faults,action_checksum,error",
    );
    folder.run("balance --agents 2 --ticks 2 --episode-log log.csv");
    assert_starts_with(
        &folder.read("log.csv"),
        "tick,agent,episode,team,reward,group_reward,length,outcome,won",
    );
}
