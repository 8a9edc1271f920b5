//! Sums up the statistics that a game reports, from one update to the next.

use crate::training::{Aggregation, Statistic};
use std::collections::BTreeMap;

#[derive(Default)]
pub(in crate::training) struct Statistics {
    by_name: BTreeMap<String, Values>,
}

#[derive(Default)]
struct Values {
    count: u64,
    sum: f64,
    /// What they come to so far, by their aggregation. A histogram is reported as its mean.
    summary: f32,
}

impl Statistics {
    pub(super) fn add(&mut self, reported: &[Statistic]) {
        for Statistic { name, value, aggregation } in reported {
            // Only a new name is copied.
            let values = match self.by_name.get_mut(name) {
                Some(values) => values,
                None => self.by_name.entry(name.clone()).or_default(),
            };
            values.count += 1;
            values.sum += f64::from(*value);
            values.summary = match aggregation {
                Aggregation::Latest => *value,
                Aggregation::Sum => values.sum as f32,
                Aggregation::Mean | Aggregation::Histogram => {
                    (values.sum / values.count as f64) as f32
                }
            };
        }
    }

    /// Each statistic that has been reported since the last call.
    pub(in crate::training) fn take(&mut self) -> impl Iterator<Item = (&str, f32)> {
        let reported = self.by_name.iter_mut().filter(|(_, values)| values.count > 0);
        reported.map(|(name, values)| (name.as_str(), std::mem::take(values).summary))
    }
}
