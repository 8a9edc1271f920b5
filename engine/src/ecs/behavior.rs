//! Describes a kind of agent: what it observes, how it acts, its policies and its timing.

use super::sensor::{NewSensor, PendingSensor};
#[cfg(feature = "asset")]
use crate::asset::ModelAsset;
use crate::core::{DEFAULT_POLICY, FieldDeclaration, Layout, NewBehavior};
use crate::error::{Error, Refusal, Result, require};
use crate::held::HeldActions;
use crate::typed::ActionType;
use crate::{BehaviorId, Difficulty, Engine, Latency, Observation, Sensor, Timing, TypedAction};
use bevy_ecs::world::World;
use std::any::TypeId;
use std::sync::Arc;
use std::time::Duration;
use throng_policies::{Field, Policy, Shape, Spec, text};

/// A kind of agent. Nothing is checked until it is added to an app or a world.
///
/// ```
/// # use throng::prelude::*;
/// let behavior = Behavior::new("Ball")
///     .field("state", 8)
///     .continuous_actions(2)
///     .policy(RandomPolicy)
///     .every(5)
///     .latency(1);
/// ```
#[must_use]
pub struct Behavior {
    name: String,
    /// The actions and extras. The fields are added once stacking is known.
    outputs: Spec,
    action_type: Option<ActionType>,
    fields: Vec<FieldDeclaration>,
    stacks: Vec<(String, usize)>,
    goals: Vec<String>,
    pub(super) sensors: Vec<Box<dyn PendingSensor>>,
    /// `None` is one whose agents wait for an asset.
    policies: Vec<(String, Option<Arc<dyn Policy>>)>,
    #[cfg(feature = "asset")]
    pub(super) assets: Vec<(String, bevy_asset::Handle<ModelAsset>)>,
    difficulties: Vec<(String, Difficulty)>,
    timing: Timing,
    greedy: bool,
    episode_limit: Option<u32>,
}

