//! Blocks discrete actions for one decision.

use super::{RowError, RowState, narrow};
use throng_policies::ActionSpec;

/// Which discrete choices one agent may make in this decision. All are allowed to begin with.
pub struct Mask<'a> {
    pub(super) allowed: &'a mut [bool],
    pub(super) actions: &'a ActionSpec,
    pub(super) state: &'a mut RowState,
}

impl Mask<'_> {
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
