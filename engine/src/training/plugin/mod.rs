//! Lets one build of a game be played, trained and scored.

mod arguments;
mod evaluation;
mod task;

use super::asset_root::find_assets;
use super::launch::LaunchArguments;
use super::run::TrainingRequest;
use super::warn;
use crate::{Engine, EpisodeFinished, EpisodeStarted, Error, ThrongPlugin, ThrongSystems};
use arguments::{Arguments, Mode, TrainOptions};
use bevy_app::{App, AppExit, Last, Plugin, PluginsState, PostStartup, PreStartup};
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::SingleThreadedExecutor;
use bevy_time::TimeUpdateStrategy;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;
use task::Task;

/// For how long every row may have a fault. With no window, a game has little to load.
const PATIENCE: Duration = Duration::from_secs(10);

/// Trains or scores the game when its command line asks for that, and otherwise does nothing.
///
/// | Started with | The game |
/// | --- | --- |
/// | `--train` | learns each behaviour's `"default"` policy, writes the model and exits |
/// | `--eval MODEL` | plays some episodes with the model, prints the score and exits |
/// | `--distill TEACHER --out FILE` | finds the smallest network that plays as well, writes it and exits |
/// | `--write-manifest MODEL` | writes its manifest beside a model that was trained elsewhere, and exits |
/// | `mlagents-learn --env`, or the Python package | is trained by that |
///
/// In each of those, it runs one fixed tick in every frame, and frames as fast as it can. Add it
/// after the plugins that would open a window or pace the frames, and return what `App::run` does
/// from `main`. It takes the place of `MlAgentsPlugin`; in a game that has both, that one keeps the
/// link to `mlagents-learn`, and sets the clock. `docs/tutorial.md` has a whole game, and
/// `docs/training.md` has the flags.
///
/// ```no_run
/// # use {bevy_app::{App, AppExit}, bevy_time::TimePlugin, throng::prelude::*};
/// # use bevy_time::{TimePlugin as MinimalPlugins, TimePlugin as DefaultPlugins};
/// fn main() -> AppExit {
///     let training = TrainingPlugin::default().out("assets/car.onnx");
///     let mut app = App::new();
///     if training.is_headless() {
///         app.add_plugins(MinimalPlugins);
///     } else {
///         app.add_plugins(DefaultPlugins);
///     }
///     app.add_plugins((ThrongPlugin::default(), training)).run()
/// }
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct TrainingPlugin {
    arguments: Arguments,
    request: TrainingRequest,
    has_mlagents_plugin: bool,
}

impl Default for TrainingPlugin {
    /// Reads this process's command line.
    fn default() -> Self {
        Self::from_arguments(std::env::args_os())
    }
}

impl TrainingPlugin {
    /// Reads these arguments, of which the first is the program's name.
    pub fn from_arguments(arguments: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        Self {
            arguments: Arguments::parse(arguments.into_iter().map(Into::into).collect()),
            request: TrainingRequest::new("policy.onnx"),
            has_mlagents_plugin: false,
        }
    }

    /// Where `--train` writes the model, unless it is given `--out`. The default is `policy.onnx`.
    pub fn out(mut self, path: impl Into<PathBuf>) -> Self {
        self.request.out = path.into();
        self
    }

    /// The game's own settings for `--train`, as RON: for example `"(steps: 3_000_000)"`. A
    /// `--config` file and `--steps` go over them.
    pub fn config(mut self, ron: impl Into<String>) -> Self {
        self.request.game_config = ron.into();
        self
    }

    /// Whether the game was started to be trained or scored, and so needs no window.
    pub fn is_headless(&self) -> bool {
        !matches!(self.arguments.mode, Mode::Play)
    }

    /// The program's name, and then the arguments that were not for Throng or from a trainer. Give
    /// these to the game's own parser. In ordinary play they are the whole command line.
    pub fn game_arguments(&self) -> &[OsString] {
        &self.arguments.for_game
    }

    fn request(&self, options: &TrainOptions) -> TrainingRequest {
        let mut request = self.request.clone();
        request.out = options.out.clone().unwrap_or(request.out);
        request.config = options.config.clone();
        request.steps = options.steps;
        request.resume = options.resume;
        request.demos = options.demos.clone();
        request.self_play = options.self_play;
        request
    }
}

impl Plugin for TrainingPlugin {
    fn build(&self, app: &mut App) {
        if !self.is_headless() {
            return;
        }
        find_assets(&self.arguments.launch);
        app.set_runner(run_unpaced);
        if matches!(self.arguments.mode, Mode::Evaluate(_)) {
            app.add_message::<EpisodeStarted>().add_message::<EpisodeFinished>();
        }
        app.insert_resource(Settings(self.clone()))
            .add_systems(PreStartup, prepare_engine)
            .add_systems(PostStartup, start)
            .add_systems(Last, after_frame);
    }

