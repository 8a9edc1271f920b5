//! One game that both trains and plays: hounds chase a hare, which is told which way its den is.
//!
//! ```sh
//! cargo build --release --example training --features mlagents
//! mlagents-learn --run-id chase --env target/release/examples/training
//! target/release/examples/training results/chase
//! ```

use bevy_app::{App, AppExit, FixedUpdate, ScheduleRunnerPlugin};
use bevy_ecs::prelude::*;
use bevy_math::Vec2;
use bevy_time::TimePlugin;
use throng::prelude::*;
use throng::training::{Aggregation, LaunchArguments, MlAgentsPlugin};

const DENS: [Vec2; 2] = [Vec2::NEG_Y, Vec2::Y];
const PACK: u32 = 1;

#[derive(Component, Default)]
struct Place(Vec2);

#[derive(Component, Default)]
#[require(Agent<Hare>, Place)]
struct Hare {
    den: usize,
}

#[derive(Component)]
#[require(Agent<Hound>, AgentSetup = AgentSetup::default().group(PACK), Place)]
struct Hound;

fn main() -> Result<AppExit> {
    let arguments = LaunchArguments::parse(std::env::args_os())?;
    let behavior = |name: &str| {
        let behavior =
            Behavior::new(name).field("place", 2).continuous_actions(2).every(4).aligned(0);
        Ok::<_, BevyError>(match arguments.rest().get(1).map(std::path::Path::new) {
            Some(folder) => behavior.policy(Model::load(folder.join(format!("{name}.onnx")))?),
            None => behavior.policy(RandomPolicy),
        })
    };
    let mut app = App::new();
    app.add_plugins((TimePlugin, ScheduleRunnerPlugin::default()))
        .add_plugins((ThrongPlugin::default(), MlAgentsPlugin::default()))
        .add_behavior::<Hare>(behavior("Hare")?.field("den", 2).goal("den").episode_limit(200))?
        .add_behavior::<Hound>(behavior("Hound")?.field("hare", 2))?
        .add_systems(Observe, (observe_hare, observe_hounds))
        .add_systems(FixedUpdate, (run::<Hare>, run::<Hound>).chain().in_set(ThrongSystems::Act))
        .add_systems(FixedUpdate, judge.in_set(ThrongSystems::Reward))
        .add_systems(FixedUpdate, reset.in_set(ThrongSystems::Reset));
    app.world_mut().spawn(Hare::default());
    app.world_mut().spawn_batch([Hound, Hound]);
    Ok(app.run())
}

fn observe_hare(mut rows: Observations<Hare>, hares: Query<(&Place, &Hare)>) {
    rows.fill("place", &hares, |(place, _)| place.0);
    rows.fill("den", &hares, |(_, hare)| (hare.den == 0, hare.den == 1));
}

fn observe_hounds(
    mut rows: Observations<Hound>,
    places: Query<&Place>,
    hare: Single<&Place, With<Hare>>,
) {
    rows.fill("place", &places, |place| place.0);
    rows.fill("hare", &places, |place| hare.0 - place.0);
}

fn run<B: 'static>(
    actions: Actions,
    mut agents: Agents,
    mut runners: Query<(&Agent<B>, &mut Place)>,
) {
    // A curriculum can change this. In play, there is no such parameter.
    let speed = agents.parameters().get("speed").unwrap_or(0.02);
    for (agent, mut place) in &mut runners {
        let heading = actions.get(agent).map(|action| Vec2::from_slice(action.continuous()));
        place.0 += speed * heading.unwrap_or_default().clamp_length_max(1.0);
    }
}

fn judge(
    mut agents: Agents,
    hare: Single<(&Agent<Hare>, &Place, &Hare)>,
    hounds: Query<&Place, With<Hound>>,
) {
    let (agent, place, hare) = *hare;
    if agents.episode_ticks(agent) == Some(0) {
        return; // Nobody has been placed before the first Reset.
    }
    let is_caught = hounds.iter().any(|hound| hound.0.distance(place.0) < 0.15);
    if is_caught || place.0.distance(DENS[hare.den]) < 0.3 {
        let prize = if is_caught { -1.0 } else { 1.0 };
        agents.reward(agent, prize);
        agents.end_episode(agent);
        agents.reward_group(PACK, -prize);
        agents.end_group_episode(PACK);
        agents.report_statistic("Caught", is_caught.into(), Aggregation::Mean);
    } else if agents.episode_ticks(agent) == Some(200) {
        agents.interrupt_group_episode(PACK);
    }
}

fn reset(agents: Agents, mut places: Query<(&mut Place, Option<&mut Hare>)>) -> Result {
    for start in agents.starting::<Hare>() {
        let (mut place, hare) = places.get_mut(start.entity)?;
        place.0 = Vec2::ZERO;
        hare.ok_or("it is no hare")?.den = start.number as usize % DENS.len();
    }
    for start in agents.starting::<Hound>() {
        places.get_mut(start.entity)?.0.0 = Vec2::X * (2.0 * start.agent_id as f32 - 1.0);
    }
    agents.finished::<Hare>().for_each(|episode| println!("The hare earned {}", episode.reward));
    Ok(())
}
