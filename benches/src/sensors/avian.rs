//! The same casts through avian's `SpatialQuery`, on the same crowd, tick about with ours.
//!
//! avian is charged only for what it reports as tree upkeep, and for the casts. Its colliders have
//! no rigid bodies, which is its cheapest case, and it is handed its rays and writes no rows.

use super::Arguments;
use super::swarm::{AGENT_RADIUS, Layout, Swarm, WARM_UP_TICKS, Walker};
use crate::measure::{FRAME, median, micros, time};
use crate::table::{Output, cells};
use bevy_app::{App, PostUpdate, TaskPoolPlugin};
use bevy_ecs::prelude::*;
use bevy_ecs::system::RunSystemOnce;
use bevy_math::{Dir2, Dir3, Quat, Vec3};
use bevy_time::{TimePlugin, TimeUpdateStrategy};
use bevy_transform::TransformPlugin;
use bevy_transform::components::Transform;
use throng_benches::Result;
use throng_sensors::{RaySensor2d, RaySensor3d, RaySettings, Readings};

const AGENTS: usize = 10_000;

/// Who casts, from where, and along what.
type Cast = (Entity, Vec3, Vec3);

/// What differs between avian's two crates.
struct Backend {
    add_physics: fn(&mut App),
    add_collider: fn(&mut EntityWorldMut),
    /// In microseconds, on the last step.
    upkeep: fn(&World) -> f64,
    /// Sets each cast's distance, and returns the microseconds taken.
    cast: fn(&mut World, &RaySettings, &[Cast], &mut Vec<Option<f32>>) -> Result<f64>,
}

macro_rules! backend {
    ($avian:ident, $round:ident, $direction:ident, $lower:expr, $unturned:expr) => {{
        use $avian::collider_tree::{ColliderTreeDiagnostics, ColliderTreeOptimization};
        use $avian::prelude::*;
        type Inputs<'a> = (InRef<'a, RaySettings>, InRef<'a, [Cast]>, InMut<'a, Vec<Option<f32>>>);
        fn cast((rays, casts, mut distances): Inputs, query: SpatialQuery) -> f64 {
            let (ball, filter) = (Collider::$round(rays.radius), SpatialQueryFilter::default());
            let config = ShapeCastConfig {
                compute_contact_on_penetration: false,
                ..ShapeCastConfig::from_max_distance(rays.length)
            };
            let cast = |&(caster, origin, direction): &Cast| {
                let (origin, direction) =
                    ($lower(origin), $direction::new_unchecked($lower(direction)));
                let is_other = &|entity| entity != caster;
                if rays.radius == 0.0 {
                    let hit = query.cast_ray_predicate(
                        origin,
                        direction,
                        rays.length,
                        true,
                        &filter,
                        is_other,
                    );
                    hit.map(|hit| hit.distance)
                } else {
                    let hit = query.cast_shape_predicate(
                        &ball, origin, $unturned, direction, &config, &filter, is_other,
                    );
                    hit.map(|hit| hit.distance)
                }
            };
            distances.clear();
            time(|| distances.extend(casts.iter().map(cast)))
        }
        Backend {
            add_physics: |app| {
                app.add_plugins(PhysicsPlugins::new(PostUpdate));
                // On another thread its time could not be counted.
                app.world_mut().resource_mut::<ColliderTreeOptimization>().use_async_tasks = false;
            },
            add_collider: |entity| {
                entity.insert(Collider::$round(AGENT_RADIUS));
            },
            upkeep: |world| {
                let spent = world.resource::<ColliderTreeDiagnostics>();
                micros(spent.update + spent.optimize)
            },
            cast: |world, rays, casts, distances| {
                world
                    .run_system_once_with(cast, (rays, casts, distances))
                    .map_err(|cause| cause.to_string().into())
            },
        }
    }};
}

struct Rival {
    app: App,
    backend: Backend,
    layout: Layout,
    agents: Vec<Entity>,
    ticks: usize,
    distances: Vec<Option<f32>>,
}

impl Rival {
    fn new(layout: Layout) -> Self {
        let backend = if layout.is_planar {
            backend!(avian2d, circle, Dir2, Vec3::truncate, 0.0)
        } else {
            backend!(avian3d, sphere, Dir3, std::convert::identity, Quat::IDENTITY)
        };
        let mut app = App::new();
        app.add_plugins((TaskPoolPlugin::default(), TimePlugin, TransformPlugin));
        (backend.add_physics)(app.insert_resource(TimeUpdateStrategy::ManualDuration(FRAME)));
        app.finish();
        let spawn = |index| {
            let mut entity =
                app.world_mut().spawn((Walker(index), Transform::from(layout.pose(index, 0))));
            (backend.add_collider)(&mut entity);
            entity.id()
        };
        let agents = (0..AGENTS).map(spawn).collect();
        let mut rival = Self { app, backend, layout, agents, ticks: 0, distances: Vec::new() };
        (0..WARM_UP_TICKS).for_each(|_| rival.step());
        rival
    }

