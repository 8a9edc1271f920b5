//! A script that is written with a behaviour's own types.

use super::{Observation, TypedAction, short_name};
use std::any::type_name;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;
use throng_policies::{
    Decision, LayoutRecord, Mismatch, Policy, Runner, RunnerSetup, Scripted, Spec, text,
};

/// A policy made of a closure from a typed field to a typed action.
///
/// The closure also gets the whole [`Decision`], for the other fields, the mask, its memory and
/// random numbers. Types that are not the behaviour's are refused before the first decision.
///
/// ```
/// # use throng::prelude::*;
/// #[derive(Observation)]
/// struct Flight { height: f32 }
///
/// #[derive(Action)]
/// struct Controls { climb: f32, land: bool }
///
/// let descend = TypedScript::new("descend", "flight", |flight: Flight, _| Controls {
///     climb: -flight.height,
///     land: flight.height < 0.1,
/// });
/// let drone = Behavior::new("Drone").observation::<Flight>("flight").action::<Controls>();
/// let drone = drone.policy(descend);
/// ```
pub struct TypedScript<O, A, F> {
    name: String,
    field: String,
    memory_size: usize,
    script: Arc<F>,
    types: PhantomData<fn(O) -> A>,
}

impl<O: Observation, A: TypedAction, F: Fn(O, &mut Decision) -> A> TypedScript<O, A, F> {
    /// Wraps a closure that is given the newest frame of the field of this name.
    pub fn new(name: impl Into<String>, field: impl Into<String>, script: F) -> Self {
        let (name, field) = (name.into(), field.into());
        Self { name, field, memory_size: 0, script: Arc::new(script), types: PhantomData }
    }

    /// Gives each agent this many floats to keep between its decisions.
    #[must_use]
    pub fn with_memory(self, memory_size: usize) -> Self {
        Self { memory_size, ..self }
    }

    /// Where the script's observation is in a row, if the game has the script's types.
    fn columns(&self, game: &Spec) -> Result<Range<usize>, String> {
        let fields = game.observations();
        let names = fields.fields().iter().map(|field| field.name());
        let field =
            fields.field(&self.field).ok_or_else(|| text::unknown("field", &self.field, names))?;
        if field.description() != Some(&O::describe()) {
            let wanted = short_name(type_name::<O>());
            return Err(format!("the field `{}` was not declared as a `{wanted}`", self.field));
        }
        let actions = |spec: Spec| LayoutRecord::of(&spec.without_fields());
        if actions(game.clone()) != actions(A::layout().declare(Spec::new())) {
            let wanted = short_name(type_name::<A>());
            return Err(format!("the actions were not declared as a `{wanted}`"));
        }
        let end = field.columns().end;
        Ok(end - O::WIDTH..end)
    }
}

impl<O, A, F> Policy for TypedScript<O, A, F>
where
    O: Observation + 'static,
    A: TypedAction,
    F: Fn(O, &mut Decision) -> A + Send + Sync + 'static,
{
    fn name(&self) -> &str {
        &self.name
    }

    fn runner(&self, setup: &RunnerSetup) -> Result<Box<dyn Runner>, Mismatch> {
        let mismatch = |cause| Mismatch::new(format!("{}: {cause}", self.name));
        let columns = self.columns(setup.spec).map_err(mismatch)?;
        let script = self.script.clone();
        let untyped = Scripted::new(&self.name, move |decision| {
            let observed = O::from_floats(&decision.observation[columns.clone()]);
            script(observed, decision).write_parts(decision.continuous, decision.discrete);
        });
        untyped.with_memory(self.memory_size).runner(setup)
    }

    fn memory_size(&self) -> usize {
        self.memory_size
    }
}
