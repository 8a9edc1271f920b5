//! Training a whole Bevy `App`.

use super::MlAgents;
use crate::training::asset_root::find_assets;
use crate::training::{LaunchArguments, Presentation, Status};
use crate::warnings::report_error;
use crate::{Engine, Error};
use bevy_app::{App, AppExit, First, Plugin, PostStartup};
use bevy_ecs::prelude::*;
use bevy_time::{Time, TimeSystems, TimeUpdateStrategy, Virtual};
use std::time::Duration;

/// Trains the game when `mlagents-learn --env` has started it, and otherwise does nothing.
///
/// It connects after `Startup`, and runs the clock at the trainer's time scale and capture rate.
/// The app exits when the trainer finishes, with an error if that is absent or lost.
///
/// ```no_run
/// # use {bevy_app::App, throng::{prelude::*, training::MlAgentsPlugin}};
/// App::new().add_plugins((ThrongPlugin::default(), MlAgentsPlugin::default()));
/// ```
#[derive(Clone, Debug, Default)]
pub struct MlAgentsPlugin {
    waiting_at: Option<(String, u16)>,
}

impl MlAgentsPlugin {
    /// Unless a trainer started the game, attaches it to one that is waiting on this machine.
    pub fn attach() -> Self {
        Self::attach_to("127.0.0.1", MlAgents::DEFAULT_PORT)
    }

    /// The same, for a trainer that is waiting elsewhere.
    pub fn attach_to(host: impl Into<String>, port: u16) -> Self {
        Self { waiting_at: Some((host.into(), port)) }
    }
}

#[derive(Resource)]
struct Launched(LaunchArguments);

impl Plugin for MlAgentsPlugin {
    fn build(&self, app: &mut App) {
        let parsed = LaunchArguments::parse(std::env::args_os());
        let launch = parsed.clone().unwrap_or_default();
        let address =
            launch.port().map(|port| ("127.0.0.1".into(), port)).or(self.waiting_at.clone());
        let Some(address) = parsed.map(|_| address).transpose() else { return };
        if launch.port().is_some() {
            find_assets(&launch);
        }
        let connect = move |engine: Option<ResMut<Engine>>,
                            launch: Res<Launched>,
                            mut exit: MessageWriter<AppExit>| {
            let attached = address.clone().and_then(|(host, port)| {
                let mut engine = engine.ok_or(Error::NotInstalled)?;
                if let Some(path) = launch.0.log_file() {
                    engine.copy_warnings_to(path);
                }
                engine.attach_trainer(MlAgents::connect_to(&host, port)?.launched_with(&launch.0))
            });
            if let Err(error) = attached {
                exit.write(fail(&error, &launch));
            }
        };
        app.insert_resource(Launched(launch)).add_systems(PostStartup, connect).add_systems(
            First,
            (follow_trainer, watch_shared_frames)
                .chain()
                .before(TimeSystems)
                .run_if(resource_exists::<Engine>),
        );
    }
}

fn fail(error: &Error, launch: &Launched) -> AppExit {
    report_error(error);
    launch.0.log(format_args!("error: {error}"));
    AppExit::error()
}

/// How the frames have gone, for [`watch_shared_frames`].
#[derive(Default)]
struct SharedFrames {
    last_tick: u64,
    /// Frames in which an agent with an image decided more than once.
    count: u32,
}

/// A camera renders once a frame, however many ticks the frame has.
fn watch_shared_frames(
    engine: Res<Engine>,
    launch: Res<Launched>,
    mut frames: Local<SharedFrames>,
) {
    /// A few slow frames at the start are normal.
    const MAX_SHARED_FRAMES: u32 = 20;
    let ticks =
        engine.tick().saturating_sub(std::mem::replace(&mut frames.last_tick, engine.tick()));
    if frames.count >= MAX_SHARED_FRAMES {
        return;
    }
    let stale_image = engine.behaviors().find_map(|id| {
        let period = engine.timing(id)?.period.unwrap_or(1);
        let mut fields = engine.spec(id)?.observations().fields().iter();
        let image = fields.find(|field| field.shape().dims().len() == 3)?;
        (ticks > period.into()).then_some((engine.name(id)?, image.name()))
    });
    let Some((behavior, field)) = stale_image else { return };
    frames.count += 1;
    if frames.count == MAX_SHARED_FRAMES {
        launch.0.warn(format_args!(
            "{ticks} ticks share each frame. If a camera renders the field `{field}` of `{behavior}`, \
             several decisions see the same picture; give the trainer `--time-scale 1`, or replace \
             `MlAgentsPlugin` with `TrainingPlugin`, which runs one tick a frame"
        ));
    }
}

fn follow_trainer(
    engine: Res<Engine>,
    launch: Res<Launched>,
    time: Option<ResMut<Time<Virtual>>>,
    strategy: Option<ResMut<TimeUpdateStrategy>>,
    mut applied: Local<Presentation>,
    mut exit: MessageWriter<AppExit>,
) {
    // Only a change is applied, so that the game can still slow itself down to be watched.
    let wanted = engine.presentation();
    if let Some((mut time, mut strategy)) = time.zip(strategy).filter(|_| *applied != wanted) {
        *applied = wanted;
        time.set_relative_speed(wanted.time_scale.unwrap_or(1.0));
        if let Some(rate) = wanted.capture_frame_rate {
            *strategy = TimeUpdateStrategy::ManualDuration(Duration::from_secs(1) / rate.max(1));
        }
    }
    match engine.training() {
        Status::Finished => drop(exit.write(AppExit::Success)),
        Status::Failed(error) => drop(exit.write(fail(error, &launch))),
        _ => {}
    }
}
