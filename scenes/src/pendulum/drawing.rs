//! Draws each pendulum, with a bar for its motor's torque.

use super::{MAX_TORQUE, Rod, UPRIGHT};
use crate::Canvas;
use crate::drawing::palette::{AMBER, BLUE, GREEN, GROUND, MIST};
use bevy_ecs::prelude::*;
use bevy_math::Vec2;

pub(super) fn draw(world: &mut World, canvas: &mut Canvas) {
    let mut rods = world.query::<(Entity, &Rod)>();
    let rods = rods.iter(world).sort_by_key::<Entity, _>(|entity| entity.index_u32());
    let count = rods.len();
    for (index, (entity, rod)) in rods.enumerate() {
        if !canvas.panel(index, count, Vec2::new(2.6, 2.8)) {
            continue;
        }
        let tip = Vec2::new(-rod.sine, rod.cosine);
        let color = if rod.angle.abs() < UPRIGHT { GREEN } else { BLUE };
        canvas.circle(Vec2::ZERO, 1.15, GROUND);
        canvas.line(Vec2::ZERO, tip, 0.16, color);
        canvas.circle(tip, 0.08, color);
        canvas.circle(Vec2::ZERO, 0.12, MIST);
        let below = Vec2::new(0.0, -1.28);
        canvas.line(below, below + Vec2::X * rod.torque / MAX_TORQUE, 0.08, AMBER);
        canvas.agent(entity, Vec2::ZERO, 1.15);
    }
}
