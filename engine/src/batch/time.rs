//! Where a batch's time went.

use crate::stats::TimeSpent;
use std::ops::AddAssign;
use std::time::Duration;

/// The calling thread's time in running batches or in waiting for them.
#[derive(Clone, Copy, Default)]
pub(crate) struct BatchTime {
    pub(crate) views: Duration,
    pub(crate) fields: Duration,
    /// The rest, which includes any waiting.
    pub(crate) policy: Duration,
}

impl BatchTime {
    pub(super) fn new(total: Duration, views: Duration, fields: Duration) -> Self {
        Self { views, fields, policy: total.saturating_sub(views + fields) }
    }

    /// What has been added since it was `earlier`.
    pub(crate) fn since(self, earlier: Self) -> Self {
        Self {
            views: self.views - earlier.views,
            fields: self.fields - earlier.fields,
            policy: self.policy - earlier.policy,
        }
    }

    pub(crate) fn total(self) -> Duration {
        self.views + self.fields + self.policy
    }
}

impl AddAssign for BatchTime {
    fn add_assign(&mut self, other: Self) {
        self.views += other.views;
        self.fields += other.fields;
        self.policy += other.policy;
    }
}

/// What the threads that ran a batch have timed.
#[derive(Clone, Copy, Default)]
pub(crate) struct BatchTimes {
    pub(crate) views: TimeSpent,
    /// On the workers alone.
    pub(crate) policy: TimeSpent,
}
