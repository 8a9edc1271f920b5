//! `skirmish`: its teams, its rewards, and that its rows and masks describe the fight.

use crate::support::*;
use throng::policies::Decision;

#[test]
fn the_script_beats_random_from_either_side_and_is_even_with_itself() {
    let play = |policies| run(&format!("skirmish --agents 70 --ticks 1500 {policies}"));
    let [stronger, even, weaker] = ["--opponent random", "", "--policy random"].map(play);
    assert!(win_rate(&stronger) > 0.95 && win_rate(&weaker) < 0.05, "{stronger} {weaker}");
    assert!((0.25..0.75).contains(&win_rate(&even)), "{even}");
    assert!(reward(&stronger) > reward(&even) && reward(&even) > reward(&weaker) + 0.3);
    let group = |side| number(&even[side]["mean_group_reward"]);
    assert!((group("score") + group("opponent_score")).abs() < 1e-9);
}

#[test]
fn seven_agents_are_four_against_three_who_finish_together() {
    let folder = Folder::new();
    let report = folder.run("skirmish --ticks 1000 --opponent random --episode-log log.csv");
    assert!(report["agents"] == 7 && report["max_decisions_in_a_tick"] == 7);
    let log = folder.read("log.csv");
    let rows: Vec<Vec<_>> = log.lines().skip(1).map(|row| row.split(',').collect()).collect();
    assert!(rows.len() >= 14 && rows.len().is_multiple_of(7));
    for bout in rows.chunks(7) {
        assert!(bout.iter().all(|row| (row[0], row[2]) == (bout[0][0], bout[0][2])));
        let results = Vec::from_iter(bout.iter().map(|row| [row[3], row[5], row[8]]));
        let (won, lost) = (["0", "1.0", "1"], ["1", "-1.0", "0"]);
        assert_eq!(results, [won, lost, won, lost, won, lost, won]);
    }
}

#[test]
fn any_number_of_agents_can_play() {
    for agents in [1, 2, 8, 15] {
        let report = run(&format!("skirmish --agents {agents} --ticks 702"));
        assert!(report["agents"] == agents && number(&report["episodes"]) >= f64::from(agents));
    }
}

/// Takes the last choice that is allowed, or a random step.
fn brawl(decision: &mut Decision) {
    let step = 1 + decision.draws.index(4);
    let choice = (5..10).chain([step, 0]).find(|&choice| decision.mask[choice]);
    decision.discrete[0] = choice.unwrap() as u32;
}

#[test]
fn the_map_the_list_and_the_mask_tell_one_story() {
    let rows = rows_seen(&scene("skirmish", 140, 700), brawl);
    let map = |row: &[f32], channel: i32, [right, ahead]: [i32; 2]| {
        row[(channel * 121 + (ahead + 5) * 11 + right + 5) as usize]
    };
    for (row, mask) in &rows {
        assert_eq!((row.len(), mask.len()), (1000, 10));
        let fighters: Vec<_> = row[743..995].chunks(36).collect();
        let (me, has_ammo) = (fighters[0], fighters[0][8] > 0.0);
        assert!(me[..2] == [1.0, 0.0] && me[2] > 0.0, "the fallen do not decide");
        for fighter in fighters.iter().filter(|fighter| fighter[0] == 1.0) {
            let offset = [fighter[3], fighter[4]].map(|boards| (boards * 12.0).round() as i32);
            if offset.iter().all(|cells| cells.abs() <= 5) {
                assert_eq!(map(row, 1 + fighter[1] as i32, offset), fighter[2]);
            }
        }
        for (choice, step) in (1..).zip([[0, 1], [1, 0], [0, -1], [-1, 0]]) {
            assert_eq!(mask[choice], (0..3).all(|channel| map(row, channel, step) == 0.0));
        }
        for (choice, other) in (5..9).zip(&fighters[1..]) {
            assert_eq!(mask[choice], has_ammo && other[1] == 1.0 && other[10] == 1.0);
        }
        assert!(mask[0] && mask[9] == (me[8] < 1.0));
        assert_eq!(row[742] == 1.0, map(row, 5, [0, 0]) > 0.0);
    }
    let varying = (0..1000).filter(|&at| rows.iter().any(|(row, _)| row[at] != rows[0].0[at]));
    assert!(varying.count() > 800, "few columns are padding");
}

#[test]
#[ignore = "needs THRONG_SHARED"]
fn a_wide_ml_agents_model_plays_either_team() {
    let folder = Folder::with_shared_policy("random_wide1000");
    let [first, second] =
        ["policy", "opponent"].map(|side| folder.run(&format!("skirmish --{side} model.onnx")));
    assert!(win_rate(&first) < 0.2 && win_rate(&second) > 0.8, "{first} {second}");
}
