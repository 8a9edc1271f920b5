//! The runs that follow the host's clock. Each line is a name and a count.

use crate::{host, sliced_scene};
use bevy_ecs::error::Result;
use throng::Latency;
use throng_scenes::Simulation;

pub fn print() -> Result {
    let mut scene = sliced_scene("balance", 500, 20)?;
    scene.options.aligned = true;

    let (mut sliced, mut busy_ticks) = (Simulation::new(&scene)?, 0);
    for _ in 0..scene.options.ticks {
        sliced.tick();
        busy_ticks += u32::from(!sliced.engine().stats().last_tick.policy.is_zero());
    }
    host::print(&format!("slicedTicks {busy_ticks}"));

    scene.options.latency = Latency::WhenReady;
    let mut ready = Simulation::new(&scene)?;
    let mut ticks_in_flight = 0;
    while ready.engine().stats().action_checksum == 0 && ready.ticks_run() < 100 {
        ticks_in_flight += u32::from(ready.engine().stats().decisions > 0);
        ready.tick();
    }
    host::print(&format!("ticksUntilReady {ticks_in_flight}"));

    (scene.options.latency, scene.options.budget_us) = (Latency::Ticks(0), Some(1000));
    let report = Simulation::new(&scene)?.run(|_| {});
    host::print(&format!("largestBatch {}", report.max_decisions_in_a_tick));
    Ok(())
}
