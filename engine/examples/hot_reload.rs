//! A policy as an asset. While this runs, edit `examples/assets/homing.manifest.ron`, or break it,
//! or copy another model over `homing.onnx`. Ctrl-C stops it.
//!
//! `cargo run -p throng --features file_watcher --example hot_reload`
//!
//! It also runs in a browser, where it loads the model over HTTP once. See `docs/web.md`.

use bevy_app::{App, FixedUpdate, ScheduleRunnerPlugin, TaskPoolPlugin, Update};
use bevy_asset::{AssetPlugin, AssetServer};
use bevy_ecs::prelude::*;
use bevy_time::TimePlugin;
use std::fmt::Display;
use std::time::Duration;
use throng::{PolicyLoaded, prelude::*};

struct Drone;

fn main() -> Result {
    let mut app = App::new();
    let file_path = std::env::args().nth(1).unwrap_or("examples/assets".into());
    app.add_plugins((
        TaskPoolPlugin::default(),
        TimePlugin,
        ScheduleRunnerPlugin::run_loop(Duration::from_millis(16)),
        AssetPlugin { file_path, ..AssetPlugin::default() },
        ThrongPlugin::default(),
    ));
    if !cfg!(feature = "file_watcher") {
        say("this build has no `file_watcher` feature, so the model is only loaded once");
    }
    let model = app.world().resource::<AssetServer>().load("homing.onnx");
    // With no `.policy(..)` to fall back on, the drone waits for the model.
    let drone = Behavior::new("Drone").field("position", 2).continuous_actions(2);
    app.add_behavior::<Drone>(drone.policy_asset(model).every(64))?
        .add_systems(Observe, observe)
        .add_systems(FixedUpdate, act.in_set(ThrongSystems::Act))
        .add_systems(Update, report);
    app.world_mut().spawn(Agent::<Drone>::default());
    app.run();
    Ok(())
}

fn observe(mut rows: Observations<Drone>, drones: Query<()>) {
    rows.fill("position", &drones, |()| [3.0, 4.0]);
}

fn act(actions: Actions, drone: Single<&Agent<Drone>>) {
    if let Some(action) = actions.get(*drone).filter(|action| action.is_new()) {
        say(format!("at [3, 4], the drone steers {:?}", action.continuous()));
    }
}

fn report(mut loaded: MessageReader<PolicyLoaded>, mut faults: MessageReader<Fault>) {
    loaded.read().for_each(|policy| say(format!("now on version {}", policy.version)));
    faults.read().for_each(say);
}

fn say(line: impl Display) {
    #[cfg(target_family = "wasm")]
    web_sys::console::log_1(&line.to_string().into());
    #[cfg(not(target_family = "wasm"))]
    println!("{line}");
}
