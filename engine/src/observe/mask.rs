//! Blocks discrete actions for one decision.

use super::{AgentInfo, AgentLookup, Row, RowError, RowState, narrow};
use crate::typed::{ActionType, Choice};
use throng_policies::ActionSpec;

/// What the masks of one behaviour share.
#[derive(Clone, Copy)]
pub(crate) struct MaskContext<'a> {
    pub(crate) action_type: Option<&'a ActionType>,
    pub(crate) agents: AgentLookup<'a>,
}

/// Which discrete choices one agent may make in this decision. All are allowed to begin with.
pub struct Mask<'a> {
    pub(super) allowed: &'a mut [bool],
    pub(super) actions: &'a ActionSpec,
    pub(super) state: &'a mut RowState,
    pub(super) row: &'a Row,
    pub(super) context: &'a MaskContext<'a>,
}

impl Mask<'_> {
    /// The agent whose mask it is.
    pub fn agent(&self) -> AgentInfo {
        self.context.agents.get(self.row)
    }

    /// Blocks a variant of a [typed action](crate::TypedAction), as in
    /// `mask.block_choice(Weapon::Bow)`. It is a fault unless exactly one member has that type.
    #[inline]
    pub fn block_choice(&mut self, choice: impl Choice) -> &mut Self {
        self.block_typed(None, &choice)
    }

    /// The same for the member of this name, as in `mask.block_choice_of("jump", true)`. A nested
    /// member has a name such as `arms[1].grip`.
    #[inline]
    pub fn block_choice_of(&mut self, member: &str, choice: impl Choice) -> &mut Self {
        self.block_typed(Some(member), &choice)
    }

    #[inline]
    fn block_typed<C: Choice>(&mut self, member: Option<&str>, choice: &C) -> &mut Self {
        let branch = self.context.action_type.and_then(|action| action.find_branch::<C>(member));
        match branch {
            Some(branch) => self.block(branch, choice.index()),
            None => {
                self.state.error.get_or_insert(RowError::MaskChoice);
                self
            }
        }
    }

    /// Blocks one choice of one branch.
    #[inline]
    pub fn block(&mut self, branch: usize, choice: usize) -> &mut Self {
        if let Some(choices) = self.branch(branch) {
            let count = choices.len();
            match choices.get_mut(choice) {
                Some(allowed) => *allowed = false,
                None => self.out_of_range(choice, count),
            }
        }
        self
    }

    /// Blocks each choice of a branch for which `is_allowed` is false.
    #[inline]
    pub fn retain(
        &mut self,
        branch: usize,
        mut is_allowed: impl FnMut(usize) -> bool,
    ) -> &mut Self {
        if let Some(choices) = self.branch(branch) {
            for (choice, allowed) in choices.iter_mut().enumerate() {
                *allowed &= is_allowed(choice);
            }
        }
        self
    }

    #[inline]
    fn branch(&mut self, branch: usize) -> Option<&mut [bool]> {
        let columns = self.actions.branch_columns().nth(branch);
        if columns.is_none() {
            self.out_of_range(branch, self.actions.branches().len());
        }
        Some(&mut self.allowed[columns?])
    }

    fn out_of_range(&mut self, index: usize, count: usize) {
        self.state
            .error
            .get_or_insert(RowError::MaskIndex { index: narrow(index), count: narrow(count) });
    }
}
