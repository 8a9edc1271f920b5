//! Random matrices with orthogonal rows or columns, which is how a layer's weights start.

use crate::kernels::unary::Unary;
use crate::{Draws, Kernel};

/// Fills a row-major matrix. Its rows or its columns, whichever are fewer, have the length `gain`.
pub(super) fn fill(matrix: &mut [f32], columns: usize, gain: f32, mut draws: Draws) {
    let rows = matrix.len() / columns;
    let length = rows.max(columns);
    let mut vectors = Vec::from_iter(matrix.iter().map(|_| draws.uniform()));
    Unary::NormalQuantile.apply(Kernel::best().lockstep(), &mut vectors);
    orthonormalize(&mut vectors, length);
    for (index, weight) in matrix.iter_mut().enumerate() {
        let (row, column) = (index / columns, index % columns);
        let source = if rows <= columns { index } else { column * length + row };
        *weight = gain * vectors[source];
    }
}

/// The modified Gram-Schmidt process, on vectors that lie end to end.
fn orthonormalize(mut vectors: &mut [f32], length: usize) {
    while let Some(first) = vectors.split_off_mut(..length) {
        let norm = dot(first, first).sqrt().max(f32::MIN_POSITIVE);
        first.iter_mut().for_each(|value| *value /= norm);
        for later in vectors.chunks_exact_mut(length) {
            let overlap = dot(first, later);
            later.iter_mut().zip(&*first).for_each(|(value, along)| *value -= overlap * along);
        }
    }
}

/// Eight separate sums let the compiler vectorise it.
fn dot(left: &[f32], right: &[f32]) -> f32 {
    let mut sums = [0.0; 8];
    for (left, right) in left.chunks(8).zip(right.chunks(8)) {
        for (sum, (left, right)) in sums.iter_mut().zip(left.iter().zip(right)) {
            *sum += left * right;
        }
    }
    sums.iter().sum()
}
