//! `corridor` against the contract of Unity's Basic.

use crate::support::*;

#[test]
fn the_script_earns_the_best_score_at_any_latency_and_random_does_not() {
    for timing in ["--latency 0", "--latency 1", "--latency 4", "--period 3", "--max-decisions 7"] {
        let report = run(&format!("corridor --policy scripted --ticks 200 {timing}"));
        assert!((reward(&report) - 0.93).abs() < 1e-6 && win_rate(&report) == 1.0, "{timing}");
    }
    let random = run("corridor --policy random");
    // A fair walk from 10 meets 17 before 7 three times in ten.
    assert!(reward(&random) < 0.2 && (win_rate(&random) - 0.3).abs() < 0.05, "{random}");
}

#[test]
fn the_trained_policy_earns_the_best_score() {
    assert!((reward(&run("corridor --greedy --ticks 200")) - 0.93).abs() < 1e-6);
    assert!(reward(&run("corridor --ticks 200")) > 0.92);
}

#[test]
fn the_row_is_the_one_hot_position_and_each_action_is_carried_out_once() {
    for (choice, cells) in [(1, [19, 0, 1]), (2, [0, 19, 18])] {
        let mut scene = scene("corridor", 1, 60);
        scene.options.latency = 2.into();
        for (key, cell) in ["start", "small_goal", "large_goal"].into_iter().zip(cells) {
            scene.set(key, &cell.to_string()).unwrap();
        }
        let rows = rows_seen(&scene, move |decision| decision.discrete[0] = choice);
        for (step, (row, mask)) in rows[..18].iter().enumerate() {
            let mut expected = [0.0; 20];
            expected[if choice == 1 { 19 - step } else { step }] = 1.0;
            assert_eq!((&row[..], &mask[..]), (&expected[..], &[true; 3][..]));
        }
    }
}

#[test]
fn going_left_earns_the_small_goal_and_staying_is_cut_off() {
    let mut scene = scene("corridor", 3, 45);
    scene.set("episode_ticks", "40").unwrap();
    scene.set("start_delay", "0").unwrap();
    let [stay, left] = [0, 1].map(|choice| {
        driven_by(&scene, move |decision| decision.discrete[0] = choice).run(|_| {}).score
    });
    assert!((left.mean_reward.unwrap() - 0.07).abs() < 1e-6 && left.ended > 0 && left.wins == 0);
    assert!((stay.mean_reward.unwrap() + 0.4).abs() < 1e-6 && stay.interrupted == 3);
}

#[test]
#[ignore = "needs THRONG_SHARED"]
fn unitys_policy_earns_unitys_benchmark() {
    let folder = Folder::with_shared_policy("unity_Basic");
    for latency in [0, 1] {
        let report =
            folder.run(&format!("corridor --policy model.onnx --greedy --latency {latency}"));
        assert!((reward(&report) - 0.93).abs() < 1e-6, "{report}");
    }
}
