//! Runs the binary in a folder of its own, and runs scenes in this process.

use serde_json::Value;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::{Arc, Mutex};
use tempfile::TempDir;
use throng::Scripted;
use throng::policies::Decision;
use throng_scenes::{Catalog, LoadedScene, Simulation};

pub(crate) const BALANCE_MODEL: &[u8] = include_bytes!("../../src/balance/balance.onnx");

/// An empty working folder, far from the checkout. A command line is split at its spaces.
pub(crate) struct Folder(TempDir);

impl Folder {
    pub(crate) fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// A folder with a copy of one of the policies that are kept outside the project.
    pub(crate) fn with_shared_policy(name: &str) -> Self {
        let shared = std::env::var_os("THRONG_SHARED").expect("THRONG_SHARED is not set");
        let (folder, policies) = (Self::new(), Path::new(&shared).join("policies"));
        for (ours, ending) in [("model.onnx", "onnx"), ("cases.json", "cases.json")] {
            std::fs::copy(policies.join(format!("{name}.{ending}")), folder.path(ours)).unwrap();
        }
        folder
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> &Self {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), contents).unwrap();
        self
    }

    pub(crate) fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub(crate) fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_throng"));
        command.current_dir(&self.0).args(line.split_whitespace());
        command
    }

    pub(crate) fn output(&self, line: &str) -> Output {
        self.command(line).output().unwrap()
    }

    /// Runs a command after a line for the shell, such as one that sets a limit.
    #[cfg(unix)]
    pub(crate) fn output_after(&self, setup: &str, line: &str) -> Output {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!(r#"{setup} && exec "$0" "$@""#), env!("CARGO_BIN_EXE_throng")]);
        shell.current_dir(&self.0).args(line.split_whitespace()).output().unwrap()
    }

    /// Runs a command with this many MiB of address space, beyond the least in which it starts.
    #[cfg(target_os = "linux")]
    pub(crate) fn output_within(&self, mebibytes: usize, line: &str) -> Output {
        static TO_START: std::sync::OnceLock<usize> = std::sync::OnceLock::new();
        let within = |limit: usize, line: &str| {
            self.output_after(&format!("ulimit -c 0 && ulimit -v {}", limit << 10), line)
        };
        let starts = |&limit: &usize| within(limit, "scenes").status.success();
        let to_start = TO_START.get_or_init(|| (1..4096).find(starts).unwrap());
        within(to_start + mebibytes, line)
    }

    /// The name and contents of each file.
    pub(crate) fn files(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        let paths = std::fs::read_dir(&self.0).unwrap().map(|entry| entry.unwrap().path());
        paths.map(|path| (path.clone(), std::fs::read(path).unwrap())).collect()
    }

    /// What a command prints, having succeeded with nothing on stderr.
    #[track_caller]
    pub(crate) fn stdout(&self, line: &str) -> String {
        let output = self.output(line);
        assert_eq!(text(&output.stderr), "", "throng {line}");
        assert!(output.status.success(), "throng {line}");
        text(&output.stdout)
    }

    #[track_caller]
    pub(crate) fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.stdout(line)).unwrap()
    }

    /// The report of `throng run`, which must have had no faults.
    #[track_caller]
    pub(crate) fn run(&self, arguments: &str) -> Value {
        let report = self.json(&format!("run {arguments} --json"));
        assert_eq!(report["faults"], 0, "{arguments}");
        report
    }

    /// Checks that a command fails cleanly, with a message that has each of `parts`.
    #[track_caller]
    pub(crate) fn refuses(&self, line: &str, parts: &[&str]) {
        let output = self.output(line);
        let message = text(&output.stderr);
        // A panic exits with 101, and a crash with no code.
        assert!(matches!(output.status.code(), Some(1 | 2)), "throng {line}: {output:?}");
        assert_eq!(text(&output.stdout), "", "throng {line}");
        assert!(message.starts_with("error: "), "throng {line}: {message}");
        for part in parts {
            assert!(message.contains(part), "throng {line}: no `{part}` in: {message}");
        }
    }
}

pub(crate) fn text(bytes: &[u8]) -> String {
    String::from_utf8(bytes.to_vec()).unwrap()
}

#[track_caller]
pub(crate) fn run(arguments: &str) -> Value {
    Folder::new().run(arguments)
}

#[track_caller]
pub(crate) fn checksum(arguments: &str) -> Value {
    run(arguments)["action_checksum"].take()
}

#[track_caller]
pub(crate) fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is not a number"))
}

#[track_caller]
pub(crate) fn reward(report: &Value) -> f64 {
    number(&report["mean_episode_reward"])
}

/// The part of its episodes that the policy won.
#[track_caller]
pub(crate) fn win_rate(report: &Value) -> f64 {
    number(&report["score"]["wins"]) / number(&report["score"]["episodes"])
}

/// A built-in scene with no workers.
pub(crate) fn scene(name: &str, agents: usize, ticks: u64) -> LoadedScene {
    let mut scene = Catalog::builtin().open(name).unwrap();
    (scene.options.agents, scene.options.ticks) = (agents, ticks);
    scene.options.threads = Some(0);
    scene
}

/// Starts a run in which a closure takes the place of the policy.
pub(crate) fn driven_by(
    scene: &LoadedScene,
    script: impl Fn(&mut Decision) + Send + Sync + 'static,
) -> Simulation {
    let mut simulation = Simulation::new(scene).unwrap();
    let mut engine = simulation.world_mut().resource_mut::<throng::Engine>();
    let behavior = engine.behaviors().next().unwrap();
    engine.set_policy(behavior, "default", Scripted::new("test", script)).unwrap();
    simulation
}

/// The rows and masks that a script is shown over a whole run.
pub(crate) fn rows_seen(
    scene: &LoadedScene,
    script: impl Fn(&mut Decision) + Send + Sync + 'static,
) -> Vec<(Vec<f32>, Vec<bool>)> {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let kept = seen.clone();
    let mut simulation = driven_by(scene, move |decision| {
        kept.lock().unwrap().push((decision.observation.to_vec(), decision.mask.to_vec()));
        script(decision);
    });
    assert_eq!(simulation.run(|_| {}).faults, 0);
    std::mem::take(&mut seen.lock().unwrap())
}
