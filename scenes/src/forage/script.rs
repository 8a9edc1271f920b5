//! The scripted forager. It reads its row by the scene's sensor settings, whatever those are.

use super::parameters::{FOOD, FORAGER, Forage, OBSTACLE, POISON};
use throng::Observation;
use throng::policies::Decision;
use throng_sensors::{GridSettings, RaySettings};

/// It turns fully towards something that is this many degrees to one side.
const DEGREES_FOR_A_FULL_TURN: f32 = 45.0;
/// It shuns a direction in which poison or an obstacle is nearer than this.
const TOO_NEAR: f32 = 1.2;
/// How much further it would walk to save turning by one degree.
const DETOUR_PER_DEGREE: f32 = 0.02;
/// It sprints at food only with this much energy.
const ENERGY_TO_SPARE: f32 = 0.7;

/// After veering, it walks on for this many decisions before it turns back for food.
const DETOUR_DECISIONS: f32 = 4.0;
/// The chance, in a decision, that it veers off because another forager is in its own cell. Two
/// who met would otherwise go on together for life, and only one of them would eat.
const CHANCE_TO_PART: f32 = 0.2;
/// The way in which it last veered, and the decisions left in its detour.
pub(super) const MEMORY: usize = 2;

/// Something seen. Degrees to the left are positive.
#[derive(Clone, Copy)]
struct Sighting {
    degrees: f32,
    distance: f32,
}

pub(super) struct Script {
    rays: RaySettings,
    grid: GridSettings,
}

fn slot(tags: &[String], tag: &str) -> Option<usize> {
    tags.iter().position(|listed| listed == tag)
}

fn handiest(sightings: impl Iterator<Item = Sighting>) -> Option<Sighting> {
    let effort = |it: &Sighting| it.distance + DETOUR_PER_DEGREE * it.degrees.abs();
    sightings.min_by(|a, b| effort(a).total_cmp(&effort(b)))
}

impl Script {
    pub(super) fn new(scene: &Forage) -> Self {
        Self { rays: scene.rays.clone(), grid: scene.grid.clone() }
    }

    fn hits(&self, rays: &[f32], tag: &str) -> impl Iterator<Item = Sighting> {
        let (slot, width) = (slot(&self.rays.tags, tag), self.rays.floats_per_ray());
        let all = rays.chunks_exact(width).zip(self.rays.degrees());
        all.filter(move |(ray, _)| slot.is_some_and(|slot| ray[slot] == 1.0)).map(
            move |(ray, degrees)| Sighting { degrees, distance: ray[width - 1] * self.rays.length },
        )
    }

    /// How far to the right and ahead each cell with this tag is. A grid that keeps to the world's
    /// axes gives no bearings, since the row has no heading.
    fn cells(&self, grid: &[f32], tag: &str) -> impl Iterator<Item = [f32; 2]> {
        let [rows, columns] = self.grid.cells;
        let channel = slot(&self.grid.tags, tag).filter(|_| self.grid.turns);
        let plane = channel.and_then(|channel| grid.chunks_exact(rows * columns).nth(channel));
        let filled = plane.into_iter().flatten().enumerate().filter(|&(_, &count)| count > 0.0);
        filled.map(move |(cell, _)| self.grid.cell_offset(cell / columns, cell % columns))
    }

    fn food_in_grid(&self, grid: &[f32]) -> Option<Sighting> {
        let offsets = self.cells(grid, FOOD).filter(|&offset| offset != [0.0; 2]);
        handiest(offsets.map(|[right, ahead]| Sighting {
            degrees: libm::atan2f(-right, ahead).to_degrees(),
            distance: (right * right + ahead * ahead).sqrt(),
        }))
    }

    /// Heads for the handiest food, veers away from what is too near, and otherwise wanders.
    pub(super) fn decide(&self, decision: &mut Decision) {
        let (rays, rest) =
            decision.observation.split_at(self.rays.ray_count() * self.rays.floats_per_ray());
        let (grid, own) = rest.split_at(rest.len() - super::Condition::WIDTH);
        let [veer, detour] = decision.memory else { return };
        let is_on_the_way = |food: &Sighting| *detour == 0.0 || food.degrees * *veer >= 0.0;
        let in_sight = handiest(self.hits(rays, FOOD).filter(is_on_the_way));
        let food = in_sight.or_else(|| self.food_in_grid(grid).filter(|_| *detour == 0.0));
        let dangers = self.hits(rays, POISON).chain(self.hits(rays, OBSTACLE));
        let danger = handiest(dangers.filter(|danger| {
            danger.distance < in_sight.map_or(TOO_NEAR, |food| food.distance.min(TOO_NEAR))
                && danger.degrees.abs() < DEGREES_FOR_A_FULL_TURN - 1.0
        }));
        let is_crowded = self.cells(grid, FORAGER).any(|offset| offset == [0.0; 2]);
        let parts = is_crowded && decision.draws.uniform() < CHANCE_TO_PART;
        let danger = danger.or_else(|| {
            parts.then(|| Sighting { degrees: decision.draws.range(-1.0..1.0), distance: 0.0 })
        });
        // It keeps veering the same way, or it would swing to and fro in a corner.
        if let Some(danger) = danger.filter(|_| *detour == 0.0) {
            *veer = if danger.degrees > 0.0 { -1.0 } else { 1.0 };
        }
        *detour =
            if danger.is_some() { DETOUR_DECISIONS } else { *detour - f32::from(*detour > 0.0) };
        let (throttle, turn) = match (danger, food) {
            (Some(_), _) => (-1.0, *veer),
            (None, Some(food)) => {
                let turn = food.degrees / DEGREES_FOR_A_FULL_TURN;
                (if turn.abs() > 1.0 { 0.0 } else { 1.0 }, turn.clamp(-1.0, 1.0))
            }
            (None, None) => (1.0, decision.draws.range(-0.3..0.3)),
        };
        decision.continuous.copy_from_slice(&[throttle, turn]);
        let is_clear_run = danger.is_none() && in_sight.is_some();
        decision.discrete[0] = (is_clear_run && own[0] > ENERGY_TO_SPARE).into();
    }
}
