//! ONNX Runtime as a Throng [`Policy`]. It shows how to bring a runtime of your own.
//!
//! It serves graphs with one input of observations and one output of continuous actions. Such a
//! policy keeps the scheduling and the bulk writes. It gives up what only Throng's runtime has:
//! ticks with no allocation, pausing inside a tile, and a random stream for each agent.

use ort::environment::Environment;
use ort::session::Session;
use ort::session::builder::GraphOptimizationLevel;
use ort::value::TensorRef;
use std::ops::Range;
use throng::Policy;
use throng::policies::{Mismatch, Runner, RunnerSetup, Tile};

/// A graph that ONNX Runtime runs.
pub struct OnnxRuntimePolicy {
    environment: Environment,
    graph: Vec<u8>,
}

impl OnnxRuntimePolicy {
    /// Keeps the graph. It is compiled when the policy is given to a behaviour.
    pub fn new(environment: Environment, graph: Vec<u8>) -> Self {
        Self { environment, graph }
    }
}

/// A fully optimised session with no threads of its own, since Throng's pool shares out the tiles.
///
/// # Errors
/// If ONNX Runtime refuses the graph.
pub fn session(environment: &Environment, graph: &[u8]) -> ort::Result<Session> {
    Session::builder(environment)?
        .with_optimization_level(GraphOptimizationLevel::All)?
        .with_intra_threads(1)?
        .with_inter_threads(1)?
        .commit_from_memory(graph)
}

impl Policy for OnnxRuntimePolicy {
    fn name(&self) -> &str {
        "ONNX Runtime"
    }

    fn runner(&self, setup: &RunnerSetup) -> Result<Box<dyn Runner>, Mismatch> {
        let refuse = |cause: ort::Error| Mismatch::new(cause.to_string());
        let session = session(&self.environment, &self.graph).map_err(refuse)?;
        let mut runner = SessionRunner { session, width: setup.spec.observations().width() };
        // A trial row finds a mismatch now, and not on the first decision.
        let mut actions = vec![0.0; setup.spec.actions().continuous()];
        runner.decide(&vec![0.0; runner.width], &mut actions).map_err(refuse)?;
        Ok(Box::new(runner))
    }
}

struct SessionRunner {
    session: Session,
    width: usize,
}

impl SessionRunner {
    fn decide(&mut self, observations: &[f32], actions: &mut [f32]) -> ort::Result<()> {
        // The rows are read in place, from the tensor that the game wrote.
        let rows = TensorRef::from_array_view((
            [observations.len() / self.width, self.width],
            observations,
        ))?;
        let outputs = self.session.run(ort::inputs![rows])?;
        let (shape, values) = outputs[0].try_extract_tensor::<f32>()?;
        if values.len() != actions.len() {
            return Err(ort::Error::new(format!(
                "the graph gives {shape}, but the game takes {} values",
                actions.len()
            )));
        }
        actions.copy_from_slice(values);
        Ok(())
    }
}

impl Runner for SessionRunner {
    fn run(&mut self, tile: &mut Tile, _steps: Range<usize>) {
        // The engine turns NaN into a fault for each agent, which keeps its last action.
        if self.decide(tile.inputs.observations, tile.outputs.continuous).is_err() {
            tile.outputs.continuous.fill(f32::NAN);
        }
    }
}
