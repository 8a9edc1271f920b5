//! Images, boards, poses and goals, with rows worked out by hand from ML-Agents' layouts.

use crate::harness::{FIELD, Harness, assert_close, watcher};
use crate::settings::assert_refused;
use bevy_ecs::prelude::*;
use bevy_math::{Quat, Vec3};
use bevy_transform::components::Transform;
use std::f32::consts::{FRAC_1_SQRT_2 as HALF, FRAC_PI_2};
use throng::policies::text::parse_ron;
use throng::{FaultKind, Sensor};
use throng_sensors::*;

fn row_of(sensor: impl Sensor, bundle: impl Bundle) -> Vec<f32> {
    let mut harness = Harness::new(sensor);
    let agent = harness.spawn((watcher(), bundle));
    harness.row(agent)
}

fn fault_of(sensor: impl Sensor, bundle: impl Bundle) -> FaultKind {
    let mut harness = Harness::new(sensor);
    harness.spawn((watcher(), bundle));
    harness.fault().kind()
}

/// Red and green above, blue and a mixture below.
const RGBA: [u8; 16] = [255, 0, 0, 9, 0, 255, 0, 9, 0, 0, 255, 9, 51, 102, 153, 255];

fn picture() -> Pixels {
    let mut pixels = Pixels::new(2, 2).unwrap();
    pixels.rgba_mut().copy_from_slice(&RGBA);
    pixels
}

fn eye(ron: &str) -> ImageSensor {
    ImageSensor::new(parse_ron(ron).unwrap()).unwrap()
}

const PLANES: [f32; 12] = [1.0, 0.0, 0.0, 0.2, 0.0, 1.0, 0.0, 0.4, 0.0, 0.0, 1.0, 0.6];

#[test]
fn an_image_is_channel_first_with_the_top_row_first() {
    let third = 1.0 / 3.0;
    assert_eq!(row_of(eye("(width: 2, height: 2)"), picture()), PLANES);
    assert_close(
        &row_of(eye("(width: 2, height: 2, grey: true)"), picture()),
        &[third, third, third, 0.4],
    );
    let flipped = row_of(eye("(width: 2, height: 2, bottom_up: true)"), picture());
    assert_eq!(flipped[..4], [0.0, 0.2, 1.0, 0.0]);
}

#[derive(Component)]
struct Readback(Vec<u8>);

impl ImageSource for Readback {
    fn size(&self) -> [usize; 2] {
        [2, 2]
    }
    fn rgba(&self) -> &[u8] {
        &self.0
    }
    fn row_stride(&self) -> usize {
        256
    }
}

#[test]
fn an_image_can_be_the_games_own_with_padded_rows_on_another_entity() {
    let mut harness = Harness::new(eye("(width: 2, height: 2)").image_from::<Readback>());
    let camera = harness.spawn(Readback([&RGBA[..8], &[7; 248], &RGBA[8..]].concat()));
    let agent = harness.spawn((watcher(), LooksAt(camera)));
    assert_eq!(harness.row(agent), PLANES);
}

#[test]
fn an_image_of_another_size_is_a_fault() {
    let kind = fault_of(eye("(width: 2, height: 3)"), picture());
    assert!(matches!(kind, FaultKind::WrongLength { written: 12, expected: 18, .. }), "{kind:?}");
    assert_eq!(fault_of(eye("(width: 4, height: 1)"), picture()), FaultKind::Unwritten);
    let cut_short = Readback(RGBA.into());
    assert_eq!(
        fault_of(eye("(width: 2, height: 2)").image_from::<Readback>(), cut_short),
        FaultKind::Unwritten
    );
}

/// Two rows of two, with one cell empty.
fn board() -> Board {
    let mut board = Board::new(2, 2).unwrap();
    board.cells_mut().copy_from_slice(&[Some(0), Some(1), None, Some(0)]);
    board
}

#[test]
fn a_board_is_one_hot_and_padded_with_zeros() {
    let sensor = |ron| BoardSensor::new(parse_ron(ron).unwrap()).unwrap();
    let planes = [[1.0, 0.0, 0.0, 0.0, 1.0, 0.0], [0.0, 1.0, 0.0, 0.0, 0.0, 0.0]];
    assert_eq!(row_of(sensor("(rows: 2, columns: 3)"), board()), planes.concat());
    let flat = [[1.0, 0.0], [0.0, 1.0], [0.0; 2], [0.0; 2], [1.0, 0.0], [0.0; 2]];
    assert_eq!(row_of(sensor("(rows: 2, columns: 3, layout: Flat)"), board()), flat.concat());
    let kind = fault_of(sensor("(kinds: 1)"), board());
    assert!(matches!(kind, FaultKind::IndexOutOfRange { index: 1, count: 1, .. }), "{kind:?}");
    assert!(matches!(fault_of(sensor("(rows: 1)"), board()), FaultKind::WrongLength { .. }));
}

