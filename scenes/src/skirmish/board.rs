//! The square board: cells, sets of cells, and lines of sight. All of it is integer arithmetic.

use std::ops::{Add, Mul, Sub};

pub(super) const SIDE: i32 = 13;

/// A cell, or a step between cells.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Cell(pub(super) i32, pub(super) i32);

impl Add for Cell {
    type Output = Self;

    fn add(self, step: Self) -> Self {
        Self(self.0 + step.0, self.1 + step.1)
    }
}

impl Sub for Cell {
    type Output = Self;

    fn sub(self, step: Self) -> Self {
        Self(self.0 - step.0, self.1 - step.1)
    }
}

impl Mul<i32> for Cell {
    type Output = Self;

    fn mul(self, factor: i32) -> Self {
        Self(self.0 * factor, self.1 * factor)
    }
}

impl Cell {
    pub(super) const CENTRE: Self = Self(SIDE / 2, SIDE / 2);

    pub(super) fn is_on_board(self) -> bool {
        (0..SIDE).contains(&self.0) && (0..SIDE).contains(&self.1)
    }

    /// The same cell as the other team sees it.
    pub(super) fn mirrored(self) -> Self {
        Self::CENTRE * 2 - self
    }

    pub(super) fn dot(self, other: Self) -> i32 {
        self.0 * other.0 + self.1 * other.1
    }

    /// Every cell of the rectangle with these corners, row by row.
    pub(super) fn rectangle(a: Self, b: Self) -> impl Iterator<Item = Self> {
        (a.1.min(b.1)..=a.1.max(b.1))
            .flat_map(move |y| (a.0.min(b.0)..=a.0.max(b.0)).map(move |x| Self(x, y)))
    }
}

/// A set of cells of the board.
#[derive(Clone, Copy, Default)]
pub(super) struct Cells([u16; SIDE as usize]);

impl Cells {
    pub(super) fn has(&self, cell: Cell) -> bool {
        cell.is_on_board() && self.0[cell.1 as usize] >> cell.0 & 1 == 1
    }

    pub(super) fn set(&mut self, cell: Cell, is_in: bool) {
        let row = &mut self.0[cell.1 as usize];
        *row = *row & !(1 << cell.0) | u16::from(is_in) << cell.0;
    }

    /// The cells in range that these pillars do not hide. If A sees B, then B sees A.
    pub(super) fn seen_from(&self, eye: Cell, range: i32) -> Self {
        let is_hidden = |target: Cell| {
            let line = target - eye;
            Cell::rectangle(eye, target).filter(|&cell| self.has(cell)).any(|pillar| {
                // The pillar's centre is less than half a cell from the line.
                let aside = (pillar - eye).dot(Cell(line.1, -line.0));
                4 * aside * aside < line.dot(line)
            })
        };
        let (corner, mut seen) = (Cell(range, range), Self::default());
        for cell in Cell::rectangle(eye - corner, eye + corner).filter(|cell| cell.is_on_board()) {
            seen.set(cell, (cell - eye).dot(cell - eye) <= range * range && !is_hidden(cell));
        }
        seen
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pillar_hides_what_is_behind_it_from_both_sides() {
        let mut pillars = Cells::default();
        pillars.set(Cell(5, 5), true);
        pillars.set(Cell(7, 3), true);
        let seen = pillars.seen_from(Cell(4, 5), 4);
        assert!(!seen.has(Cell(7, 5)) && seen.has(Cell(6, 7)));
        assert!(seen.has(Cell(4, 9)) && !seen.has(Cell(4, 10)));
        let free = || Cell::rectangle(Cell(2, 2), Cell(9, 9)).filter(|&cell| !pillars.has(cell));
        for (a, b) in free().flat_map(|a| free().map(move |b| (a, b))) {
            assert_eq!(pillars.seen_from(a, 4).has(b), pillars.seen_from(b, 4).has(a));
        }
    }
}
