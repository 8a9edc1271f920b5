//! Draws each corridor, with its two goals and its walker.

use super::{CELLS, Corridor, Walker};
use crate::Canvas;
use crate::drawing::palette::{AMBER, BLUE, GREEN, GROUND, TILE};
use bevy_ecs::prelude::*;
use bevy_math::Vec2;

const LENGTH: f32 = CELLS as f32;

pub(super) fn draw(scene: &Corridor, world: &mut World, canvas: &mut Canvas) {
    let middle_of = |cell: u64| Vec2::X * (cell as f32 + 0.5 - 0.5 * LENGTH);
    let mut walkers = world.query::<(Entity, &Walker)>();
    let walkers = walkers.iter(world).sort_by_key::<Entity, _>(|entity| entity.index_u32());
    let count = walkers.len();
    for (index, (entity, walker)) in walkers.enumerate() {
        if !canvas.panel(index, count, Vec2::new(LENGTH + 1.5, 2.0)) {
            continue;
        }
        canvas.rectangle(Vec2::ZERO, Vec2::new(LENGTH + 0.2, 1.2), GROUND);
        if canvas.pixels_per_unit() > 5.0 {
            (0..CELLS).for_each(|cell| canvas.rectangle(middle_of(cell), Vec2::splat(0.88), TILE));
        }
        canvas.circle(middle_of(scene.small_goal.0), 0.2, AMBER);
        canvas.circle(middle_of(scene.large_goal.0), 0.42, GREEN);
        canvas.rectangle(middle_of(walker.cell), Vec2::splat(0.7), BLUE);
        canvas.agent(entity, middle_of(walker.cell), 0.6);
    }
}