/// A root that faces -X and moves along it, an arm ahead of it, a tail behind, and a hand on the arm.
fn creature(ron: &str) -> (Harness, Entity) {
    let mut harness = Harness::new(PoseSensor::new(parse_ron(ron).unwrap()).unwrap());
    let part = |x, y, quarters: f32, speed: f32| {
        let rotation = Quat::from_rotation_y(quarters * FRAC_PI_2);
        let velocity = Velocity { linear: Vec3::NEG_X * speed, ..Velocity::default() };
        (Transform::from_xyz(x, y, 5.0).with_rotation(rotation), velocity)
    };
    let root = harness.spawn((watcher(), part(10.0, 0.0, 1.0, 1.0)));
    let hinge = JointState::Hinge { angle: FRAC_PI_2, force: 0.0 };
    let arm = harness.spawn((LimbOf(root), part(8.0, 0.0, 2.0, 3.0), hinge));
    let slider = JointState::Slider { position: 3.0, limits: Some([0.0, 4.0]), force: -99.0 };
    harness.spawn((LimbOf(root), part(11.0, 0.0, 1.0, 1.0), slider));
    let load = JointState::Load { force: Vec3::Z * 0.5, torque: Vec3::X * 99.0 };
    harness.spawn((LimbOf(arm), part(7.0, 1.0, 2.0, 7.0), load));
    (harness, root)
}

#[test]
fn a_pose_is_in_blocks_with_the_limbs_depth_first() {
    let (mut harness, root) = creature(
        "(limbs: 3, model_velocities: true, local_positions: true, local_velocities: true, joint_floats: 11)",
    );
    let expected: [&[f32]; 7] = [
        &[0.0, 0.0, -2.0, 0.0, HALF, 0.0, HALF],
        &[0.0, 1.0, -3.0, 0.0, HALF, 0.0, HALF],
        &[0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0],
        &[0.0, 0.0, -2.0, 0.0, 0.0, -6.0, 0.0, 0.0, 0.0],
        // The arm faces +Z, so it has -X on its right.
        &[0.0, 0.0, -2.0, 1.0, 1.0, 0.0, 0.0, 0.0, 1.0],
        &[0.0, 0.0, -2.0, 4.0, 0.0, 0.0, 0.0, 0.0, 0.0],
        &[1.0, 0.0, 0.0, 0.0, 0.0, 0.462_117, 1.0, 0.0, 0.0, 0.5, -1.0],
    ];
    assert_close(&harness.row(root), &expected.concat());
}

#[test]
fn a_pose_can_start_with_the_root_and_be_in_unitys_axes() {
    let (mut harness, root) = creature("(limbs: 3, root: true, unity_axes: true)");
    let expected = [[0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0], [0.0, 0.0, 2.0, 0.0, -HALF, 0.0, HALF]];
    assert_close(&harness.row(root)[..14], &expected.concat());
}

#[test]
fn the_wrong_limbs_are_a_fault() {
    let kind = creature("(limbs: 2)").0.fault().kind();
    assert!(matches!(kind, FaultKind::WrongLength { written: 21, expected: 14, .. }), "{kind:?}");
    let (mut harness, root) = creature("(limbs: 3)");
    let arm = harness.world.get::<Limbs>(root).unwrap().iter().next().unwrap();
    harness.world.entity_mut(root).insert(LimbOf(arm));
    assert_eq!(harness.fault().field(), Some(FIELD));
}

#[test]
fn a_goal_is_a_task_and_the_way_to_a_target() {
    let sensor = |ron| GoalSensor::new(parse_ron(ron).unwrap()).unwrap();
    assert_eq!(row_of(sensor("(tasks: 3)"), Goal { task: Some(1), target: None }), [0.0, 1.0, 0.0]);
    let kind = fault_of(sensor("(tasks: 3)"), Goal { task: Some(3), target: None });
    assert!(matches!(kind, FaultKind::IndexOutOfRange { .. }));
    let far = Goal { task: None, target: Some(Target::Point(Vec3::new(0.0, 30.0, 40.0))) };
    assert_close(
        &row_of(sensor("(target_dimensions: 3)"), (far, Transform::default())),
        &[1.0, 0.0, 0.6, 0.8],
    );

    let mut harness = Harness::new(sensor("(tasks: 1, target_dimensions: 2, range: 10)"));
    let flag = harness.spawn(Transform::from_xyz(1.0, 5.0, 99.0));
    let goal = Goal { task: Some(0), target: Some(Target::Entity(flag)) };
    let agent =
        harness.spawn((watcher(), goal, Transform::from(Pose::planar(1.0, 0.0, FRAC_PI_2))));
    assert_close(&harness.row(agent), &[1.0, 1.0, 0.5, 0.0]);
    harness.world.despawn(flag);
    assert_eq!(harness.row(agent), [1.0, 0.0, 0.0, 0.0]);
}

#[test]
fn motion_is_read_from_ron() {
    let sensor: MotionSensor = parse_ron("(frame: Local, position: true)").unwrap();
    assert_eq!(row_of(sensor, Transform::from_xyz(1.0, 2.0, 3.0)), [1.0, 2.0, 3.0]);
    assert_refused::<MotionSensor>("(positon: true)", "did you mean `position`?");
}

#[test]
fn nonsense_is_refused() {
    assert_refused::<ImageSettings>("(width: 0)", "`width` is 0; it must be from 1 to 4096");
    assert_refused::<ImageSettings>("(width: 4096, height: 4096)", "16777216 floats");
    assert_refused::<BoardSettings>("(rows: 1024, columns: 1024, kinds: 17)", "16777216 floats");
    assert_refused::<PoseSettings>("(limbs: 0)", "the shape [0]");
    assert_refused::<GoalSettings>("()", "needs `tasks` or `target_dimensions`");
    assert_refused::<GoalSettings>("(target_dimensions: 1)", "0, 2 or 3");
    assert!(Pixels::new(usize::MAX, 2).is_err() && Board::new(0, 2).is_err());
}
