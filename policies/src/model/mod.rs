//! An ONNX model as a [`Policy`].

mod actions;
mod advice;
mod compile;
mod contract;
mod flow;
mod heads;
mod inputs;
mod inspection;
mod manifest;
mod manifest_text;
mod memory;
mod names;
mod observations;
mod probe;
mod runner;
mod samples;
mod scaling;
mod source;
mod structure;
mod temperature;
mod trained_layout;
mod warnings;

pub use inspection::{Inspection, TensorRole};
pub use manifest::game_manifest;
#[cfg(feature = "learning")]
pub(crate) use manifest::trained_manifest;
pub use probe::Probe;
pub use source::ModelSource;

use crate::program::Program;
use crate::{Kernel, Layout, LoadError, Mismatch, Policy, Runner, RunnerSetup, Spec};
use contract::Contract;
use heads::Head;
use manifest::Manifest;
use std::fmt::{self, Write};
use std::path::Path;
use std::sync::Arc;

/// A neural network, compiled for batches. Clones share their weights.
///
/// ```no_run
/// let model = throng_policies::Model::load("ball.onnx")?;
/// println!("{}", model.spec().observations());
/// # Ok::<(), throng_policies::LoadError>(())
/// ```
#[derive(Clone)]
pub struct Model(Arc<Compiled>);

struct Compiled {
    name: String,
    contract: Contract,
    /// Complete: what the user gave, filled in from the contract.
    manifest: Manifest,
    /// Its outputs are the heads, the parts of the memory, the extras, and the heads' `drawn_from`.
    program: Program,
    kernel: Kernel,
    /// One field for each graph input that is observed.
    inputs: Layout,
    mask_width: usize,
    heads: Vec<Head>,
    memory_widths: Vec<usize>,
    spec: Spec,
    step_costs: Vec<u64>,
    parameters: usize,
    fingerprint: u64,
    warnings: Vec<String>,
    /// For a game with discrete actions.
    sampling_warning: Option<String>,
    /// For a game whose row does not fit, if some of the observed inputs are not needed.
    input_advice: Option<String>,
    /// For a game that the actions do not fit, if another output is likelier to hold them.
    output_advice: Option<String>,
    /// For a game that the model does not fit, if it seems to decide for several agents at once.
    traced_batch_advice: Option<String>,
}

impl Model {
    /// Reads and compiles a file, with its external weights and its manifest if it has them.
    ///
    /// # Errors
    /// If a file is missing or damaged, or the model is not one that Throng can run.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, LoadError> {
        ModelSource::open(path)?.compile()
    }

    /// Compiles a self-contained model. The name is used in messages.
    ///
    /// # Errors
    /// If the bytes are damaged, or the model is not one that Throng can run.
    pub fn from_bytes(name: &str, bytes: impl Into<Vec<u8>>) -> Result<Self, LoadError> {
        ModelSource::from_bytes(name, bytes)?.compile()
    }

    /// A spec that this model fits. Outputs whose meaning comes from the game count as continuous.
    pub fn spec(&self) -> &Spec {
        &self.0.spec
    }

    /// The kernel that it runs on, outside lockstep.
    pub fn kernel(&self) -> Kernel {
        self.0.kernel
    }

    /// A manifest that says what Throng understood, as RON text to edit.
    pub fn starting_manifest(&self) -> String {
        manifest_text::to_text(&self.0.manifest, &self.0.inputs, &[])
    }

    /// A report for people: the contract, fields, actions, size and plan. Its wording may change.
    pub fn report(&self) -> String {
        let Compiled {
            name,
            contract,
            manifest,
            program,
            kernel,
            spec,
            step_costs,
            parameters,
            ..
        } = &*self.0;
        let mut text = String::new();
        let mut line = |label: &str, value: &dyn fmt::Display| {
            writeln!(text, "{label:<13}{value}").unwrap_or(())
        };
        line("model", name);
        line("contract", contract);
        line("fields", spec.observations());
        line("actions", &heads::describe(&self.0.heads));
        line(
            "mask",
            &manifest
                .mask
                .as_ref()
                .map_or("none".into(), |mask| format!("`{mask}` [{}]", self.0.mask_width)),
        );
        line("memory", &format_args!("{} floats", self.memory_size()));
        line("extras", spec.extras());
        if let Some(layout) = &manifest.layout {
            for (index, names) in layout.summary().iter().enumerate() {
                line(if index == 0 { "trained on" } else { "" }, names);
            }
        }
        line("parameters", &format_args!("{parameters} ({} bytes packed)", program.weight_bytes()));
        let work: u64 = step_costs.iter().sum();
        line(
            "work",
            &format_args!("about {work} multiply-adds a decision, in {} steps", step_costs.len()),
        );
        line(
            "kernel",
            &format_args!("{}, in tiles of {} rows", kernel.name(), program.tile_rows()),
        );
        for (index, instruction) in program.describe().enumerate() {
            line(if index == 0 { "plan" } else { "" }, &instruction);
        }
        text
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_tuple("Model").field(&self.0.name).finish()
    }
}

impl Policy for Model {
    fn name(&self) -> &str {
        &self.0.name
    }

    fn runner(&self, setup: &RunnerSetup) -> Result<Box<dyn Runner>, Mismatch> {
        let runner = runner::ModelRunner::new(self.0.clone(), setup);
        Ok(Box::new(runner.map_err(|cause| Mismatch::new(format!("{}: {cause}", self.0.name)))?))
    }

    fn memory_size(&self) -> usize {
        self.0.memory_widths.iter().sum()
    }

    fn tile_rows(&self) -> usize {
        self.0.program.tile_rows()
    }

    fn step_costs(&self) -> &[u64] {
        &self.0.step_costs
    }

    fn fingerprint(&self) -> u64 {
        self.0.fingerprint
    }

    fn weight_bytes(&self) -> usize {
        self.0.program.weight_bytes()
    }

    fn trained_period(&self) -> Option<u32> {
        self.0.manifest.period
    }

    fn trained_latency(&self) -> Option<u32> {
        self.0.manifest.latency
    }

    fn warnings(&self, spec: &Spec) -> Vec<String> {
        let mut all = self.0.warnings.clone();
        if spec.actions().choices() > 0 {
            all.extend(self.0.sampling_warning.clone());
        }
        all.extend(warnings::of_godot_order(&self.0, spec.actions()));
        if let Some(layout) = &self.0.manifest.layout {
            all.extend(trained_layout::warnings(layout, spec));
        }
        all.iter().map(|warning| crate::text::one_line(warning)).collect()
    }

    fn check_temperature(&self, spec: &Spec) -> Result<(), Mismatch> {
        let routes = runner::route_actions(&self.0, spec).map_err(Mismatch::new)?;
        temperature::check(&self.0.heads, &routes).map_err(Mismatch::new)
    }
}
