//! The component that keeps an agent's last decision, and what can be read from it.

use crate::batch::{Batch, ExplainedRow, PolicyStamp};
use crate::behavior_id::BehaviorId;
use crate::held::{ActionRow, ActionTable};
use bevy_ecs::entity::{ComponentCloneCtx, SourceComponent};
use bevy_ecs::prelude::*;
#[cfg(feature = "reflect")]
use bevy_reflect::std_traits::ReflectDefault;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use throng_policies::{Field, Spec};

/// Makes an agent keep its last decision. Insert it at any time, and remove it to stop.
///
/// It changes in Dispatch, on each tick on which one of the agent's decisions lands. It outlasts
/// the episode, and a decision that was lost to a fault leaves it as it was.
///
/// ```
/// # use {bevy_ecs::prelude::*, throng::prelude::*};
/// fn print_decisions(marked: Query<&LastDecision, Changed<LastDecision>>) {
///     for decision in marked.iter().filter_map(LastDecision::get) {
///         println!("{decision}");
///     }
/// }
/// ```
#[derive(Component, Clone, Debug, Default)]
#[cfg_attr(feature = "reflect", derive(bevy_reflect::Reflect), reflect(Component, Default))]
#[component(clone_behavior = Custom(clone_empty))]
pub struct LastDecision {
    pub(super) record: Option<DecisionRecord>,
}

/// A cloned entity is a new agent, which has made no decision.
fn clone_empty(_: &SourceComponent, context: &mut ComponentCloneCtx) {
    context.write_target_component(LastDecision::default());
}

impl LastDecision {
    /// The decision. It is `None` until one that began after the component was added has landed.
    pub fn get(&self) -> Option<&DecisionRecord> {
        self.record.as_ref()
    }
}

/// What a policy saw and chose for one agent. `Display` writes all of it, in wording that may change.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "reflect", derive(bevy_reflect::Reflect))]
pub struct DecisionRecord {
    behavior: BehaviorId,
    #[cfg_attr(feature = "reflect", reflect(ignore))]
    spec: Arc<Spec>,
    observations: Vec<f32>,
    mask: Vec<bool>,
    continuous: Vec<f32>,
    discrete: Vec<u32>,
    extras: Vec<f32>,
    /// Laid out like the mask, with NaN where the policy did not say.
    probabilities: Vec<f32>,
    value: Option<f32>,
    observed_tick: u64,
    landed_tick: u64,
    policy: PolicyStamp,
}

impl DecisionRecord {
    pub(super) fn new(behavior: BehaviorId, spec: Arc<Spec>) -> Self {
        let actions = spec.actions();
        Self {
            behavior,
            observations: vec![0.0; spec.observations().width()],
            mask: vec![true; actions.choices()],
            continuous: vec![0.0; actions.continuous()],
            discrete: vec![0; actions.branches().len()],
            extras: vec![0.0; spec.extras().width()],
            probabilities: vec![f32::NAN; actions.choices()],
            value: None,
            observed_tick: 0,
            landed_tick: 0,
            policy: PolicyStamp::default(),
            spec,
        }
    }

    pub(super) fn heap_bytes(spec: &Spec) -> usize {
        let choices = spec.actions().choices();
        size_of::<f32>() * (spec.observations().width() + choices)
            + choices
            + ActionTable::row_bytes(spec)
    }

    /// This record's buffers, to hold the decisions of the behaviour that `other` is from.
    pub(super) fn reused_for(self, other: &Self) -> Self {
        Self { behavior: other.behavior, spec: other.spec.clone(), ..self }
    }

    /// Copies in a row of a batch that lands on `tick`.
    pub(super) fn set(
        &mut self,
        batch: &Batch,
        action: ActionRow,
        explained: ExplainedRow,
        tick: u64,
    ) {
        batch.observation(explained.row, &self.spec).clone_into(&mut self.observations);
        batch.mask(explained.row).clone_into(&mut self.mask);
        action.continuous.clone_into(&mut self.continuous);
        action.discrete.clone_into(&mut self.discrete);
        action.extras.clone_into(&mut self.extras);
        explained.probabilities.clone_into(&mut self.probabilities);
        self.value = explained.value;
        self.observed_tick = batch.observed();
        self.landed_tick = tick;
        self.policy = explained.policy.clone();
    }

    /// The behaviour that it was made in.
    pub fn behavior(&self) -> BehaviorId {
        self.behavior
    }

    /// The behaviour's fields and actions, which give the names of the values here.
    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    /// Each field with its values, as the policy saw them: a stacked field has all its frames.
    pub fn observations(&self) -> impl Iterator<Item = (&Field, &[f32])> {
        let fields = self.spec.observations().fields().iter();
        fields.filter_map(|field| Some((field, self.observations.get(field.columns())?)))
    }

    /// The values of the field of this name.
    pub fn observation(&self, field: &str) -> Option<&[f32]> {
        self.observations.get(self.spec.observations().field(field)?.columns())
    }

    /// The continuous actions.
    pub fn continuous(&self) -> &[f32] {
        &self.continuous
    }

    /// The choice in each discrete branch.
    pub fn discrete(&self) -> &[u32] {
        &self.discrete
    }

    /// Whether each choice of a branch was allowed.
    pub fn mask(&self, branch: usize) -> Option<&[bool]> {
        self.mask.get(self.columns(branch)?)
    }

    /// The chance of each choice of a branch, after masking, if the policy says.
    ///
    /// A [`Model`](crate::Model) does if it gives logits or probabilities, or if it chooses in its
    /// own graph from a softmax, as ML-Agents' do. Greedy mode does not change them.
    pub fn probabilities(&self, branch: usize) -> Option<&[f32]> {
        let chances = self.probabilities.get(self.columns(branch)?)?;
        chances.iter().all(|chance| chance.is_finite()).then_some(chances)
    }