/// What it observes and how it acts.
impl Behavior {
    /// Starts a behaviour. The name must be unique in its world; snapshots and seeds depend on it.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            outputs: Spec::new(),
            action_type: None,
            fields: Vec::new(),
            stacks: Vec::new(),
            goals: Vec::new(),
            sensors: Vec::new(),
            policies: Vec::new(),
            #[cfg(feature = "asset")]
            assets: Vec::new(),
            difficulties: Vec::new(),
            timing: Timing::default(),
            greedy: false,
            episode_limit: None,
        }
    }

    /// Starts a behaviour with the fields, actions and extras of a spec, such as a model's.
    pub fn from_spec(name: impl Into<String>, spec: &Spec) -> Self {
        let declare = |field: &Field| FieldDeclaration {
            description: field.description().cloned(),
            ..FieldDeclaration::new(field.name().to_owned(), field.shape().clone())
        };
        let fields = spec.observations().fields().iter().map(declare).collect();
        Self { outputs: spec.clone().without_fields(), fields, ..Self::new(name) }
    }

    /// Appends a field to the row, given its width or its shape. A system must write it.
    pub fn field(mut self, name: impl Into<String>, shape: impl Into<Shape>) -> Self {
        self.fields.push(FieldDeclaration::new(name.into(), shape.into()));
        self
    }

    /// Appends a field of a type that derives [`Observation`]. A system must fill it with that type.
    pub fn observation<T: Observation>(mut self, name: impl Into<String>) -> Self {
        self.fields.push(FieldDeclaration {
            description: Some(T::describe()),
            type_name: Some(std::any::type_name::<T>()),
            ..FieldDeclaration::new(name.into(), T::WIDTH.into())
        });
        self
    }

    /// Appends a field that a sensor writes.
    pub fn sensor(mut self, name: impl Into<String>, sensor: impl Sensor) -> Self {
        let name = name.into();
        self.fields.push(FieldDeclaration {
            is_goal: sensor.is_goal(),
            description: sensor.describe(),
            ..FieldDeclaration::new(name.clone(), sensor.shape())
        });
        self.sensors.push(Box::new(NewSensor { field: name, sensor }));
        self
    }

    /// Shows the policy a field's last `frames` observations, oldest first and zero at the start of
    /// an episode. The game still writes one frame.
    pub fn stack(mut self, field: impl Into<String>, frames: usize) -> Self {
        self.stacks.push((field.into(), frames));
        self
    }

    /// Tells a trainer that a field holds the agent's goal, on which it may condition the policy.
    pub fn goal(mut self, field: impl Into<String>) -> Self {
        self.goals.push(field.into());
        self
    }

    /// Makes the actions those of a type that derives `Action`. See [`TypedAction`].
    pub fn action<A: TypedAction>(self) -> Self {
        let action_type = Some(ActionType::of::<A>());
        Self { outputs: A::layout().declare(self.outputs), action_type, ..self }
    }

    /// Sets the number of continuous actions.
    pub fn continuous_actions(self, count: usize) -> Self {
        Self { outputs: self.outputs.continuous_actions(count), action_type: None, ..self }
    }

    /// Sets the number of choices in each discrete branch.
    pub fn discrete_actions(self, branches: impl Into<Vec<usize>>) -> Self {
        Self { outputs: self.outputs.discrete_actions(branches), action_type: None, ..self }
    }

    /// Asks the policy for an output that is not an action, such as a value estimate.
    pub fn extra(self, name: impl Into<String>, shape: impl Into<Shape>) -> Self {
        Self { outputs: self.outputs.extra(name, shape), ..self }
    }

    /// Sets the policy named `"default"`.
    pub fn policy(self, policy: impl Policy) -> Self {
        self.named_policy(DEFAULT_POLICY, policy)
    }

    /// Adds a policy that agents can choose by name. They use `"default"`, or else the first.
    pub fn named_policy(self, name: impl Into<String>, policy: impl Policy) -> Self {
        self.with_policy(name.into(), Some(Arc::new(policy)))
    }

    fn with_policy(mut self, name: String, policy: Option<Arc<dyn Policy>>) -> Self {
        self.policies.retain(|(known, _)| *known != name);
        let position = if name == DEFAULT_POLICY { 0 } else { self.policies.len() };
        self.policies.insert(position, (name, policy));
        self
    }

    /// Sets how well the policy of this name plays. [`Self::policy`] is named `"default"`.
    pub fn difficulty(mut self, policy: impl Into<String>, difficulty: Difficulty) -> Self {
        self.difficulties.push((policy.into(), difficulty));
        self
    }

    /// Lets its models run, with no warning, although the game has changed since their training.
    ///
    /// The name is the one that the error or the warning gives, such as `rays.length`. A field's
    /// name covers all of its settings, and `actions` covers the actions. Widths must still agree.
    pub fn accept_change(self, name: impl Into<String>) -> Self {
        Self { outputs: self.outputs.accept_change(name), ..self }
    }

    /// Turns the sampling noise off, so that each agent takes its most likely action.
    pub fn greedy(self, greedy: bool) -> Self {
        Self { greedy, ..self }
    }

    /// Interrupts an episode after this many ticks.
    pub fn episode_limit(self, ticks: u32) -> Self {
        Self { episode_limit: Some(ticks), ..self }
    }
}

/// Policies that are assets.
#[cfg(feature = "asset")]
impl Behavior {
    /// Makes the policy named `"default"` follow an asset, through every reload.
    ///
    /// Until the asset has loaded, its agents use the [`Self::policy`] that you also give, or with
    /// none make no decisions. A file that is broken or does not fit is reported as a
    /// [`Fault`](crate::Fault), and changes nothing.
    pub fn policy_asset(self, model: bevy_asset::Handle<ModelAsset>) -> Self {
        self.named_policy_asset(DEFAULT_POLICY, model)
    }

    /// The same for a [`Self::named_policy`].
    pub fn named_policy_asset(
        mut self,
        name: impl Into<String>,
        model: bevy_asset::Handle<ModelAsset>,
    ) -> Self {
        let name = name.into();
        self.assets.retain(|(known, _)| *known != name);
        self.assets.push((name.clone(), model));
        let has_fallback = self.policies.iter().any(|(known, _)| *known == name);
        if has_fallback { self } else { self.with_policy(name, None) }
    }
}

