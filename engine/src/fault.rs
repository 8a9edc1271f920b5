//! Things that went wrong for one agent or one tile, and how they are reported.

use crate::behavior_id::BehaviorId;
use crate::omissions::Omissions;
use bevy_ecs::prelude::*;
use std::any::Any;
use std::fmt;
use std::mem::{Discriminant, discriminant};
use std::sync::Arc;
use throng_policies::Spec;

/// Messages kept for one tick. Further faults are only counted.
pub(crate) const MESSAGES_PER_TICK: usize = 64;

/// What went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the variants describe their fields")]
pub enum FaultKind {
    /// Nothing wrote a field.
    Unwritten,
    /// A field was given too few or too many values.
    #[non_exhaustive]
    WrongLength { written: usize, expected: usize },
    /// A field holds NaN or an infinity.
    #[non_exhaustive]
    NonFiniteObservation { index: usize },
    /// A one-hot, or a mask, was given an index that it does not have.
    #[non_exhaustive]
    IndexOutOfRange { index: usize, count: usize },
    /// Every choice of a branch was blocked.
    #[non_exhaustive]
    EmptyMask { branch: usize },
    /// The policy gave NaN or an infinity as an action, as memory or as an extra output.
    NonFiniteAction,
    /// The policy chose an action that is blocked or does not exist.
    InvalidChoice,
    /// The policy panicked on this agent's tile.
    PolicyPanicked,
    /// A reward was NaN or infinite, and was ignored.
    NonFiniteReward,
    /// A system wrote to a field that the behaviour does not have.
    UnknownField,
    /// A model asset could not be loaded or does not fit, so the policy stays as it was.
    PolicyNotLoaded,
    /// The engine refused something that it could not return an error for, such as a new agent.
    Refused,
    /// A sensor panicked while a batch computed this agent's field.
    SensorPanicked,
    /// A time budget is too small for a tick with decisions. It is reported once.
    OverBudget,
    /// A sensor or a system gave up on this agent's field, with [`Cursor::fail`](crate::Cursor::fail).
    SensorFailed,
    /// A field, an action or a mask was used with another type than the behaviour declares.
    WrongType,
}

/// The part of a row or of an action that a fault is in.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Subject {
    /// A value of a field, counted through all of its frames.
    Observed {
        field: usize,
        index: usize,
    },
    Continuous(usize),
    Branch(usize),
}

/// A message that an agent lost a decision, or that something else was ignored.
///
/// The agent keeps its last action. The first fault of each kind in a behaviour is also logged,
/// and then the tenth, the hundredth and so on.
#[derive(Message, Clone, Debug)]
pub struct Fault {
    pub(crate) kind: FaultKind,
    pub(crate) behavior: Option<(BehaviorId, Arc<str>)>,
    pub(crate) entity: Option<Entity>,
    pub(crate) agent_id: Option<u64>,
    pub(crate) field: Option<Arc<str>>,
    pub(crate) detail: Option<Arc<str>>,
    /// With the spec that can name it, so that only a fault which is read pays for the name.
    pub(crate) subject: Option<(Subject, Arc<Spec>)>,
}

impl Fault {
    pub(crate) fn new(kind: FaultKind) -> Self {
        Self {
            kind,
            behavior: None,
            entity: None,
            agent_id: None,
            field: None,
            detail: None,
            subject: None,
        }
    }

    /// Adds the cause to the message.
    pub(crate) fn with_detail(self, detail: impl fmt::Display) -> Self {
        Self { detail: Some(detail.to_string().into()), ..self }
    }

    /// What went wrong.
    pub fn kind(&self) -> FaultKind {
        self.kind
    }

    /// The behaviour that it happened in.
    pub fn behavior(&self) -> Option<BehaviorId> {
        self.behavior.as_ref().map(|(id, _)| *id)
    }

    /// The agent's entity.
    pub fn entity(&self) -> Option<Entity> {
        self.entity
    }

    /// The agent's id.
    pub fn agent_id(&self) -> Option<u64> {
        self.agent_id
    }

    /// The observation field at fault.
    pub fn field(&self) -> Option<&str> {
        self.field.as_deref()
    }

