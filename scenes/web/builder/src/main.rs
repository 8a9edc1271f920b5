//! Builds the page as a folder of static files: compiles its module, writes the module's JavaScript
//! bindings, and copies the other files beside them.

use anyhow::{Context, Result, ensure};
use clap::Parser;
use serde_json::Value;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use wasm_bindgen_cli_support::Bindgen;

const WORKSPACE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../..");
const WITH_SIMD: &str = "target.wasm32-unknown-unknown.rustflags = ['-Ctarget-feature=+simd128']";

/// Builds Throng's page. It needs `rustup target add wasm32-unknown-unknown`.
#[derive(Parser)]
struct Arguments {
    /// The folder to write to
    #[arg(long, value_name = "FOLDER", default_value = "target/page")]
    out: PathBuf,
    /// Build the engine's `hot_reload` example instead, which loads its model as a Bevy asset
    #[arg(long)]
    asset_example: bool,
}

fn main() -> Result<()> {
    let Arguments { out, asset_example } = Arguments::parse();
    let module = if asset_example {
        copy_files("scenes/web/asset-example", &out)?;
        copy_files("engine/examples/assets", &out.join("examples/assets"))?;
        compile(&["-p", "throng", "--features", "asset", "--example", "hot_reload"])?
    } else {
        copy_files("scenes/web/page", &out)?;
        compile(&["-p", "throng-web", "--release"])?
    };
    let mut bindings = Bindgen::new();
    bindings.input_path(module).web(true)?.typescript(true).omit_default_module_path(false);
    bindings.remove_name_section(true).generate(out.join("wasm"))?;

    println!("The page is in {}. To serve it, run this in that folder:", out.display());
    println!("python3 -m http.server --bind 127.0.0.1");
    Ok(())
}

/// Runs `cargo build` for the web, and returns the module's path.
fn compile(what: &[&str]) -> Result<PathBuf> {
    let output = Command::new(env!("CARGO"))
        .current_dir(WORKSPACE)
        .args(["build", "--target", "wasm32-unknown-unknown", "--config", WITH_SIMD])
        .args(["--message-format", "json-render-diagnostics"])
        .args(what)
        .stderr(Stdio::inherit())
        .output()
        .context("cannot run cargo")?;
    ensure!(output.status.success(), "the module did not compile");

    for message in serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>() {
        let message = message?;
        let Some(files) = message["filenames"].as_array() else { continue };
        let mut paths = files.iter().filter_map(Value::as_str);
        if let Some(module) = paths.find(|path| path.ends_with(".wasm")) {
            return Ok(module.into());
        }
    }
    anyhow::bail!("cargo built no wasm module")
}

/// Copies the files of one of the workspace's folders.
fn copy_files(folder: &str, to: &Path) -> Result<()> {
    fs::create_dir_all(to).with_context(|| format!("cannot make {}", to.display()))?;
    for entry in fs::read_dir(Path::new(WORKSPACE).join(folder))? {
        let entry = entry?;
        let copy = to.join(entry.file_name());
        fs::copy(entry.path(), &copy)
            .with_context(|| format!("cannot write {}", copy.display()))?;
    }
    Ok(())
}