/// When it decides.
impl Behavior {
    /// Sets all of the options below at once.
    pub fn timing(self, timing: Timing) -> Self {
        Self { timing, ..self }
    }

    /// Each agent decides once in this many ticks, staggered. The default is 1.
    pub fn every(mut self, ticks: u32) -> Self {
        self.timing.period = Some(ticks);
        self
    }

    /// Agents decide only after [`Agents::request_decision`](crate::Agents::request_decision).
    pub fn on_request(mut self) -> Self {
        self.timing.period = None;
        self
    }

    /// All agents decide together, on the ticks that leave `offset` when divided by the period.
    pub fn aligned(mut self, offset: u32) -> Self {
        self.timing.aligned = Some(offset);
        self
    }

    /// How many agents staggering keeps in one batch. The default is 8.
    pub fn stagger_group(mut self, agents: u32) -> Self {
        self.timing.stagger_group = agents;
        self
    }

    /// When actions land: a number of ticks, or [`Latency::WhenReady`]. The default is 0.
    pub fn latency(mut self, latency: impl Into<Latency>) -> Self {
        self.timing.latency = latency.into();
        self
    }

    /// Caps the decisions on one tick. The others wait, longest-due first.
    pub fn max_decisions(mut self, decisions: usize) -> Self {
        self.timing.max_decisions = Some(decisions);
        self
    }

    /// Caps the decisions on one tick to what has lately fitted in this time.
    pub fn time_budget(mut self, budget: Duration) -> Self {
        self.timing.time_budget = Some(budget);
        self
    }
}

impl Behavior {
    /// Asks each sensor whether it can run in this world.
    pub(super) fn check_sensors(&self, world: &World) -> Result {
        self.sensors.iter().try_for_each(|sensor| sensor.check(&self.name, world))
    }

    /// Checks everything else, and gives the engine the behaviour's run-time state.
    pub(super) fn add_to(
        &self,
        engine: &mut Engine,
        marker: Option<TypeId>,
        held: &mut HeldActions,
    ) -> Result<BehaviorId> {
        let added = self.check(engine).and_then(|new| engine.add_behavior(new, marker, held));
        added.map_err(|error| match error {
            Error::Invalid { cause, reason } => {
                Error::invalid(reason, format!("the behaviour `{}`: {cause}", self.name))
            }
            other => other,
        })
    }

    fn check(&self, engine: &Engine) -> Result<NewBehavior<'_>> {
        require!(
            engine.behavior_named(&self.name).is_none(),
            Duplicate,
            "there is already a behaviour of this name"
        );
        require!(!self.policies.is_empty(), Incomplete, "it has no policy");
        require!(
            self.episode_limit != Some(0),
            OutOfRange,
            "the episode limit must be at least 1 tick"
        );
        engine.context().check_limits()?;
        engine.context().check_timing(&self.timing)?;
        Ok(NewBehavior {
            name: &self.name,
            layout: self.layout()?,
            policies: &self.policies,
            difficulties: &self.difficulties,
            timing: self.timing,
            greedy: self.greedy,
            episode_limit: self.episode_limit,
        })
    }

    fn layout(&self) -> Result<Layout> {
        let mut fields = self.fields.clone();
        for (name, frames) in &self.stacks {
            fields[self.field_index(name)?].frames = *frames;
        }
        for name in &self.goals {
            fields[self.field_index(name)?].is_goal = true;
        }
        Layout::new(self.outputs.clone(), self.action_type.clone(), &fields)
    }

    fn field_index(&self, name: &str) -> Result<usize> {
        let names = self.fields.iter().map(|field| &*field.name);
        let unknown =
            || Error::invalid(Refusal::UnknownName, text::unknown("field", name, names.clone()));
        names.clone().position(|known| known == name).ok_or_else(unknown)
    }
}
