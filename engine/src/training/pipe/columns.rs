//! The tensors of a message: rows on the way out, and actions on the way in.

use crate::Outcome;
use crate::error::Result;
use crate::training::{Exchange, Row, Rows};
use bytemuck::Pod;

/// Whole words, so that each column is aligned. It only grows.
#[derive(Default)]
pub(super) struct Columns {
    words: Vec<u64>,
    used: usize,
}

fn words<T>(count: usize) -> usize {
    (count * size_of::<T>()).div_ceil(size_of::<u64>())
}

/// Hands out one column after another.
struct Cursor<'a>(&'a mut [u64]);

impl<'a> Cursor<'a> {
    fn next<T: Pod>(&mut self, count: usize) -> &'a mut [T] {
        let (column, rest) = std::mem::take(&mut self.0).split_at_mut(words::<T>(count));
        self.0 = rest;
        &mut bytemuck::cast_slice_mut(column)[..count]
    }
}

impl Columns {
    pub(super) fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(&self.words[..self.used])
    }

    pub(super) fn resize(&mut self, bytes: usize) -> &mut [u8] {
        self.used = 0;
        self.append(words::<u8>(bytes)).next(bytes)
    }

    fn append(&mut self, words: usize) -> Cursor<'_> {
        let start = self.used;
        self.used += words;
        if self.words.len() < self.used {
            self.words.resize(self.used, 0);
        }
        Cursor(&mut self.words[start..self.used])
    }

    pub(super) fn append_floats(&mut self, values: impl ExactSizeIterator<Item = f32>) {
        let column = self.append(words::<f32>(values.len())).next::<f32>(values.len());
        column.iter_mut().zip(values).for_each(|(place, value)| *place = value);
    }

    pub(super) fn write_rows(&mut self, exchange: &mut Exchange) {
        self.used = 0;
        for rows in exchange.behaviors() {
            let (width, choices) =
                (rows.spec().observations().width(), rows.spec().actions().choices());
            let counts = [rows.deciding().len(), rows.terminal().len()];
            self.append(2).0.copy_from_slice(&counts.map(|count| count as u64));
            self.append_rows(rows.deciding(), width, choices, |row, mask| {
                mask.iter_mut().zip(row.mask).for_each(|(byte, &allowed)| *byte = allowed.into());
            });
            self.append_rows(rows.terminal(), width, 1, |row, interrupted| {
                interrupted[0] = (row.outcome == Some(Outcome::Interrupted)).into();
            });
        }
    }

    /// The columns that all rows have, and then one of `flag_count` bytes a row.
    fn append_rows<'a>(
        &mut self,
        rows: impl ExactSizeIterator<Item = Row<'a>>,
        width: usize,
        flag_count: usize,
        write_flags: impl Fn(&Row, &mut [u8]),
    ) {
        let count = rows.len();
        let row_bytes = [8, 4, 2, 4 * width, 4, 4, 1, flag_count];
        let mut cursor =
            self.append(row_bytes.map(|bytes| words::<u8>(bytes * count)).iter().sum());
        let (ids, groups, teams) = (cursor.next(count), cursor.next(count), cursor.next(count));
        let observations = cursor.next(count * width);
        let (rewards, group_rewards) = (cursor.next(count), cursor.next(count));
        let (are_first, flags) = (cursor.next::<u8>(count), cursor.next(count * flag_count));
        for (index, row) in rows.enumerate() {
            (ids[index], groups[index], teams[index]) = (row.agent_id, row.group, row.team);
            observations[index * width..][..width].copy_from_slice(row.observation);
            (rewards[index], group_rewards[index]) = (row.reward, row.group_reward);
            are_first[index] = row.is_first.into();
            write_flags(&row, &mut flags[index * flag_count..][..flag_count]);
        }
    }

    /// It must hold [`action_bytes`] bytes.
    pub(super) fn read_actions(&mut self, exchange: &mut Exchange) -> Result {
        let mut cursor = Cursor(&mut self.words);
        for mut rows in exchange.behaviors() {
            let (count, values, branches) = action_shape(&rows);
            let (continuous, discrete) =
                (cursor.next(count * values), cursor.next(count * branches));
            let declined = cursor.next::<u8>(count);
            for index in (0..count).filter(|&index| declined[index] == 0) {
                let choices = &discrete[index * branches..][..branches];
                rows.set_action(index, &continuous[index * values..][..values], choices)?;
            }
        }
        Ok(())
    }
}

/// The rows, and the continuous values and the branches in each.
fn action_shape(rows: &Rows) -> (usize, usize, usize) {
    let actions = rows.spec().actions();
    (rows.deciding().len(), actions.continuous(), actions.branches().len())
}

/// The size of the actions that answer an exchange.
pub(super) fn action_bytes(exchange: &mut Exchange) -> usize {
    let of = |rows: Rows| {
        let (count, values, branches) = action_shape(&rows);
        words::<f32>(count * values) + words::<u32>(count * branches) + words::<u8>(count)
    };
    exchange.behaviors().map(of).sum::<usize>() * size_of::<u64>()
}
