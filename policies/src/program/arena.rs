//! Packs tensors into one arena, reusing the space of those that are no longer needed.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// A tensor's length, and the first and last instruction that need it.
#[derive(Clone, Copy)]
pub(super) struct Lifetime {
    pub(super) len: usize,
    pub(super) first: usize,
    pub(super) last: usize,
}

/// The free stretches of the arena. The last one is endless.
struct Gaps {
    by_start: BTreeMap<usize, usize>,
    by_len: BTreeSet<(usize, usize)>,
}

impl Gaps {
    fn insert(&mut self, gap: Range<usize>) {
        self.by_start.insert(gap.start, gap.end);
        self.by_len.insert((gap.len(), gap.start));
    }

    fn remove(&mut self, start: usize) -> Option<usize> {
        let end = self.by_start.remove(&start)?;
        self.by_len.remove(&(end - start, start));
        Some(end)
    }

    /// Takes from the smallest gap that fits.
    fn take(&mut self, len: usize) -> Option<Range<usize>> {
        let &(_, start) = self.by_len.range((len, 0)..).next()?;
        let end = self.remove(start)?;
        if start + len < end {
            self.insert(start + len..end);
        }
        Some(start..start + len)
    }

    fn give_back(&mut self, mut gap: Range<usize>) {
        gap.end = self.remove(gap.end).unwrap_or(gap.end);
        if let Some((&start, _)) =
            self.by_start.range(..gap.start).next_back().filter(|&(_, &end)| end == gap.start)
        {
            self.remove(start);
            gap.start = start;
        }
        self.insert(gap);
    }
}

/// Gives each tensor a block of `size(len)` floats, or `None` if they outgrow `limit`.
pub(super) fn assign(
    tensors: &[Lifetime],
    limit: usize,
    size: impl Fn(usize) -> usize,
) -> Option<Vec<Range<usize>>> {
    let mut gaps = Gaps { by_start: BTreeMap::new(), by_len: BTreeSet::new() };
    gaps.insert(0..limit);
    let mut order: Vec<_> = (0..tensors.len()).collect();
    order.sort_by_key(|&index| tensors[index].first);
    let mut blocks = vec![0..0; tensors.len()];
    let mut live: BTreeSet<(usize, usize)> = BTreeSet::new();
    for index in order {
        let tensor = tensors[index];
        while let Some(&(_, dead)) = live.first().filter(|&&(last, _)| last < tensor.first) {
            live.pop_first();
            gaps.give_back(blocks[dead].clone());
        }
        blocks[index] = gaps.take(size(tensor.len))?;
        live.insert((tensor.last, index));
    }
    Some(blocks)
}
