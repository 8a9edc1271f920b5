//! The rules change in mid-game. A crowd that learns as it plays recovers, and a frozen one does not.
//!
//! `cargo run --release -p throng-scenes --example berries`
//!
//! The shipped model was made by running it with `--train --out scenes/examples/berries.onnx`.

use bevy_app::prelude::*;
use bevy_ecs::prelude::*;
use bevy_math::Vec2;
use bevy_time::{TimePlugin, TimeUpdateStrategy};
use throng::PlayLearning;
use throng::policies::{Draws, ModelSource};
use throng::prelude::*;

const GRAZERS: usize = 300;
const STRIDE: f32 = 0.5;
const REACH: f32 = 1.0;
/// The game is scored in rounds, and the rules change after the first few.
const ROUND_TICKS: u32 = 1000;
const ROUNDS: u32 = 7;
const ROUNDS_BEFORE_THE_CHANGE: u32 = 2;

/// Where the two berries are, as seen from the grazer.
#[derive(Component, Default, Observation)]
#[require(Agent<Grazer>)]
struct Grazer {
    red: Vec2,
    blue: Vec2,
}

#[derive(Action)]
struct Step {
    east: f32,
    north: f32,
}

/// What a red berry is worth. A blue one is worth the opposite.
#[derive(Resource)]
struct RedReward(f32);

fn main() -> Result<AppExit> {
    let training = TrainingPlugin::default().config("(steps: 200_000, hidden: [32, 32])");
    if training.is_headless() {
        return Ok(game()?.add_plugins(training).run());
    }
    // A crowd that has stopped trying new things cannot find out that the rules have changed.
    let learning = PlayLearning::from_model(shipped_model()?).config("(entropy: 0.03)");
    let [learnt, frozen] = [play(&learning, false)?, play(&learning, true)?];
    println!("ticks  red berries  learning  frozen");
    for (round, (learnt, frozen)) in (1..).zip(learnt.iter().zip(&frozen)) {
        let rule = if round > ROUNDS_BEFORE_THE_CHANGE { "poison" } else { "food" };
        println!("{:>5}  {rule:<11}  {learnt:>8.2}  {frozen:>6.2}", round * ROUND_TICKS);
    }
    Ok(AppExit::Success)
}

fn shipped_model() -> Result<ModelSource> {
    let model = ModelSource::from_bytes("berries.onnx", include_bytes!("berries.onnx"))?;
    Ok(model.manifest(include_bytes!("berries.manifest.ron"))?)
}

/// Returns the mean reward of each round's episodes.
fn play(learning: &PlayLearning, is_frozen: bool) -> Result<Vec<f32>> {
    let mut app = game()?;
    app.insert_resource(TimeUpdateStrategy::FixedTimesteps(1));
    let mut engine = app.world_mut().resource_mut::<Engine>();
    let grazers = engine.behavior::<Grazer>().ok_or("the game has no grazers")?;
    engine.start_learning(grazers, learning)?;
    engine.learner(grazers).ok_or("they are not learning")?.set_frozen(is_frozen);

    let mut scores = Vec::new();
    for round in 0..ROUNDS {
        if round == ROUNDS_BEFORE_THE_CHANGE {
            app.insert_resource(RedReward(-1.0));
        }
        let mut rewards = Vec::new();
        for _ in 0..ROUND_TICKS {
            app.update();
            let episodes = app.world().resource::<Engine>().finished_episodes(grazers);
            rewards.extend(episodes.map(|episode| episode.reward));
        }
        scores.push(rewards.iter().sum::<f32>() / rewards.len() as f32);
    }
    Ok(scores)
}

fn game() -> Result<App> {
    let grazer = Behavior::new("Grazer").observation::<Grazer>("berries").action::<Step>();
    let mut app = App::new();
    app.add_plugins((TimePlugin, ThrongPlugin::default()))
        .add_behavior::<Grazer>(grazer.policy(RandomPolicy).episode_limit(40))?
        .insert_resource(RedReward(1.0))
        .add_systems(Observe, observe)
        .add_systems(FixedUpdate, graze.in_set(ThrongSystems::Act))
        .add_systems(FixedUpdate, reset.in_set(ThrongSystems::Reset));
    app.world_mut().spawn_batch((0..GRAZERS).map(|_| Grazer::default()));
    Ok(app)
}

fn observe(mut rows: Observations<Grazer>, grazers: Query<&Grazer>) {
    rows.fill("berries", &grazers, |grazer| grazer);
}

fn graze(
    actions: Actions,
    mut agents: Agents,
    red_reward: Res<RedReward>,
    grazers: Query<(&Agent<Grazer>, &mut Grazer)>,
) {
    for (agent, mut grazer) in grazers {
        let Some(step) = actions.read::<Step>(agent) else { continue };
        let stride = STRIDE * Vec2::new(step.east, step.north);
        grazer.red -= stride;
        grazer.blue -= stride;
        for (berry, reward) in [(grazer.red, red_reward.0), (grazer.blue, -red_reward.0)] {
            if berry.length() < REACH {
                agents.reward(agent, reward);
                agents.end_episode(agent);
            }
        }
    }
}

fn reset(agents: Agents, mut grazers: Query<&mut Grazer>) -> Result {
    for start in agents.starting::<Grazer>() {
        let mut draws = Draws::new(agents.seed()).fork(start.agent_id).fork(start.number.into());
        let red_angle = draws.range(0.0..std::f32::consts::TAU);
        let blue_angle = red_angle + draws.range(1.5..4.8);
        let [red, blue] = [red_angle, blue_angle].map(|angle| 2.5 * Vec2::from_angle(angle));
        *grazers.get_mut(start.entity)? = Grazer { red, blue };
    }
    Ok(())
}
