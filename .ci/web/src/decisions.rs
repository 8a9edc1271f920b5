//! The runs that must agree. Each line is a label that must be equal, `|`, and numbers that must be close.

use crate::{host, sliced_scene};
use bevy_ecs::prelude::*;
use throng::policies::{ModelSource, Precision};
use throng::prelude::*;
use throng::{LastDecision, Settings};
use throng_scenes::Simulation;

macro_rules! fixture {
    ($name:literal) => {
        ModelSource::from_bytes($name, fixture!($name, ".onnx"))?
            .manifest(fixture!($name, ".manifest.ron"))?
    };
    ($name:literal, $ending:literal) => {
        include_bytes!(concat!("../../../policies/tests/fixtures/", $name, $ending))
    };
}

pub fn print() -> Result {
    greedy_balance()?;
    for name in ["balance", "corridor", "forage", "recall", "skirmish"] {
        lockstep(name, Precision::F32)?;
    }
    lockstep("forage", Precision::Int16)?;
    greedy_model("attention", fixture!("attention").compile()?)?;
    greedy_model("recurrent", fixture!("recurrent").compile()?)?;
    greedy_model("visual", fixture!("visual").compile()?)
}

/// Each side plays its own game, so a difference in one action also moves all later observations.
fn greedy_balance() -> Result {
    let mut scene = sliced_scene("balance", 100, 200)?;
    scene.options.greedy = true;
    let mut simulation = Simulation::new(&scene)?;
    let engine = simulation.engine();
    let behavior = engine.behaviors().next().ok_or("the scene has no behaviour")?;
    let agents: Vec<Entity> = (0..).map_while(|id| engine.entity(behavior, id)).collect();
    for &agent in &agents {
        simulation.world_mut().entity_mut(agent).insert(LastDecision::default());
    }
    for _ in 0..scene.options.ticks {
        simulation.tick();
        print_landed("balance", simulation.world_mut(), &agents);
    }
    Ok(())
}

fn lockstep(name: &str, precision: Precision) -> Result {
    let mut scene = sliced_scene(name, 14, 60)?;
    (scene.options.lockstep, scene.options.precision) = (true, precision);
    let mut simulation = Simulation::new(&scene)?;
    let report = simulation.run(|_| {});
    assert!(report.decisions > 0 && report.faults == 0 && report.threads == 0, "{report:?}");
    let (actions, state) = (report.action_checksum, simulation.world_mut().decision_hash()?);
    host::print(&format!("lockstep {name} {precision:?}, actions {actions}, state {state:x} |"));
    Ok(())
}

/// Runs the kinds of layer that no scene has, on made-up observations.
fn greedy_model(name: &str, model: Model) -> Result {
    let (mut world, mut tick) = (World::new(), Schedule::default());
    throng::install(&mut world, &mut tick, Settings::default().workers(0));
    let spec = model.spec().clone();
    let behavior = Behavior::from_spec(name, &spec).policy(model).greedy(true);
    world.add_behavior::<Model>(behavior.every(3).latency(3))?;
    let observe = move |mut rows: Observations<Model>, mut count: Local<u32>| {
        for field in spec.observations().fields() {
            rows.field(field.name()).expect("there are rows").for_each(|_, cursor| {
                cursor.rest().fill_with(|| {
                    *count += 1;
                    (*count * 37 % 101) as f32 / 50.0 - 1.0
                });
            });
        }
    };
    world.resource_mut::<Schedules>().add_systems(Observe, observe);
    let agents: Vec<Entity> = world
        .spawn_batch((0..7).map(|_| (Agent::<Model>::default(), LastDecision::default())))
        .collect();
    for _ in 0..20 {
        tick.run(&mut world);
        print_landed(name, &world, &agents);
    }
    Ok(())
}

fn print_landed(name: &str, world: &World, agents: &[Entity]) {
    let engine = world.resource::<Engine>();
    assert_eq!((engine.stats().faults, engine.pool().workers()), (0, 0));
    for (index, &agent) in agents.iter().enumerate() {
        let last = world.get::<LastDecision>(agent).and_then(LastDecision::get);
        let Some(decision) = last.filter(|last| last.landed_tick() == engine.tick()) else {
            continue;
        };
        let values: String = decision.continuous().iter().map(|x| format!(" {x}")).collect();
        host::print(&format!(
            "{name} agent {index}, ticks {} to {}, choices {:?} |{values}",
            decision.observed_tick(),
            decision.landed_tick(),
            decision.discrete(),
        ));
    }
}
