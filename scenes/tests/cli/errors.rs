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
