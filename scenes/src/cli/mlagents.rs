//! `throng run` for `mlagents-learn`, which either starts it or waits for it.

use crate::{Error, LoadedScene, Simulation};
use std::ffi::OsString;
use std::sync::OnceLock;
use throng::training::{LaunchArguments, MlAgents};

/// It is global because warnings, which may come from any thread, go to its log file.
static LAUNCH: OnceLock<LaunchArguments> = OnceLock::new();

#[derive(clap::Args)]
#[group(id = "trainer")]
pub(super) struct Arguments {
    /// Be trained by an mlagents-learn that is waiting [default: 127.0.0.1:5004]
    #[arg(long, value_name = "[HOST:]PORT", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "5004", hide_default_value = true, value_parser = parse_address)]
    mlagents: Option<(Option<String>, u16)>,
}

fn parse_address(text: &str) -> Result<(Option<String>, u16), String> {
    let (host, port) = match text.trim().rsplit_once(':') {
        Some((host, port)) => (Some(host.trim_matches(['[', ']']).to_owned()), port),
        None => (None, text),
    };
    Ok((host, crate::options::parse_count(port, 1..=u16::MAX.into())? as u16))
}

/// The command line, without what the trainer has put into it.
pub(super) fn own_arguments() -> Result<&'static [OsString], Error> {
    let launch = LaunchArguments::parse(std::env::args_os())?;
    Ok(LAUNCH.get_or_init(|| launch).rest())
}

pub(super) fn log(line: &str) {
    LAUNCH.get().inspect(|launch| launch.log(line));
}

impl Arguments {
    /// Starts a run with a trainer attached, if one was asked for.
    pub(super) fn start(
        &self,
        scene: &LoadedScene,
        is_recorded: bool,
    ) -> Result<Option<Simulation>, Error> {
        let launched = LAUNCH.get().and_then(LaunchArguments::port).map(|port| (None, port));
        let Some((host, port)) = launched.or(self.mlagents.clone()) else { return Ok(None) };
        if is_recorded {
            return Err(Error::Input("`--record` cannot be used with a trainer".into()));
        }
        Simulation::check_trainable(scene)?;
        let mut link =
            host.map_or_else(|| MlAgents::connect(port), |host| MlAgents::connect_to(&host, port))?;
        if let Some(launch) = LAUNCH.get() {
            link = link.launched_with(launch);
        }
        let mut scene = scene.clone();
        scene.options.seed = link.seed();
        scene.options.agents = scene.options.agents.saturating_mul(link.areas());
        scene.tune(&mut link.first_parameters()?, false)?;
        Simulation::with_trainer(&scene, link).map(Some)
    }
}