    /// The value estimate: the extra output `value`, which a model's manifest alone may declare.
    pub fn value(&self) -> Option<f32> {
        self.value.or(match self.extra("value") {
            Some(&[value]) => Some(value),
            _ => None,
        })
    }

    /// An output that was declared with [`Behavior::extra`](crate::Behavior::extra).
    pub fn extra(&self, name: &str) -> Option<&[f32]> {
        self.extras.get(self.spec.extras().field(name)?.columns())
    }

    /// The tick on which the observations and the mask were written.
    pub fn observed_tick(&self) -> u64 {
        self.observed_tick
    }

    /// The tick on which the game could first read the action.
    pub fn landed_tick(&self) -> u64 {
        self.landed_tick
    }

    /// The [`Policy::name`](crate::Policy::name) of what decided, which for a model is its
    /// file, or else `"trainer"`.
    pub fn policy(&self) -> &str {
        if self.policy.version == 0 { "trainer" } else { &self.policy.name }
    }

    /// The [`Engine::policy_version`](crate::Engine::policy_version) of what decided, or 0 for a trainer.
    pub fn policy_version(&self) -> u32 {
        self.policy.version
    }

    fn columns(&self, branch: usize) -> Option<Range<usize>> {
        self.spec.actions().branch_columns().nth(branch)
    }

    fn write_branch(&self, branch: usize, formatter: &mut fmt::Formatter) -> fmt::Result {
        let actions = self.spec.actions();
        let name = actions.branch_name(branch).unwrap_or_else(|| format!("branch {branch}"));
        let label =
            |choice| actions.choice_name(branch, choice).unwrap_or_else(|| choice.to_string());
        write!(formatter, "\n{name}: chose {}", label(self.discrete[branch] as usize))?;
        if let Some(chances) = self.probabilities(branch) {
            formatter.write_str("; probabilities ")?;
            match actions.choice_name(branch, 0) {
                Some(_) => write_named(chances.iter().copied().enumerate(), label, formatter)?,
                None => write!(formatter, "{}", Numbers(chances))?,
            }
        }
        let mask = self.mask(branch).unwrap_or_default();
        if mask.contains(&false) {
            formatter.write_str("; blocked")?;
            let mut blocked = (0..mask.len()).filter(|&choice| !mask[choice]);
            blocked.try_for_each(|choice| write!(formatter, " {}", label(choice)))?;
        }
        Ok(())
    }
}

impl fmt::Display for DecisionRecord {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { observed_tick, landed_tick, .. } = self;
        write!(formatter, "`{}`, version {}", self.policy(), self.policy.version)?;
        write!(formatter, "; observed on tick {observed_tick}, landed on {landed_tick}")?;
        for (field, values) in self.observations() {
            write!(formatter, "\nsaw `{}`: ", field.name())?;
            match field.description() {
                Some(frame) => {
                    let newest = values.len().saturating_sub(frame.width());
                    let indices = (newest..values.len()).chain(0..newest);
                    write_named(
                        indices.map(|at| (at, values[at])),
                        |at| field.column_name(at),
                        formatter,
                    )?;
                }
                None => write!(formatter, "{}", Numbers(values))?,
            }
        }
        let actions = self.spec.actions();
        if actions.continuous_name(0).is_some() {
            formatter.write_str("\ncontinuous: ")?;
            let name = |index| actions.continuous_name(index).unwrap_or_default();
            write_named(self.continuous.iter().copied().enumerate(), name, formatter)?;
        } else if !self.continuous.is_empty() {
            write!(formatter, "\ncontinuous: {}", Numbers(&self.continuous))?;
        }
        for branch in 0..self.discrete.len() {
            self.write_branch(branch, formatter)?;
        }
        if let Some(value) = self.value() {
            write!(formatter, "\nvalue: {value:.3}")?;
        }
        for extra in self.spec.extras().fields().iter().filter(|extra| extra.name() != "value") {
            let values = self.extras.get(extra.columns()).unwrap_or_default();
            write!(formatter, "\nextra `{}`: {}", extra.name(), Numbers(values))?;
        }
        Ok(())
    }
}

/// The most values of a list that are shown, since a field may be an image.
const SHOWN: usize = 16;

/// Writes values with the names of their indices. A long list is mostly zeros, which are left out.
fn write_named(
    values: impl Iterator<Item = (usize, f32)> + Clone,
    name: impl Fn(usize) -> String,
    formatter: &mut fmt::Formatter,
) -> fmt::Result {
    let is_long = values.clone().count() > SHOWN;
    let mut wanted = values.filter(|&(_, value)| !is_long || value != 0.0);
    let shown = wanted.by_ref().take(SHOWN);
    let mut parts = Vec::from_iter(shown.map(|(at, value)| format!("{} = {value:.3}", name(at))));
    match wanted.count() {
        0 if is_long && parts.is_empty() => parts.push("all zeros".into()),
        0 => {}
        more => parts.push(format!("and {more} more that are not zero")),
    }
    formatter.write_str(&parts.join(", "))
}

/// The first few of a list.
struct Numbers<'a>(&'a [f32]);

impl fmt::Display for Numbers<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:.3?}", &self.0[..self.0.len().min(SHOWN)])?;
        match self.0.len().saturating_sub(SHOWN) {
            0 => Ok(()),
            more => write!(formatter, " and {more} more"),
        }
    }
}
