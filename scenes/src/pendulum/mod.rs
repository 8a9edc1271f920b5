//! The `pendulum` scene: swing a pendulum up with a motor that is too weak to lift it.
//!
//! It has the dynamics, the reward and the episodes of Gymnasium's Pendulum-v1, so that trainers
//! can be compared on it. Actions run from -1 to 1, which is a torque from -2 to 2.

mod drawing;

use crate::file::numbers::{Real, Ticks};
use crate::{Canvas, Error, Launch, Scene, memory, start_draws};
use bevy_app::{App, FixedUpdate};
use bevy_ecs::prelude::*;
use serde::Deserialize;
use std::f32::consts::{PI, TAU};
use std::sync::Arc;
use throng::policies::{Decision, ModelSource};
use throng::prelude::*;
use throng::{Episode, Policy};

const MAX_TORQUE: f32 = 2.0;
const MAX_SPEED: f32 = 8.0;
const TICK_SECONDS: f32 = 1.0 / Pendulum::TICKS_PER_SECOND as f32;
/// Within this many radians of upright, it counts as up.
const UPRIGHT: f32 = 0.3;

#[derive(Resource, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Pendulum {
    gravity: Real<0, 1000>,
    episode_ticks: Ticks,
}

/// A uniform rod of mass 1 and length 1, hinged at one end.
#[derive(Component, Default)]
struct Rod {
    /// Counterclockwise from upright, from -pi to pi.
    angle: f32,
    speed: f32,
    /// The sine and the cosine of the angle, which both the step and the observation need.
    sine: f32,
    cosine: f32,
    torque: f32,
    /// What the last step earned.
    reward: f32,
    was_upright_at_the_end: bool,
}

impl Rod {
    fn set_angle(&mut self, angle: f32) {
        // One tick turns it by far less than a circle.
        self.angle = if angle.abs() > PI { angle - TAU.copysign(angle) } else { angle };
        (self.sine, self.cosine) = libm::sincosf(self.angle);
    }

    fn step(&mut self, action: f32, gravity: f32) {
        let Self { angle, speed, sine, .. } = *self;
        let torque = MAX_TORQUE * action.clamp(-1.0, 1.0);
        self.torque = torque;
        self.reward = -(angle * angle + 0.1 * speed * speed + 0.001 * torque * torque);
        let acceleration = 1.5 * gravity * sine + 3.0 * torque;
        self.speed = (speed + acceleration * TICK_SECONDS).clamp(-MAX_SPEED, MAX_SPEED);
        self.set_angle(angle + self.speed * TICK_SECONDS);
    }
}

impl Scene for Pendulum {
    const NAME: &'static str = "pendulum";
    const SUMMARY: &'static str = "Swing a pendulum up and hold it (Gymnasium's Pendulum-v1)";
    const RON: &'static str = include_str!("pendulum.ron");
    const TICKS_PER_SECOND: u32 = 20;
    const FIXED_PARAMETERS: &'static [&'static str] = &["episode_ticks"];
    const TRAINING: &'static str = "(
        steps: 500_000,
        batch: 4096,
        minibatch: 256,
        epochs: 2,
        discount: 0.97,
        entropy: 0.02,
        activation: relu,
    )";
    const TRAINING_AGENTS: Option<usize> = Some(128);

    fn scripted_policy(&self) -> Arc<dyn Policy> {
        let gravity = self.gravity.0;
        Arc::new(Scripted::new("pendulum controller", move |decision| control(gravity, decision)))
    }

    fn trained_model(&self) -> Result<Option<ModelSource>, Error> {
        let model =
            ModelSource::from_bytes("the trained pendulum policy", include_bytes!("trained.onnx"))?;
        Ok(Some(model.manifest(include_bytes!("trained.manifest.ron"))?))
    }

    fn build(&self, app: &mut App, launch: &Launch) -> Result<(), Error> {
        let behavior = Behavior::new("Pendulum").field("state", 3).continuous_actions(1);
        launch.add_behavior::<Rod>(app, behavior.episode_limit(self.episode_ticks.get()))?;
        app.add_systems(Observe, observe).add_systems(
            FixedUpdate,
            (
                step.in_set(ThrongSystems::Act),
                reward.in_set(ThrongSystems::Reward),
                reset.in_set(ThrongSystems::Reset),
            ),
        );
        let agent = |_| (Agent::<Rod>::default(), Rod::default());
        memory::spawn(app.world_mut(), (0..launch.options().agents).map(agent), "agents")?;
        Ok(())
    }

    /// It was up when the episode finished.
    fn is_win(episode: &Episode, world: &World) -> bool {
        world.get::<Rod>(episode.entity).is_some_and(|rod| rod.was_upright_at_the_end)
    }

    fn draw(&self, world: &mut World, canvas: &mut Canvas) {
        drawing::draw(world, canvas);
    }
}

