//! Generalised advantage estimation (GAE), along each agent's own chain of rows.

use super::rollout::Next;

/// Writes how much better than its value each row turned out. That is 0 for a row that is not a
/// complete decision, so a chain that stops there is worth the critic's value of it.
pub(super) fn estimate(
    next: &[Next],
    values: &[f32],
    discount: f32,
    lambda: f32,
    advantages: &mut [f32],
) {
    for row in (0..next.len()).rev() {
        advantages[row] = match next[row] {
            Next::Row { reward, row: later } => {
                let later = later as usize;
                let surprise = reward + discount * values[later] - values[row];
                surprise + discount * lambda * advantages[later]
            }
            Next::Ended { reward } => reward - values[row],
            Next::Open { .. } | Next::Nothing => 0.0,
        };
    }
}

/// Gives the advantages of these rows a mean of 0 and, unless they are all equal, a deviation of 1.
pub(super) fn normalize(advantages: &mut [f32], rows: impl Iterator<Item = usize> + Clone) {
    let values = || rows.clone().map(|row| f64::from(advantages[row]));
    let count = values().count() as f64;
    let mean = values().sum::<f64>() / count;
    let variance = values().map(|value| (value - mean) * (value - mean)).sum::<f64>() / count;
    let scale = if variance > 0.0 { variance.sqrt().recip() } else { 0.0 };
    for row in rows {
        advantages[row] = ((f64::from(advantages[row]) - mean) * scale) as f32;
    }
}
