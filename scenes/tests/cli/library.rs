//! A game's own scene, through the runner library.

use bevy_app::App;
use bevy_ecs::prelude::*;
use serde::Deserialize;
use std::sync::Arc;
use throng::prelude::*;
use throng_scenes::{Catalog, Error, Launch, Scene, Simulation};

#[derive(Resource, Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
struct Garden {
    name: String,
    pond: Pond,
    beds: Vec<Bed>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
struct Pond {
    depth: f32,
    fish: Option<u8>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
enum Bed {
    Round { radius: f32 },
    Fallow,
}

impl Scene for Garden {
    const NAME: &'static str = "garden";
    const SUMMARY: &'static str = "Stand about";
    const RON: &'static str = r#"(version: 1, scene: "garden", agents: 3, ticks: 11, parameters: (
        name: "home", pond: (depth: 1, fish: 4), beds: [Fallow]))"#;

    fn scripted_policy(&self) -> Arc<dyn throng::Policy> {
        Arc::new(RandomPolicy)
    }

    fn build(&self, app: &mut App, launch: &Launch) -> Result<(), Error> {
        let behavior = Behavior::new("Gnome").field("nothing", 1).continuous_actions(1);
        launch.add_behavior::<Self>(app, behavior.episode_limit(5))?;
        app.add_systems(Observe, |mut rows: Observations<Self>, all: Query<()>| {
            rows.fill("nothing", &all, |()| 0.0);
        });
        app.world_mut().spawn_batch((0..launch.options().agents).map(|_| Agent::<Self>::default()));
        Ok(())
    }
}

fn open(parameters: &str) -> Result<throng_scenes::LoadedScene, Error> {
    let folder = crate::support::Folder::new();
    folder
        .write("my.ron", format!("(version: 1, scene: \"garden\", parameters: (\n{parameters}))"));
    Catalog::default().with::<Garden>().open(folder.path("my.ron"))
}

#[test]
fn a_file_and_then_each_setting_are_laid_over_the_scenes_own_parameters() {
    let mut scene = open("pond: (depth: 2.5), beds: [Round(radius: 3)]").unwrap();
    scene.set("name", "the old one").unwrap();
    scene.set("pond.fish", "9").unwrap();
    let error = scene.set("pond.dept", "7").unwrap_err().to_string();
    assert!(error.contains("did you mean `depth`"), "{error}");
    let mut simulation = Simulation::new(&scene).unwrap();
    let expected = Garden {
        name: "the old one".into(),
        pond: Pond { depth: 2.5, fish: Some(9) },
        beds: vec![Bed::Round { radius: 3.0 }],
    };
    assert_eq!(simulation.world_mut().resource::<Garden>(), &expected);
    let report = simulation.run(|_| {});
    assert_eq!(
        (report.scene, report.decisions, report.episodes, report.faults),
        ("garden", 30, 6, 0)
    );
}

#[test]
fn a_mistake_deep_in_the_parameters_has_its_line_and_column() {
    for (parameters, expected) in [
        ("pond: (\n  fsh: 1)", "my.ron:3:3: in `pond`: unknown key `fsh`; did you mean `fish`?"),
        ("beds: [Fallow, Rond(radius: 1)]", "my.ron:2:16: in `beds`: unknown name `Rond`; did you"),
        ("beds: [\n  Fallow,\n    Falow]", "my.ron:4:5: in `beds`: unknown name `Falow`; did you"),
    ] {
        let error = open(parameters).err().unwrap().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn options_that_are_set_in_code_are_checked_too() {
    let mut scene = open("").unwrap();
    scene.options.agents = usize::MAX;
    assert!(Simulation::new(&scene).err().unwrap().to_string().contains("1 to 20000000"));
}

/// Its behaviour declares a latency and is greedy, and its file gives neither.
#[derive(Resource, Clone, Deserialize)]
struct Slow {}

impl Scene for Slow {
    const NAME: &'static str = "slow";
    const SUMMARY: &'static str = "React late";
    const RON: &'static str = r#"(version: 1, scene: "slow", parameters: ())"#;

    fn scripted_policy(&self) -> Arc<dyn throng::Policy> {
        Arc::new(RandomPolicy)
    }

    fn build(&self, app: &mut App, launch: &Launch) -> Result<(), Error> {
        let behavior = Behavior::new("Snail").field("nothing", 1).continuous_actions(1);
        launch.add_behavior::<Self>(app, behavior.every(4).latency(3).greedy(true)).map(drop)
    }
}

#[test]
fn a_behaviour_keeps_its_latency_and_greed_unless_an_option_gives_another() {
    let settings = |scene: &throng_scenes::LoadedScene| {
        let snapshot = Simulation::new(scene).unwrap().world_mut().save_decisions().unwrap();
        let saved = serde_json::to_value(snapshot).unwrap()["behaviors"][0].take();
        (saved["timing"]["latency"].as_u64().unwrap(), saved["greedy"] == true)
    };
    let catalog = Catalog::default().with::<Slow>();
    let mut scene = catalog.open("slow").unwrap();
    assert_eq!(settings(&scene), (3, true));
    scene.options.latency = Latency::Ticks(1);
    assert_eq!(settings(&scene), (1, true));

    let folder = crate::support::Folder::new();
    folder.write("fast.ron", r#"(version: 1, scene: "slow", latency: 0, greedy: false)"#);
    assert_eq!(settings(&catalog.open(folder.path("fast.ron")).unwrap()), (0, false));
}