    /// Whether other plugins are there is known only now.
    fn finish(&self, app: &mut App) {
        if !self.is_headless() {
            return;
        }
        if let Some(schedule) =
            app.get_added_plugins::<ThrongPlugin>().first().map(|it| it.schedule)
        {
            app.configure_sets(schedule, ThrongSystems::Tick.run_if(has_world_stepped));
        }
        #[cfg(any(unix, windows))]
        if !app.is_plugin_added::<bevy_app::TerminalCtrlCHandlerPlugin>() {
            bevy_app::TerminalCtrlCHandlerPlugin.build(app);
        }
        #[cfg(feature = "mlagents")]
        if app.is_plugin_added::<super::MlAgentsPlugin>() {
            app.world_mut().resource_mut::<Settings>().0.has_mlagents_plugin = true;
        }
    }

    /// Bevy's multi-threaded executor takes longer to start a schedule than most ticks take.
    fn cleanup(&self, app: &mut App) {
        if self.is_headless() {
            for (_, schedule) in app.world_mut().resource_mut::<Schedules>().iter_mut() {
                schedule.set_executor(SingleThreadedExecutor::new());
            }
        }
    }
}

#[derive(Resource)]
struct Settings(TrainingPlugin);

/// Present if no later plugin has replaced the runner.
#[derive(Resource)]
struct IsUnpaced;

/// Throng sits the first fixed step out. A physics engine places new bodies from their `Transform`s
/// on that step, which would undo the first Reset.
fn has_world_stepped(mut has_run: Local<bool>) -> bool {
    std::mem::replace(&mut has_run, true)
}

fn run_unpaced(mut app: App) -> AppExit {
    app.insert_resource(IsUnpaced);
    while app.plugins_state() == PluginsState::Adding {
        std::thread::yield_now();
    }
    if app.plugins_state() != PluginsState::Cleaned {
        app.finish();
        app.cleanup();
    }
    while app.should_exit().is_none() {
        app.update();
    }
    // A system may have asked to exit after `after_frame` had run.
    finish(Ok(false), app.world_mut());
    app.should_exit().unwrap_or(AppExit::Success)
}

/// Comes before the game's start-up systems, which may read the seed.
fn prepare_engine(settings: Res<Settings>, engine: Option<ResMut<Engine>>) {
    let Some(mut engine) = engine else { return };
    let Arguments { seed, launch, .. } = &settings.0.arguments;
    if let Some(seed) = *seed {
        engine.set_seed(seed);
    }
    engine.set_trainer_patience(PATIENCE);
    if let Some(path) = launch.log_file() {
        engine.copy_warnings_to(path);
    }
}

fn start(world: &mut World) {
    let plugin = world.resource::<Settings>().0.clone();
    if !world.contains_resource::<IsUnpaced>() {
        warn(
            "a later plugin has replaced the app's runner, which may slow the frames down; add `TrainingPlugin` last",
        );
    }
    for flag in &plugin.arguments.unknown_flags {
        warn(format_args!(
            "`{flag}` is not one of Throng's flags here, so it is left to the game; to silence this, put it first"
        ));
    }
    world.insert_resource(TimeUpdateStrategy::FixedTimesteps(1));
    match Task::start(&plugin, world) {
        Ok(Some(task)) => world.insert_resource(task),
        Ok(None) => {}
        Err(error) => drop(world.write_message(fail(&error, &plugin.arguments.launch))),
    }
}

fn after_frame(world: &mut World) {
    let outcome = world.try_resource_scope(|world, mut task: Mut<Task>| task.after_frame(world));
    let is_exiting = !world.resource::<Messages<AppExit>>().is_empty();
    match outcome {
        Some(Ok(false)) if !is_exiting => {}
        Some(outcome) => finish(outcome, world),
        None => {}
    }
}

fn finish(outcome: Result<bool, Error>, world: &mut World) {
    let Some(task) = world.remove_resource::<Task>() else { return };
    let exit = task.finish(outcome, world);
    let launch = &world.resource::<Settings>().0.arguments.launch;
    let exit = exit.unwrap_or_else(|error| fail(&error, launch));
    world.write_message(exit);
}

fn fail(error: &Error, launch: &LaunchArguments) -> AppExit {
    eprintln!("error: {error}");
    launch.log(format_args!("error: {error}"));
    AppExit::error()
}
