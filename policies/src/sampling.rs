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

/// Chooses among the allowed logits: by softmax given a `uniform` number, or else the largest.
///
/// `None` means that nothing is allowed, or that an allowed logit is NaN.
pub(crate) fn choose(
    logits: impl Iterator<Item = f32> + Clone,
    allowed: &[bool],
    uniform: Option<f32>,
) -> Option<usize> {
    let scores = masked(logits, allowed);
    let best = most_likely(scores.clone()).filter(|&best| allowed[best])?;
    let Some(uniform) = uniform else { return Some(best) };
    let peak = scores.clone().nth(best)?;
    draw(scores.map(|score| libm::expf(score - peak)), uniform)
}

/// The chance that [`choose`] gives each choice when it samples.
pub(crate) fn probabilities(
    logits: impl Iterator<Item = f32> + Clone,
    allowed: &[bool],
    out: &mut [f32],
) {
    let scores = masked(logits, allowed);
    let peak = scores.clone().fold(f32::NEG_INFINITY, f32::max);
    out.iter_mut().zip(scores).for_each(|(weight, score)| *weight = libm::expf(score - peak));
    let total: f32 = out.iter().sum();
    out.iter_mut().for_each(|weight| *weight /= total);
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
