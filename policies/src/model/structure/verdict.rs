//! The role that an input is given, with the reason and the other roles that it could have.

use super::Guess;
use crate::model::manifest::{Fixed, Manifest, Memory, Observation};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role<'a> {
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
            Self::Observation => manifest.observations.push(Observation::new(input)),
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

pub(super) struct Verdict<'a> {
    pub(super) role: Role<'a>,
    pub(super) reason: &'static str,
    /// Other roles that the evidence allows.
    rivals: Vec<Role<'a>>,
    /// Whether it is a mask that the game's masks cannot be given to.
    pub(super) is_idle_mask: bool,
}

impl<'a> Verdict<'a> {
    pub(super) fn sure(role: Role<'a>, reason: &'static str) -> Self {
        Self { role, reason, rivals: Vec::new(), is_idle_mask: false }
    }

    pub(super) fn unsure(role: Role<'a>, reason: &'static str, rival: Role<'a>) -> Self {
        Self::sure(role, reason).or(rival)
    }

    pub(super) fn idle_mask(allowing_value: f32, reason: &'static str) -> Self {
        Self { is_idle_mask: true, ..Self::sure(Role::Constant(allowing_value), reason) }
    }

    pub(super) fn or(mut self, rival: Role<'a>) -> Self {
        self.rivals.push(rival);
        self
    }

    pub(super) fn or_if(self, is_possible: bool, rival: Role<'a>) -> Self {
        if is_possible { self.or(rival) } else { self }
    }

    pub(super) fn write(&self, guess: &mut Guess, input: &str) {
        self.role.add_to(&mut guess.manifest, input);
        guess.explain_input(input, self.reason);
        let (noun, key) = self.role.words();
        for rival in &self.rivals {
            let doubt = format!("`{input}` is taken for {noun}, but may be {}.", rival.words().0);
            let mut instead = Manifest::default();
            rival.add_to(&mut instead, input);
            guess.offer(doubt, format!("If so, remove it from `{key}` and add this:"), instead);
        }
    }
}
