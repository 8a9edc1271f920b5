//! Recording `.demo` files, reading them back, and comparing two.

use crate::support::{Folder, rows_seen, scene};
use std::path::Path;
use throng::training::{Demo, DemoRecorder};
use throng::{Engine, Outcome};
use throng_scenes::{PolicyChoice, Simulation};

const SAMPLE: &[u8] = include_bytes!("../samples/version_1.demo");

fn episodes(demo: &Demo) -> Vec<&[throng::training::DemoStep]> {
    demo.steps().split_inclusive(|step| step.outcome.is_some()).collect()
}

#[test]
fn a_recording_holds_each_episode_whole_with_the_action_for_each_row() {
    let folder = Folder::new();
    let report = folder.run("corridor --agents 5 --ticks 96 --policy scripted --record a.demo");
    let demo = Demo::open(folder.path("a.demo")).unwrap();
    assert_eq!((demo.behavior(), demo.spec().actions().branches()), ("Corridor", &[3][..]));
    let (ended, cut): (Vec<_>, Vec<_>) = episodes(&demo)
        .into_iter()
        .partition(|it| it.last().unwrap().outcome == Some(Outcome::Ended));
    assert_eq!(report["episodes"], ended.len());
    assert!((1..=5).contains(&cut.len()));
    for episode in ended {
        let cells = episode.iter().map(|step| step.observation.iter().position(|&it| it == 1.0));
        assert!(cells.eq((10..=17).map(Some)));
        assert!(episode.iter().all(|step| step.discrete == [2]));
        assert!((episode.iter().map(|step| step.reward).sum::<f32>() - 0.93).abs() < 1e-5);
    }
}

#[test]
fn a_recording_holds_the_rows_and_masks_that_the_policy_saw() {
    let (folder, skirmish) = (Folder::new(), scene("skirmish", 2, 60));
    let first_allowed = |decision: &mut throng::policies::Decision| {
        decision.discrete[0] = decision.mask.iter().position(|&it| it).unwrap() as u32;
    };
    let mut simulation = crate::support::driven_by(&skirmish, first_allowed);
    let recorder = DemoRecorder::create(folder.path("a.demo"), "Skirmish").unwrap();
    simulation.world_mut().resource_mut::<Engine>().attach_recorder(recorder).unwrap();
    simulation.run(|_| {});
    drop(simulation);
    let demo = Demo::open(folder.path("a.demo")).unwrap();
    let recorded = demo.steps().iter().map(|step| (step.observation.clone(), step.mask.clone()));
    assert_eq!(Vec::from_iter(recorded), rows_seen(&skirmish, first_allowed));
}

#[test]
fn the_file_is_whole_after_every_tick() {
    let (folder, mut forage) = (Folder::new(), scene("forage", 6, 1));
    forage.set("episode_ticks", "40").unwrap();
    forage.options.policy = PolicyChoice::Scripted;
    let mut simulation = Simulation::new(&forage).unwrap();
    let recorder = DemoRecorder::create(folder.path("a.demo"), "Forage").unwrap();
    simulation.world_mut().resource_mut::<Engine>().attach_recorder(recorder).unwrap();
    (0..12).for_each(|_| simulation.tick());
    let mut earlier = Vec::new();
    for _ in 0..100 {
        simulation.tick();
        let demo = Demo::open(folder.path("a.demo")).unwrap();
        assert!(demo.missing_steps() == 0 && demo.steps().starts_with(&earlier));
        earlier = demo.steps().to_vec();
    }
    assert!(earlier.iter().filter(|step| step.outcome.is_some()).count() >= 12);
}

#[test]
fn a_version_1_file_opens_and_no_damage_panics() {
    let demo = Demo::from_bytes(SAMPLE).unwrap();
    assert_eq!((demo.steps().len(), episodes(&demo)[0].len()), (12, 8));
    assert_eq!(demo.steps()[7].reward, 0.99);
    for length in 0..SAMPLE.len() {
        if let Ok(cut) = Demo::from_bytes(&SAMPLE[..length]) {
            assert!(demo.steps().starts_with(cut.steps()));
            assert_eq!(cut.steps().len() + cut.missing_steps(), 12);
        }
        for byte in [0, 0x7f, 0xff] {
            drop(Demo::from_bytes(&[&SAMPLE[..length], &[byte], &SAMPLE[length + 1..]].concat()));
        }
    }
}

