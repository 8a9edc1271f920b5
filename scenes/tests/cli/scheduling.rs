//! Each scheduling flag, and its key in a scene file.

use crate::support::*;
use serde_json::Value;

/// The reports of 1,000 agents over 21 ticks, first with the flags and then with the keys.
fn both_ways(flags: &str, keys: &str) -> [Value; 2] {
    let folder = Folder::new();
    let file = format!(r#"(version: 1, scene: "balance", agents: 1000, ticks: 21, {keys})"#);
    folder.write("scene.ron", file);
    [folder.run(&format!("balance --agents 1000 --ticks 21 {flags}")), folder.run("scene.ron")]
}

/// The report of options that do not depend on the clock, and so give one result both ways.
#[track_caller]
fn repeatable(flags: &str, keys: &str) -> Value {
    let [by_flag, by_key] = both_ways(flags, keys);
    for key in ["action_checksum", "decisions", "threads", "kernel", "seed"] {
        assert_eq!(by_flag[key], by_key[key], "{flags}: {key}");
    }
    by_flag
}

#[test]
fn agents_are_staggered_unless_aligned() {
    assert_eq!(repeatable("", "")["max_decisions_in_a_tick"], 200);
    let aligned = repeatable("--aligned", "aligned: true");
    assert!(aligned["max_decisions_in_a_tick"] == 1000 && aligned["decisions"] == 4000);
}

#[test]
fn the_period_sets_how_often_agents_decide() {
    assert_eq!(repeatable("--period 2", "period: 2")["decisions"], 10_000);
}

#[test]
fn latency_seed_policy_and_greedy_each_change_the_actions() {
    let options = [
        ("", ""),
        ("--latency 0", "latency: 0"),
        ("--latency 3", "latency: 3"),
        ("--seed 18446744073709551615", "seed: 18446744073709551615"),
        ("--policy scripted", r#"policy: "scripted""#),
        ("--greedy", "greedy: true"),
    ];
    let checksums = options.map(|(flag, key)| repeatable(flag, key)["action_checksum"].to_string());
    assert_eq!(std::collections::BTreeSet::from(checksums).len(), options.len());
}

#[test]
fn threads_counts_the_workers() {
    assert_eq!(repeatable("--threads 0", "threads: 0")["threads"], 0);
    assert_eq!(repeatable("--threads 3", "threads: 3")["threads"], 3);
}

#[test]
fn a_cap_holds_and_serves_everyone_in_turn() {
    let report = repeatable("--max-decisions 100 --aligned", "max_decisions: 100, aligned: true");
    assert!(report["max_decisions_in_a_tick"] == 100 && report["max_wait_ticks"] == 9, "{report}");
}

#[test]
fn a_budget_that_nothing_fits_in_leaves_a_backlog_and_still_makes_progress() {
    for report in both_ways("--budget-us 1 --threads 0", "budget_us: 1, threads: 0") {
        assert!((20.0..2000.0).contains(&number(&report["decisions"])), "{report}");
        assert!(number(&report["max_wait_ticks"]) > 0.0, "{report}");
    }
}

#[test]
fn when_ready_lands_actions_and_is_never_late() {
    for threads in [0, 1] {
        let flags = format!("--latency ready --realtime --threads {threads}");
        let keys = format!(r#"latency: "ready", realtime: true, threads: {threads}"#);
        for report in both_ways(&flags, &keys) {
            assert_ne!(report["action_checksum"], "0000000000000000");
            assert_eq!(report["late_batches"], 0);
        }
    }
}

#[test]
fn lockstep_uses_an_exact_kernel_and_refuses_the_clock() {
    let kernel = throng::policies::Kernel::best().lockstep().name();
    assert_eq!(repeatable("--lockstep", "lockstep: true")["kernel"], kernel);
    let folder = Folder::new();
    folder.write("exact.ron", r#"(version: 1, scene: "balance", lockstep: true)"#);
    folder.write("ready.ron", r#"(version: 1, scene: "balance", latency: ready)"#);
    folder.refuses("run balance --lockstep --budget-us 500", &["lockstep", "time budget"]);
    folder.refuses("run exact.ron --latency ready", &["lockstep", "when ready"]);
    folder.refuses("run ready.ron --lockstep", &["lockstep", "when ready"]);
}

#[test]
fn every_kernel_that_fuses_plays_the_same_game() {
    let folder = Folder::new();
    for scene in ["balance", "corridor", "forage", "recall"] {
        for precision in ["f32", "int16"] {
            let flags = format!("{scene} --agents 37 --ticks 30 --precision {precision}");
            let expected = folder.run(&format!("{flags} --lockstep"));
            for kernel in throng::policies::Kernel::available() {
                let report = folder.run(&format!("{flags} --kernel {}", kernel.name()));
                assert_eq!(report["kernel"], kernel.name());
                if kernel.lockstep() == kernel {
                    assert_eq!(report["action_checksum"], expected["action_checksum"], "{flags}");
                }
            }
        }
    }
}

#[test]
fn the_kernel_flag_reaches_the_model() {
    let portable = Folder::new().run("balance --agents 100 --ticks 21 --kernel portable");
    let exact = Folder::new().run("balance --agents 100 --ticks 21 --kernel exact");
    let portable_fuses = cfg!(any(target_arch = "aarch64", target_feature = "fma"));
    assert_eq!(portable["action_checksum"] == exact["action_checksum"], portable_fuses);
    for command in ["run", "eval"] {
        let line = format!("{command} balance --kernel portabel");
        Folder::new().refuses(&line, &["did you mean `portable`"]);
    }
}

#[test]
fn realtime_takes_at_least_the_games_time_and_changes_nothing_else() {
    for report in both_ways("--realtime", "realtime: true") {
        assert!(number(&report["seconds"]) >= 20.0 * 0.02);
        assert_eq!(report["action_checksum"], checksum("balance --ticks 21"));
    }
}

#[test]
fn flags_override_the_file() {
    let folder = Folder::new();
    folder.write("scene.ron", r#"(version: 1, scene: "balance", aligned: true, period: 2)"#);
    let report = folder.run("scene.ron --aligned=false --period 5 --ticks 21");
    assert_eq!(report["action_checksum"], checksum("balance --ticks 21"));
}
