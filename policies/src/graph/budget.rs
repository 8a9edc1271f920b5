//! What loading one model may take, so that a small file cannot exhaust memory or time.

use crate::error::{Result, ensure};
use crate::limits;

pub(crate) struct LoadBudget {
    operations: usize,
    value_budget: usize,
    values_made: usize,
    spare_values: usize,
    work_done: u64,
}

impl LoadBudget {
    /// It allows memory in proportion to the model's `file_bytes`.
    pub(super) fn new(file_bytes: usize) -> Self {
        let for_the_file = file_bytes.saturating_mul(limits::LOAD_VALUES_PER_BYTE);
        Self {
            operations: 0,
            value_budget: limits::LOAD_VALUES.saturating_add(for_the_file),
            values_made: 0,
            spare_values: limits::LOAD_VALUES / 8,
            work_done: 0,
        }
    }

    pub(super) fn count_operation(&mut self) -> Result<()> {
        self.operations += 1;
        let limit = limits::OPERATIONS;
        ensure!(
            self.operations <= limit,
            TooLarge,
            "the graph is past the limit of {limit} operations"
        );
        Ok(())
    }

    /// Accounts for values before they are allocated.
    pub(crate) fn charge(&mut self, values: usize) -> Result<()> {
        self.check_room_for(values)?;
        self.values_made += values;
        Ok(())
    }

    /// For values that are freed again at once.
    pub(super) fn check_room_for(&self, values: usize) -> Result<()> {
        let limit = self.value_budget;
        ensure!(
            values <= limit - self.values_made,
            TooLarge,
            "loading would create more than the limit of {limit} values for a file of this size"
        );
        Ok(())
    }

    /// Whether there is room for values that only make the model faster. They have a budget of
    /// their own, so that no model is refused for them.
    pub(crate) fn charge_if_spare(&mut self, values: usize) -> bool {
        let has_room = values <= self.spare_values;
        if has_room {
            self.spare_values -= values;
        }
        has_room
    }

    /// Accounts for work on constants before it is done.
    pub(crate) fn spend(&mut self, work: u64) -> Result<()> {
        self.work_done = self.work_done.saturating_add(work);
        let limit = limits::LOAD_WORK;
        ensure!(
            self.work_done <= limit,
            TooLarge,
            "its constants take more than the limit of {limit} multiply-adds to compute"
        );
        Ok(())
    }
}
