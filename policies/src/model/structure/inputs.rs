//! Gives each input its role in a starting manifest, once the actions and the memory are known.

use super::Guess;
use super::masks::allowing_value;
use super::memory::{Evidence, Pair};
use super::survey::{InputFacts, OutputFacts, Survey};
use crate::model::manifest::{Fixed, Manifest, Memory, Observation};

#[derive(Clone, Copy, PartialEq)]
enum Role<'a> {
    Observation,
    Mask,
    /// With the name of its next value.
    Memory(&'a str),
    Constant(f32),
    Noise,
}

impl Role<'_> {
    fn add_to(self, manifest: &mut Manifest, input: &str) {
        let input = input.to_owned();
        match self {
            Self::Observation => {
                manifest.observations.push(Observation { input, ..Observation::default() });
            }
            Self::Mask => manifest.mask = Some(input),
            Self::Memory(output) => manifest.memory.push(Memory::new(input, output.to_owned())),
            Self::Constant(value) => manifest.constants.push(Fixed { input, value }),
            Self::Noise => manifest.noise.push(input),
        }
    }

    /// What it is called in a sentence, and its key in the manifest.
    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Observation => ("an observation", "observations"),
            Self::Mask => ("the action mask", "mask"),
            Self::Memory(_) => ("memory", "memory"),
            Self::Constant(_) => ("a constant", "constants"),
            Self::Noise => ("noise", "noise"),
        }
    }
}

struct Verdict<'a> {
    role: Role<'a>,
    reason: &'static str,
    /// Another role that the evidence allows.
    rival: Option<Role<'a>>,
}

impl<'a> Verdict<'a> {
    fn sure(role: Role<'a>, reason: &'static str) -> Self {
        Self { role, reason, rival: None }
    }

    fn unsure(role: Role<'a>, reason: &'static str, rival: Role<'a>) -> Self {
        Self { role, reason, rival: Some(rival) }
    }
}

/// The input that is surest to be observed, which is never taken for anything else.
pub(super) fn main_observation(survey: &Survey) -> Option<usize> {
    let doubts = |input: &InputFacts| {
        let has_pair = survey.outputs.iter().any(|output| input.words.pairs_with(&output.words));
        let feeds_a_layer = survey.outputs.iter().any(|output| {
            output.ancestry.distance(input.name).is_some_and(|distance| distance.layers > 0)
        });
        let is_state = input.is_initial_state || input.is_sequence_length;
        let has_other_name = input.words.is_noise() || input.words.is_mask();
        let has_no_use = input.width() == 0 || !feeds_a_layer;
        (has_no_use, !input.words.is_observation(), is_state, has_other_name, has_pair)
    };
    (0..survey.inputs.len()).min_by_key(|&index| doubts(&survey.inputs[index]))
}

/// What is known when the inputs are given their roles.
pub(super) struct InputReader<'a> {
    survey: &'a Survey<'a>,
    actions: Vec<&'a OutputFacts<'a>>,
    /// The pairs that an action depends on, at this decision or a later one.
    pairs: Vec<Pair>,
    /// The actions, and the outputs of those pairs.
    needed: Vec<&'a OutputFacts<'a>>,
}

impl<'a> InputReader<'a> {
    pub(super) fn new(survey: &'a Survey, actions: &[usize], mut unused: Vec<Pair>) -> Self {
        let actions = Vec::from_iter(actions.iter().map(|&index| &survey.outputs[index]));
        let mut reader = Self { survey, needed: actions.clone(), actions, pairs: Vec::new() };
        while let Some(at) =
            unused.iter().position(|pair| reader.is_needed(&survey.inputs[pair.input]))
        {
            let pair = unused.remove(at);
            reader.needed.push(&survey.outputs[pair.output]);
            reader.pairs.push(pair);
        }
        reader
    }

    pub(super) fn describe(&self, guess: &mut Guess, observation: Option<usize>) {
        let inputs = self.survey.inputs.iter().enumerate().filter(|(_, input)| input.width() > 0);
        let mut verdicts =
            Vec::from_iter(inputs.map(|(index, input)| (input, self.judge(index, observation))));
        let masks = verdicts.iter().filter(|(_, verdict)| verdict.role == Role::Mask).count();
        for (input, verdict) in &mut verdicts {
            if masks > 1 && verdict.role == Role::Mask {
                let reason = "it masks only some of the choices, so it allows them all, and Throng masks the scores";
                *verdict = Verdict::unsure(Role::Constant(1.0), reason, Role::Observation);
            }
            verdict.role.add_to(&mut guess.manifest, input.name);
            guess.explain_input(input.name, verdict.reason);
            if let Role::Memory(output) = verdict.role
                && !self.actions.iter().any(|action| action.name == output)
            {
                guess.explain_output(output, verdict.reason);
            }
            let Some(rival) = verdict.rival else { continue };
            let (noun, key) = verdict.role.words();
            let doubt =
                format!("`{}` is taken for {noun}, but may be {}.", input.name, rival.words().0);
            let mut instead = Manifest::default();
            rival.add_to(&mut instead, input.name);
            let instruction = format!("If so, remove it from `{key}` and add this:");
            guess.offer(doubt, instruction, instead);
        }
    }

    fn is_needed(&self, input: &InputFacts) -> bool {
        self.needed.iter().any(|output| output.ancestry.contains(input.name))
    }

