//! Prints what scenes and models decide with no threads, for `check.mjs` to compare across targets.

#[cfg(target_family = "wasm")]
mod budgets;
#[cfg(target_family = "wasm")]
mod clocked;
mod decisions;
mod host;

use bevy_ecs::error::Result;
use throng::Latency;
use throng_scenes::{Catalog, LoadedScene};

fn main() -> Result {
    std::panic::set_hook(Box::new(|panic| host::fail(&panic.to_string())));
    print_for_host().inspect_err(|error| host::fail(&error.to_string()))
}

fn print_for_host() -> Result {
    #[cfg(target_family = "wasm")]
    if host::has_simulated_time() {
        return budgets::print();
    } else if host::has_mock_clock() {
        return clocked::print();
    }
    decisions::print()
}

/// A built-in scene whose batches are each sliced over a whole period.
fn sliced_scene(name: &str, agents: usize, ticks: u64) -> Result<LoadedScene> {
    let mut scene = Catalog::builtin().open(name)?;
    let options = &mut scene.options;
    (options.agents, options.ticks) = (agents, ticks);
    (options.period, options.latency) = (Some(5), Latency::Ticks(5));
    // The web's default is what a game gets there, so it is left to be checked.
    options.threads = cfg!(not(target_family = "wasm")).then_some(0);
    Ok(scene)
}
