//! Checks that recorded play fits a behaviour, and turns it into examples to clone.

use crate::error::{Error, Refusal, Result, require};
use crate::learning::imitation::{Example, Examples, target_width, write_target};
use crate::learning::{Plan, check_layout};
use crate::training::{Demo, DemoStep, warn};
use std::path::{Path, PathBuf};
use throng_policies::learning::Actor;
use throng_policies::{Draws, Field, LayoutRecord, Spec, text};

/// The last part in this many of each file is held out, to show when cloning should stop.
const HELD_OUT_PARTS: usize = 10;
const MIN_DECISIONS: usize = HELD_OUT_PARTS;

pub(in crate::training) struct Demonstration {
    path: PathBuf,
    demo: Demo,
}

/// An observation, and the record that holds the action which was chosen for it.
#[derive(Clone, Copy)]
struct Decision<'a> {
    seen: &'a DemoStep,
    acted: &'a DemoStep,
    ends_episode: bool,
}

/// Reading and checking.
impl Demonstration {
    pub(in crate::training) fn open(path: &Path) -> Result<Self> {
        let demo = Demo::open(path)?;
        let name = path.display();
        demo.warnings().iter().for_each(|warning| warn(format_args!("{name}: {warning}")));
        if demo.missing_steps() > 0 {
            warn(format_args!(
                "{name} is cut short, and lacks its last {} steps",
                demo.missing_steps()
            ));
        }
        Ok(Self { path: path.to_owned(), demo })
    }

    fn refusal(&self, cause: String) -> Error {
        let cause = format!("the demonstration {} does not fit: {cause}", self.path.display());
        Error::invalid(Refusal::DoesNotFit, cause)
    }

    /// Which of the game's behaviours it shows, if it fits that one. The name may differ if the
    /// game has one behaviour, and `all` the demonstrations show one.
    pub(super) fn find_behavior(&self, behaviors: &[(&str, &Spec)], all: &[Self]) -> Result<usize> {
        let recorded = self.demo.behavior();
        let names = behaviors.iter().map(|&(name, _)| name);
        let is_only_choice =
            behaviors.len() == 1 && all.iter().all(|it| it.demo.behavior() == recorded);
        let index = names.clone().position(|name| name == recorded).or(is_only_choice.then_some(0));
        let index =
            index.ok_or_else(|| self.refusal(text::unknown("behaviour", recorded, names)))?;
        let (name, game) = behaviors[index];
        self.check(name, game).map_err(|cause| self.refusal(cause))?;
        if name != recorded && !self.demo.is_from_unity() {
            warn(format_args!(
                "{} shows `{recorded}`, and is used to teach `{name}`",
                self.path.display()
            ));
        }
        Ok(index)
    }

    fn check(&self, behavior: &str, game: &Spec) -> Result<(), String> {
        let recorded = self.demo.spec();
        if self.demo.is_from_unity() {
            self.check_unity_fields(behavior, game)?;
        } else {
            check_fields(recorded, behavior, game, |ours, theirs| {
                ours.name() == theirs.name() && ours.shape() == theirs.shape()
            })?;
            check_layout(&LayoutRecord::of(recorded), "the demonstration", behavior, game)?;
        }
        let (recorded, game) = (recorded.actions(), game.actions());
        if recorded.continuous() != game.continuous() || recorded.branches() != game.branches() {
            return Err(format!(
                "its actions are {recorded}, but those of `{behavior}` are {game}"
            ));
        }
        Ok(())
    }

    /// Unity's sensors have names of their own, so its columns are matched by their order.
    fn check_unity_fields(&self, behavior: &str, game: &Spec) -> Result<(), String> {
        let (recorded, fields) = (self.demo.spec().observations(), game.observations());
        if recorded.width() != fields.width() {
            return check_fields(self.demo.spec(), behavior, game, |ours, theirs| {
                ours.columns() == theirs.columns()
            });
        }
        let names = |spec: &Spec| {
            Vec::from_iter(spec.observations().fields().iter().map(|it| it.name().to_owned()))
        };
        if recorded.fields().len() > 1 && names(self.demo.spec()) != names(game) {
            let path = self.path.display();
            warn(format_args!(
                "the fields {recorded} of {path} are taken, in that order, to be {fields} of `{behavior}`"
            ));
        }
        Ok(())
    }
}