/// Pumps in the energy of the upright position, and then balances there.
fn control(gravity: f32, decision: &mut Decision) {
    let &[cosine, sine, speed] = decision.observation else { return };
    let missing_energy = 1.5 * gravity * (1.0 - cosine) - 0.5 * speed * speed;
    let action = match cosine > 0.9 {
        true => -(5.0 * sine + speed),
        false => missing_energy * speed.signum(),
    };
    decision.continuous[0] = action.clamp(-1.0, 1.0);
}

fn observe(mut rows: Observations<Rod>, rods: Query<(&Agent<Rod>, &Rod)>) -> Result {
    for (agents, rods) in rods.contiguous_iter()? {
        rows.fill_table("state", agents, |index| {
            [rods[index].cosine, rods[index].sine, rods[index].speed]
        });
    }
    Ok(())
}

fn step(actions: Actions, scene: Res<Pendulum>, mut rods: Query<(&Agent<Rod>, &mut Rod)>) {
    for (agent, mut rod) in &mut rods {
        let action = actions.get(agent).map_or(0.0, |action| action.continuous()[0]);
        rod.step(action, scene.gravity.0);
    }
}

fn reward(mut agents: Agents, rods: Query<(&Agent<Rod>, &Rod)>) -> Result {
    for (table, rods) in rods.contiguous_iter()? {
        agents.reward_table(table, |index| rods[index].reward);
    }
    Ok(())
}

fn reset(agents: Agents, mut rods: Query<&mut Rod>) -> Result {
    for start in agents.starting::<Rod>() {
        let mut draws = start_draws(agents.seed(), &start);
        let mut rod = rods.get_mut(start.entity)?;
        rod.was_upright_at_the_end = rod.angle.abs() < UPRIGHT;
        rod.set_angle(draws.range(-PI..PI));
        rod.speed = draws.range(-1.0..1.0);
        rod.torque = 0.0;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::Rod;

    /// The expected values are Gymnasium 1.x's, from the same states with twice the actions.
    #[test]
    fn steps_match_gymnasium() {
        let cases = [
            ([0.3, -0.5, 0.25], [0.55595, 0.83121, 3.42321, -4.27850]),
            ([3.0, 7.5, 1.5], [0.98050, 0.19650, 6.28337, -85.29786]),
            ([-2.9, -1.0, -0.6], [-0.76184, 0.64777, -1.54121, -85.94508]),
        ];
        for ([angle, speed, action], expected) in cases {
            let mut rod = Rod { speed, ..Rod::default() };
            rod.set_angle(angle);
            let mut earned = 0.0;
            for _ in 0..10 {
                rod.step(action, 10.0);
                earned += rod.reward;
            }
            for (value, expected) in
                [rod.cosine, rod.sine, rod.speed, earned].into_iter().zip(expected)
            {
                assert!((value - expected).abs() < 1e-4, "{value} is not {expected}");
            }
        }
    }
}
