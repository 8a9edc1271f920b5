//! A ball rolling on the top face of a cube that turns about its centre.
//!
//! It is plain scalar arithmetic, with no library trigonometry, so every CPU gives the same bits.

use bevy_ecs::prelude::*;
use throng::Floats;
use throng::policies::Draws;

const SECONDS_PER_TICK: f32 = 0.02;
/// Half the cube's side.
const HALF_SIDE: f32 = 2.5;
/// How far the ball's centre rests from the cube's, along the face's normal.
const RESTING_HEIGHT: f32 = 3.0;
/// A solid ball puts 2/7 of the slope's pull into its spin.
const ROLLING: f32 = 5.0 / 7.0;
const DEGREES_PER_TICK: f32 = 2.0;
/// The platform turns no further once a component of its quaternion is past this.
const TILT_LIMIT: f32 = 0.25;

type Vector = [f32; 3];

fn dot(a: Vector, b: Vector) -> f32 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

fn add_scaled(a: Vector, b: Vector, scale: f32) -> Vector {
    [a[0] + b[0] * scale, a[1] + b[1] * scale, a[2] + b[2] * scale]
}

/// The sine and cosine of half an angle of up to ten degrees.
fn half_turn(degrees: f32) -> (f32, f32) {
    let half = degrees * (std::f32::consts::PI / 360.0);
    (half - half * half * half * (1.0 / 6.0), 1.0 - half * half * 0.5)
}

#[derive(Component)]
pub(super) struct Table {
    /// The platform's quaternion: x, y, z, w.
    rotation: [f32; 4],
    /// The ball, from the platform's centre.
    offset: Vector,
    velocity: Vector,
}

impl Default for Table {
    fn default() -> Self {
        Self { rotation: [0.0, 0.0, 0.0, 1.0], offset: [0.0, 4.0, 0.0], velocity: [0.0; 3] }
    }
}

impl Table {
    pub(super) fn random(mut draws: Draws) -> Self {
        let mut table = Self::default();
        table.turn_about_x(draws.range(-10.0..10.0));
        table.turn_about_z(draws.range(-10.0..10.0));
        (table.offset[0], table.offset[2]) = (draws.range(-1.5..1.5), draws.range(-1.5..1.5));
        table
    }

    pub(super) fn observation(&self) -> impl Floats + use<> {
        (self.rotation[2], self.rotation[0], self.offset, self.velocity)
    }

    fn turn_about_z(&mut self, degrees: f32) {
        let ([x, y, z, w], (sin, cos)) = (self.rotation, half_turn(degrees));
        self.rotation =
            [x * cos + y * sin, y * cos - x * sin, z * cos + w * sin, w * cos - z * sin];
    }

    fn turn_about_x(&mut self, degrees: f32) {
        let ([x, y, z, w], (sin, cos)) = (self.rotation, half_turn(degrees));
        self.rotation =
            [x * cos + w * sin, y * cos + z * sin, z * cos - y * sin, w * cos - x * sin];
    }

    pub(super) fn turn(&mut self, about_z: f32, about_x: f32) {
        let allowed = |action: f32, tilt: f32| {
            let (low, high) = (
                if tilt > -TILT_LIMIT { -1.0 } else { 0.0 },
                if tilt < TILT_LIMIT { 1.0 } else { 0.0 },
            );
            DEGREES_PER_TICK * action.max(low).min(high)
        };
        self.turn_about_z(allowed(about_z, self.rotation[2]));
        self.turn_about_x(allowed(about_x, self.rotation[0]));
        // One Newton step towards unit length undoes the rounding.
        let correction = 1.5 - 0.5 * self.rotation.iter().map(|part| part * part).sum::<f32>();
        self.rotation = self.rotation.map(|part| part * correction);
    }

    /// Moves the ball on by one tick. The platform pushes it out but gives it no speed of its own.
    pub(super) fn roll(&mut self, gravity: f32) {
        let [x, y, z, w] = self.rotation;
        let right = [1.0 - 2.0 * (y * y + z * z), 2.0 * (x * y + z * w), 2.0 * (x * z - y * w)];
        let up = [2.0 * (x * y - z * w), 1.0 - 2.0 * (x * x + z * z), 2.0 * (y * z + x * w)];
        let forward = [2.0 * (x * z + y * w), 2.0 * (y * z - x * w), 1.0 - 2.0 * (x * x + y * y)];
        let (fall, before) = (gravity * SECONDS_PER_TICK, self.offset);
        let falling = add_scaled(self.velocity, [0.0, -1.0, 0.0], fall);
        let height = dot(add_scaled(before, falling, SECONDS_PER_TICK), up) - RESTING_HEIGHT;
        let is_over_face = dot(before, right).abs().max(dot(before, forward).abs()) <= HALF_SIDE;
        if height < 0.0 && is_over_face {
            let rolling = add_scaled(self.velocity, [0.0, -1.0, 0.0], fall * ROLLING);
            self.velocity = add_scaled(rolling, up, -dot(rolling, up).min(0.0));
            let moved = add_scaled(before, self.velocity, SECONDS_PER_TICK);
            self.offset = add_scaled(moved, up, RESTING_HEIGHT - dot(moved, up));
        } else {
            (self.velocity, self.offset) = (falling, add_scaled(before, falling, SECONDS_PER_TICK));
        }
    }

    pub(super) fn has_dropped(&self) -> bool {
        let [x, y, z] = self.offset;
        y < -2.0 || x.abs() > 3.0 || z.abs() > 3.0
    }
}
