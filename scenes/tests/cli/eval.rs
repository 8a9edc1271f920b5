//! `throng eval`.

use crate::support::*;
use serde_json::Value;

fn rows(json_lines: &str) -> Vec<Value> {
    json_lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn it_scores_exactly_each_agents_first_episodes() {
    let (folder, scene) = (Folder::new(), "corridor --agents 6 --set episode_ticks=30");
    let row = folder.json(&format!("eval {scene} random --seeds 4 --episodes-per-agent 5 --json"));
    folder.run(&format!("{scene} --policy random --seed 4 --episode-log log.csv"));
    let log = folder.read("log.csv");
    let episodes = log.lines().skip(1).map(|row| Vec::from_iter(row.split(',')));
    let first: Vec<_> = episodes.filter(|row| row[2].parse::<u32>().unwrap() < 5).collect();
    let column = |index: usize| first.iter().map(move |row| row[index].parse::<f64>().unwrap());
    let mean = column(4).sum::<f64>() / 30.0;
    let variance = column(4).map(|reward| (reward - mean).powi(2)).sum::<f64>() / 29.0;
    let ended = first.iter().filter(|row| row[7] == "ended").count() as f64;
    assert!(0.0 < ended && ended < 30.0);
    for (key, expected) in [
        ("episodes", 30.0),
        ("mean_reward", mean),
        ("standard_error", (variance / 30.0).sqrt()),
        ("mean_length", column(6).sum::<f64>() / 30.0),
        ("ended", ended),
        ("interrupted", 30.0 - ended),
        ("wins", column(8).sum()),
        ("faults", 0.0),
    ] {
        assert!((number(&row[key]) - expected).abs() < 1e-6, "{key}: {row}");
    }
}

#[test]
fn every_scene_gives_the_same_rows_in_order_however_many_run_at_once() {
    for scene in crate::determinism::SCENES {
        let line = format!(
            "eval {scene} random scripted --agents 14 --set episode_ticks=60 --seeds 3,1 \
             --episodes-per-agent 2 --json"
        );
        let [serial, parallel] =
            [1, 3].map(|jobs| Folder::new().stdout(&format!("{line} --jobs {jobs}")));
        assert_eq!(serial, parallel);
        let rows = rows(&serial);
        let runs =
            Vec::from_iter(rows.iter().map(|row| format!("{} {}", row["model"], row["seed"])));
        assert_eq!(runs, [r#""random" 3"#, r#""random" 1"#, r#""scripted" 3"#, r#""scripted" 1"#]);
        // The opponent's six agents are not scored.
        let episodes = if scene == "skirmish" { 16 } else { 28 };
        assert!(rows.iter().all(|row| row["episodes"] == episodes), "{serial}");
    }
}

#[test]
fn an_episode_starts_the_same_whatever_came_before() {
    // With a decision on every tick, a ball that has no speed is one that has just been placed.
    let starts = |turn: f32| {
        let mut scene = scene("balance", 1, 600);
        (scene.options.period, scene.options.latency) = (Some(1), 0.into());
        let rows = rows_seen(&scene, move |decision| decision.continuous.fill(turn));
        Vec::from_iter(rows.into_iter().enumerate().filter(|(_, (row, _))| row[5..] == [0.0; 3]))
    };
    let (fast, slow) = (starts(1.0), starts(-0.1));
    assert!(fast[0].1 != fast[1].1 && fast[2].0 != slow[2].0);
    assert!((0..3).all(|episode| fast[episode].1 == slow[episode].1));
}

#[test]
fn it_goes_on_past_a_bad_file_and_then_fails() {
    let folder = Folder::new();
    let mut changed = BALANCE_MODEL.to_vec();
    // A tensor's values follow its name, after a tag and a length of two bytes.
    let first_weight = changed.windows(8).position(|bytes| bytes == b".weightJ").unwrap() + 10;
    changed[first_weight] ^= 1;
    folder.write("a.onnx", BALANCE_MODEL).write("b.onnx", BALANCE_MODEL).write("c.onnx", changed);
    folder.write("cut.onnx", &BALANCE_MODEL[..999]);
    let line =
        "eval balance a.onnx cut.onnx b.onnx c.onnx --agents 4 --set episode_ticks=50 --json";
    let output = folder.output(line);
    assert_eq!(output.status.code(), Some(1));
    let message = text(&output.stderr);
    assert!(message.contains("1 of 4 runs failed") && message.contains("cut.onnx"), "{message}");
    let [a, cut, b, c] = &rows(&text(&output.stdout))[..] else { panic!("{output:?}") };
    assert!(cut["error"].as_str().unwrap().contains("truncated") && cut["mean_reward"].is_null());
    assert!([a, b, c].iter().all(|row| row["error"].is_null() && row["wins"] == 4));
    assert!(a["model_hash"] == b["model_hash"] && a["model_hash"] != c["model_hash"]);
}

#[test]
fn the_table_and_the_csv_have_the_same_figures_and_names_stay_text() {
    let folder = Folder::new();
    folder.write("=1+1,x.onnx", BALANCE_MODEL);
    let line = "eval balance =1+1,x.onnx --agents 3 --set episode_ticks=50 --seeds 8";
    let json = folder.json(&format!("{line} --format json"));
    let hash = json["model_hash"].as_str().unwrap();
    let table = folder.stdout(line);
    let cells = Vec::from_iter(table.lines().nth(1).unwrap().split_whitespace());
    let figures = ["8", "3", "1.000", "0.000", "0.000", "50.000", "0", "3", "3", "0"];
    assert_eq!((&cells[..2], &cells[2..]), (&["=1+1,x.onnx", hash][..], &figures[..]));
    let csv = folder.stdout(&format!("{line} --csv"));
    let (header, row) = csv.split_once('\n').unwrap();
    assert!(header.split(',').eq(json.as_object().unwrap().keys()));
    assert!(
        row.starts_with(&format!("\"'=1+1,x.onnx\",{hash},8,3,1.0,0.0,0.0,50.0,0,3,3,0,")),
        "{row}"
    );
}

#[test]
fn what_cannot_be_fair_or_cannot_finish_is_refused() {
    let folder = Folder::new();
    folder.refuses("eval balance default --latency ready", &["fixed latency"]);
    folder.refuses("eval balance default --latency 9", &["above the period"]);
    folder.refuses("eval balance default --episodes-per-agent 0", &["1 to 1000000"]);
    let output = folder.output("eval balance default --agents 2 --max-ticks 50");
    assert!(!output.status.success());
    assert!(text(&output.stderr).contains("only 0 of 2 episodes finished within the limit of 50"));
}
