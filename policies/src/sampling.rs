//! Choosing one discrete action from its weights.

/// Keeps the streams of each branch's choices apart from those of a graph's own nodes.
pub(crate) const BRANCH_STREAMS: u64 = 1 << 32;

/// The first index of the largest score, or `None` if there is no score or one is NaN.
#[inline]
pub(crate) fn most_likely(scores: impl Iterator<Item = f32>) -> Option<usize> {
    let mut best: Option<(usize, f32)> = None;
    for (index, score) in scores.enumerate() {
        if score.is_nan() {
            return None;
        }
        if best.is_none_or(|(_, peak)| score > peak) {
            best = Some((index, score));
        }
    }
    best.map(|(index, _)| index)
}

/// Picks an index in proportion to its weight, given a `uniform` number between 0 and 1.
///
/// An index of weight zero is never picked. `None` means that the weights hold NaN or only zeros.
#[inline]
pub(crate) fn draw(weights: impl Iterator<Item = f32> + Clone, uniform: f32) -> Option<usize> {
    let total: f32 = weights.clone().sum();
    if !total.is_finite() {
        return None;
    }
    let mut remaining = uniform * total;
    let mut picked = None;
    for (index, weight) in weights.enumerate().filter(|&(_, weight)| weight > 0.0) {
        picked = Some(index);
        remaining -= weight;
        if remaining < 0.0 {
            break;
        }
    }
    picked
}

/// What it takes to draw one choice.
#[derive(Clone, Copy)]
pub(crate) struct Sample {
    /// A number between 0 and 1.
    pub(crate) uniform: f32,
    pub(crate) temperature: f32,
}

/// Chooses among the allowed logits: by softmax given a sample, or else the largest.
///
/// `None` means that nothing is allowed, or that an allowed logit is NaN.
pub(crate) fn choose(
    logits: impl Iterator<Item = f32> + Clone,
    allowed: &[bool],
    sample: Option<Sample>,
) -> Option<usize> {
    let scores = masked(logits, allowed);
    let best = most_likely(scores.clone()).filter(|&best| allowed[best])?;
    let Some(Sample { uniform, temperature }) = sample else { return Some(best) };
    let peak = scores.clone().nth(best)?;
    draw(scores.map(|score| libm::expf((score - peak) / temperature)), uniform)
}

/// The chance that [`choose`] gives each choice when it samples.
pub(crate) fn probabilities(
    logits: impl Iterator<Item = f32> + Clone,
    allowed: &[bool],
    temperature: f32,
    out: &mut [f32],
) {
    let scores = masked(logits, allowed);
    let peak = scores.clone().fold(f32::NEG_INFINITY, f32::max);
    for (weight, score) in out.iter_mut().zip(scores) {
        *weight = libm::expf((score - peak) / temperature);
    }
    normalize(out);
}

fn normalize(weights: &mut [f32]) {
    let total: f32 = weights.iter().sum();
    weights.iter_mut().for_each(|weight| *weight /= total);
}

/// Gives the weight of each of these probabilities at a temperature. The largest gets 1, so that a
/// low temperature cannot round them all to zero.
pub(crate) fn tempered_weight(
    chances: &[f32],
    temperature: f32,
) -> impl Fn(f32) -> f32 + Copy + use<> {
    let peak = chances.iter().copied().fold(0.0, f32::max);
    move |chance| libm::powf(chance / peak, 1.0 / temperature)
}

/// Changes probabilities to what they are at a temperature.
pub(crate) fn temper(chances: &mut [f32], temperature: f32) {
    if temperature != 1.0 {
        let weight_of = tempered_weight(chances, temperature);
        chances.iter_mut().for_each(|chance| *chance = weight_of(*chance));
        normalize(chances);
    }
}

/// An allowed action outranks a blocked one even if its own logit is minus infinity.
#[inline]
fn masked(
    logits: impl Iterator<Item = f32> + Clone,
    allowed: &[bool],
) -> impl Iterator<Item = f32> + Clone {
    logits.zip(allowed).map(|(logit, &allowed)| match allowed {
        true if logit < f32::MIN => f32::MIN,
        true => logit,
        false => f32::NEG_INFINITY,
    })
}
