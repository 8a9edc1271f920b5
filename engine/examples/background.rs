//! Latency moves a slow policy off the frame: the tick starts a batch, and a later tick collects it.
//!
//! `cargo run -p throng --example background`

use bevy_app::{App, FixedUpdate};
use bevy_ecs::prelude::*;
use std::time::Duration;
use throng::{Settings, prelude::*};

struct Boss;

fn main() -> Result {
    for latency in [0, 2] {
        // It stands in for a large network.
        let slow = Scripted::new("slow", |decision| {
            std::thread::sleep(Duration::from_millis(1));
            decision.continuous[0] = decision.observation[0];
        });
        let boss = Behavior::new("Boss").field("health", 1).continuous_actions(1).policy(slow);
        let mut app = App::new();
        app.add_plugins(ThrongPlugin::new(Settings::default().workers(1)))
            .add_behavior::<Boss>(boss.every(4).latency(latency))?
            .add_systems(Observe, observe)
            .add_systems(FixedUpdate, act.in_set(ThrongSystems::Act));
        app.world_mut().spawn_batch((0..7).map(|_| Agent::<Boss>::default()));

        println!("latency {latency}:");
        let mut longest = Duration::ZERO;
        for _ in 0..12 {
            app.world_mut().run_schedule(FixedUpdate);
            longest = longest.max(app.world().resource::<Engine>().stats().last_tick.engine());
            std::thread::sleep(Duration::from_millis(16)); // the rest of the frame
        }
        println!("  the longest that Throng held a tick up was {longest:.1?}");
    }
    Ok(())
}

fn observe(mut rows: Observations<Boss>, bosses: Query<()>) {
    rows.fill("health", &bosses, |()| 1.0);
}

fn act(actions: Actions, engine: Res<Engine>, bosses: Query<&Agent<Boss>>) {
    let first = bosses.iter().next().and_then(|boss| actions.get(boss));
    if let Some(action) = first.filter(|action| action.is_new()) {
        println!("  tick {} acts on what tick {} saw", engine.tick(), action.observed_tick());
    }
}
