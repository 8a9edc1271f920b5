//! The ways of scheduling that the page switches between.

use std::time::Duration;
use throng::{Latency, Timing};
use wasm_bindgen::JsError;

/// The page's label for the mode gives this figure too.
const BUDGET: Duration = Duration::from_millis(4);

/// The timing of the mode with this name. The period stays that of the scene's own timing.
pub(crate) fn timing(mode: &str, scenes_own: Timing) -> Result<Timing, JsError> {
    let mut timing = scenes_own;
    match mode {
        "inline" => {
            timing.aligned = Some(0);
            timing.latency = Latency::Ticks(0);
        }
        "sliced" => {
            timing.aligned = Some(0);
            timing.latency = Latency::Ticks(timing.period.unwrap_or(1));
        }
        "staggered" => {}
        "budget" => {
            timing.latency = Latency::WhenReady;
            timing.time_budget = Some(BUDGET);
        }
        _ => return Err(JsError::new(&format!("unknown mode `{mode}`"))),
    }
    Ok(timing)
}
