//! The viewer. The scene runs in a [`Simulation`](crate::Simulation) of its own, exactly as under
//! `throng run`, and a second Bevy app shows it.
//!
//! Only `window`, `input`, `surface` and `screenshot` know of that app. The rest is plain state.

mod dashboard;
mod graph;
mod input;
mod inspector;
mod learning;
mod modes;
mod playback;
mod screenshot;
mod sheet;
mod surface;
#[cfg(test)]
mod tests;
mod viewer;
mod window;

use crate::drawing::Marker;
use crate::{Error, LoadedScene, memory};
use bevy_math::UVec2;
use std::path::PathBuf;

/// How the viewer starts.
pub(crate) struct Opening {
    /// Whether the policy learns as it plays.
    pub(crate) learns: bool,
    /// The tick to start paused on.
    pub(crate) ticks: Option<u64>,
    /// An agent's id.
    pub(crate) select: Option<u64>,
    pub(crate) zoom: Option<f32>,
    pub(crate) window: UVec2,
    pub(crate) screenshot: Option<PathBuf>,
}

/// Checks for what the viewer adds to a run. What a graphics driver takes cannot be known.
fn check_memory(agents: usize) -> Result<(), Error> {
    /// A full canvas, and the copies of it that go to the renderer.
    const CANVAS_BYTES: usize = 256 << 20;
    // The canvas and a survey each list the agents, in a list that doubles as it grows.
    let bytes = CANVAS_BYTES + agents * 4 * size_of::<Marker>();
    let _drawing = memory::Claim::new(bytes, format_args!("drawing {agents} agents"))?;
    // Bevy starts a thread for each core, and at least one for each of its three pools.
    memory::threads::check(
        memory::threads::cores().max(3),
        "the stacks and heaps of the viewer's threads",
    )
}

/// Shows a scene until its window is closed, or the screenshot is saved.
pub(crate) fn show(scene: &LoadedScene, opening: Opening) -> Result<(), Error> {
    opening.screenshot.as_deref().map(screenshot::check_path).transpose()?;
    let mut viewer = viewer::Viewer::new(scene, &opening)?;
    check_memory(viewer.playback.simulation.agents())?;
    // The window comes first, so that a missing display is found before a long run.
    let app = window::open(scene.entry.name, opening.window)?;
    viewer.begin(&opening);
    window::run(app, viewer, opening.screenshot)
}
