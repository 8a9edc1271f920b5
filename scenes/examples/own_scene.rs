//! A game of your own with the runner's commands, flags and report.
//!
//! `cargo run -p throng-scenes --example own_scene -- run homing --agents 5000 --set speed=0.2`

use bevy_app::{App, FixedUpdate};
use bevy_ecs::prelude::*;
use std::process::ExitCode;
use std::sync::Arc;
use throng::{Policy, prelude::*};
use throng_scenes::{Catalog, Error, Launch, Scene, cli, start_draws};

/// The scene's parameters.
#[derive(Resource, Clone, serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct Homing {
    speed: f32,
}

/// How far a pigeon is from home, along a line.
#[derive(Component, Default)]
struct Pigeon(f32);

impl Scene for Homing {
    const NAME: &'static str = "homing";
    const SUMMARY: &'static str = "Fly home";
    const RON: &'static str =
        r#"(version: 1, scene: "homing", agents: 100, period: 2, parameters: (speed: 0.1))"#;

    fn scripted_policy(&self) -> Arc<dyn Policy> {
        Arc::new(Scripted::new("homeward", |it| it.continuous[0] = -it.observation[0]))
    }

    fn build(&self, app: &mut App, launch: &Launch) -> Result<(), Error> {
        let behavior = Behavior::new("Pigeon").field("offset", 1).continuous_actions(1);
        launch.add_behavior::<Pigeon>(app, behavior.episode_limit(200))?;
        app.add_systems(Observe, observe)
            .add_systems(FixedUpdate, fly.in_set(ThrongSystems::Act))
            .add_systems(FixedUpdate, release.in_set(ThrongSystems::Reset));
        let pigeon = |_| (Agent::<Pigeon>::default(), Pigeon::default());
        app.world_mut().spawn_batch((0..launch.options().agents).map(pigeon));
        Ok(())
    }
}

fn observe(mut rows: Observations<Pigeon>, pigeons: Query<&Pigeon>) {
    rows.fill("offset", &pigeons, |pigeon| pigeon.0);
}

fn fly(
    actions: Actions,
    mut agents: Agents,
    scene: Res<Homing>,
    mut pigeons: Query<(&Agent<Pigeon>, &mut Pigeon)>,
) {
    for (agent, mut pigeon) in &mut pigeons {
        let Some(action) = actions.get(agent) else { continue };
        pigeon.0 += scene.speed * action.continuous()[0].clamp(-1.0, 1.0);
        if pigeon.0.abs() < 0.2 {
            agents.reward(agent, 1.0);
            agents.end_episode(agent);
        }
    }
}

fn release(agents: Agents, mut pigeons: Query<&mut Pigeon>) -> Result {
    for start in agents.starting::<Pigeon>() {
        pigeons.get_mut(start.entity)?.0 = start_draws(agents.seed(), &start).range(-10.0..10.0);
    }
    Ok(())
}

fn main() -> ExitCode {
    cli::main(&Catalog::default().with::<Homing>())
}