    fn step(&mut self) {
        self.ticks += 1;
        let world = self.app.world_mut();
        for (walker, mut transform) in world.query::<(&Walker, &mut Transform)>().iter_mut(world) {
            *transform = self.layout.pose(walker.0, self.ticks).into();
        }
        self.app.update();
    }

    /// The nanoseconds for each agent of upkeep, and of casts.
    fn tick(&mut self, rays: &RaySettings) -> Result<[f64; 2]> {
        self.step();
        let local = |degrees: f32| match (degrees.to_radians().sin_cos(), self.layout.is_planar) {
            ((left, ahead), true) => Vec3::new(-left, ahead, 0.0),
            ((left, ahead), false) => Vec3::new(-left, 0.0, -ahead),
        };
        let fan: Vec<_> = rays.degrees().map(local).collect();
        let casts = self.agents.iter().enumerate().flat_map(|(index, &agent)| {
            let pose = self.layout.pose(index, self.ticks);
            fan.iter().map(move |&direction| (agent, pose.position, pose.rotate(direction)))
        });
        let casts: Vec<_> = casts.collect();
        let world = self.app.world_mut();
        let casting = (self.backend.cast)(world, rays, &casts, &mut self.distances)?;
        Ok([(self.backend.upkeep)(world), casting].map(|spent| 1000.0 * spent / AGENTS as f64))
    }
}

/// The percentages of rays that hit something, and on which both sides agree.
fn compare(ours: &mut Swarm, rival: &mut Rival, rays: &RaySettings) -> Result<[f64; 2]> {
    for &agent in &ours.agents {
        ours.world.entity_mut(agent).insert(Readings::default());
    }
    ours.tick();
    rival.tick(rays)?;
    let readings = ours.agents.iter().filter_map(|&agent| ours.world.get::<Readings>(agent));
    let distances = readings
        .flat_map(|readings| readings.rays("sensed"))
        .map(|ray| ray.hit.map(|hit| hit.distance));
    let is_same = |(ours, theirs): &(Option<f32>, &Option<f32>)| match (ours, theirs) {
        (Some(ours), Some(theirs)) => (ours - theirs).abs() < 0.01,
        _ => ours == *theirs,
    };
    let counts = [
        rival.distances.iter().flatten().count(),
        distances.zip(&rival.distances).filter(is_same).count(),
    ];
    let [hit, agreed] = counts.map(|count| 100.0 * count as f64 / rival.distances.len() as f64);
    // A ray that grazes a body can round either way.
    if agreed < 99.9 {
        return Err(format!("avian agrees on only {agreed:.2}% of the rays").into());
    }
    Ok([hit, agreed])
}

pub(super) fn run(arguments: &Arguments, output: &Output) -> Result {
    let headings = [
        "10,000 agents     ",
        "Throng, ns an agent",
        "avian upkeep",
        "avian casts",
        "avian / Throng",
        "% hit",
        "% agreed",
    ];
    let mut table = output.table("rays-against-avian", &headings)?;
    for (name, is_planar, radius) in [
        ("rays, 2-D", true, 0.0),
        ("circle casts, 2-D", true, 0.5),
        ("rays, 3-D", false, 0.0),
        ("sphere casts, 3-D", false, 0.5),
    ] {
        let (layout, rays) = (arguments.layout(AGENTS, is_planar), arguments.rays(radius));
        let mut ours = if is_planar {
            Swarm::new(layout.clone(), RaySensor2d::new(rays.clone())?)
        } else {
            Swarm::new(layout.clone(), RaySensor3d::new(rays.clone())?)
        }?;
        let mut rival = Rival::new(layout);
        let round = |_| {
            let (own, [upkeep, casts]) = (ours.tick(), rival.tick(&rays)?);
            Ok([own, upkeep, casts, (upkeep + casts) / own])
        };
        let rounds = (0..arguments.rounds).map(round).collect::<Result<Vec<_>>>()?;
        let [own, upkeep, casts, ratio] =
            [0, 1, 2, 3].map(|column| median(rounds.iter().map(|round| round[column])));
        let [hit, agreed] = compare(&mut ours, &mut rival, &rays)?;
        table.row(cells![name, own, upkeep, casts, ratio, hit, agreed])?;
    }
    Ok(())
}
