//! `recall`: the script and the trained policy get it right, and nothing does without memory.

use crate::support::*;
use throng::policies::Decision;

#[test]
fn the_script_picks_the_right_goal_at_any_timing_and_random_does_not() {
    for timing in ["", "--latency 0", "--latency 5", "--period 1", "--max-decisions 15"] {
        let report = run(&format!("recall --policy scripted --ticks 300 {timing}"));
        assert!(win_rate(&report) > 0.99 && reward(&report) > 1.0, "{timing}: {report}");
    }
    let random = run("recall --policy random");
    assert!(win_rate(&random) < 0.55 && reward(&random) < 0.0, "{random}");
}

#[test]
fn the_trained_policy_remembers_the_cue() {
    let report = run("recall --ticks 300");
    assert!(win_rate(&report) >= 0.9, "{report}");
}

/// Heads for the cue's goal while it can see the cue, and after that for the nearest goal. If it
/// could move by even one step in sight of the cue, its position would be its memory.
fn use_position_as_memory(decision: &mut Decision) {
    let things: Vec<_> = decision.observation[..18].chunks(6).collect();
    let cue = things.iter().find(|thing| thing[4..].contains(&1.0));
    let is_wanted =
        |goal: &&&[f32]| cue.map_or(goal[2..4] != [0.0; 2], |cue| goal[2..4] == cue[4..]);
    let [x, y, ..] = **things.iter().find(is_wanted).unwrap() else { unreachable!() };
    decision.discrete[0] =
        if x.abs() > y.abs() { 1 + u32::from(x > 0.0) } else { 3 + u32::from(y > 0.0) };
}

#[test]
fn a_policy_without_memory_is_right_half_the_time() {
    for latency in [0, 1, 5] {
        let mut scene = scene("recall", 100, 1000);
        scene.options.latency = latency.into();
        scene.set("wait_decisions", "0").unwrap();
        let score = driven_by(&scene, use_position_as_memory).run(|_| {}).score;
        assert!(score.ended > 2000, "{score:?}");
        assert!((score.wins as f64 / score.ended as f64 - 0.5).abs() < 0.04, "{score:?}");
    }
}

#[test]
fn an_agent_sees_only_its_own_room_and_the_cue_only_at_first() {
    let mut scene = scene("recall", 8, 31);
    scene.set("cue_decisions", "3").unwrap();
    let rows = rows_seen(&scene, |_| {});
    assert_eq!(rows.len(), 8 * 6);
    for (index, (row, _)) in rows.iter().enumerate() {
        let count = |tag: usize| row[..18].chunks(6).map(|thing| thing[2 + tag]).sum::<f32>();
        assert_eq!([count(0), count(1), count(2) + count(3)], [1.0, 1.0, f32::from(index / 8 < 3)]);
    }
}
