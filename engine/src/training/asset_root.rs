//! Lets a game that was started without `cargo run` find its assets.
//!
//! Bevy looks for `assets` under `BEVY_ASSET_ROOT`, then under the `CARGO_MANIFEST_DIR` that cargo
//! sets, and then beside the executable. A trainer starts the executable in `target` directly.

use super::launch::LaunchArguments;
use std::env;
use std::path::{Path, PathBuf};

const ROOT_VARIABLE: &str = "BEVY_ASSET_ROOT";

/// If Bevy would find no assets and the project has some, this starts the process again with the
/// variable set. A running process cannot safely set its own. Where that fails, it warns.
pub(super) fn find_assets(launch: &LaunchArguments) {
    if [ROOT_VARIABLE, "CARGO_MANIFEST_DIR"].iter().any(|name| env::var_os(name).is_some()) {
        return;
    }
    let Ok(program) = env::current_exe() else { return };
    let Some(root) = overlooked_root(&program, env::current_dir().ok()) else { return };
    #[cfg(unix)]
    {
        use std::os::unix::process::CommandExt;
        let mut command = std::process::Command::new(&program);
        // It returns only if it fails.
        drop(command.args(env::args_os().skip(1)).env(ROOT_VARIABLE, &root).exec());
    }
    launch.warn(format_args!(
        "Bevy will look for `assets` beside {}, where there is none; set {ROOT_VARIABLE} to {}",
        program.display(),
        root.display()
    ));
}

/// The project that the program was built in, or else the working folder, if that has the assets
/// and the program's own folder has none.
fn overlooked_root(program: &Path, working_folder: Option<PathBuf>) -> Option<PathBuf> {
    let has_assets = |folder: &Path| folder.join("assets").is_dir();
    if has_assets(program.parent()?) {
        return None;
    }
    let projects = program.ancestors().filter(|folder| folder.join("Cargo.toml").is_file());
    projects.take(1).map(Path::to_owned).chain(working_folder).find(|folder| has_assets(folder))
}
