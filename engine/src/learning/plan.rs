//! The sizes of what will learn one behaviour, checked before anything is allocated.

use super::Config;
use super::workspaces::MAX_THREADS;
use crate::error::{Error, Refusal, Result, require};
use throng_policies::learning::{Actor, Architecture, EntityList};
use throng_policies::{Field, Spec, text};

/// With two layers of 64, the values of this many rows stay in L2, and take some 30 µs.
const MIN_CHUNK_ROWS: usize = 128;
/// For an update that must pause often.
const SMALL_CHUNK_ROWS: usize = 32;

#[derive(Clone)]
pub(crate) struct Plan {
    spec: Spec,
    config: Config,
    actor: Architecture,
    min_chunk_rows: usize,
}

impl Plan {
    /// For the network that the config describes.
    pub(crate) fn new(behavior: &str, spec: &Spec, config: &Config) -> Result<Self> {
        let memory = config.extra_layers.memory;
        let actor = Architecture {
            lists: entity_lists(behavior, spec, config)?,
            memory,
            is_recurrent: memory > 0,
            ..Actor::architecture(spec, &config.hidden, config.activation)
        };
        Self::for_network(behavior, spec, config, actor)
    }

    /// For this network, whatever the config says of one.
    pub(crate) fn for_network(
        behavior: &str,
        spec: &Spec,
        config: &Config,
        actor: Architecture,
    ) -> Result<Self> {
        require!(
            spec.extras().fields().is_empty(),
            Unsupported,
            "`{behavior}` asks its policy for the extra outputs {}, which a trained model would not \
             have; leave them out of the behaviour",
            spec.extras()
        );
        let parameters = actor.parameters();
        require!(
            parameters <= Actor::MAX_PARAMETERS,
            Unsupported,
            "the network of `{behavior}` would have {parameters} parameters, and the limit is {}; use \
             smaller `hidden` layers, or fewer observations",
            Actor::MAX_PARAMETERS
        );
        let plan = Self {
            spec: spec.clone(),
            config: config.clone(),
            actor,
            min_chunk_rows: MIN_CHUNK_ROWS,
        };
        // The kernels' offsets have 32 bits.
        require!(
            u32::try_from(plan.actor.widest_row().saturating_mul(plan.chunk_rows())).is_ok(),
            Unsupported,
            "a minibatch of {} rows of `{behavior}` is past the limit of the kernels; lower `minibatch`",
            config.minibatch
        );
        Ok(plan)
    }

    /// Refuses a name in `entity_lists` that is a field of none of these behaviours.
    pub(crate) fn check_list_names(config: &Config, specs: &[&Spec]) -> Result {
        let fields = specs.iter().flat_map(|spec| spec.observations().fields()).map(Field::name);
        for name in config.extra_layers.entity_lists.iter().flatten() {
            require!(
                fields.clone().any(|field| field == name),
                UnknownName,
                "in `entity_lists`: {}",
                text::unknown("field", name, fields.clone())
            );
        }
        Ok(())
    }

    /// Makes each step of an update short, at some cost in speed. A sequence needs a whole chunk.
    pub(crate) fn in_small_chunks(self) -> Self {
        let min_chunk_rows =
            if self.actor.is_recurrent { MIN_CHUNK_ROWS } else { SMALL_CHUNK_ROWS };
        Self { min_chunk_rows, ..self }
    }

    pub(crate) fn spec(&self) -> &Spec {
        &self.spec
    }

    pub(crate) fn config(&self) -> &Config {
        &self.config
    }

    pub(crate) fn actor(&self) -> &Architecture {
        &self.actor
    }

    /// The actor's layers with one output. It reads the actor's memory, and keeps none of its own.
    pub(super) fn critic(&self) -> Architecture {
        let widths = [&self.actor.widths[..1], self.actor.hidden(), &[1]].concat();
        Architecture { widths, is_recurrent: false, free_parameters: 0, ..self.actor.clone() }
    }

    /// The rows that go through a network at once. It does not depend on the number of threads, and
    /// so neither does the order of any sum.
    pub(super) fn chunk_rows(&self) -> usize {
        self.config.minibatch.div_ceil(MAX_THREADS).max(self.min_chunk_rows)
    }

    /// The most chunks in a minibatch.
    pub(super) fn chunk_count(&self) -> usize {
        self.config.minibatch.div_ceil(self.chunk_rows())
    }

    /// The fields of several dimensions that the dense layers read as a flat row.
    pub(crate) fn flattened_fields(&self) -> impl Iterator<Item = &Field> {
        let is_list =
            |field: &Field| self.actor.lists.iter().any(|it| it.start == field.columns().start);
        let fields = self.spec.observations().fields().iter();
        fields.filter(move |field| field.shape().dims().len() > 1 && !is_list(field))
    }
}

fn entity_lists(behavior: &str, spec: &Spec, config: &Config) -> Result<Vec<EntityList>> {
    let is_list = |field: &&Field| match &config.extra_layers.entity_lists {
        Some(names) => names.iter().any(|name| name == field.name()),
        None => EntityList::is_from_sensor(field),
    };
    let mut lists = Vec::new();
    for field in spec.observations().fields().iter().filter(is_list) {
        let refusal = || {
            let cause = format!(
                "the field `{}` {} of `{behavior}` cannot be in `entity_lists`, since its shape is \
                 not [entities, values]",
                field.name(),
                field.shape()
            );
            Error::invalid(Refusal::DoesNotFit, cause)
        };
        lists.extend(EntityList::of_field(field).ok_or_else(refusal)?);
    }
    Ok(lists)
}
