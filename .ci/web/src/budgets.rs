//! Games with a time budget, in simulated time. The host measures each tick, and each game ends
//! with a line of its name, its budget, and its counts of decisions and faults.

use crate::host;
use bevy_ecs::prelude::*;
use bevy_ecs::system::SystemParamItem;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;
use throng::prelude::*;
use throng::{FieldRows, Pool, Settings, Shape, View};

const BUDGETS_IN_MICROS: [u64; 6] = [500, 1000, 1500, 2000, 3000, 4000];
const AGENTS: usize = 1000;
const TICKS: usize = 600;

// What each piece of work takes, in milliseconds.
const POLICY_ROW: f64 = 0.01;
const SENSOR_ROW: f64 = 0.005;
const CAPTURE: f64 = 0.05;
const VIEW_STEP: f64 = 0.03;
const VIEW_STEPS: usize = 4;

struct Walker;

#[derive(Default)]
struct Map {
    steps_left: AtomicUsize,
}

impl View for Map {
    fn bytes(&self) -> usize {
        0
    }

    fn steps_left(&self) -> usize {
        self.steps_left.load(Ordering::Relaxed)
    }

    fn run_step(&self, _: &Pool) {
        if self.steps_left() > 0 {
            self.steps_left.fetch_sub(1, Ordering::Relaxed);
            host::spend(VIEW_STEP);
        }
    }
}

/// A sensor with a fixed cost, as rays have.
struct Eye;

impl Sensor for Eye {
    type Param = ();

    fn shape(&self) -> Shape {
        1.into()
    }

    fn sense(&mut self, (): SystemParamItem<()>, mut rows: FieldRows) {
        let map = rows.capture_view(|map: &mut Map| {
            host::spend(CAPTURE);
            map.steps_left = VIEW_STEPS.into();
        });
        rows.defer(
            &map,
            |_| Some(0.0_f32),
            |_, &seen, cursor| {
                host::spend(SENSOR_ROW);
                cursor.push(seen);
            },
        );
    }
}

fn decide(name: &str, latency: Latency, budget: Duration) -> Result {
    let policy = Scripted::new("costly", |_| host::spend(POLICY_ROW));
    let walker = Behavior::new("Walker").sensor("eye", Eye).discrete_actions([2]).policy(policy);
    let mut world = World::new();
    let mut schedule = Schedule::default();
    throng::install(&mut world, &mut schedule, Settings::default());
    world.add_behavior::<Walker>(walker.every(2).latency(latency).time_budget(budget))?;
    world.spawn_batch((0..AGENTS).map(|_| Agent::<Walker>::default()));

    for _ in 0..TICKS {
        host::begin_tick();
        schedule.run(&mut world);
        host::end_tick();
    }
    let stats = world.resource::<Engine>().stats();
    host::print(&format!("{name} {} {} {}", budget.as_micros(), stats.decisions, stats.faults));
    Ok(())
}

pub fn print() -> Result {
    for budget in BUDGETS_IN_MICROS.map(Duration::from_micros) {
        decide("inline", Latency::Ticks(0), budget)?;
        decide("sliced", Latency::Ticks(2), budget)?;
        decide("whenReady", Latency::WhenReady, budget)?;
    }
    Ok(())
}
