//! The same decisions on the same kernels, with the data moved as other engines move it.

use crate::ALLOCATOR;
use crate::measure::{Ticking, median, quantile, time};
use crate::table::{Output, cells};
use bevy_ecs::prelude::*;
use std::hint::black_box;
use std::sync::Mutex;
use throng::{Behavior, Model, Settings};
use throng_benches::bare::BarePolicy;
use throng_benches::herd::{Body, Herd, Senses};
use throng_benches::{Result, synthetic};

/// Lets every agent decide once, and returns the microseconds of each tick that took.
type Round = Box<dyn FnMut(&mut Vec<f64>)>;

/// A way to do that without the engine.
type Way = fn(&mut BarePolicy, &Senses, &mut Query<&mut Body>, usize);

fn a_call_per_agent(
    policy: &mut BarePolicy,
    senses: &Senses,
    bodies: &mut Query<&mut Body>,
    _: usize,
) {
    for mut body in bodies {
        policy.observations.copy_from_slice(senses.of(&body));
        policy.run(|outputs| body.travelled += outputs.continuous[0]);
    }
}

fn a_vector_per_agent(
    policy: &mut BarePolicy,
    senses: &Senses,
    bodies: &mut Query<&mut Body>,
    actions: usize,
) {
    let rows: Vec<Vec<f32>> =
        black_box(bodies.iter().map(|body| senses.of(body).to_vec()).collect());
    for (target, row) in policy.observations.chunks_exact_mut(rows[0].len()).zip(&rows) {
        target.copy_from_slice(row);
    }
    let mut results = Vec::with_capacity(rows.len());
    policy.run(|outputs| {
        results.extend(outputs.continuous.chunks_exact(actions).map(<[f32]>::to_vec))
    });
    bodies
        .iter_mut()
        .zip(black_box(results))
        .for_each(|(mut body, action)| body.travelled += action[0]);
}

/// The tensor checks that no job is using it, under a lock, on every write.
fn a_checked_write_per_element(
    policy: &mut BarePolicy,
    senses: &Senses,
    bodies: &mut Query<&mut Body>,
    actions: usize,
) {
    let tensor = Mutex::new(&mut *policy.observations);
    for (index, &value) in bodies.iter().flat_map(|body| senses.of(body)).enumerate() {
        if let Ok(mut values) = tensor.lock() {
            values[index] = value;
        }
    }
    let mut bodies = bodies.iter_mut();
    policy.run(|outputs| {
        outputs
            .continuous
            .chunks_exact(actions)
            .zip(&mut bodies)
            .for_each(|(action, mut body)| body.travelled += action[0]);
    });
}

fn without_engine(model: &Model, agents: usize, rows: usize, way: Way) -> Result<Round> {
    let (spec, mut world) = (model.spec(), World::new());
    let (mut policy, actions) =
        (BarePolicy::new(model.clone(), spec, rows)?, spec.actions().continuous());
    let senses = Senses::new(agents, spec.observations().width());
    world.spawn_batch((0..agents).map(|index| Body { index, travelled: 0.0 }));
    let mut bodies = world.query::<&mut Body>();
    Ok(Box::new(move |ticks| {
        ticks.push(time(|| way(&mut policy, &senses, &mut bodies.query_mut(&mut world), actions)))
    }))
}

fn with_engine(
    model: &Model,
    agents: usize,
    period: u32,
    timing: fn(Behavior) -> Behavior,
) -> Result<Round> {
    let mut herd = Herd::new(Settings::default().workers(0), model, agents, |behavior| {
        timing(behavior.every(period))
    })?;
    herd.ticks(1 + 2 * period as usize);
    Ok(Box::new(move |ticks| ticks.extend((0..period).map(|_| herd.timed_tick().whole))))
}

pub(crate) fn run(output: &Output) -> Result {
    let headings = [
        "policy             ",
        "agents",
        "way                        ",
        "all decide, µs",
        "dearest tick, µs",
        "allocations",
    ];
    let mut table = output.table("ablation", &headings)?;
    for (sizes, agents, rounds) in [(synthetic::WIDE, 7, 501), (synthetic::SMALL, 10_000, 51)] {
        let model = synthetic::model(sizes, 0)?;
        let mut ways = vec![
            ("Throng, one batch", with_engine(&model, agents, 1, |behavior| behavior)?),
            ("a call per agent", without_engine(&model, agents, 1, a_call_per_agent)?),
            ("a vector per agent", without_engine(&model, agents, agents, a_vector_per_agent)?),
            (
                "a checked write per element",
                without_engine(&model, agents, agents, a_checked_write_per_element)?,
            ),
        ];
        if agents == 7 {
            ways.push((
                "one agent per tick",
                with_engine(&model, 7, 7, |behavior| behavior.stagger_group(1))?,
            ));
            ways.push((
                "Throng, sliced",
                with_engine(&model, 7, 7, |behavior| behavior.latency(7))?,
            ));
        }
        let mut results = vec![Vec::new(); ways.len()];
        for _ in 0..rounds {
            for ((_, round), results) in ways.iter_mut().zip(&mut results) {
                let mut ticks = Vec::with_capacity(7);
                let allocations = ALLOCATOR.allocations_in(|| round(&mut ticks));
                results.push([ticks.iter().sum(), quantile(ticks, 1.0), allocations as f64]);
            }
        }
        for ((way, _), results) in ways.iter().zip(results) {
            let [all, dearest, allocations] =
                [0, 1, 2].map(|index| median(results.iter().map(|round| round[index])));
            table.row(cells![
                throng::Policy::name(&model),
                agents,
                *way,
                all,
                dearest,
                allocations as usize
            ])?;
        }
    }
    Ok(())
}
