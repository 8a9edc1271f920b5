//! A ball rolling on the top face of a cube that turns about its centre.
//!
//! A step has no branches, so the compiler gives each table of a slice its own SIMD lane. There is
//! no library trigonometry and no fused multiply-add, so every CPU gives the same bits.

use bevy_ecs::prelude::*;
use throng::Floats;
use throng::policies::Draws;

const SECONDS_PER_TICK: f32 = 0.02;
/// Half the cube's side.
pub(super) const HALF_SIDE: f32 = 2.5;
/// How far the ball's centre rests from the cube's, along the face's normal.
pub(super) const RESTING_HEIGHT: f32 = 3.0;
/// A solid ball puts 2/7 of the slope's pull into its spin.
const ROLLING: f32 = 5.0 / 7.0;
const DEGREES_PER_TICK: f32 = 2.0;
/// The platform turns no further once a component of its quaternion is past this.
const TILT_LIMIT: f32 = 0.25;

type Vector = [f32; 3];
type Quaternion = [f32; 4];

/// An action: the turns about Z and X.
pub(super) type Turn = [f32; 2];

/// No action can be this, since the engine lands only finite ones.
pub(super) const NO_TURN: Turn = [f32::NAN; 2];

#[derive(Component, Clone, Copy)]
pub(super) struct Table {
    /// The platform's quaternion: x, y, z, w.
    pub(super) rotation: Quaternion,
    /// The ball's offset from the platform's centre, and then its velocity.
    pub(super) ball: [f32; 6],
}

/// Whether the ball is off. It is kept apart, so that giving rewards reads little memory.
#[derive(Component, Clone, Copy, Default)]
pub(super) struct Dropped(pub(super) bool);

impl Default for Table {
    fn default() -> Self {
        Self { rotation: [0.0, 0.0, 0.0, 1.0], ball: [0.0, 4.0, 0.0, 0.0, 0.0, 0.0] }
    }
}

impl Table {
    pub(super) fn random(mut draws: Draws) -> Self {
        let mut table = Self::default();
        let tilted = turn_about_x(table.rotation, draws.range(-10.0..10.0));
        table.rotation = turn_about_z(tilted, draws.range(-10.0..10.0));
        (table.ball[0], table.ball[2]) = (draws.range(-1.5..1.5), draws.range(-1.5..1.5));
        table
    }

    pub(super) fn observation(&self) -> impl Floats + use<> {
        (self.rotation[2], self.rotation[0], self.ball)
    }
}

/// Turns each platform by its action, if it has one, and moves its ball on by one tick.
#[multiversion::multiversion(targets("x86_64+avx2"))]
pub(super) fn step(tables: &mut [Table], turns: &[Turn], gravity: f32, dropped: &mut [Dropped]) {
    for ((table, &[about_z, about_x]), dropped) in tables.iter_mut().zip(turns).zip(dropped) {
        let turned = turn(table.rotation, about_z, about_x);
        let rotation = choose(about_z.is_nan(), table.rotation, turned);
        let [x, y, z, velocity @ ..] = table.ball;
        let ([x, y, z], [speed_x, speed_y, speed_z]) = roll(rotation, [x, y, z], velocity, gravity);
        *table = Table { rotation, ball: [x, y, z, speed_x, speed_y, speed_z] };
        dropped.0 = (y < -2.0) | (x.abs() > 3.0) | (z.abs() > 3.0);
    }
}

#[inline(always)]
fn dot(a: Vector, b: Vector) -> f32 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

#[inline(always)]
fn add_scaled(a: Vector, b: Vector, scale: f32) -> Vector {
    [a[0] + b[0] * scale, a[1] + b[1] * scale, a[2] + b[2] * scale]
}

/// The sine and cosine of half an angle of up to ten degrees.
#[inline(always)]
fn half_turn(degrees: f32) -> (f32, f32) {
    let half = degrees * (std::f32::consts::PI / 360.0);
    (half - half * half * half * (1.0 / 6.0), 1.0 - half * half * 0.5)
}

#[inline(always)]
fn turn_about_z([x, y, z, w]: Quaternion, degrees: f32) -> Quaternion {
    let (sin, cos) = half_turn(degrees);
    [x * cos + y * sin, y * cos - x * sin, z * cos + w * sin, w * cos - z * sin]
}

#[inline(always)]
fn turn_about_x([x, y, z, w]: Quaternion, degrees: f32) -> Quaternion {
    let (sin, cos) = half_turn(degrees);
    [x * cos + w * sin, y * cos + z * sin, z * cos - y * sin, w * cos - x * sin]
}

/// The degrees that an action turns by, given the tilt about its axis.
#[inline(always)]
fn allowed(action: f32, tilt: f32) -> f32 {
    let tilt_that_way = if action > 0.0 { tilt } else { -tilt };
    let degrees = DEGREES_PER_TICK * action.clamp(-1.0, 1.0);
    if tilt_that_way < TILT_LIMIT { degrees } else { 0.0 }
}

#[inline(always)]
fn turn(rotation: Quaternion, about_z: f32, about_x: f32) -> Quaternion {
    let rotation = turn_about_z(rotation, allowed(about_z, rotation[2]));
    let [x, y, z, w] = turn_about_x(rotation, allowed(about_x, rotation[0]));
    // One Newton step towards unit length undoes the rounding.
    let correction = 1.5 - 0.5 * (x * x + y * y + z * z + w * w);
    [x * correction, y * correction, z * correction, w * correction]
}

/// A ball's next offset and velocity. The platform pushes it out but gives it no speed of its own.
#[inline(always)]
fn roll(
    [x, y, z, w]: Quaternion,
    offset: Vector,
    velocity: Vector,
    gravity: f32,
) -> (Vector, Vector) {
    let right = [1.0 - 2.0 * (y * y + z * z), 2.0 * (x * y + z * w), 2.0 * (x * z - y * w)];
    let up = [2.0 * (x * y - z * w), 1.0 - 2.0 * (x * x + z * z), 2.0 * (y * z + x * w)];
    let forward = [2.0 * (x * z + y * w), 2.0 * (y * z - x * w), 1.0 - 2.0 * (x * x + y * y)];
    let pulled = |fall: f32| [velocity[0], velocity[1] - fall, velocity[2]];

    let falling = pulled(gravity * SECONDS_PER_TICK);
    let fallen = add_scaled(offset, falling, SECONDS_PER_TICK);
    let is_within = |axis: Vector| dot(offset, axis).abs() <= HALF_SIDE;
    let is_held = (dot(fallen, up) < RESTING_HEIGHT) & is_within(right) & is_within(forward);

    let rolling = pulled(gravity * SECONDS_PER_TICK * ROLLING);
    let outwards = dot(rolling, up);
    let rolling = add_scaled(rolling, up, if outwards < 0.0 { -outwards } else { 0.0 });
    let moved = add_scaled(offset, rolling, SECONDS_PER_TICK);
    let rolled = add_scaled(moved, up, RESTING_HEIGHT - dot(moved, up));
    (choose(is_held, rolled, fallen), choose(is_held, rolling, falling))
}

/// Choosing part by part needs no branch.
#[inline(always)]
fn choose<const N: usize>(condition: bool, if_true: [f32; N], mut otherwise: [f32; N]) -> [f32; N] {
    for (part, chosen) in otherwise.iter_mut().zip(if_true) {
        *part = if condition { chosen } else { *part };
    }
    otherwise
}
