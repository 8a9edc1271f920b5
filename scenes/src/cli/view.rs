//! `throng view`.

use super::scene_arguments::{SingleRunArguments, count};
use crate::options;
use crate::{Catalog, Error};
use std::path::PathBuf;

#[derive(clap::Args)]
#[command(allow_negative_numbers = true, args_override_self = true)]
pub(super) struct Arguments {
    #[command(flatten)]
    run: SingleRunArguments,
    /// Learn as it runs, from nothing or from --policy, and show the learning curve
    #[arg(long)]
    learn: bool,
    /// Run this many ticks at full speed, and start paused there
    #[arg(long, value_name = "N", value_parser = count(options::TICKS))]
    ticks: Option<u64>,
    /// Start with the agent of this id selected
    #[arg(long, value_name = "ID", value_parser = count(0..=u64::MAX))]
    select: Option<u64>,
    /// Start this many times closer than shows the whole scene
    #[arg(long, value_name = "FACTOR", value_parser = parse_zoom)]
    zoom: Option<f32>,
    /// The window's size
    #[arg(long, value_name = "WIDTHxHEIGHT", value_parser = parse_size, default_value = "1280x720")]
    window: [u32; 2],
    /// Save the frame after --ticks, 250 by default, and exit
    #[arg(long, value_name = "FILE.png")]
    screenshot: Option<PathBuf>,
}

fn parse_zoom(text: &str) -> Result<f32, &'static str> {
    let zoom = text.trim().parse().ok().filter(|zoom| (0.01..=10_000.0).contains(zoom));
    zoom.ok_or("it must be a number from 0.01 to 10000")
}

fn parse_size(text: &str) -> Result<[u32; 2], String> {
    let (width, height) = text.split_once(['x', 'X', '×']).ok_or("it must be like 1280x720")?;
    let side = |text| options::parse_count(text, 320..=4096).map(|pixels| pixels as u32);
    Ok([side(width)?, side(height)?])
}

#[cfg(feature = "view")]
pub(super) fn view(catalog: &Catalog, arguments: Arguments) -> Result<(), Error> {
    const SCREENSHOT_TICKS: u64 = 250;
    let Arguments { run, learn, ticks, select, zoom, window, screenshot } = arguments;
    // The viewer paces the ticks itself.
    let changes = options::Changes { realtime: Some(false), ..Default::default() };
    let ticks = ticks.or(screenshot.as_ref().map(|_| SCREENSHOT_TICKS));
    let opening = crate::view::Opening {
        learns: learn,
        ticks,
        select,
        zoom,
        window: window.into(),
        screenshot,
    };
    let mut scene = run.open(catalog, changes)?;
    if learn && !run.scene.gives_agents() {
        scene.options.agents = scene.training_agents.unwrap_or(scene.options.agents);
    }
    crate::view::show(&scene, opening)
}

#[cfg(not(feature = "view"))]
pub(super) fn view(_: &Catalog, _: Arguments) -> Result<(), Error> {
    Err(Error::Input(
        "this program was built without the viewer; turn on the `view` feature of throng-scenes, \
         as in `cargo install --path scenes --features view`"
            .into(),
    ))
}
