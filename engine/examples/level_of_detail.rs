//! Agents near the player decide often, and those far away seldom.
//!
//! `cargo run -p throng --example level_of_detail`

use bevy_app::{App, FixedUpdate};
use bevy_ecs::prelude::*;
use throng::prelude::*;

#[derive(Component, Default)]
#[require(Agent<Villager>)]
struct Villager {
    position: f32,
    decisions: u32,
}

#[derive(Resource)]
struct Player {
    position: f32,
}

fn main() -> Result {
    let villager = Behavior::new("Villager").field("position", 1).discrete_actions([3]);
    let mut app = App::new();
    app.add_plugins(ThrongPlugin::default())
        .add_behavior::<Villager>(villager.policy(RandomPolicy).every(30).latency(1))?
        .add_systems(Observe, observe)
        .add_systems(FixedUpdate, set_detail.before(ThrongSystems::Tick))
        .add_systems(FixedUpdate, count.in_set(ThrongSystems::Act));
    let street = (0..1000).map(|index| Villager { position: index as f32, decisions: 0 });
    app.world_mut().spawn_batch(street);

    for position in [0.0, 500.0] {
        app.insert_resource(Player { position });
        (0..300).for_each(|_| app.world_mut().run_schedule(FixedUpdate));
        println!("300 ticks with the player at {position}:");
        for mut villager in app.world_mut().query::<&mut Villager>().iter_mut(app.world_mut()) {
            let decisions = std::mem::take(&mut villager.decisions);
            if [0.0, 100.0, 500.0].contains(&villager.position) {
                println!("  the villager at {} decided {decisions} times", villager.position);
            }
        }
    }
    Ok(())
}

/// Setting the period that an agent already has costs almost nothing.
fn set_detail(
    mut agents: Agents,
    player: Res<Player>,
    villagers: Query<(&Agent<Villager>, &Villager)>,
) -> Result {
    for (agent, villager) in &villagers {
        match (villager.position - player.position).abs() {
            ..30.0 => agents.set_period(agent, 2)?,
            30.0..150.0 => agents.set_period(agent, 10)?,
            _ => agents.reset_period(agent),
        }
    }
    Ok(())
}

fn observe(mut rows: Observations<Villager>, villagers: Query<&Villager>) {
    rows.fill("position", &villagers, |villager| villager.position);
}

fn count(actions: Actions, mut villagers: Query<(&Agent<Villager>, &mut Villager)>) {
    for (agent, mut villager) in &mut villagers {
        villager.decisions += u32::from(actions.get(agent).is_some_and(|action| action.is_new()));
    }
}
