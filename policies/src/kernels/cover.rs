//! Which register tiles cover a group of a matrix product, for each size of register file.
#![expect(unsafe_code, reason = "a tile does not check its place")]

use super::Job;
use super::addressing::Addressing;
use super::arithmetic::Arithmetic;
use super::lanes::{EIGHT, Lanes};
use super::packed::PANEL;
use super::tiles::Group;
use std::ops::Range;

impl<A: Addressing, N: Arithmetic> Job for Group<'_, A, N> {
    #[cfg(target_arch = "x86_64")]
    const MULTIPLIES_PAIRS: bool = N::IS_PAIRS;

    #[inline(always)]
    fn run<V: Lanes>(mut self) {
        if const { V::WIDTH == PANEL && V::ACCUMULATORS >= 24 } {
            with_sixteen_lanes::<V, A, N>(&mut self);
        } else if const { V::ACCUMULATORS >= 12 } {
            with_twelve_sums::<V, A, N>(&mut self);
        } else {
            with_four_sums::<V, A, N>(&mut self);
        }
    }
}

#[inline(always)]
fn with_four_sums<V: Lanes, A: Addressing, N: Arithmetic>(group: &mut Group<A, N>) {
    for column in group.columns().step_by(PANEL) {
        for row in (0..group.rows()).step_by(2) {
            // SAFETY: the row exists, the tile may overhang, and `column` starts one of the
            // group's panels.
            unsafe { group.tile::<V, 2, 2>(row, column, 0) };
        }
    }
}

/// Whether a step is one instruction. If not, it needs a register for the product.
const fn is_fused<V: Lanes, N: Arithmetic>() -> bool {
    !N::IS_PAIRS || V::FUSES_PAIRS
}

/// Two multiply-add units with a latency of four need eight independent sums. So six rows take
/// one panel, fewer take several, and seven go as four and three, not six and one.
#[inline(always)]
fn with_twelve_sums<V: Lanes, A: Addressing, N: Arithmetic>(group: &mut Group<A, N>) {
    let (rows, Range { start, mut end }) = (group.rows(), group.columns());
    if (1..=EIGHT).contains(&(end % PANEL)) {
        // A last panel that is half empty or more.
        end -= end % PANEL;
        for row in (0..rows).step_by(8) {
            // SAFETY: the row exists, the tile may overhang, and `end` now starts the last panel.
            unsafe { group.tile::<V, 8, 1>(row, end, 0) };
        }
    }
    let sixes = rows / 6 - usize::from(rows % 6 == 1 && rows > 1);
    // `rows` is `6 * sixes + middle + rest`, and `rest` is at most 3.
    let (middle, rest) = match rows - 6 * sixes {
        7 => (4, 3),
        left_over @ 4.. => (left_over, 0),
        left_over => (0, left_over),
    };
    // The six-row tiles of a panel share out the fetching of the next one.
    let share = PANEL.div_ceil(sixes.max(1));
    let mut column = start;
    while column < end {
        // `column` starts a panel, and this many panels from there on start before `end`.
        let panels = match (rest, (end - column).div_ceil(PANEL)) {
            (1, 4..) => 4,
            (1 | 2, 2..) => 2,
            (3, 2..) if is_fused::<V, N>() => 2,
            _ => 1,
        };
        for column in (column..).step_by(PANEL).take(panels) {
            for six in 0..sixes {
                // SAFETY: the first `6 * sixes` rows exist, and the panel is one of `panels`.
                unsafe { group.tile::<V, 6, 2>(6 * six, column, share) };
            }
            match middle {
                // SAFETY: five rows follow the sixes, and the panel is one of `panels`.
                5 => unsafe { group.tile::<V, 5, 2>(6 * sixes, column, 0) },
                // SAFETY: four rows follow the sixes, and the panel is one of `panels`.
                4 => unsafe { group.tile::<V, 4, 2>(6 * sixes, column, 0) },
                _ => {}
            }
        }
        match (rest, panels) {
            (0, _) => {}
            // SAFETY: the last row exists, and so do four panels.
            (1, 4) => unsafe { group.tile::<V, 1, 8>(rows - 1, column, 0) },
            // SAFETY: the last row exists, and so do two panels.
            (1, 2) => unsafe { group.tile::<V, 1, 4>(rows - 1, column, 0) },
            // SAFETY: the last two rows exist, and so do two panels.
            (2, 2) => unsafe { group.tile::<V, 2, 4>(rows - 2, column, 0) },
            // SAFETY: `rest` is 3 here, so the last three rows exist, and so do two panels.
            (_, 2) if const { is_fused::<V, N>() } => unsafe {
                group.tile::<V, 3, 4>(rows - 3, column, 0)
            },
            // SAFETY: `rest` is from 1 to `rows`, the tile may overhang, and one panel exists.
            _ => unsafe { group.tile::<V, 3, 2>(rows - rest, column, 0) },
        }
        column += panels * PANEL;
    }
}

/// A vector is a whole panel. Six rows take four panels, and eight rows take fewer.
#[inline(always)]
fn with_sixteen_lanes<V: Lanes, A: Addressing, N: Arithmetic>(group: &mut Group<A, N>) {
    let Range { start: mut column, end } = group.columns();
    while column < end {
        // A panel alone is the slowest, so five go as three and two.
        let panels = match (end - column).div_ceil(PANEL) {
            5 => 3,
            panels_left => panels_left.min(4),
        };
        // SAFETY: `column` starts a panel, and `panels` of them from there on start before `end`.
        unsafe {
            match panels {
                4 => strip::<V, A, N, 6, 4>(group, column),
                3 => strip::<V, A, N, 8, 3>(group, column),
                2 => strip::<V, A, N, 8, 2>(group, column),
                _ => strip::<V, A, N, 8, 1>(group, column),
            }
        }
        column += panels * PANEL;
    }
}

/// Covers all rows of `PANELS` panels, with tiles of up to `ROWS` rows.
///
/// # Safety
/// `V` has sixteen lanes, `column` is a multiple of [`PANEL`], and each of the panels from there on
/// starts before the end of the group's columns.
#[inline(always)]
unsafe fn strip<V: Lanes, A: Addressing, N: Arithmetic, const ROWS: usize, const PANELS: usize>(
    group: &mut Group<A, N>,
    column: usize,
) {
    let rows = group.rows();
    // The tallest tiles of a strip share out the fetching of the next strip.
    let share = (PANELS * PANEL).div_ceil((rows / ROWS).max(1));
    let mut row = 0;
    while row < rows {
        let height = match rows - row {
            // One row alone has too few sums to keep the CPU busy.
            7 if ROWS == 6 => 4,
            rows_left @ ..=4 => rows_left,
            5 | 6 | 12 => 6,
            _ => ROWS,
        };
        // SAFETY: the row exists, tiles of sixteen lanes may overhang, and the caller vouches for
        // the panels.
        unsafe {
            match height {
                1 => group.tile::<V, 1, PANELS>(row, column, 0),
                2 => group.tile::<V, 2, PANELS>(row, column, 0),
                3 => group.tile::<V, 3, PANELS>(row, column, 0),
                4 => group.tile::<V, 4, PANELS>(row, column, 0),
                6 if const { ROWS > 6 } => group.tile::<V, 6, PANELS>(row, column, share),
                _ => group.tile::<V, ROWS, PANELS>(row, column, share),
            }
        }
        row += height;
    }
}
