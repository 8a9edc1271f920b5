//! A whole game: a thousand drones fly home. To use a trained policy, pass an ONNX file.

use bevy_app::{App, FixedUpdate};
use bevy_ecs::prelude::*;
use bevy_math::Vec2;
use throng::prelude::*;

#[derive(Component, Default)]
#[require(Agent<Drone>)]
struct Drone {
    position: Vec2,
}

fn main() -> Result {
    let drone = Behavior::new("Drone").observation::<Vec2>("position").action::<Vec2>();
    let drone = match std::env::args().nth(1) {
        Some(path) => drone.policy(Model::load(path)?),
        None => drone.policy(TypedScript::new("homing", "position", |position: Vec2, _| -position)),
    };
    let mut app = App::new();
    app.add_plugins(ThrongPlugin::default())
        .add_behavior::<Drone>(drone.every(5).latency(1))? // staggered, and in the background
        .add_systems(Observe, observe)
        .add_systems(FixedUpdate, fly.in_set(ThrongSystems::Act))
        .add_systems(FixedUpdate, launch.in_set(ThrongSystems::Reset));
    app.world_mut().spawn_batch((0..1000).map(|_| Drone::default()));

    // With Bevy's `DefaultPlugins` or `MinimalPlugins`, this is `app.run()`.
    (0..500).for_each(|_| app.world_mut().run_schedule(FixedUpdate));
    println!("{} drones came home", app.world().resource::<Engine>().stats().episodes);
    Ok(())
}

fn observe(mut rows: Observations<Drone>, drones: Query<&Drone>) {
    rows.fill("position", &drones, |drone| drone.position); // only for those that decide now
}

fn fly(actions: Actions, mut agents: Agents, mut drones: Query<(&Agent<Drone>, &mut Drone)>) {
    for (agent, mut drone) in &mut drones {
        let Some(velocity) = actions.read::<Vec2>(agent) else { continue };
        drone.position += 0.05 * velocity;
        if drone.position.length() < 0.1 {
            agents.reward(agent, 1.0);
            agents.end_episode(agent);
        }
    }
}

fn launch(agents: Agents, mut drones: Query<&mut Drone>) -> Result {
    for start in agents.starting::<Drone>() {
        drones.get_mut(start.entity)?.position = 10.0 * Vec2::from_angle(start.agent_id as f32);
    }
    Ok(())
}
