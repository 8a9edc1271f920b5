//! Choosing one discrete action from its weights.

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

/// Chooses among the allowed logits: by softmax given a `uniform` number, or else the largest.
///
/// `None` means that nothing is allowed, or that an allowed logit is NaN.
pub(crate) fn choose(
    logits: impl Iterator<Item = f32> + Clone,
    allowed: &[bool],
    uniform: Option<f32>,
) -> Option<usize> {
    // An allowed action outranks a blocked one even if its own logit is minus infinity.
    let scores = logits.zip(allowed).map(|(logit, &allowed)| match allowed {
        true if logit < f32::MIN => f32::MIN,
        true => logit,
        false => f32::NEG_INFINITY,
    });
    let best = most_likely(scores.clone()).filter(|&best| allowed[best])?;
    let Some(uniform) = uniform else { return Some(best) };
    let peak = scores.clone().nth(best)?;
    draw(scores.map(|score| libm::expf(score - peak)), uniform)
}
