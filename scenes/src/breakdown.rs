//! Where a run's time went: to each sensor, to their index and to the policies.

use serde::Serialize;
use std::time::Duration;
use throng::{Engine, TimeSpent};

/// The mean microseconds that one part of the work took in a tick.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PartTime {
    /// `"index"`, `"sensor"` or `"policy"`.
    pub part: &'static str,
    /// For a sensor, its behaviour.
    pub behavior: Option<String>,
    /// For a sensor, its field.
    pub field: Option<String>,
    /// On the thread that runs the ticks. The policy's includes waiting for the workers.
    pub on_caller: f64,
    /// On the workers, added up.
    pub on_workers: f64,
}

/// In the order in which a decision meets them. The index is left out if nothing has used it.
pub(crate) fn breakdown(engine: &Engine, ticks: u64) -> Vec<PartTime> {
    let mean = |time: Duration| (time.as_nanos() as f64 / ticks.max(1) as f64).round() / 1000.0;
    let part = |part, time: TimeSpent| PartTime {
        part,
        behavior: None,
        field: None,
        on_caller: mean(time.on_caller),
        on_workers: mean(time.on_workers),
    };
    let stats = engine.stats();
    let mut parts = Vec::new();
    if !stats.index_time.total().is_zero() {
        parts.push(part("index", stats.index_time));
    }
    for behavior in engine.behaviors() {
        parts.extend(engine.sensor_times(behavior).map(|(field, time)| PartTime {
            behavior: engine.name(behavior).map(String::from),
            field: Some(field.to_owned()),
            ..part("sensor", time)
        }));
    }
    parts.push(part("policy", stats.policy_time));
    parts
}

/// A line for each part.
pub(crate) fn describe(parts: &[PartTime]) -> impl Iterator<Item = String> {
    let mut behaviors = parts.iter().filter_map(|part| part.behavior.as_ref());
    let first = behaviors.next();
    let has_several = behaviors.any(|other| Some(other) != first);
    parts.iter().map(move |PartTime { part, behavior, field, on_caller, on_workers }| {
        let name = match (behavior, field) {
            (Some(behavior), Some(field)) if has_several => {
                format!("{part} `{field}` of `{behavior}`")
            }
            (_, Some(field)) => format!("{part} `{field}`"),
            _ => (*part).to_owned(),
        };
        let total = on_caller + on_workers;
        format!("{name}: {total:.1} µs, of which {on_caller:.1} on the caller")
    })
}
