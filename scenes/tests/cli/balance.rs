//! The scores of `balance`, with its own policies and with Unity's.

use crate::support::*;

#[test]
fn the_default_and_scripted_policies_keep_the_ball_up_and_random_drops_it() {
    let play = |policy| run(&format!("balance --agents 64 --ticks 5100 --policy {policy}"));
    for policy in ["default", "default --greedy", "scripted"] {
        let report = play(policy);
        assert!((99.0..=100.2).contains(&reward(&report)), "{policy}: {report}");
        assert_eq!(win_rate(&report), 1.0, "{policy}");
    }
    let random = play("random");
    assert!(reward(&random) < 2.0 && win_rate(&random) == 0.0, "{random}");
}

#[test]
fn a_full_episode_scores_100_at_any_period() {
    for period in [1, 3] {
        let report = run(&format!("balance --agents 8 --ticks 5001 --period {period}"));
        assert_eq!(report["episodes"], 8);
        assert!((reward(&report) - 100.0).abs() < 1e-3, "{report}");
    }
}

#[test]
fn a_drop_costs_1_in_place_of_that_ticks_reward() {
    let score = &run("balance --agents 16 --ticks 400 --policy random")["score"];
    let expected = 0.02 * (number(&score["mean_length"]) - 1.0) - 1.0;
    assert!((number(&score["mean_reward"]) - expected).abs() < 1e-5, "{score}");
}

#[test]
#[ignore = "needs THRONG_SHARED"]
fn unitys_policy_reaches_unitys_benchmark() {
    let folder = Folder::with_shared_policy("unity_3DBall");
    let play = |more| reward(&folder.run(&format!("balance --agents 1000 --ticks 5100 {more}")));
    for (more, lowest, highest) in [
        ("--policy model.onnx --greedy --latency 0", 99.0, 100.2),
        ("--policy model.onnx --greedy --latency 1", 99.0, 100.2),
        ("--policy model.onnx --latency 0", 95.0, 100.2),
        ("--policy random --latency 0", -1.0, 2.0),
    ] {
        let reward = play(more);
        assert!((lowest..=highest).contains(&reward), "{more}: {reward}");
    }
}

#[test]
#[ignore = "needs THRONG_SHARED"]
fn unitys_policy_drives_100000_agents() {
    let folder = Folder::with_shared_policy("unity_3DBall");
    let report = folder.run("balance --policy model.onnx --agents 100000 --latency 1 --ticks 151");
    assert_eq!(report["decisions"], 3_000_000);
    // By then, random actions have dropped most balls.
    assert!(number(&report["episodes"]) < 2000.0, "{report}");
}
