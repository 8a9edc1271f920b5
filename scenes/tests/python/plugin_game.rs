//! A game with an `App` of its own and `TrainingPlugin`, for the tests that start it as a trainer
//! does. Its first argument can name a mistake for it to make.

use bevy_app::{App, AppExit, FixedUpdate, Startup};
use bevy_ecs::prelude::*;
use bevy_time::TimePlugin;
use throng::prelude::*;
use throng_sensors::{Goal, GoalSensor, GoalSettings};

#[derive(Component)]
#[require(Agent<Guesser>, Goal)]
struct Guesser;

fn main() -> Result<AppExit> {
    let training = TrainingPlugin::default();
    let arguments = Vec::from_iter(training.game_arguments().iter().map(|it| it.to_string_lossy()));
    let has = |word: &str| arguments.iter().any(|argument| argument == word);
    let value = |flag: &str| arguments.iter().find_map(|argument| argument.strip_prefix(flag));
    let agents = value("--agents=").map_or(Ok(6), str::parse)?;
    let mut behavior = Behavior::new(value("--name=").unwrap_or("Guesser"))
        .sensor("goal", GoalSensor::new(GoalSettings::default().tasks(2))?)
        .field("facts", 3)
        .discrete_actions([2])
        .policy(RandomPolicy)
        .episode_limit(6)
        .every(2);
    if has("unwritten") {
        behavior = behavior.field("forgotten", 1);
    }

    let mut app = App::new();
    if has("in-the-set") {
        app.add_systems(FixedUpdate, observe.in_set(ThrongSystems::Observe));
    } else {
        app.add_systems(Observe, observe);
    }
    app.add_plugins((TimePlugin, ThrongPlugin::default(), training.clone()))
        .add_behavior::<Guesser>(behavior)?
        .add_systems(Startup, move |mut commands: Commands| {
            commands.spawn_batch((0..agents).map(|_| Guesser))
        })
        .add_systems(FixedUpdate, reward.in_set(ThrongSystems::Reward))
        .add_systems(FixedUpdate, reset.in_set(ThrongSystems::Reset));
    Ok(app.run())
}

/// The seed, a parameter, and whether Bevy would find the folder `assets`.
fn observe(mut engine_and_rows: ParamSet<(ResMut<Engine>, Observations<Guesser>)>, all: Query<()>) {
    let seed = engine_and_rows.p0().seed() as f32;
    let bonus = engine_and_rows.p0().parameters().get("bonus").unwrap_or(0.0);
    let root = std::env::var_os("BEVY_ASSET_ROOT").map(std::path::PathBuf::from);
    let has_assets = root.is_some_and(|root| root.join("assets").is_dir());
    engine_and_rows.p1().fill("facts", &all, |()| (seed, bonus, has_assets));
}

fn reward(mut agents: Agents, actions: Actions, guessers: Query<(&Agent<Guesser>, &Goal)>) {
    for (agent, goal) in &guessers {
        let guess = actions.get(agent).filter(|action| action.is_new());
        if guess.is_some_and(|guess| Some(guess.discrete()[0] as usize) == goal.task) {
            agents.reward(agent, 1.0);
        }
    }
}

fn reset(agents: Agents, mut goals: Query<&mut Goal>) -> Result {
    for start in agents.starting::<Guesser>() {
        goals.get_mut(start.entity)?.task =
            Some((start.agent_id as usize + start.number as usize) % 2);
    }
    Ok(())
}
