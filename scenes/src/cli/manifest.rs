//! `throng manifest`.

use super::scene_arguments::SceneArguments;
use crate::options::Changes;
use crate::{Catalog, Error, PolicyChoice, Simulation};
use std::path::PathBuf;
use throng::training::write_manifests;

#[derive(clap::Args)]
#[command(allow_negative_numbers = true, args_override_self = true)]
pub(super) struct Arguments {
    #[command(flatten)]
    scene: SceneArguments,
    /// The model to write it beside. An existing manifest is never replaced
    #[arg(value_name = "FILE.onnx")]
    model: PathBuf,
}

pub(super) fn write(catalog: &Catalog, arguments: &Arguments) -> Result<String, Error> {
    let policy = Some(PolicyChoice::Random);
    let scene = arguments
        .scene
        .open(catalog, Changes { policy, threads: Some(0), ..Changes::default() })?;
    Ok(write_manifests(Simulation::new(&scene)?.engine(), &arguments.model)?)
}
