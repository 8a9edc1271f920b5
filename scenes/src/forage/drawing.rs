//! Draws the meadow, its plants and its foragers.

use super::meadow::Meadow;
use super::parameters::Obstacle;
use super::{Forage, Forager};
use crate::Canvas;
use crate::drawing::palette::{BLUE, GREEN, GROUND, RED, STONE, VIOLET, WHITE, faded, mix};
use bevy_ecs::prelude::*;
use bevy_math::{Vec2, Vec3};
use bevy_transform::components::Transform;

const WALL: f32 = 0.4;
/// In lengths of a forager.
const LONGEST_WAKE: f32 = 5.0;

pub(super) fn draw(scene: &Forage, world: &mut World, canvas: &mut Canvas) {
    let (meadow, side) = (world.resource::<Meadow>(), scene.patch.side.0);
    canvas.rectangle(0.5 * meadow.size, meadow.size + 2.0 * WALL, STONE);
    canvas.rectangle(0.5 * meadow.size, meadow.size, GROUND);
    let patches = (meadow.size / side).round().as_uvec2();
    for patch in 0..patches.element_product() {
        let corner = side * Vec2::new((patch % patches.x) as f32, (patch / patches.x) as f32);
        for obstacle in &scene.patch.obstacles {
            let ((middle, core, radius), color) = (obstacle.rounded_box(), mix(STONE, GROUND, 0.3));
            match obstacle {
                Obstacle::Circle { .. } => canvas.circle(corner + middle, radius, color),
                Obstacle::Rectangle { .. } => canvas.rectangle(corner + middle, 2.0 * core, color),
            }
        }
    }
    let (food, poison) = (mix(GREEN, GROUND, 0.35), mix(VIOLET, GROUND, 0.35));
    for plant in meadow.plots.iter().filter_map(|plot| plot.plant) {
        if canvas.hides(plant.position, scene.food.radius.0) {
            continue;
        }
        let color = if plant.is_poison { poison } else { food };
        canvas.circle(plant.position, scene.food.radius.0, color);
    }

    // They are a little larger than life, and stay two pixels long from afar.
    let radius = 1.5 * scene.forager.radius.0;
    let length = radius.max(canvas.pixels_per_unit().max(1.0).recip());
    let is_near = canvas.pixels_per_unit() * radius > 3.0;
    for (entity, forager, place) in world.query::<(Entity, &Forager, &Transform)>().iter(world) {
        let center = place.translation.truncate();
        if canvas.hides(center, LONGEST_WAKE * length) {
            continue;
        }
        let ahead = length * (place.rotation * Vec3::Y).truncate();
        if is_near {
            let (wake, aside) = (center - (0.75 + 3.5 * forager.pace) * ahead, 0.4 * ahead.perp());
            canvas.polygon(&[center + aside, center - aside, wake], faded(BLUE, 50));
        }
        canvas.dart(center, ahead, mix(RED, mix(BLUE, WHITE, 0.55), 2.5 * forager.energy));
        canvas.agent(entity, center, radius);
    }
}
