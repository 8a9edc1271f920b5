//! Draws each room, with its goals and, while it can be seen, its cue.

use super::{GOAL_RADIUS, HALF_ROOM, Room, TAGS};
use crate::Canvas;
use crate::drawing::palette::{BLUE, GROUND, RED, TILE, WHITE, mix};
use bevy_ecs::prelude::*;
use bevy_math::Vec2;
use bevy_transform::components::Transform;
use throng_sensors::{Layers, Tag};

const WALKER_RADIUS: f32 = 0.32;

pub(super) fn draw(world: &mut World, canvas: &mut Canvas) {
    let mut things = world.query::<(&Transform, &Tag, &Layers)>();
    let mut walkers = world.query::<(Entity, &Room, &Transform)>();
    let walkers = walkers.iter(world).sort_by_key::<Entity, _>(|entity| entity.index_u32());
    let (count, floor, tags) = (walkers.len(), 2.0 * HALF_ROOM + 1.2, TAGS.map(Tag::new));
    for (index, (entity, room, place)) in walkers.enumerate() {
        if !canvas.panel(index, count, floor + 0.6) {
            continue;
        }
        canvas.rectangle(Vec2::ZERO, floor, GROUND);
        for (place, tag, layers) in things.iter_many(world, room.0) {
            let kind = tags.iter().position(|known| known == tag).unwrap_or(0);
            let (at, color) = (place.translation.truncate(), [RED, BLUE][kind % 2]);
            if kind < 2 {
                canvas.circle(at, GOAL_RADIUS, mix(GROUND, color, 0.3));
                canvas.circle(at, 0.35 * GOAL_RADIUS, color);
            } else {
                let diamond = [Vec2::X, Vec2::Y, Vec2::NEG_X, Vec2::NEG_Y].map(|to| at + 0.55 * to);
                // What is left of a cue that has gone is for the watcher: the agent cannot see it.
                canvas.polygon(&diamond, if layers.0 == 0 { mix(TILE, color, 0.2) } else { color });
            }
        }
        canvas.circle(place.translation.truncate(), WALKER_RADIUS, WHITE);
        canvas.agent(entity, place.translation.truncate(), WALKER_RADIUS);
    }
}