/// Names the first field that is not alike on both sides.
fn check_fields(
    recorded: &Spec,
    behavior: &str,
    game: &Spec,
    are_alike: impl Fn(&Field, &Field) -> bool,
) -> Result<(), String> {
    let (recorded, game) = (recorded.observations().fields(), game.observations().fields());
    let describe = |field: Option<&Field>| match field {
        Some(field) => format!("the field `{}` {}", field.name(), field.shape()),
        None => "no further field".to_owned(),
    };
    for index in 0..recorded.len().max(game.len()) {
        let (ours, theirs) = (recorded.get(index), game.get(index));
        if !ours.zip(theirs).is_some_and(|(ours, theirs)| are_alike(ours, theirs)) {
            return Err(format!(
                "it has {}, where `{behavior}` has {}",
                describe(ours),
                describe(theirs)
            ));
        }
    }
    Ok(())
}

/// Making examples.
impl Demonstration {
    /// Unity writes each action into the record after the one that it was chosen for.
    fn decisions(&self) -> Vec<Decision<'_>> {
        let steps = self.demo.steps();
        let mut decisions = Vec::new();
        for (index, seen) in steps.iter().enumerate().filter(|(_, step)| step.outcome.is_none()) {
            let next = steps.get(index + 1);
            let acted = if self.demo.is_from_unity() { next } else { Some(seen) };
            let ends_episode = next.is_none_or(|next| next.outcome.is_some());
            let has_action =
                |step: &&DemoStep| !step.continuous.is_empty() || !step.discrete.is_empty();
            decisions.extend(acted.filter(has_action).map(|acted| Decision {
                seen,
                acted,
                ends_episode,
            }));
        }
        decisions
    }

    /// The examples to learn from, and those to hold out.
    pub(super) fn to_examples(demonstrations: &[Self], plan: &Plan) -> Result<[Examples; 2]> {
        let files = Vec::from_iter(demonstrations.iter().map(Self::decisions));
        let total: usize = files.iter().map(Vec::len).sum();
        let mut parts =
            [total, total / HELD_OUT_PARTS + files.len()].map(|rows| Examples::new(plan, rows));
        parts.iter_mut().for_each(|examples| examples.grow(1));
        for (demonstration, decisions) in demonstrations.iter().zip(&files) {
            let (taught, held_out) =
                decisions.split_at(decisions.len() - decisions.len() / HELD_OUT_PARTS);
            let skipped = add_examples(&mut parts[0], taught, plan)
                + add_examples(&mut parts[1], held_out, plan);
            demonstration.warn_of_odd_actions(decisions, skipped);
        }
        let counts = parts.each_ref().map(|examples| examples.rollout().complete_count());
        require!(
            !counts.contains(&0),
            Incomplete,
            "there are too few decisions to clone; a demonstration needs at least {MIN_DECISIONS} that can be used"
        );
        Ok(parts)
    }

    fn warn_of_odd_actions(&self, decisions: &[Decision], skipped: usize) {
        let path = self.path.display();
        if skipped > 0 {
            warn(format_args!(
                "{skipped} of the {} decisions in {path} are left out, since they have a blocked choice \
                 or a value that is not finite",
                decisions.len()
            ));
        }
        let values = decisions.iter().flat_map(|decision| &decision.acted.continuous);
        let largest = values.fold(0.0, |largest: f32, value| largest.max(value.abs()));
        if largest > Actor::ACTION_LIMIT {
            warn(format_args!(
                "{path} has continuous actions as large as {largest}, which are clipped, since a trained \
                 model's are from -1 to 1"
            ));
        }
    }
}

/// Returns how many of the decisions could not be used.
fn add_examples(examples: &mut Examples, decisions: &[Decision], plan: &Plan) -> usize {
    let actions = plan.spec().actions();
    let mut target = vec![0.0; target_width(actions)];
    let mut skipped = 0;
    for &Decision { seen, acted, ends_episode } in decisions {
        let DemoStep { observation, mask, .. } = seen;
        let is_usable = observation.iter().all(|value| value.is_finite())
            && write_target(actions, (&acted.continuous, &acted.discrete), mask, &mut target);
        if is_usable {
            examples.push(0, Example { observation, mask, target: &target }, Draws::default());
        } else {
            skipped += 1;
        }
        if ends_episode {
            examples.end_sequence(0);
        }
    }
    examples.end_sequence(0);
    skipped
}
