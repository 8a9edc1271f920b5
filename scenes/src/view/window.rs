//! The Bevy app that owns the window.

use super::viewer::Viewer;
use super::{input, screenshot, surface};
use crate::Error;
use bevy::app::TerminalCtrlCHandlerPlugin;
use bevy::log::{Level, LogPlugin, tracing, tracing_subscriber};
use bevy::prelude::*;
use bevy::render::RenderPlugin;
use bevy::render::pipelined_rendering::PipelinedRenderingPlugin;
use bevy::winit::WinitSettings;
use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;

/// Connects to the display and the graphics card.
pub(super) fn open(scene: &str, size: UVec2) -> Result<App, Error> {
    // The command has a logger already, which `LogPlugin` would try to replace.
    let errors =
        tracing_subscriber::fmt().with_max_level(Level::ERROR).with_writer(std::io::stderr);
    drop(tracing::subscriber::set_global_default(errors.finish()));
    let window = Window { title: format!("Throng: {scene}"), resolution: size.into(), ..default() };
    let plugins = DefaultPlugins
        .set(WindowPlugin { primary_window: Some(window), ..default() })
        .set(AssetPlugin { watch_for_changes_override: Some(false), ..default() })
        .set(RenderPlugin { synchronous_pipeline_compilation: true, ..default() })
        .disable::<LogPlugin>()
        // There is nothing to save, and Ctrl-C must also stop the ticks before the first frame.
        .disable::<TerminalCtrlCHandlerPlugin>()
        // Rendering beside the ticks would show up in their cost.
        .disable::<PipelinedRenderingPlugin>();

    // Bevy has no way to fail here but to panic. The warnings of drivers that it tries are noise.
    let (mut app, hook, level) = (App::new(), panic::take_hook(), log::max_level());
    panic::set_hook(Box::new(|_| {}));
    log::set_max_level(log::LevelFilter::Off);
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| _ = app.add_plugins(plugins)));
    log::set_max_level(level.min(log::LevelFilter::Warn));
    panic::set_hook(hook);
    outcome.map(|()| app).map_err(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        explain(text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("the cause is unknown"))
    })
}

fn explain(panic: &str) -> Error {
    let cause = if panic.contains("event loop") {
        match std::env::var("DISPLAY").ok().filter(|display| !display.is_empty()) {
            Some(display) => {
                format!("the display `{display}` does not answer, or X11's libraries are missing")
            }
            None => "there is no display; on a server, start the command with `xvfb-run`".into(),
        }
    } else if panic.contains("GPU") {
        "there is no graphics driver; Mesa's lavapipe (Debian's mesa-vulkan-drivers) needs no GPU"
            .into()
    } else {
        panic.to_owned()
    };
    Error::Input(format!("cannot open a window: {cause}"))
}

pub(super) fn run(mut app: App, viewer: Viewer, screenshot: Option<PathBuf>) -> Result<(), Error> {
    app.insert_non_send(viewer)
        .insert_resource(WinitSettings::continuous())
        .add_systems(Startup, surface::spawn)
        .add_systems(Update, (advance, surface::present).chain());
    let saved = screenshot.map(|path| screenshot::arrange(&mut app, path));
    if saved.is_none() {
        app.add_systems(Update, (input::read_keys, input::read_mouse).before(advance));
    }
    if app.run().is_error() {
        return Err(Error::Input("the window or its renderer failed".into()));
    }
    saved.map_or(Ok(()), screenshot::Saved::outcome)
}

fn advance(mut viewer: NonSendMut<Viewer>, time: Res<Time<Real>>, window: Single<&Window>) {
    viewer.frame(time.delta(), window.size());
}
