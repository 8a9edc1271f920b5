//! The motion sensor.

use crate::harness::{FIELD, Harness, assert_close, watcher};
use bevy_ecs::prelude::*;
use bevy_math::{Quat, Vec3};
use bevy_transform::components::Transform;
use std::f32::consts::{FRAC_1_SQRT_2, FRAC_PI_2};
use throng::prelude::*;
use throng_sensors::{Frame, MotionSensor, Velocity, VelocitySource};

/// What the policy sees of an agent at (1, 0, 0), in an arena at (10, 0, 0) turned a quarter about Y.
fn observed(sensor: impl Sensor, motion: impl Bundle) -> Result<Vec<f32>, Box<Fault>> {
    let mut harness = Harness::new(sensor);
    let turned = Quat::from_rotation_y(FRAC_PI_2);
    let arena = harness.spawn(Transform::from_xyz(10.0, 0.0, 0.0).with_rotation(turned));
    let agent =
        harness.spawn((watcher(), Transform::from_xyz(1.0, 0.0, 0.0), ChildOf(arena), motion));
    Ok(harness.try_rows(&[agent])?.remove(0))
}

const VELOCITY: Velocity =
    Velocity { linear: Vec3::new(0.0, 0.0, -2.0), angular: Vec3::new(3.0, 0.0, 0.0) };

fn everything(frame: Frame) -> MotionSensor {
    MotionSensor::new(frame).angular_velocity().position().rotation().linear_velocity()
}

#[test]
fn the_world_frame_goes_through_the_parent() {
    let half = FRAC_1_SQRT_2;
    let expected = [10.0, 0.0, -1.0, 0.0, half, 0.0, half, 0.0, 0.0, -2.0, 3.0, 0.0, 0.0];
    assert_close(&observed(everything(Frame::World), VELOCITY).unwrap(), &expected);
}

#[test]
fn the_local_frame_turns_velocities_into_the_agents_axes() {
    let expected = [1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0, 2.0, 0.0, 0.0, 0.0, 0.0, 3.0];
    assert_close(&observed(everything(Frame::Local), VELOCITY).unwrap(), &expected);
}

#[test]
fn a_game_can_supply_its_own_velocity() {
    #[derive(Component)]
    struct Climb(f32);
    impl VelocitySource for Climb {
        fn linear(&self) -> Vec3 {
            Vec3::Y * self.0
        }
        fn angular(&self) -> Vec3 {
            Vec3::ZERO
        }
    }
    let sensor = MotionSensor::new(Frame::World).linear_velocity().velocity_from::<Climb>();
    assert_close(&observed(sensor, Climb(4.0)).unwrap(), &[0.0, 4.0, 0.0]);
}

#[test]
fn a_missing_velocity_is_a_fault_only_if_it_is_needed() {
    assert_eq!(observed(everything(Frame::World), ()).unwrap_err().field(), Some(FIELD));
    assert_close(
        &observed(MotionSensor::new(Frame::Local).position(), ()).unwrap(),
        &[1.0, 0.0, 0.0],
    );
}
