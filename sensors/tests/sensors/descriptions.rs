//! What a trained model makes of a change to each setting of each sensor, and the columns' names.

use crate::harness::{FIELD, Harness, Watcher};
use Verdict::{Error, Silence, Warning};
use bevy_math::Quat;
use bevy_transform::components::Transform;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::collections::{BTreeMap, BTreeSet};
use throng::policies::{ModelSource, RunnerSetup};
use throng::{Engine, Policy, Sensor};
use throng_sensors::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Verdict {
    Error,
    Warning,
    Silence,
}

/// An ONNX graph that passes `x` on as `y`, at whatever shape its manifest gives.
const IDENTITY: &[u8] = b"\x08\x08\x3a\x22\x0a\x10\x0a\x01x\x12\x01y\x22\x08Identity\
    \x5a\x09\x0a\x01x\x12\x04\x0a\x02\x08\x01\x62\x03\x0a\x01y\x42\x02\x10\x11";

/// What a model that was trained with one sensor says in a game that has another.
fn judge(trained: impl Sensor, played: impl Sensor) -> (Verdict, String) {
    let input = format!(r#"observations: [(input: "x", shape: [1, {}])]"#, trained.shape().width());
    let games = [Harness::new(trained), Harness::new(played)];
    let [trained, played] = games.each_ref().map(|game| game.world.resource::<Engine>());
    let manifest = trained.manifest(trained.behavior::<Watcher>().unwrap()).unwrap();
    let source = ModelSource::from_bytes("identity", IDENTITY).unwrap();
    let model =
        source.manifest(manifest.replace("observations: []", &input)).unwrap().compile().unwrap();

    let spec = played.spec(played.behavior::<Watcher>().unwrap()).unwrap();
    if let Err(mismatch) = model.runner(&RunnerSetup::new(spec)) {
        return (Error, mismatch.to_string());
    }
    let warnings = model.warnings(spec).join("\n");
    (if warnings.is_empty() { Silence } else { Warning }, warnings)
}

/// Changes each key of `base` to the value that `changes` has for it. No key may be left out.
#[track_caller]
fn assert_verdicts<T: Serialize + DeserializeOwned, S: Sensor>(
    make: impl Fn(T) -> Result<S, SensorError>,
    base: &[(&str, &str)],
    changes: &[(&str, &str, Verdict)],
) {
    let settings = |change: Option<(&str, &str)>| -> T {
        let keys = BTreeMap::from_iter(base.iter().copied().chain(change));
        let entries = Vec::from_iter(keys.iter().map(|(key, value)| format!("{key}: {value}")));
        ron::from_str(&format!("({})", entries.join(", "))).unwrap()
    };
    let all: ron::Value = ron::from_str(&ron::to_string(&settings(None)).unwrap()).unwrap();
    let all: BTreeMap<String, ron::Value> = all.into_rust().unwrap();
    let tested = BTreeSet::from_iter(changes.iter().map(|&(key, ..)| key));
    assert_eq!(tested, all.keys().map(String::as_str).collect(), "a setting has no test");

    let sensor = |change| make(settings(change)).unwrap();
    assert_eq!(judge(sensor(None), sensor(None)).0, Silence);
    for &(key, value, expected) in changes {
        let (verdict, message) = judge(sensor(None), sensor(Some((key, value))));
        assert_eq!(verdict, expected, "{key}: {message}");
        let names_all = format!("the setting `{key}` of the field `{FIELD}` was ");
        let value = value.replace(' ', "");
        let has_both =
            message.contains(&names_all) && message.contains(&format!("is {value} in the game"));
        assert!(verdict == Silence || has_both, "{key}: {message}");
    }
}

const TAGS: (&str, &str) = ("tags", r#"["food", "wall"]"#);
const SWAPPED: &str = r#"["wall", "food"]"#;

#[test]
fn rays() {
    let changes = |of_heights| {
        [
            ("tags", SWAPPED, Error),
            ("rays_per_side", "4", Error),
            ("max_degrees", "90.0", Error),
            ("alternating", "false", Error),
            ("length", "5.0", Warning),
            ("radius", "0.0", Warning),
            ("layers", "2", Warning),
            ("hit_from_inside", "true", Warning),
            ("start_offset", "1.0", of_heights),
            ("end_offset", "1.0", of_heights),
        ]
    };
    assert_verdicts(RaySensor2d::new, &[TAGS], &changes(Silence));
    assert_verdicts(RaySensor3d::new, &[TAGS], &changes(Warning));
}

#[test]
fn grids() {
    let changes = |of_height| {
        [
            ("tags", SWAPPED, Error),
            ("cells", "(8, 32)", Error),
            ("turns", "false", Error),
            ("encoding", "Counting", Error),
            ("cell_size", "(2.0, 1.0)", Warning),
            ("layers", "2", Warning),
            ("half_height", "1.0", of_height),
        ]
    };
    assert_verdicts(GridSensor2d::new, &[TAGS], &changes(Silence));
    assert_verdicts(GridSensor3d::new, &[TAGS], &changes(Warning));
}

#[test]
fn entity_lists() {
    let changes = |of_order| {
        [
            ("max_entities", "3", Error),
            ("tags", r#"["foe", "food"]"#, Error),
            ("tags", SWAPPED, of_order),
            ("features", "[Position, Present]", Error),
            ("turns", "false", Error),
            ("range", "5.0", Warning),
            ("layers", "2", Warning),
        ]
    };
    assert_verdicts(EntityListSensor2d::new, &[TAGS], &changes(Silence));
    assert_verdicts(EntityListSensor3d::new, &[TAGS, ("features", "[Tag]")], &changes(Error));
}

#[test]
fn the_games_own_features_of_a_list_are_a_setting() {
    struct Named([&'static str; 2]);
    impl CustomFeatures for Named {
        type Data = ();

        fn width(&self) -> usize {
            2
        }

        fn describe(&self) -> Option<throng::Description> {
            Some(throng::Description::default().column(self.0[0]).column(self.0[1]))
        }

        fn write(
            &self,
            _: &bevy_ecs::system::Query<()>,
            _: &Neighbor,
            cursor: &mut throng::Cursor,
        ) {
            cursor.zeros(2);
        }
    }
    let list =
        |names| EntityListSensor2d::new(EntityListSettings::default()).unwrap().with(Named(names));
    let (verdict, message) = judge(list(["health", "ammo"]), list(["ammo", "health"]));
    assert!(verdict == Error && message.contains("the setting `custom`"), "{message}");
}

#[test]
fn boards_images_and_goals() {
    let board = [
        ("rows", "4", Error),
        ("columns", "4", Error),
        ("kinds", "3", Error),
        ("layout", "Flat", Error),
    ];
    assert_verdicts(BoardSensor::new, &[], &board);
    let image = [
        ("width", "4", Error),
        ("height", "4", Error),
        ("grey", "true", Error),
        ("bottom_up", "true", Warning),
    ];
    assert_verdicts(ImageSensor::new, &[("width", "8"), ("height", "6")], &image);
    let goal = |of_turns, of_range| {
        [
            ("tasks", "5", Error),
            ("target_dimensions", "3", Error),
            ("turns", "false", of_turns),
            ("range", "5.0", of_range),
        ]
    };
    assert_verdicts(GoalSensor::new, &[("target_dimensions", "2")], &goal(Error, Warning));
    assert_verdicts(GoalSensor::new, &[("tasks", "2")], &goal(Silence, Silence));
}

#[test]
fn poses_and_motion() {
    let pose = [
        ("limbs", "2"),
        ("root", "true"),
        ("model_positions", "false"),
        ("model_rotations", "false"),
        ("model_velocities", "true"),
        ("local_positions", "true"),
        ("local_rotations", "true"),
        ("local_velocities", "true"),
        ("joint_floats", "3"),
        ("unity_axes", "true"),
    ];
    assert_verdicts(PoseSensor::new, &[], &pose.map(|(key, value)| (key, value, Error)));
    let motion = [
        ("frame", "Local"),
        ("position", "false"),
        ("rotation", "false"),
        ("linear_velocity", "true"),
        ("angular_velocity", "true"),
    ];
    let base = [("position", "true"), ("rotation", "true")];
    assert_verdicts(Ok::<MotionSensor, _>, &base, &motion.map(|(key, value)| (key, value, Error)));
}

#[test]
fn mounts_dimensions_and_kinds() {
    let offset = |transform| Mount::default().offset(transform);
    let turn = |radians| offset(Transform::from_rotation(Quat::from_rotation_y(radians)));
    let cases = [
        (Mount::on("Turret"), Error),
        (turn(1.0), Error),
        (turn(std::f32::consts::TAU), Silence),
        (offset(Transform::IDENTITY), Silence),
        (offset(Transform::from_xyz(0.0, 1.0, 0.0)), Warning),
        (offset(Transform::from_scale(bevy_math::Vec3::splat(2.0))), Warning),
    ];
    let rays = || RaySensor3d::new(RaySettings::default()).unwrap();
    let grid = || GridSensor3d::new(GridSettings::default().tags(["food"])).unwrap();
    let list = || EntityListSensor3d::new(EntityListSettings::default()).unwrap();
    for (mount, expected) in cases {
        assert_eq!(judge(rays(), rays().mounted(mount.clone())).0, expected, "{mount:?}");
        assert_eq!(judge(grid(), grid().mounted(mount.clone())).0, expected, "{mount:?}");
        assert_eq!(judge(list(), list().mounted(mount.clone())).0, expected, "{mount:?}");
    }
    assert_eq!(judge(rays(), RaySensor2d::new(RaySettings::default()).unwrap()).0, Error);
    assert_eq!(judge(rays(), GoalSensor::new(GoalSettings::default().tasks(14)).unwrap()).0, Error);
    #[cfg(feature = "avian3d")]
    assert_eq!(
        rays().describe(),
        AvianRaySensor3d::new(RaySettings::default()).unwrap().describe()
    );
}

#[test]
fn columns_have_the_names_of_what_is_written_there() {
    fn name(sensor: impl Sensor, column: usize) -> String {
        sensor.describe().unwrap().column_name(column).unwrap()
    }
    let rays = || RaySensor2d::new(RaySettings::default().tags(["food", "wall"])).unwrap();
    assert_eq!([12, 14, 15].map(|at| name(rays(), at)), ["[3].food", "[3].miss", "[3].distance"]);
    let grid = GridSettings::default().tags(["food", "wall"]).cells([2, 3]);
    assert_eq!(name(GridSensor2d::new(grid).unwrap(), 6 + 3 + 2), "wall[1][2]");
    let list = EntityListSensor2d::new(EntityListSettings::default()).unwrap();
    let list = list.with_component(2, |_: &Tag, _, cursor| _ = cursor.zeros(2));
    assert_eq!(name(list, 5 + 4), "[1].custom[1]");
    let flat = BoardSensor::new(BoardSettings::default().layout(BoardLayout::Flat)).unwrap();
    assert_eq!(name(flat, 2 * (8 + 3) + 1), "[1][3].kind[1]");
    let pose = PoseSensor::new(PoseSettings::default().limbs(2).model_velocities(true)).unwrap();
    assert_eq!(name(pose, 14 + 4), "model_velocity[1].y");
    let goal = GoalSensor::new(GoalSettings::default().tasks(2).target_dimensions(2)).unwrap();
    assert_eq!(name(goal, 3), "target.x");
    assert_eq!(
        name(MotionSensor::new(Frame::Local).rotation().linear_velocity(), 4),
        "linear_velocity.x"
    );
}
