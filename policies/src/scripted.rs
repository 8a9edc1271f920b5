//! Policies written in Rust: a closure that decides for one agent, and a random baseline.

use crate::{ActionSpec, Draws, Mismatch, Policy, Runner, RunnerSetup, Spec, Tile};
use std::ops::Range;
use std::sync::Arc;

/// One agent's decision, as a script sees it. The outputs start at zero.
#[derive(Debug)]
#[non_exhaustive]
pub struct Decision<'a> {
    /// The agent's observation row.
    pub observation: &'a [f32],
    /// Whether each discrete choice is allowed, branch after branch.
    pub mask: &'a [bool],
    /// The game's actions.
    pub actions: &'a ActionSpec,
    /// A random stream for this agent and this decision.
    pub draws: Draws,
    /// Whether the game asked for no noise.
    pub greedy: bool,
    /// The continuous actions to write.
    pub continuous: &'a mut [f32],
    /// The choice in each branch, to write.
    pub discrete: &'a mut [u32],
    /// The agent's memory, which is zero at the start of an episode.
    pub memory: &'a mut [f32],
    /// The extra outputs to write.
    pub extras: &'a mut [f32],
}

/// A policy made of a closure.
///
/// ```
/// # use throng_policies::Scripted;
/// let damper = Scripted::new("damper", |decision| {
///     decision.continuous[0] = -decision.observation[0];
/// });
/// ```
pub struct Scripted<F> {
    name: String,
    memory_size: usize,
    script: Arc<F>,
}

impl<F: Fn(&mut Decision) + Send + Sync + 'static> Scripted<F> {
    /// Wraps a closure that decides for one agent.
    pub fn new(name: impl Into<String>, script: F) -> Self {
        Self { name: name.into(), memory_size: 0, script: Arc::new(script) }
    }

    /// Gives each agent this many floats to keep between its decisions.
    #[must_use]
    pub fn with_memory(self, memory_size: usize) -> Self {
        Self { memory_size, ..self }
    }
}

impl<F: Fn(&mut Decision) + Send + Sync + 'static> Policy for Scripted<F> {
    fn name(&self) -> &str {
        &self.name
    }

    fn runner(&self, setup: &RunnerSetup) -> Result<Box<dyn Runner>, Mismatch> {
        let (spec, script) = (setup.spec.clone(), self.script.clone());
        Ok(Box::new(ScriptRunner { spec, memory_size: self.memory_size, script }))
    }

    fn memory_size(&self) -> usize {
        self.memory_size
    }
}

struct ScriptRunner<F> {
    spec: Spec,
    memory_size: usize,
    script: Arc<F>,
}

impl<F: Fn(&mut Decision) + Send + Sync> Runner for ScriptRunner<F> {
    fn run(&mut self, Tile { inputs, outputs }: &mut Tile, _steps: Range<usize>) {
        outputs.continuous.fill(0.0);
        outputs.discrete.fill(0);
        outputs.extras.fill(0.0);
        let actions = self.spec.actions();
        for (row, &draws) in inputs.draws.iter().enumerate() {
            let of = |width: usize| row * width..(row + 1) * width;
            (self.script)(&mut Decision {
                observation: &inputs.observations[of(self.spec.observations().width())],
                mask: &inputs.masks[of(actions.choices())],
                actions,
                draws,
                greedy: inputs.greedy,
                continuous: &mut outputs.continuous[of(actions.continuous())],
                discrete: &mut outputs.discrete[of(actions.branches().len())],
                memory: &mut outputs.memory[of(self.memory_size)],
                extras: &mut outputs.extras[of(self.spec.extras().width())],
            });
        }
    }
}

/// Uniform actions from -1 to 1, and a uniform choice among those allowed, in greedy mode too.
#[derive(Clone, Copy, Debug, Default)]
pub struct RandomPolicy;

impl Policy for RandomPolicy {
    fn name(&self) -> &str {
        "random"
    }

    fn runner(&self, setup: &RunnerSetup) -> Result<Box<dyn Runner>, Mismatch> {
        Scripted::new("random", act_at_random).runner(setup)
    }

    /// A uniform choice is uniform at any temperature.
    fn check_temperature(&self, _: &Spec) -> Result<(), Mismatch> {
        Ok(())
    }
}

fn act_at_random(decision: &mut Decision) {
    decision.continuous.fill_with(|| decision.draws.range(-1.0..1.0));
    for (choice, columns) in decision.discrete.iter_mut().zip(decision.actions.branch_columns()) {
        let mut allowed = (0..).zip(&decision.mask[columns]).filter(|&(_, &allowed)| allowed);
        let pick = decision.draws.index(allowed.clone().count());
        *choice = allowed.nth(pick).map_or(u32::MAX, |(index, _)| index);
    }
}
