//! `throng inspect`.

use crate::{Error, memory};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use throng::policies::{LoadErrorKind, ModelSource};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// An ONNX file, or a .demo file
    #[arg(value_name = "FILE")]
    model: PathBuf,
    /// A second .demo file, to compare with the first
    #[arg(value_name = "OTHER.demo")]
    other: Option<PathBuf>,
    /// List every column of a demonstration, also in fields of more than 256
    #[arg(long)]
    all_columns: bool,
    /// Also write a manifest to edit, beside the model. An existing one is never replaced
    #[arg(long)]
    write_manifest: bool,
}

pub(super) fn inspect(arguments: &Arguments) -> Result<String, Error> {
    let Arguments { model: path, other, all_columns, write_manifest } = arguments;
    let is_demo = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("demo"));
    match (is_demo, other) {
        (true, _) if *write_manifest => Err(Error::Input("only a model has a manifest".into())),
        (true, Some(other)) => super::demos::compare([path, other]),
        (true, None) => super::demos::describe(path, *all_columns),
        (false, Some(_)) => Err(Error::Input("only two .demo files can be compared".into())),
        (false, None) => inspect_model(arguments),
    }
}

fn inspect_model(arguments: &Arguments) -> Result<String, Error> {
    let (source, path) =
        (memory::open_model(&arguments.model)?, ModelSource::manifest_path(&arguments.model));
    let (model, note) = match source.compile() {
        Ok(model) => (model, ""),
        // This is how a model that needs a manifest gets its first one.
        Err(error) if error.kind() == LoadErrorKind::Manifest && !path.exists() => {
            let guess = source.observe_all_inputs().compile().map_err(|_| error)?;
            (
                guess,
                "\nThis model needs a manifest before it can be loaded. The above takes every input as an observation.\n",
            )
        }
        Err(error) => return Err(error.into()),
    };
    let mut text = model.report() + note;
    if arguments.write_manifest {
        let written = write_new(&path, &model.starting_manifest());
        written.map_err(|cause| match cause.kind() {
            ErrorKind::AlreadyExists => Error::Input(format!(
                "{} already exists; edit it, or remove it first",
                path.display()
            )),
            _ => Error::Input(format!("cannot write {}: {cause}", path.display())),
        })?;
        text += &format!("\nWrote {}. Put your game's field names in it.\n", path.display());
    }
    Ok(text)
}

/// Writes a file that must not exist. A part of one would block the next try, so it is removed.
fn write_new(path: &Path, text: &str) -> io::Result<()> {
    let written = std::fs::File::create_new(path)?.write_all(text.as_bytes());
    if written.is_err() {
        drop(std::fs::remove_file(path));
    }
    written
}
