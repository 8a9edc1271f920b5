//! A ball rolling on the top face of a cube that turns about its centre.
//!
//! Several tables are stepped at once, one in each SIMD lane, with no branches. There is no library
//! trigonometry, no fused multiply-add and no sum across lanes, so every CPU gives the same bits.

use bevy_ecs::prelude::*;
use throng::Floats;
use throng::policies::Draws;
use wide::{f32x4, f32x8};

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

/// Two SSE2 or NEON registers. A step is one long chain of results, and two chains overlap.
pub(super) const LANES: usize = 8;

type Lanes = f32x8;
type Vector = [Lanes; 3];
type Quaternion = [Lanes; 4];

#[derive(Component, Clone, Copy)]
pub(super) struct Table {
    /// The platform's quaternion: x, y, z, w.
    pub(super) rotation: [f32; 4],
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
        let mut degrees = || Lanes::splat(draws.range(-10.0..10.0));
        let tilted = turn_about_x(table.rotation.map(Lanes::splat), degrees());
        table.rotation = turn_about_z(tilted, degrees()).map(|part| part.to_array()[0]);
        (table.ball[0], table.ball[2]) = (draws.range(-1.5..1.5), draws.range(-1.5..1.5));
        table
    }

    pub(super) fn observation(&self) -> impl Floats + use<> {
        (self.rotation[2], self.rotation[0], self.ball)
    }
}

/// Gives each of four floats its own vector, with one table in each lane.
#[inline(always)]
fn gather(floats: impl Fn(usize) -> [f32; 4]) -> [Lanes; 4] {
    let low =
        f32x4::transpose([floats(0).into(), floats(1).into(), floats(2).into(), floats(3).into()]);
    let high =
        f32x4::transpose([floats(4).into(), floats(5).into(), floats(6).into(), floats(7).into()]);
    bytemuck::cast([[low[0], high[0]], [low[1], high[1]], [low[2], high[2]], [low[3], high[3]]])
}

/// The reverse of [`gather`].
#[inline(always)]
fn scatter(vectors: [Lanes; 4]) -> [[f32; 4]; LANES] {
    let [a, b, c, d]: [[f32x4; 2]; 4] = bytemuck::cast(vectors);
    bytemuck::cast([
        f32x4::transpose([a[0], b[0], c[0], d[0]]),
        f32x4::transpose([a[1], b[1], c[1], d[1]]),
    ])
}

/// An action: the turns about Z and X.
pub(super) type Turn = [f32; 2];

/// No action can be this, since the engine lands only finite ones.
pub(super) const NO_TURN: Turn = [f32::NAN; 2];

/// Turns each platform by its action, if it has one, and moves its ball on by one tick.
#[inline(always)]
pub(super) fn step(
    tables: &mut [Table; LANES],
    turns: &[Turn; LANES],
    gravity: f32,
    dropped: &mut [Dropped; LANES],
) {
    let rotation = gather(|lane| tables[lane].rotation);
    let [x, y, z, _] = gather(|lane| {
        let [head @ .., _, _] = tables[lane].ball;
        head
    });
    let [_, speed_x, speed_y, speed_z] = gather(|lane| {
        let [_, _, tail @ ..] = tables[lane].ball;
        tail
    });
    let about_z = Lanes::from_array(turns.map(|turn| turn[0]));
    let about_x = Lanes::from_array(turns.map(|turn| turn[1]));

    let rotation = choose(about_z.is_nan(), rotation, turn(rotation, about_z, about_x));
    let ([x, y, z], [speed_x, speed_y, speed_z]) =
        roll(rotation, [x, y, z], [speed_x, speed_y, speed_z], gravity);

    let rotations = scatter(rotation);
    let (heads, tails) = (scatter([x, y, z, speed_x]), scatter([z, speed_x, speed_y, speed_z]));
    let is_off = (y.simd_lt(-2.0) | x.abs().simd_gt(3.0) | z.abs().simd_gt(3.0)).to_bitmask();
    for (lane, table) in tables.iter_mut().enumerate() {
        table.rotation = rotations[lane];
        table.ball[..4].copy_from_slice(&heads[lane]);
        table.ball[2..].copy_from_slice(&tails[lane]);
        dropped[lane].0 = is_off >> lane & 1 == 1;
    }
}

#[inline(always)]
fn dot(a: Vector, b: Vector) -> Lanes {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

#[inline(always)]
fn add_scaled(a: Vector, b: Vector, scale: impl Into<Lanes>) -> Vector {
    let scale = scale.into();
    [a[0] + b[0] * scale, a[1] + b[1] * scale, a[2] + b[2] * scale]
}

/// The sine and cosine of half an angle of up to ten degrees.
#[inline(always)]
fn half_turn(degrees: Lanes) -> (Lanes, Lanes) {
    let half = degrees * (std::f32::consts::PI / 360.0);
    (half - half * half * half * (1.0 / 6.0), 1.0 - half * half * 0.5)
}

#[inline(always)]
fn turn_about_z([x, y, z, w]: Quaternion, degrees: Lanes) -> Quaternion {
    let (sin, cos) = half_turn(degrees);
    [x * cos + y * sin, y * cos - x * sin, z * cos + w * sin, w * cos - z * sin]
}

#[inline(always)]
fn turn_about_x([x, y, z, w]: Quaternion, degrees: Lanes) -> Quaternion {
    let (sin, cos) = half_turn(degrees);
    [x * cos + w * sin, y * cos + z * sin, z * cos - y * sin, w * cos - x * sin]
}

/// The degrees that an action turns by, given the tilt about its axis.
#[inline(always)]
fn allowed(action: Lanes, tilt: Lanes) -> Lanes {
    // Clamping at zero could give either sign of zero, by CPU. A mask gives the same on all.
    let is_free = action.simd_gt(0.0).select(tilt.simd_lt(TILT_LIMIT), tilt.simd_gt(-TILT_LIMIT));
    is_free & (DEGREES_PER_TICK * action.fast_max(-Lanes::ONE).fast_min(Lanes::ONE))
}

#[inline(always)]
fn turn(rotation: Quaternion, about_z: Lanes, about_x: Lanes) -> Quaternion {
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
    let from_middle = dot(offset, right).abs().fast_max(dot(offset, forward).abs());
    let is_held = dot(fallen, up).simd_lt(RESTING_HEIGHT) & from_middle.simd_le(HALF_SIDE);

    let rolling = pulled(gravity * SECONDS_PER_TICK * ROLLING);
    let outwards = dot(rolling, up);
    let rolling = add_scaled(rolling, up, outwards.simd_lt(0.0) & -outwards);
    let moved = add_scaled(offset, rolling, SECONDS_PER_TICK);
    let rolled = add_scaled(moved, up, RESTING_HEIGHT - dot(moved, up));
    (choose(is_held, rolled, fallen), choose(is_held, rolling, falling))
}

#[inline(always)]
fn choose<const N: usize>(
    mask: Lanes,
    if_true: [Lanes; N],
    mut otherwise: [Lanes; N],
) -> [Lanes; N] {
    for (part, chosen) in otherwise.iter_mut().zip(if_true) {
        *part = mask.select(chosen, *part);
    }
    otherwise
}