    fn judge(&self, index: usize, observation: Option<usize>) -> Verdict<'a> {
        const OBSERVED: &str = "the actions are computed from it";
        let input = &self.survey.inputs[index];
        let is_needed = self.is_needed(input);
        let is_only_hope = || !self.survey.inputs.iter().any(|other| self.is_needed(other));
        if observation == Some(index) && (is_needed || is_only_hope()) {
            return Verdict::sure(Role::Observation, OBSERVED);
        }
        if !is_needed {
            return Self::as_unused(input);
        }
        if input.is_sequence_length
            || (input.words.is_length() && !input.is_float && !self.pairs.is_empty())
        {
            let reason = "it is the length of a sequence, and a decision is one step";
            return Verdict::sure(Role::Constant(1.0), reason);
        }
        self.as_memory(index)
            .or_else(|| self.as_episode_start(input))
            .or_else(|| self.as_mask(input))
            .or_else(|| self.as_noise(input))
            .or_else(|| self.as_previous_action(input))
            .unwrap_or_else(|| match input.is_initial_state {
                true => Verdict::unsure(
                    Role::Observation,
                    "a recurrent layer starts from it, but no output is its next value",
                    Role::Constant(0.0),
                ),
                false => Verdict::sure(Role::Observation, OBSERVED),
            })
    }

    fn as_unused(input: &InputFacts) -> Verdict<'a> {
        const REASON: &str = "no action depends on its values";
        if input.words.is_length() {
            Verdict::sure(Role::Constant(1.0), REASON)
        } else if input.words.is_memory() || input.is_initial_state {
            Verdict::sure(Role::Constant(0.0), REASON)
        } else {
            // The game may write it all the same, for a critic.
            Verdict::unsure(Role::Constant(0.0), REASON, Role::Observation)
        }
    }

    fn as_memory(&self, input: usize) -> Option<Verdict<'a>> {
        let pair = self.pairs.iter().find(|pair| pair.input == input)?;
        let role = Role::Memory(self.survey.outputs[pair.output].name);
        let rival = (pair.evidence == Evidence::Shapes).then_some(Role::Observation);
        Some(Verdict { role, reason: pair.evidence.reason(), rival })
    }

    /// A flag that wipes the memory. Throng does that itself when an episode starts.
    fn as_episode_start(&self, input: &InputFacts) -> Option<Verdict<'a>> {
        let pair = self.pairs.first().filter(|_| input.width() == 1)?;
        let state = &self.survey.inputs[pair.input];
        let next = self.survey.outputs[pair.output].name;
        let remembers = |flag: f32| {
            let run = |old: f32| {
                let memory = vec![old; state.width()];
                self.survey.trial.run(next, 0, &[(input.name, &[flag]), (state.name, &memory)])
            };
            Some(run(0.0)? != run(0.5)?)
        };
        let keeping = match (remembers(0.0)?, remembers(1.0)?) {
            (true, false) => 0.0,
            (false, true) => 1.0,
            _ => return None,
        };
        let reason = "it wipes the memory, which Throng does itself at the start of an episode";
        Some(Verdict::sure(Role::Constant(keeping), reason))
    }

    fn as_mask(&self, input: &InputFacts) -> Option<Verdict<'a>> {
        if input.words.is_noise() {
            return None;
        }
        let is_named = input.words.is_mask();
        let tried = |action: &&OutputFacts| allowing_value(&self.survey.trial, input, action);
        if let Some(allowed) = self.actions.iter().find_map(tried) {
            let (role, reason) = match allowed == 1.0 {
                true => (Role::Mask, "a 0 in it blocks that choice"),
                false => (
                    Role::Constant(0.0),
                    "a 1 in it blocks that choice, so it blocks none, and Throng masks the scores",
                ),
            };
            let rival = (input.is_float && !is_named).then_some(Role::Observation);
            return Some(Verdict { role, reason, rival });
        }
        let action = self.action_as_wide_as(input).filter(|_| is_named && input.width() > 1)?;
        Some(match action.ancestry.is_direct(input.name) {
            true => Verdict::unsure(
                Role::Constant(0.0),
                "it is a mask that is added to the scores, so it adds nothing, and Throng masks them",
                Role::Observation,
            ),
            false => Verdict::unsure(
                Role::Mask,
                "it is named as a mask, and has one value for each choice",
                Role::Observation,
            ),
        })
    }

    fn as_noise(&self, input: &InputFacts) -> Option<Verdict<'a>> {
        if !input.is_float {
            return None;
        }
        let is_added = self.action_as_wide_as(input).is_some_and(|action| {
            let ancestry = &action.ancestry;
            let adds = ancestry.ends_with_any(&["Add", "Sum", "com.microsoft.QLinearAdd"]);
            adds && ancestry.has_layers() && ancestry.is_direct(input.name)
        });
        const ADDED: &str = "it is added to the actions after the last layer";
        match (is_added, input.words.is_noise()) {
            (true, true) => Some(Verdict::sure(Role::Noise, ADDED)),
            (true, false) if input.words.is_measurement() => {
                Some(Verdict::unsure(Role::Observation, ADDED, Role::Noise))
            }
            (true, false) => Some(Verdict::unsure(Role::Noise, ADDED, Role::Observation)),
            (false, true) => {
                Some(Verdict::unsure(Role::Noise, "it is named as noise", Role::Observation))
            }
            (false, false) => None,
        }
    }

    fn as_previous_action(&self, input: &InputFacts) -> Option<Verdict<'a>> {
        let action = self.action_as_wide_as(input).filter(|_| input.words.is_previous_action())?;
        let reason = "it is named as the previous action, and has the size of the actions";
        Some(Verdict::unsure(Role::Memory(action.name), reason, Role::Observation))
    }

    fn action_as_wide_as(&self, input: &InputFacts) -> Option<&'a OutputFacts<'a>> {
        self.actions.iter().copied().find(|action| action.width() == Some(input.width()))
    }
}
