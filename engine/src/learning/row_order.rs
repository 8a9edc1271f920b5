//! The order in which an epoch goes through a rollout's complete rows.
//!
//! A recurrent network learns from *sequences*, which are consecutive decisions of one episode.
//! They are shuffled whole. For any other network, each row is a sequence.

use super::Rollout;
use crate::table::make_room;
use throng_policies::Draws;

pub(super) struct RowOrder {
    max_sequence: usize,
    /// For each row of the rollout, how far it is from the start of its sequence.
    places: Vec<u8>,
    starts: Vec<u32>,
    rows: Vec<u32>,
}

impl RowOrder {
    pub(super) const ROW_BYTES: usize = size_of::<u8>() + 2 * size_of::<u32>();

    pub(super) fn new(max_sequence: usize) -> Self {
        Self { max_sequence, places: Vec::new(), starts: Vec::new(), rows: Vec::new() }
    }

    pub(super) fn grow(&mut self, rows: usize) {
        make_room(&mut self.places, rows);
        make_room(&mut self.starts, rows);
        make_room(&mut self.rows, rows);
    }

    pub(super) fn cut_into_sequences(&mut self, rollout: &Rollout) {
        self.places.clear();
        self.places.resize(rollout.next().len(), 0);
        self.starts.clear();
        for row in rollout.complete_rows() {
            let place = self.places[row];
            if place == 0 {
                self.starts.push(row as u32);
            }
            if usize::from(place) + 1 < self.max_sequence
                && let Some(next) = rollout.successor(row).filter(|&next| rollout.is_complete(next))
            {
                self.places[next] = place + 1;
            }
        }
    }

    /// Gives the sequences a new order, by the Fisher-Yates shuffle.
    pub(super) fn shuffle(&mut self, rollout: &Rollout, draws: &mut Draws) {
        for last in (1..self.starts.len()).rev() {
            self.starts.swap(last, draws.index(last + 1));
        }
        self.rows.clear();
        if self.max_sequence == 1 {
            return self.rows.extend_from_slice(&self.starts);
        }
        for &start in &self.starts {
            let next = |&row: &usize| rollout.successor(row).filter(|&next| self.places[next] > 0);
            self.rows
                .extend(std::iter::successors(Some(start as usize), next).map(|row| row as u32));
        }
    }

    /// One of `count` even parts of the rows. A last part of a few rows would be all noise.
    pub(super) fn part(&self, index: usize, count: usize) -> &[u32] {
        let start = |index: usize| (index as u64 * self.rows.len() as u64 / count as u64) as usize;
        &self.rows[start(index)..start(index + 1)]
    }
}
