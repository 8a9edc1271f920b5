//! Gives each input its role in a starting manifest, once the actions and the memory are known.

use super::Guess;
use super::actions::choose_outside_graph;
use super::masks::MaskTrial;
use super::memory::Pair;
use super::survey::{InputFacts, OutputFacts, Survey};
use super::verdict::{Role, Verdict};

/// The input that is surest to be observed, which is never taken for anything else.
pub(super) fn main_observation(survey: &Survey, pairs: &[Pair]) -> Option<usize> {
    let doubts = |input: &InputFacts| {
        let feeds_a_layer = survey.outputs.iter().any(|output| {
            output.ancestry.distance(input.name).is_some_and(|distance| distance.layers > 0)
        });
        let is_state = input.is_initial_state || input.is_sequence_length;
        let has_other_name = input.words.is_noise() || input.words.is_mask();
        let has_no_use = input.width() == 0 || !feeds_a_layer;
        (has_no_use, !input.words.is_observation(), is_state, has_other_name)
    };
    let is_unpaired = |index: &usize| !pairs.iter().any(|pair| pair.input == *index);
    (0..survey.inputs.len()).filter(is_unpaired).min_by_key(|&index| doubts(&survey.inputs[index]))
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
                let reason = "it masks only some of the choices, so it is made to allow them all";
                *verdict = Verdict::idle_mask(1.0, reason);
            }
            verdict.write(guess, input.name);
            if let Role::Memory(output) = verdict.role
                && !self.actions.iter().any(|action| action.name == output)
            {
                guess.explain_output(output, verdict.reason);
            }
        }
        if verdicts.iter().any(|(_, verdict)| verdict.is_idle_mask) {
            self.actions.iter().for_each(|action| choose_outside_graph(guess, self.survey, action));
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
            .or_else(|| self.as_previous_action(input))
            .or_else(|| self.as_mask(input))
            .or_else(|| self.as_noise(input))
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
        let verdict = Verdict::sure(role, pair.evidence.reason());
        Some(verdict.or_if(!pair.is_sure(self.survey), Role::Observation))
    }

    /// A flag that wipes the memory. Throng does that itself when an episode starts.
    fn as_episode_start(&self, input: &InputFacts) -> Option<Verdict<'a>> {
        if input.width() != 1 {
            return None;
        }
        let pair = self.pairs.first()?;
        let state = &self.survey.inputs[pair.input];
        let next = self.survey.outputs[pair.output].name;
        let remembers = |flag: f32| {
            let run = |old: f32| {
                let memory = vec![old; state.width()];
                self.survey.trial.run(next, 0, &[(input.name, &[flag]), (state.name, &memory)])
            };
            Some(run(0.0)? != run(0.5)?)
        };
        let remembers_at_zero = remembers(0.0)?;
        if remembers_at_zero == remembers(1.0)? {
            return None;
        }
        let keeping = if remembers_at_zero { 0.0 } else { 1.0 };
        let reason = "it wipes the memory, which Throng does itself at the start of an episode";
        Some(Verdict::sure(Role::Constant(keeping), reason))
    }

    fn as_mask(&self, input: &InputFacts) -> Option<Verdict<'a>> {
        let is_named = input.words.is_mask();
        let is_evident = is_named || !input.is_float;
        let with_trial = |action: &&'a OutputFacts| {
            Some((*action, MaskTrial::new(&self.survey.trial, input, action)?))
        };
        let Some((action, trial)) = self.actions.iter().find_map(with_trial) else {
            let has_width_of_choices = input.width() > 1 && self.action_as_wide_as(input).is_some();
            if !is_named || !has_width_of_choices {
                return None;
            }
            let reason = "it is named as a mask, and has one value for each choice";
            return Some(Verdict::unsure(Role::Mask, reason, Role::Observation));
        };
        if input.words.is_noise() {
            return None;
        }
        let verdict = if trial.is_added() {
            if !is_named && !action.is_discrete() {
                return None;
            }
            Verdict::idle_mask(0.0, "it is added to the scores, so it is made to add nothing")
        } else {
            let likely = || is_evident.then(|| trial.likely_allowing_value());
            match trial.allowing_value().or_else(likely)? {
                1.0 => Verdict::sure(Role::Mask, "a 0 in it blocks that choice"),
                _ => Verdict::idle_mask(
                    0.0,
                    "a 1 in it blocks that choice, so it is made to block none",
                ),
            }
        };
        Some(verdict.or_if(!is_evident, Role::Observation))
    }

    fn as_noise(&self, input: &InputFacts) -> Option<Verdict<'a>> {
        const ADDED: &str = "it is added to the actions after the last layer";
        let is_named = input.words.is_noise();
        let is_added = self.action_as_wide_as(input).is_some_and(|action| {
            let ancestry = &action.ancestry;
            let adds = ancestry.ends_with_any(&["Add", "Sum", "com.microsoft.QLinearAdd"]);
            adds && ancestry.has_layers() && ancestry.is_direct(input.name)
        });
        if !input.is_float || (!is_named && !is_added) {
            return None;
        }
        let is_rate = input.width() == 1
            && self.actions.iter().all(|action| action.is_discrete() || action.width() != Some(1));
        Some(if self.must_be_positive(input) {
            let reason = "it must be positive, as uniform noise is, so it is held in the middle of that range";
            Verdict::unsure(Role::Constant(0.5), reason, Role::Observation)
        } else if is_rate {
            let reason = "it is one number named as noise, like a rate of exploration";
            Verdict::unsure(Role::Constant(0.0), reason, Role::Noise)
        } else if is_named && is_added {
            Verdict::sure(Role::Noise, ADDED)
        } else if is_named {
            Verdict::unsure(Role::Noise, "it is named as noise", Role::Observation)
        } else if input.words.is_measurement() {
            Verdict::unsure(Role::Observation, ADDED, Role::Noise)
        } else {
            Verdict::unsure(Role::Noise, ADDED, Role::Observation).or(Role::Constant(0.0))
        })
    }

    /// Whether a negative number in the input turns an action into NaN.
    fn must_be_positive(&self, input: &InputFacts) -> bool {
        let has_nan = |value: f32| {
            let filled = vec![value; input.width()];
            let run = |action: &&OutputFacts| {
                self.survey.trial.run(action.name, 0, &[(input.name, &filled)])
            };
            self.actions.iter().filter_map(run).flatten().any(f32::is_nan)
        };
        has_nan(-0.5) && !has_nan(0.5)
    }

    fn as_previous_action(&self, input: &InputFacts) -> Option<Verdict<'a>> {
        let action = self.action_as_wide_as(input);
        let is_mixed_in = action.is_some_and(|action| action.ancestry.is_direct(input.name));
        if !input.words.is_previous() || !(input.words.is_action() || is_mixed_in) {
            return None;
        }
        Some(match action.filter(|action| action.holds_indices() || !action.is_discrete()) {
            Some(action) => Verdict::unsure(
                Role::Memory(action.name),
                "it is named as the previous action, and has the size of the actions",
                Role::Observation,
            ),
            None => Verdict::sure(
                Role::Observation,
                "it is the previous action, which no output holds in this form, so the game must write it",
            ),
        })
    }

    fn action_as_wide_as(&self, input: &InputFacts) -> Option<&'a OutputFacts<'a>> {
        self.actions.iter().copied().find(|action| action.width() == Some(input.width()))
    }
}
