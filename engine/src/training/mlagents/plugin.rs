//! Training a whole Bevy `App`.

use super::{LaunchArguments, MlAgents};
use crate::training::{Presentation, Status};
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
        let connect = move |engine: Option<ResMut<Engine>>,
                            launch: Res<Launched>,
                            mut exit: MessageWriter<AppExit>| {
            let attached = address.clone().and_then(|(host, port)| {
                engine
                    .ok_or(Error::NotInstalled)?
                    .attach_trainer(MlAgents::connect_to(&host, port)?)
            });
            if let Err(error) = attached {
                exit.write(fail(&error, &launch));
            }
        };
        app.insert_resource(Launched(launch)).add_systems(PostStartup, connect).add_systems(
            First,
            follow_trainer.before(TimeSystems).run_if(resource_exists::<Engine>),
        );
    }
}

fn fail(error: &Error, launch: &Launched) -> AppExit {
    log::error!("{error}");
    launch.0.log(format_args!("error: {error}"));
    AppExit::error()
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
