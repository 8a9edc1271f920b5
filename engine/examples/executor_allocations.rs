//! Counts the allocations of a frame under Bevy's two executors, with and without Throng.
//!
//! `cargo run -p throng --features multi_threaded --example executor_allocations`

use bevy_app::{App, FixedUpdate, TaskPoolPlugin};
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::SingleThreadedExecutor;
use bevy_time::{TimePlugin, TimeUpdateStrategy};
use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};
use throng::{Settings, prelude::*};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<std::alloc::System> = &INSTRUMENTED_SYSTEM;

const FRAMES: usize = 2000;

struct Crowd;

fn main() -> Result {
    println!(
        "Allocations (and bytes) on all threads, in a frame of one tick, over {FRAMES} frames"
    );
    println!("{:<28}{:>18}{:>18}", "executor", "multi-threaded", "single-threaded");
    row("one empty system", |_| Ok(()))?;
    for agents in [0, 7, 10_000] {
        row(&format!("and Throng, {agents} agents"), |app| add_throng(app, agents))?;
    }
    Ok(())
}

fn add_throng(app: &mut App, agents: usize) -> Result {
    let crowd = Behavior::new("Crowd").field("state", 2).continuous_actions(2).policy(RandomPolicy);
    app.add_plugins(ThrongPlugin::new(Settings::default().workers(1)))
        .add_behavior::<Crowd>(crowd.every(5).latency(1))?
        .add_systems(Observe, |mut rows: Observations<Crowd>, all: Query<()>| {
            rows.par_fill("state", &all, |()| [0.0; 2]);
        });
    app.world_mut().spawn_batch((0..agents).map(|_| Agent::<Crowd>::default()));
    Ok(())
}

fn row(label: &str, complete: impl Fn(&mut App) -> Result) -> Result {
    print!("{label:<28}");
    for is_single_threaded in [false, true] {
        let mut app = App::new();
        app.add_plugins((TaskPoolPlugin::default(), TimePlugin))
            .insert_resource(TimeUpdateStrategy::FixedTimesteps(1))
            .add_systems(FixedUpdate, (|| {}).in_set(ThrongSystems::Act));
        complete(&mut app)?;
        for (_, schedule) in app.world_mut().resource_mut::<Schedules>().iter_mut() {
            if is_single_threaded {
                schedule.set_executor(SingleThreadedExecutor::new());
            }
        }
        (0..100).for_each(|_| app.update());
        let region = Region::new(ALLOCATOR);
        (0..FRAMES).for_each(|_| app.update());
        let counts = region.change();
        let each = (counts.allocations + counts.reallocations) as f64 / FRAMES as f64;
        print!("{:>18}", format!("{each:.1} ({})", counts.bytes_allocated / FRAMES));
    }
    println!();
    Ok(())
}
