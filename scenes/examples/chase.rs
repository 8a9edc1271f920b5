//! Hunters learn to reach their prey. Run it with `--train`, and then with `--eval chase.onnx`.

use {bevy_app::prelude::*, bevy_ecs::prelude::*, bevy_transform::prelude::*};
use {throng::prelude::*, throng_sensors::prelude::*};

#[derive(Component, Observation)]
#[require(Agent<Hunter>, Transform)]
struct Hunter {
    speed: f32,
}

#[derive(Action)]
struct Step {
    #[throng(range = -0.3..=0.3)]
    turn: f32,
    run: bool,
}

fn main() -> Result<AppExit> {
    let rays = RaySensor2d::new(RaySettings::default().tags(["prey"]))?;
    let hunter = Behavior::new("Hunter").sensor("rays", rays).observation::<Hunter>("body");
    let training = TrainingPlugin::default().out("chase.onnx");
    let mut app = App::new();
    app.add_plugins((bevy_time::TimePlugin, ThrongPlugin::default(), training))
        .add_behavior::<Hunter>(hunter.action::<Step>().policy(RandomPolicy).episode_limit(100))?
        .add_systems(Observe, observe)
        .add_systems(FixedUpdate, hunt.in_set(ThrongSystems::Act))
        .add_systems(FixedUpdate, reset.in_set(ThrongSystems::Reset));
    app.world_mut().spawn((Detectable::circle(1.0)?, Tag::new("prey")));
    app.world_mut().spawn_batch((1..=50).map(|n| Hunter { speed: 0.2 + 0.01 * n as f32 }));
    Ok(app.run())
}

fn observe(mut rows: Observations<Hunter>, hunters: Query<&Hunter>) {
    rows.fill("body", &hunters, |hunter| hunter);
}

fn hunt(act: Actions, mut agents: Agents, all: Query<(&Agent<Hunter>, &Hunter, &mut Transform)>) {
    for (agent, hunter, mut place) in all {
        let Some(step) = act.read::<Step>(agent) else { continue };
        place.rotate_z(step.turn);
        let stride = place.up() * if step.run { hunter.speed } else { 0.0 };
        place.translation += stride;
        if place.translation.length() < 1.5 {
            agents.reward(agent, 1.0);
            agents.end_episode(agent);
        }
    }
}

fn reset(agents: Agents, mut places: Query<&mut Transform>) -> Result {
    for start in agents.starting::<Hunter>() {
        let mut place = places.get_mut(start.entity)?;
        *place = Transform::from_xyz(10.0, 0.0, 0.0);
        place.rotate_z(start.number as f32 + start.agent_id as f32);
    }
    Ok(())
}
