//! Bad input on the command line gives a message with the cause, and never a panic.

use crate::support::*;

#[test]
fn a_missing_truncated_or_foreign_model_is_named_by_every_command() {
    let folder = Folder::new();
    folder.write("cut.onnx", &BALANCE_MODEL[..BALANCE_MODEL.len() / 2]).write("empty.onnx", "");
    folder.write("lfs.onnx", "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n");
    folder.write("cases.json", r#"{"inputs": {"obs_0": [[0]]}, "outputs": {"out": [[0]]}}"#);
    let models = [
        ("missing.onnx", "cannot read"),
        ("cut.onnx", "truncated"),
        ("empty.onnx", "empty"),
        ("lfs.onnx", "Git LFS"),
    ];
    for (model, cause) in models {
        for command in [
            "run balance --policy",
            "run skirmish --opponent",
            "inspect",
            "profile",
            "infer --inputs cases.json",
            "check --cases cases.json",
        ] {
            folder.refuses(&format!("{command} {model}"), &[model, cause]);
        }
    }
}

#[test]
fn a_model_of_the_wrong_width_gives_both_shapes() {
    let folder = Folder::new();
    folder.write("model.onnx", BALANCE_MODEL);
    folder.refuses("run corridor --policy model.onnx", &["model.onnx", "[8]", "`position` [20]"]);
    folder.refuses("run skirmish --opponent model.onnx", &["model.onnx", "[8]", "[743]", "[257]"]);
}

#[test]
fn a_misspelt_name_gives_the_nearest() {
    let folder = Folder::new();
    folder.refuses("run balanse", &["unknown scene `balanse`", "did you mean `balance`"]);
    folder.refuses("scenes coridor", &["did you mean `corridor`"]);
    folder.refuses("run zzz", &["`balance`", "`skirmish`"]);
    folder.refuses("run absent.ron", &["absent.ron", "cannot read"]);
    folder.refuses("run balance --policy scriptd", &["did you mean `scripted`"]);
    folder.refuses("run balance --set gravty=1", &["`gravty`", "did you mean `gravity`"]);
}

#[test]
fn nonsense_is_refused_with_the_limit() {
    let folder = Folder::new();
    for (arguments, limit) in [
        ("balance --agents 0", "1 to 20000000"),
        ("balance --agents 1000000000", "1 to 20000000"),
        ("balance --agents 1.000", "whole number"),
        ("skirmish --agents 2e6", "limit of 1000000"),
        ("balance --ticks -5", "1 to 1000000000000"),
        ("balance --period 0", "1 to 3600"),
        ("balance --threads 9999", "0 to 255"),
        ("balance --latency soon", "0 to 255, nor `ready`"),
        ("balance --latency 6", "above the period of 5"),
        ("balance --max-decisions 0", "1 to 20000000"),
        ("balance --budget-us 0", "1 to 60000000"),
        ("balance --opponent random", "no second team"),
        ("balance --set gravity", "KEY=VALUE"),
        ("balance --set gravity=NaN", "0 to 1000"),
        ("balance --set gravity.x=1", "0 to 1000"),
        ("balance --set gravity=1,episode_ticks:5", "cannot set `gravity`"),
        ("balance --set episode_ticks=2.5", "whole number"),
        ("corridor --set start=17", "must differ"),
    ] {
        folder.refuses(&format!("run {arguments}"), &[limit]);
    }
}

/// Raises the limit on memory in steps until a command succeeds, and returns the refusals before it.
#[cfg(target_os = "linux")]
#[track_caller]
fn refusals_for_memory(folder: &Folder, line: &str, step_mebibytes: usize) -> String {
    let mut refusals = String::new();
    for limit in (0..1000).step_by(step_mebibytes) {
        let output = folder.output_within(limit, line);
        let message = text(&output.stderr);
        if output.status.success() {
            assert!(!message.contains("did not join"), "{line}, in {limit} MiB: {message}");
            return refusals;
        }
        assert_eq!(output.status.code(), Some(1), "{line}, in {limit} MiB: {message}");
        assert!(message.contains("the system refused the memory"), "{line}: {message}");
        refusals += &message;
    }
    panic!("{line} never succeeds: {refusals}");
}

#[cfg(target_os = "linux")]
#[test]
fn a_scene_that_does_not_fit_in_memory_says_what_it_was_allocating() {
    for (scene, purposes) in [
        ("balance --agents 200000", &["agent state", "the entities of 200000 agents"][..]),
        ("corridor --agents 100000", &["the entities of 100000 agents"]),
        ("recall --agents 20000", &["the sensors' index", "the entities of 60000 goals and cues"]),
        ("skirmish --agents 50000", &["7143 bouts", "the entities of 50000 agents"]),
        // A whole generation dies on the second tick.
        ("forage --agents 20000 --set episode_ticks=1", &["the sensors' index", "the births of"]),
    ] {
        let line = format!("run {scene} --policy scripted --ticks 3 --threads 0");
        let refusals = refusals_for_memory(&Folder::new(), &line, 2);
        for purpose in purposes {
            assert!(refusals.contains(purpose), "{scene}: no `{purpose}` in: {refusals}");
        }
    }
}

#[cfg(target_os = "linux")]
#[test]
fn the_default_workers_leave_room_for_the_run() {
    for limit in (8..200).step_by(4) {
        let output = Folder::new().output_within(limit, "run balance --agents 10 --ticks 3");
        let message = text(&output.stderr);
        assert!(output.status.success(), "in {limit} MiB: {message}");
        assert!(message.is_empty() || message.contains("the system refused"), "{message}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn workers_evaluations_and_batches_that_do_not_fit_in_memory_are_errors() {
    let folder = Folder::new();
    folder.write("model.onnx", BALANCE_MODEL);
    for (line, purpose) in [
        ("run balance --ticks 3 --threads 8", "the stacks and heaps of 8 workers"),
        (
            "eval balance scripted random --jobs 2 --agents 200000 --set episode_ticks=2",
            "the entities of 200000 agents",
        ),
        ("profile model.onnx --batch 500000", "a batch of 500000 rows"),
    ] {
        let refusals = refusals_for_memory(&folder, line, 2);
        assert!(refusals.contains(purpose), "{line}: no `{purpose}` in: {refusals}");
    }
}