#[test]
fn mistakes_are_explained_and_nothing_is_replaced() {
    let folder = Folder::new();
    folder.write("old.demo", SAMPLE).write("text.demo", "hello").write("cut.demo", &SAMPLE[..700]);
    folder.refuses("run corridor --record old.demo", &["old.demo", "exists"]);
    folder.refuses("run corridor --episode-log old.demo", &["demonstration"]);
    assert_eq!(std::fs::read(folder.path("old.demo")).unwrap(), SAMPLE);
    folder.refuses("run corridor --record a.dem", &["must end in `.demo`"]);
    folder.refuses("run balance --ticks 1 --record a.demo", &["took a step"]);
    let mut simulation = Simulation::new(&scene("corridor", 1, 1)).unwrap();
    let misspelt = DemoRecorder::create(folder.path("a.demo"), "Coridor").unwrap();
    let refusal = simulation.world_mut().resource_mut::<Engine>().attach_recorder(misspelt);
    assert!(refusal.unwrap_err().to_string().contains("did you mean `Corridor`"));
    assert!(!folder.path("a.demo").exists());
    folder.refuses("inspect text.demo", &["text.demo", "does not start as"]);
    folder.refuses("inspect old.demo absent.demo", &["absent.demo"]);
    assert!(folder.stdout("inspect cut.demo").contains("cut short"));
    let line = folder.stdout("inspect old.demo");
    let line = line.lines().find(|line| line.starts_with("position[17]")).unwrap();
    assert_eq!(Vec::from_iter(line.split_whitespace())[1..4], ["0.0000", "1.0000", "0.0833"]);
}

/// Rewrites the first field of each row, as a faulty port would have written it.
fn misport(path: &Path, change: fn(&mut [f32])) -> Vec<u8> {
    let (mut bytes, mut from) = (std::fs::read(path).unwrap(), 0);
    let encode = |row: &[f32]| Vec::from_iter(row.iter().flat_map(|value| value.to_le_bytes()));
    let demo = Demo::open(path).unwrap();
    for step in demo.steps() {
        let mut row = step.observation[demo.spec().observations().fields()[0].columns()].to_vec();
        let old = encode(&row);
        from += bytes[from..].windows(old.len()).position(|window| window == old).unwrap();
        change(&mut row);
        bytes.splice(from..from + old.len(), encode(&row));
        from += old.len();
    }
    bytes
}

/// How each finding starts, when `ours.demo` is changed and compared with `theirs.demo`.
fn findings_after(folder: &Folder, change: fn(&mut [f32])) -> Vec<String> {
    folder.write("port.demo", misport(&folder.path("ours.demo"), change));
    let text = folder.stdout("inspect theirs.demo port.demo");
    assert!(!text.contains("too short"), "{text}");
    let lines = text.lines().skip_while(|line| !line.starts_with("In the second")).skip(1);
    lines.map(|line| line.split_whitespace().take(4).collect::<Vec<_>>().join(" ")).collect()
}

/// Checks that just the planted mistakes are found in a recording of `balance`.
fn finds_planted_mistakes(folder: &Folder) {
    let findings = |change| findings_after(folder, change);
    assert_eq!(findings(|_| {}), [""; 0]);
    assert_eq!(findings(|row| row[5] = -row[5]), ["state[5] seems to have"]);
    assert_eq!(findings(|row| row[0] = -row[0]), ["state[0] seems to have"]);
    assert_eq!(
        findings(|row| row.swap(0, 1)),
        ["state[1] seems to hold", "state[0] seems to hold"]
    );
    assert_eq!(
        findings(|row| row.swap(5, 7)),
        ["state[7] seems to hold", "state[5] seems to hold"]
    );
    assert_eq!(
        findings(|row| (row[4], row[7]) = (-row[4], -row[7])),
        ["state[4] seems to have", "state[7] seems to have"]
    );
    let scaled = findings(|row| row[2] *= 100.0);
    assert!(scaled.len() == 1 && scaled[0].starts_with("state[2] runs from"), "{scaled:?}");
}

