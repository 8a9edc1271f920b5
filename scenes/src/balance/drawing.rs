//! Draws each platform and its ball, seen from above and to one side.

use super::physics::{HALF_SIDE, RESTING_HEIGHT, Table};
use crate::Canvas;
use crate::drawing::palette::{AMBER, BLUE, NIGHT, RED, TILE, WHITE, faded, mix};
use bevy_ecs::prelude::*;
use bevy_math::{Quat, Vec2, Vec3};

const PANEL: Vec2 = Vec2::new(8.0, 6.4);
const BALL_RADIUS: f32 = RESTING_HEIGHT - HALF_SIDE;
const THICKNESS: f32 = 0.45;
/// The screen's axes in the scene, whose own are left-handed, and the way to the eye.
const RIGHT: Vec3 = Vec3::new(0.866, 0.0, -0.5);
const UP: Vec3 = Vec3::new(0.287, 0.819, 0.497);
const TO_EYE: Vec3 = Vec3::new(-0.41, 0.574, -0.709);

fn project(point: Vec3) -> Vec2 {
    let from_face = point - Vec3::Y * HALF_SIDE;
    Vec2::new(from_face.dot(RIGHT), from_face.dot(UP))
}

pub(super) fn draw(world: &mut World, canvas: &mut Canvas) {
    let mut tables = world.query::<(Entity, &Table)>();
    let tables = tables.iter(world).sort_by_key::<Entity, _>(|entity| entity.index_u32());
    let count = tables.len();
    for (index, (entity, table)) in tables.enumerate() {
        if canvas.panel(index, count, PANEL) {
            draw_table(table, canvas);
            canvas.agent(entity, Vec2::ZERO, 1.3 * HALF_SIDE);
        }
    }
}

fn draw_table(table: &Table, canvas: &mut Canvas) {
    let (tilt, ball) = (Quat::from_array(table.rotation), Vec3::from_slice(&table.ball));
    let (normal, on_face) = (tilt * Vec3::Y, tilt.inverse() * ball);
    let corners = [(1.0, 1.0), (1.0, -1.0), (-1.0, -1.0), (-1.0, 1.0)]
        .map(|(x, z)| tilt * (HALF_SIDE * Vec3::new(x, 1.0, z)));
    let danger = on_face.x.abs().max(on_face.z.abs()) / HALF_SIDE;
    let paint = mix(BLUE, RED, 2.0 * danger - 1.0);
    let lit = |facing: Vec3| mix(TILE, paint, 0.3 + 0.5 * facing.dot(Vec3::new(-0.8, 0.55, 0.2)));
    let is_near = canvas.pixels_per_unit() > 2.0;

    for side in (0..4).filter(|_| is_near) {
        let (a, b, down) = (corners[side], corners[(side + 1) % 4], -THICKNESS * normal);
        let outwards = (0.5 * (a + b) - HALF_SIDE * normal) / HALF_SIDE;
        if outwards.dot(TO_EYE) > 0.0 {
            let shade = mix(lit(outwards), NIGHT, 0.4);
            canvas.polygon(&[a, b, b + down, a + down].map(project), shade);
        }
    }
    canvas.polygon(&corners.map(project), lit(normal));
    if is_near && danger < 0.9 {
        let rim = |step: usize| {
            let spoke = BALL_RADIUS * Vec2::from_angle(step as f32 * std::f32::consts::TAU / 20.0);
            project(tilt * Vec3::new(on_face.x + spoke.x + 0.2, HALF_SIDE, on_face.z + spoke.y))
        };
        canvas.polygon(&std::array::from_fn::<_, 20, _>(rim), faded(NIGHT, 150));
    }
    canvas.circle(project(ball), BALL_RADIUS, AMBER);
    if is_near {
        let gleam = project(ball) + BALL_RADIUS * Vec2::new(-0.3, 0.35);
        canvas.circle(gleam, 0.3 * BALL_RADIUS, mix(AMBER, WHITE, 0.7));
    }
}
