//! `throng inspect`.

use crate::{Error, memory};
use serde_json::json;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use throng::policies::{Inspection, ModelSource, Policy};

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
    /// Print a model's inputs, outputs and warnings as one JSON object
    #[arg(long)]
    json: bool,
}

pub(super) fn inspect(arguments: &Arguments) -> Result<String, Error> {
    let Arguments { model: path, other, all_columns, write_manifest, json } = arguments;
    let is_demo = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("demo"));
    match (is_demo, other) {
        (true, _) if *write_manifest => Err(Error::Input("only a model has a manifest".into())),
        (true, _) if *json => Err(Error::Input("--json is only for a model".into())),
        (true, Some(other)) => super::demos::compare([path, other]),
        (true, None) => super::demos::describe(path, *all_columns),
        (false, Some(_)) => Err(Error::Input("only two .demo files can be compared".into())),
        (false, None) => inspect_model(arguments),
    }
}

fn inspect_model(arguments: &Arguments) -> Result<String, Error> {
    let inspection = Inspection::of(&memory::open_model(&arguments.model)?)?;
    let path = ModelSource::manifest_path(&arguments.model);
    if arguments.write_manifest {
        write_manifest(&path, &inspection.manifest)?;
    }
    if arguments.json {
        return super::json_line(&as_json(&inspection));
    }
    let mut text = format!("{}\n{}", inspection.model.report(), inspection.role_table());
    for warning in &inspection.warnings {
        text += &format!("\nwarning: {warning}\n");
    }
    if !inspection.doubts.is_empty() {
        text += "\nThe graph can be read in more than one way. The manifest has the others as comments:\n";
        text.extend(inspection.doubts.iter().map(|doubt| format!("- {doubt}\n")));
    }
    if inspection.needs_manifest {
        text += "\nThis model needs a manifest before it is read as above.\n";
    }
    if arguments.write_manifest {
        text += &format!("\nWrote {}. Put your game's field names in it.\n", path.display());
    } else if inspection.needs_manifest {
        text += "Add --write-manifest to write it.\n";
    }
    Ok(text)
}

fn as_json(inspection: &Inspection) -> serde_json::Value {
    let model = &inspection.model;
    json!({
        "model": model.name(),
        "model_hash": format!("{:016x}", model.fingerprint()),
        "contract": inspection.contract,
        "needs_manifest": inspection.needs_manifest,
        "inputs": inspection.inputs,
        "outputs": inspection.outputs,
        "memory": model.memory_size(),
        "layout": inspection.layout,
        "doubts": inspection.doubts,
        "warnings": inspection.warnings,
    })
}

fn write_manifest(path: &Path, text: &str) -> Result<(), Error> {
    write_new(path, text).map_err(|cause| match cause.kind() {
        ErrorKind::AlreadyExists => {
            Error::Input(format!("{} already exists; edit it, or remove it first", path.display()))
        }
        _ => Error::Input(format!("cannot write {}: {cause}", path.display())),
    })
}

/// Writes a file that must not exist. A part of one would block the next try, so it is removed.
fn write_new(path: &Path, text: &str) -> io::Result<()> {
    let written = std::fs::File::create_new(path)?.write_all(text.as_bytes());
    if written.is_err() {
        drop(std::fs::remove_file(path));
    }
    written
}