#[test]
fn comparing_finds_flipped_swapped_and_scaled_columns() {
    let folder = Folder::new();
    for (seed, name) in [(1, "theirs"), (2, "ours")] {
        folder.run(&format!(
            "balance --agents 20 --ticks 300 --policy scripted --seed {seed} --record {name}.demo"
        ));
    }
    finds_planted_mistakes(&folder);
    let text = folder.write("other.demo", SAMPLE).stdout("inspect ours.demo other.demo");
    assert!(text.contains("fields differ") && text.contains("actions differ"));
}

/// Records `theirs.demo` and `ours.demo`, with different seeds.
fn two_runs(theirs: &str, ours: &str) -> Folder {
    let folder = Folder::new();
    folder.run(&format!("{theirs} --seed 1 --record theirs.demo"));
    folder.run(&format!("{ours} --seed 2 --record ours.demo"));
    folder
}

fn comparison(theirs: &str, ours: &str) -> String {
    two_runs(theirs, ours).stdout("inspect theirs.demo ours.demo")
}

#[test]
fn two_runs_of_one_game_agree() {
    for run in [
        "balance --agents 1 --ticks 2000 --policy scripted",
        "corridor --agents 5 --ticks 200 --policy random",
        "forage --agents 4 --ticks 500 --policy scripted",
        "pendulum --agents 3 --ticks 150 --policy scripted",
        "recall --agents 5 --ticks 400 --policy random",
        "skirmish --ticks 1000 --policy random",
    ] {
        let text = comparison(run, run);
        assert!(text.ends_with("No column disagrees.\n"), "{run}: {text}");
    }
}

#[test]
fn only_planted_mistakes_are_found_in_wide_rows() {
    let folder = two_runs("skirmish", "skirmish");
    assert_eq!(findings_after(&folder, |_| {}), [""; 0]);
    // The distance to the wall ahead, and the fighter's own health at the centre of the map.
    assert_eq!(
        findings_after(&folder, |row| row[726] = -row[726]),
        ["surroundings[726] seems to have"]
    );
    assert_eq!(
        findings_after(&folder, |row| row.swap(181, 302)),
        ["surroundings[302] seems to hold", "surroundings[181] seems to hold"]
    );
}

#[test]
fn a_recording_of_openings_is_compared_with_the_openings_of_another() {
    let text = comparison(
        "recall --agents 100 --ticks 400 --policy scripted",
        "recall --agents 100 --ticks 30 --policy scripted",
    );
    assert!(text.contains("only the first 6 steps"), "{text}");
    assert!(text.ends_with("No column disagrees.\n"), "{text}");
}

#[test]
fn what_cannot_be_judged_is_reported() {
    let one_episode = "balance --agents 1 --ticks 2000";
    for (other, reason) in [
        ("balance --agents 2 --ticks 100", "second recording is too short to judge: it has 40 of"),
        (
            "balance --agents 100 --ticks 20",
            "too short to judge: one has its episodes cut off at 4",
        ),
    ] {
        let text = comparison(one_episode, other);
        assert!(text.contains(reason), "{text}");
        assert!(!text.contains("No column disagrees") && !text.contains("In the second"), "{text}");
    }
    let folder = two_runs(one_episode, one_episode);
    let text = folder.stdout("inspect theirs.demo ours.demo");
    assert!(text.contains("The first file has 1 of the 16 episodes"), "{text}");
    assert!(text.contains("A flip would not show in "), "{text}");
    assert_eq!(findings_after(&folder, |row| row[3] = f32::NAN), ["state[3] cannot be judged:"]);
}

fn unity_demo(name: &str) -> Vec<u8> {
    let shared = std::env::var_os("THRONG_SHARED").expect("THRONG_SHARED is not set");
    std::fs::read(Path::new(&shared).join(format!("demos/unity_Expert{name}.demo"))).unwrap()
}

#[test]
#[ignore = "needs THRONG_SHARED"]
fn a_port_is_checked_against_unitys_own_recording() {
    let folder = Folder::with_shared_policy("unity_3DBall");
    folder.write("theirs.demo", unity_demo("3DBall"));
    folder
        .run("balance --agents 8 --ticks 1000 --latency 0 --policy model.onnx --record ours.demo");
    finds_planted_mistakes(&folder);
    let basic = Demo::from_bytes(&unity_demo("Basic")).unwrap();
    assert_eq!((basic.steps().len(), basic.spec().observations().width()), (73, 20));
}
