//! One trained policy at four strengths, set by temperature, repeated actions and reaction time.
//!
//! `cargo run --release -p throng-scenes --example difficulty`

use throng::{Difficulty, Engine, Latency};
use throng_scenes::{Catalog, Error, PolicyChoice, Simulation};

/// A level's name, its difficulty, and the ticks from one decision to the next.
fn levels() -> [(&'static str, Difficulty, u32); 4] {
    let as_trained = Difficulty::default();
    [
        ("expert", as_trained, 5),
        ("careless", as_trained.temperature(16.0), 5),
        ("stubborn", as_trained.temperature(16.0).repeat_chance(0.5), 5),
        ("sleepy", as_trained.temperature(16.0).repeat_chance(0.5), 10),
    ]
}

fn main() -> Result<(), Error> {
    let mut scene = Catalog::builtin().open("forage")?;
    scene.options.policy = PolicyChoice::Trained;
    scene.options.agents = 200;
    scene.options.ticks = 2000;

    println!("level     temperature  repeats  period  reward");
    for (name, difficulty, period) in levels() {
        let mut simulation = Simulation::new(&scene)?;

        // A game can do this on any tick. `Behavior::difficulty` sets it from the start.
        let mut engine = simulation.world_mut().resource_mut::<Engine>();
        let foragers = engine.behavior_named("Forage").ok_or(throng::Error::UnknownBehavior)?;
        engine.set_difficulty(foragers, "default", difficulty)?;
        // An agent reacts within its period and the latency. `Agents::set_period` slows just one.
        let mut timing = engine.timing(foragers).ok_or(throng::Error::UnknownBehavior)?;
        timing.period = Some(period);
        timing.latency = Latency::Ticks(period - 4);
        engine.set_timing(foragers, timing)?;

        let reward = simulation.run(|_| {}).mean_episode_reward.unwrap_or_default();
        let Difficulty { temperature, repeat_chance, .. } = difficulty;
        println!("{name:<9} {temperature:>11} {repeat_chance:>8} {period:>7} {reward:>7.1}");
    }
    Ok(())
}
