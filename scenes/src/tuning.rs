//! Lets a trainer's parameters change a scene's, as `--set` does.

use crate::{Error, LoadedScene};
use bevy_ecs::world::World;
use std::collections::BTreeMap;
use throng::Engine;
use throng::training::{Parameter, Parameters};

/// How often a sampler is drawn again because the scene refuses the value, as it may a Gaussian's.
const TRIES: usize = 32;

/// What the trainer has set in one scene.
#[derive(Clone, Default)]
pub(crate) struct Tuning {
    values: BTreeMap<String, f32>,
    /// The revision of the engine's parameters that was last applied.
    revision: u64,
}

fn refusal(cause: impl std::fmt::Display) -> Error {
    Error::Input(format!("in the trainer's environment parameters: {cause}"))
}

impl LoadedScene {
    /// The trainer sends only floats, so each is also tried as a whole number and as a switch.
    fn set_number(&mut self, key: &str, value: f32, is_drawn: bool) -> Result<(), Error> {
        let whole = if is_drawn { value.round() } else { value };
        let switch = [(0.0, "false"), (1.0, "true")].into_iter().find(|it| it.0 == whole);
        let others = [Some(whole.to_string()), switch.map(|it| it.1.into())].into_iter().flatten();
        let first = self.set(key, &format!("{value:?}"));
        others.fold(first, |so_far, text| {
            so_far.or_else(|error| self.set(key, &text).map_err(|_| error))
        })
    }

    /// Sets each parameter that has changed, and draws the others afresh. Returns whether any did.
    pub(crate) fn tune(
        &mut self,
        parameters: &mut Parameters,
        is_running: bool,
    ) -> Result<bool, Error> {
        let is_drawn = |parameter: &Parameter| !matches!(parameter, Parameter::Constant(_));
        let keys: Vec<_> =
            parameters.iter().map(|(key, it)| (key.to_owned(), is_drawn(it))).collect();
        let mut has_changed = false;
        for (key, is_drawn) in keys {
            if !is_drawn && self.tuning.values.get(&key).copied() == parameters.get(&key) {
                continue;
            }
            let is_inside = |fixed: &&str| {
                key.strip_prefix(fixed).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
            };
            if (is_running || is_drawn) && self.entry.fixed.iter().any(is_inside) {
                return Err(refusal(format!(
                    "`{}` builds its world from `{key}`, which must be one number for the whole run",
                    self.entry.name
                )));
            }
            let mut attempt = || {
                let value = parameters.get(&key).unwrap_or_default();
                self.set_number(&key, value, is_drawn).map(|()| value)
            };
            let first = attempt();
            let retries = if is_drawn { 1..TRIES } else { 0..0 };
            let value = retries.fold(first, |so_far, _| so_far.or_else(|_| attempt()));
            self.tuning.values.insert(key, value.map_err(refusal)?);
            has_changed = true;
        }
        Ok(has_changed)
    }

    /// Applies what the trainer has changed, and with `redraws` draws its samplers afresh.
    pub(crate) fn follow_trainer(&mut self, world: &mut World, redraws: bool) -> Result<(), Error> {
        let mut engine = world.resource_mut::<Engine>();
        let parameters = engine.parameters();
        let revision = std::mem::replace(&mut self.tuning.revision, parameters.revision());
        if (redraws || revision != parameters.revision()) && self.tune(parameters, true)? {
            self.scene.replace_resource(world);
        }
        Ok(())
    }
}