    /// The name of the value or the branch at fault, such as `state.velocity.x` or `weapon`, if the
    /// field is described or the action is typed.
    pub fn column(&self) -> Option<String> {
        let (subject, spec) = self.subject.as_ref()?;
        match *subject {
            Subject::Observed { field, index } => {
                let field = &spec.observations().fields()[field];
                field.description().map(|_| field.column_name(index))
            }
            Subject::Continuous(index) => spec.actions().continuous_name(index),
            Subject::Branch(branch) => spec.actions().branch_name(branch),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let context = [
            self.behavior.as_ref().map(|(_, name)| format!("behaviour `{name}`")),
            self.agent_id.map(|id| format!("agent {id}")),
            self.entity.map(|entity| format!("entity {entity}")),
            self.field.as_ref().map(|field| format!("field `{field}`")),
        ];
        let context = context.into_iter().flatten().collect::<Vec<_>>().join(", ");
        if !context.is_empty() {
            write!(formatter, "{context}: ")?;
        }
        let column = self.column().map(|name| format!("`{name}`"));
        match self.kind {
            FaultKind::NonFiniteObservation { .. } if let Some(column) = &column => write!(formatter, "{column} is NaN or infinite"),
            FaultKind::EmptyMask { .. } if let Some(column) = &column => write!(formatter, "every choice of {column} is blocked"),
            FaultKind::NonFiniteAction if let Some(column) = &column => write!(formatter, "the policy gave NaN or an infinity for {column}"),
            FaultKind::InvalidChoice if let Some(column) = &column => write!(formatter, "the policy's choice of {column} is blocked or does not exist"),
            FaultKind::Unwritten if self.detail.is_some() => formatter.write_str("nothing wrote it"),
            FaultKind::Unwritten => formatter.write_str("nothing wrote it; does a system in `Observe` fill it, with a query that matches this entity?"),
            FaultKind::WrongLength { written, expected } => write!(formatter, "it takes {expected} floats and was given {written}"),
            FaultKind::NonFiniteObservation { index } => write!(formatter, "value {index} is NaN or infinite"),
            FaultKind::IndexOutOfRange { index, count } => write!(formatter, "index {index} is out of range for {count} entries"),
            FaultKind::EmptyMask { branch } => write!(formatter, "every choice of branch {branch} is blocked"),
            FaultKind::NonFiniteAction => formatter.write_str("the policy gave NaN or an infinity"),
            FaultKind::InvalidChoice => formatter.write_str("the policy chose an action that is blocked or does not exist"),
            FaultKind::PolicyPanicked => formatter.write_str("the policy panicked"),
            FaultKind::NonFiniteReward => formatter.write_str("a reward was NaN or infinite"),
            FaultKind::UnknownField => formatter.write_str("nothing was written"),
            FaultKind::PolicyNotLoaded => formatter.write_str("a model was not loaded"),
            FaultKind::Refused => formatter.write_str("refused"),
            FaultKind::SensorPanicked => formatter.write_str("a sensor panicked"),
            FaultKind::OverBudget => formatter.write_str("the time budget cannot be met"),
            FaultKind::SensorFailed => formatter.write_str("it could not be written"),
            FaultKind::WrongType => formatter.write_str("the wrong type was used"),
        }?;
        self.detail.as_ref().map_or(Ok(()), |detail| write!(formatter, ": {detail}"))
    }
}

pub(crate) fn panic_text(payload: &(dyn Any + Send)) -> String {
    if let Some(text) = payload.downcast_ref::<String>() {
        text.clone()
    } else if let Some(&text) = payload.downcast_ref::<&str>() {
        text.to_owned()
    } else {
        "no message".to_owned()
    }
}

/// Counts faults, keeps some to send as messages, and logs a few.
pub(crate) struct Faults {
    outbox: Vec<Fault>,
    total: u64,
    sent_this_tick: usize,
    counts: Vec<KindCount>,
    /// Those of the latest observation pass.
    omissions: Omissions,
}

/// How many faults of one kind a behaviour has had.
struct KindCount {
    behavior: Option<BehaviorId>,
    kind: Discriminant<FaultKind>,
    count: u64,
    first: Fault,
    /// Whether [`Faults::take_new_kinds`] has returned it.
    is_taken: bool,
}

impl Faults {
    pub(crate) fn new() -> Self {
        Self {
            outbox: Vec::with_capacity(MESSAGES_PER_TICK),
            total: 0,
            sent_this_tick: 0,
            counts: Vec::new(),
            omissions: Omissions::default(),
        }
    }

    pub(crate) fn total(&self) -> u64 {
        self.total
    }

    pub(crate) fn start_tick(&mut self) {
        self.sent_this_tick = self.outbox.len();
    }

    pub(crate) fn remove_behavior(&mut self, behavior: BehaviorId) {
        self.counts.retain(|entry| entry.behavior != Some(behavior));
    }

    /// The faults that have yet to be sent as messages.
    pub(crate) fn take_messages(&mut self) -> impl Iterator<Item = Fault> + '_ {
        self.outbox.drain(..)
    }

    /// The first fault of each kind in each behaviour, once.
    pub(crate) fn take_new_kinds(&mut self) -> impl Iterator<Item = &Fault> {
        self.counts.iter_mut().filter(|entry| !entry.is_taken).map(|entry| {
            entry.is_taken = true;
            &entry.first
        })
    }

    /// The first fault for which a row of this behaviour was not shown to its policy.
    pub(crate) fn first_lost_row(&self, behavior: BehaviorId) -> Option<&Fault> {
        let own = self.counts.iter().filter(|entry| entry.behavior == Some(behavior));
        own.map(|entry| &entry.first).find(|fault| {
            fault.field.is_some()
                || matches!(fault.kind, FaultKind::EmptyMask { .. } | FaultKind::WrongType)
        })
    }

    /// Counts a fault that its reporter logs and sends itself.
    pub(crate) fn count_only(&mut self) {
        self.total += 1;
    }

    pub(crate) fn omissions(&mut self) -> &mut Omissions {
        &mut self.omissions
    }

    #[cold]
    pub(crate) fn report(&mut self, mut fault: Fault) {
        if fault.kind == FaultKind::Unwritten
            && let Some((entity, field)) = fault.entity.zip(fault.field())
        {
            fault.detail = self.omissions.cause(entity, field).map(Arc::from);
        }
        self.total += 1;
        let count = self.count_kind(&fault);
        if count == 1 {
            log::warn!("{fault}");
        } else if 10_u64.pow(count.ilog10()) == count {
            log::warn!("{fault} ({count} like this so far)");
        }
        if self.sent_this_tick < MESSAGES_PER_TICK {
            self.sent_this_tick += 1;
            self.outbox.push(fault);
        }
    }

    /// Adds one to the count of faults like this one, and returns it.
    fn count_kind(&mut self, fault: &Fault) -> u64 {
        let behavior = fault.behavior();
        let kind = discriminant(&fault.kind);
        let is_same = |entry: &&mut KindCount| entry.behavior == behavior && entry.kind == kind;
        if let Some(entry) = self.counts.iter_mut().find(is_same) {
            entry.count += 1;
            return entry.count;
        }
        self.counts.push(KindCount {
            behavior,
            kind,
            count: 1,
            first: fault.clone(),
            is_taken: false,
        });
        1
    }
}
