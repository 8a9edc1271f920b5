//! Derived observations and actions, against the same written by hand.

use crate::ALLOCATOR;
use crate::measure::{median, time};
use crate::table::{Output, cells};
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::SingleThreadedExecutor;
use bevy_math::{Vec2, Vec3};
use throng::Settings;
use throng::policies::Draws;
use throng::prelude::*;
use throng_benches::Result;

const ROUNDS: usize = 301;

#[derive(Observation, Action, Clone, Copy)]
enum Weapon {
    Sword,
    Bow,
    Spear,
}

#[derive(Observation, Component)]
struct Fighter {
    position: Vec3,
    #[throng(range = -8.0..=8.0)]
    velocity: Vec3,
    #[throng(range = 0..=40)]
    arrows: u32,
    is_grounded: bool,
    weapon: Weapon,
    target: Option<Vec2>,
    radar: [f32; 16],
}

#[derive(Action)]
struct Fight {
    #[throng(range = 0.0..=10.0)]
    throttle: f32,
    #[throng(range = -2.0..=2.0)]
    aim: Vec2,
    weapon: Weapon,
    jump: bool,
}

fn write_derived(mut rows: Observations<Fighter>, fighters: Query<&Fighter>) {
    rows.fill("state", &fighters, |fighter| fighter);
}

fn write_by_hand(mut rows: Observations<Fighter>, fighters: Query<&Fighter>) {
    rows.write("state", &fighters, |fighter, cursor| {
        let arrows = (fighter.arrows as f32 - 20.0) * 0.05;
        cursor.push((fighter.position, fighter.velocity * 0.125, arrows, fighter.is_grounded));
        cursor.one_hot(fighter.weapon as usize, 3);
        cursor.push((fighter.target.is_some(), fighter.target.unwrap_or_default()));
        cursor.push(fighter.radar);
    });
}

fn apply(fight: Fight, fighter: &mut Fighter) {
    fighter.velocity = fight.aim.extend(fight.throttle);
    fighter.weapon = fight.weapon;
    fighter.is_grounded = !fight.jump;
}

fn read_derived(actions: Actions, fighters: Query<(&Agent<Fighter>, &mut Fighter)>) {
    for (agent, mut fighter) in fighters {
        if let Some(fight) = actions.read(agent) {
            apply(fight, &mut fighter);
        }
    }
}

fn read_by_hand(actions: Actions, fighters: Query<(&Agent<Fighter>, &mut Fighter)>) {
    for (agent, mut fighter) in fighters {
        let Some(action) = actions.get(agent) else { continue };
        let (values, choices) = (action.continuous(), action.discrete());
        let fight = Fight {
            throttle: (5.0 + 5.0 * values[0]).clamp(0.0, 10.0),
            aim: Vec2::new(values[1], values[2]).map(|value| (2.0 * value).clamp(-2.0, 2.0)),
            weapon: [Weapon::Sword, Weapon::Bow, Weapon::Spear][choices[0] as usize],
            jump: choices[1] == 1,
        };
        apply(fight, &mut fighter);
    }
}

/// A system by hand and a derived one, which take turns on the same rows of the same tick.
struct Pair {
    systems: [bevy_ecs::system::BoxedSystem; 2],
    micros: Vec<[f64; 2]>,
    derived_allocations: usize,
}

impl Pair {
    fn new<M, N>(
        world: &mut World,
        by_hand: impl IntoSystem<(), (), M>,
        derived: impl IntoSystem<(), (), N>,
    ) -> Self {
        let mut systems: [bevy_ecs::system::BoxedSystem; 2] = [
            Box::new(IntoSystem::into_system(by_hand)),
            Box::new(IntoSystem::into_system(derived)),
        ];
        systems.iter_mut().for_each(|system| _ = system.initialize(world));
        Self { systems, micros: Vec::new(), derived_allocations: 0 }
    }

    fn run_round(&mut self, world: &mut World) {
        let first = self.micros.len() % 2;
        let mut micros = [0.0; 2];
        // The first two runs bring the rows into the cache, and their times are replaced.
        for index in [first, 1 - first, first, 1 - first] {
            let run = || micros[index] = time(|| self.systems[index].run((), world));
            let allocations = ALLOCATOR.allocations_in(run);
            if index == 1 && !self.micros.is_empty() {
                self.derived_allocations += allocations;
            }
        }
        self.micros.push(micros);
    }
}

#[derive(Resource)]
struct Pairs {
    writes: Pair,
    reads: Pair,
}

fn fighter(draws: &mut Draws) -> Fighter {
    Fighter {
        position: Vec3::splat(draws.uniform()),
        velocity: Vec3::ZERO,
        arrows: draws.index(40) as u32,
        is_grounded: true,
        weapon: Weapon::Sword,
        target: (draws.uniform() < 0.5).then_some(Vec2::ONE),
        radar: std::array::from_fn(|_| draws.uniform()),
    }
}

fn measure(agents: usize) -> Result<Pairs> {
    let (mut world, mut tick) = (World::new(), Schedule::default());
    tick.set_executor(SingleThreadedExecutor::new());
    throng::install(&mut world, &mut tick, Settings::default().workers(0));
    let behavior = Behavior::new("Fighter").observation::<Fighter>("state").action::<Fight>();
    world.add_behavior::<Fighter>(behavior.policy(RandomPolicy))?;
    let mut draws = Draws::new(1);
    world.spawn_batch((0..agents).map(|_| (Agent::<Fighter>::default(), fighter(&mut draws))));
    tick.run(&mut world);

    let writes = Pair::new(&mut world, write_by_hand, write_derived);
    let reads = Pair::new(&mut world, read_by_hand, read_derived);
    world.insert_resource(Pairs { writes, reads });
    let write = |world: &mut World| {
        world.resource_scope(|world, mut pairs: Mut<Pairs>| pairs.writes.run_round(world));
    };
    let read = |world: &mut World| {
        world.resource_scope(|world, mut pairs: Mut<Pairs>| pairs.reads.run_round(world));
    };
    world.resource_mut::<Schedules>().add_systems(Observe, write);
    tick.add_systems(read.in_set(ThrongSystems::Act));
    (0..ROUNDS).for_each(|_| tick.run(&mut world));
    if world.resource::<Engine>().stats().faults > 0 {
        return Err("a row had a fault, so the times mean nothing".into());
    }
    Ok(world.remove_resource().ok_or("the measurements are gone")?)
}

pub(crate) fn run(output: &Output) -> Result {
    let headings =
        ["what  ", "agents", "ns by hand", "ns derived", "derived / by hand", "allocations"];
    let mut table = output.table("typed", &headings)?;
    for agents in [1000, 100_000] {
        let Pairs { writes, reads } = measure(agents)?;
        for (what, pair) in [("write", writes), ("read", reads)] {
            let nanos = |index: usize| {
                median(pair.micros.iter().map(|micros| 1000.0 * micros[index] / agents as f64))
            };
            let ratio = median(pair.micros.iter().map(|[by_hand, derived]| derived / by_hand));
            table.row(cells![what, agents, nanos(0), nanos(1), ratio, pair.derived_allocations])?;
        }
    }
    Ok(())
}
