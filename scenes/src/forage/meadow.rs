//! The ground of `forage`: its patches and walls, and the plants in its plots.
//!
//! Collisions and eating look only at a forager's own patch and plot, so their cost does not grow
//! with the crowd. The spatial index is left to the sensors.

use super::parameters::{FOOD, Forage, OBSTACLE, Obstacle, POISON};
use crate::{Error, Launch, memory};
use bevy_ecs::prelude::*;
use bevy_math::{UVec2, Vec2};
use bevy_transform::components::Transform;
use throng::Engine;
use throng::policies::Draws;
use throng_sensors::{Detectable, Layers, Space2d, Stationary, Tag};

/// The most plants and obstacles together, which take some gigabytes.
const MOST_BODIES: u64 = 10_000_000;
/// Past this, a position's rounding is no longer small beside a step.
const WIDEST: f32 = 100_000.0;
/// How often a place is drawn again because it is in an obstacle.
const TRIES: usize = 8;
/// Keeps the plots' random streams apart from the agents'.
const PLOT_STREAMS: u64 = u64::MAX;

#[derive(Clone, Copy)]
pub(super) struct Plant {
    pub(super) position: Vec2,
    pub(super) is_poison: bool,
}

pub(super) struct Plot {
    entity: Entity,
    pub(super) plant: Option<Plant>,
    /// The lowest id among the foragers that touch the plant on this tick.
    pub(super) eater: Option<u64>,
    /// When a bare plot grows a plant, or poison withers.
    changes_at: u64,
}

#[derive(Resource)]
pub(super) struct Meadow {
    /// It reaches from the origin to here.
    pub(super) size: Vec2,
    /// The plots along each axis.
    plot_counts: UVec2,
    pub(super) plots: Vec<Plot>,
}

impl Meadow {
    /// Spawns a nearly square meadow with room for the run's agents.
    pub(super) fn spawn(world: &mut World, scene: &Forage, launch: &Launch) -> Result<Self, Error> {
        let (agents, side) = (launch.options().agents, scene.patch.side.0);
        let wanted = (agents as u64).div_ceil(scene.patch.agents.0) as u32;
        let columns = wanted.isqrt();
        let patches = UVec2::new(columns, (wanted + columns / 2) / columns);
        let (size, count) = (patches.as_vec2() * side, u64::from(patches.element_product()));
        let [plants, obstacles] = [scene.food.plots.0.pow(2), scene.patch.obstacles.len() as u64]
            .map(|each| each * count);
        if plants + obstacles > MOST_BODIES || size.max_element() > WIDEST {
            let cause = format!(
                "{agents} agents need a meadow {} wide, with {} plants and obstacles; \
                 the limits are {WIDEST} and {MOST_BODIES}",
                size.max_element(),
                plants + obstacles
            );
            return Err(launch.mistake("patch.agents", cause));
        }
        let stationary = obstacles as usize + 2 * patches.element_sum() as usize;
        Space2d::reserve(world, agents + plants as usize, stationary, 1)?;
        // They are spawned one by one, so their storage doubles, and may move as it does.
        memory::check_entities::<(Detectable, Transform, Tag, Stationary)>(
            world,
            2 * stationary.next_power_of_two(),
            format_args!("the entities of {stationary} obstacles and walls"),
        )?;
        spawn_obstacles(world, scene, patches)?;

        let plot_counts = patches * scene.food.plots.0 as u32;
        let shape = Detectable::circle(scene.food.radius.0)?;
        // A plant that has not grown is on no layer, which keeps it out of the index.
        let seeds = (0..plants as u32).map(|index| {
            let middle = (cell_of(index, plot_counts.x).as_vec2() + 0.5) * scene.plot_side();
            (shape, Transform::from_translation(middle.extend(0.0)), Tag::NONE, Layers(0))
        });
        let entities = memory::spawn_and_list(world, seeds, "plants")?;
        let plot = |entity| Plot { entity, plant: None, eater: None, changes_at: 0 };
        let plots =
            memory::collect(entities.into_iter().map(plot), format_args!("{plants} plots"))?;
        Ok(Self { size, plot_counts, plots })
    }

    /// The nearest place to `wanted` at which a forager fits.
    pub(super) fn constrain(&self, scene: &Forage, wanted: Vec2) -> Vec2 {
        let radius = scene.forager.radius.0;
        let inside = wanted.clamp(Vec2::splat(radius), self.size - radius);
        push_out(scene, inside, radius).unwrap_or(inside)
    }

    pub(super) fn birthplace(&self, scene: &Forage, draws: &mut Draws) -> Vec2 {
        self.constrain(scene, self.size * Vec2::new(draws.uniform(), draws.uniform()))
    }

    /// The plot whose plant a forager touches. No plant is within reach from another plot.
    pub(super) fn touched_plot(&self, scene: &Forage, position: Vec2) -> Option<usize> {
        let cell = (position / scene.plot_side()).as_uvec2().min(self.plot_counts - 1);
        let index = (cell.y * self.plot_counts.x + cell.x) as usize;
        let squared = self.plots[index].plant?.position.distance_squared(position);
        (squared <= scene.reach() * scene.reach()).then_some(index)
    }
}

fn cell_of(plot: u32, columns: u32) -> UVec2 {
    UVec2::new(plot % columns, plot / columns)
}

fn spawn_obstacles(world: &mut World, scene: &Forage, patches: UVec2) -> Result<(), Error> {
    let side = scene.patch.side.0;
    let mut spawn = |shape: Detectable, position: Vec2| {
        let place = Transform::from_translation(position.extend(0.0));
        world.spawn((shape, place, Tag::new(OBSTACLE), Stationary));
    };
    for patch in (0..patches.y).flat_map(|y| (0..patches.x).map(move |x| UVec2::new(x, y))) {
        let corner = patch.as_vec2() * side;
        for &obstacle in &scene.patch.obstacles {
            let (middle, core, radius) = obstacle.rounded_box();
            let shape = match obstacle {
                Obstacle::Circle { .. } => Detectable::circle(radius),
                Obstacle::Rectangle { .. } => Detectable::rectangle(2.0 * core),
            };
            spawn(shape?, corner + middle);
        }
        for (axis, across) in Vec2::AXES.into_iter().enumerate() {
            let wall = Detectable::segment(Vec2::ZERO, (Vec2::ONE - across) * side, 0.0)?;
            if patch[axis] == 0 {
                spawn(wall, corner);
            }
            if patch[axis] + 1 == patches[axis] {
                spawn(wall, corner + across * side);
            }
        }
    }
    Ok(())
}

/// Where a circle is pushed to, if it overlaps an obstacle.
fn push_out(scene: &Forage, position: Vec2, radius: f32) -> Option<Vec2> {
    let corner = (position / scene.patch.side.0).as_uvec2().as_vec2() * scene.patch.side.0;
    let mut pushed = None;
    for obstacle in &scene.patch.obstacles {
        let (middle, core, rounding) = obstacle.rounded_box();
        let (offset, clearance) = (pushed.unwrap_or(position) - corner - middle, rounding + radius);
        let nearest = offset.clamp(-core, core);
        if offset.distance_squared(nearest) > clearance * clearance {
            continue;
        }
        let clear = match (offset - nearest).try_normalize() {
            Some(outwards) => nearest + outwards * clearance,
            // From inside the core, it leaves through the nearest face.
            None => {
                let (depth, face) = (core - offset.abs(), (core + clearance).copysign(offset));
                if depth.x < depth.y { offset.with_x(face.x) } else { offset.with_y(face.y) }
            }
        };
        pushed = Some(corner + middle + clear);
    }
    pushed
}

/// Takes away the plants that were eaten or have withered, and grows those that are due.
pub(super) fn grow(
    engine: Res<Engine>,
    scene: Res<Forage>,
    mut meadow: ResMut<Meadow>,
    mut plants: Query<(&mut Transform, &mut Tag, &mut Layers)>,
) -> Result {
    let (tick, columns) = (engine.tick(), meadow.plot_counts.x);
    let streams = Draws::new(engine.seed()).fork(PLOT_STREAMS);
    for (index, plot) in (0..).zip(&mut meadow.plots) {
        let is_due = plot.changes_at <= tick;
        plot.plant = match plot.plant {
            _ if plot.eater.take().is_some() => None,
            // Or a crowd that shuns it would leave nothing else.
            Some(Plant { is_poison: true, .. }) if is_due => None,
            None if is_due => {
                sprout(&scene, cell_of(index, columns), streams.fork(index.into()).fork(tick))
            }
            _ => continue,
        };
        let (mut place, mut tag, mut layers) = plants.get_mut(plot.entity)?;
        *layers = Layers(plot.plant.is_some().into());
        plot.changes_at = tick + scene.food.regrow_ticks.0;
        if let Some(Plant { position, is_poison }) = plot.plant {
            place.translation = position.extend(0.0);
            *tag = Tag::new(if is_poison { POISON } else { FOOD });
            plot.changes_at = tick + scene.food.wither_ticks.0;
        }
    }
    Ok(())
}

/// A plant somewhere in a plot, unless obstacles cover it.
fn sprout(scene: &Forage, cell: UVec2, mut draws: Draws) -> Option<Plant> {
    let (side, reach) = (scene.plot_side(), scene.reach());
    let is_poison = draws.uniform() < scene.food.poison.0;
    let mut along = || draws.range(reach..side - reach);
    let mut places = (0..TRIES).map(|_| cell.as_vec2() * side + Vec2::new(along(), along()));
    let position = places.find(|&place| push_out(scene, place, reach).is_none())?;
    Some(Plant { position, is_poison })
}
