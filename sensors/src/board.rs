//! A board that the game supplies, laid out as ML-Agents' match-3 sensor.

use crate::SensorError;
use crate::describe;
use crate::error::{fits_in_a_row, within};
use crate::settings::settings;
use crate::source::{Sources, refuse};
use bevy_ecs::prelude::*;
use bevy_ecs::system::SystemParamItem;
use serde::{Deserialize, Serialize};
use std::marker::PhantomData;
use throng::{Cursor, Description, FieldRows, Sensor, Shape};

const LONGEST_SIDE: usize = 1024;
/// A cell takes a few nanoseconds, and waking a worker some 25 µs.
const FEWEST_CELLS_IN_A_CHUNK: usize = 1 << 13;

/// How a board's one-hots are arranged.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "reflect", derive(bevy_reflect::Reflect))]
#[non_exhaustive]
pub enum BoardLayout {
    /// `[kind, row, column]`, for a convolution. It is ML-Agents' visual form.
    #[default]
    Planes,
    /// One cell's one-hot after another, row by row. It is ML-Agents' vector form.
    Flat,
}

settings! {
    /// The settings of a [`BoardSensor`].
    pub struct BoardSettings {
        /// The rows of the largest board, up to 1,024. The default is 8.
        rows: usize = 8 => within(1..=LONGEST_SIDE),
        /// The columns of the largest board, up to 1,024. The default is 8.
        columns: usize = 8 => within(1..=LONGEST_SIDE),
        /// The kinds of thing that a cell can hold, up to 1,024. The default is 2.
        kinds: usize = 2 => within(1..=1024),
        /// Planes, which is the default, or flat.
        layout: BoardLayout = BoardLayout::Planes,
    }
    where check_size
}

impl BoardSettings {
    fn check_size(&self) -> Result<(), SensorError> {
        fits_in_a_row(&[self.kinds, self.rows, self.columns])
    }
}

/// A component that holds a board.
pub trait BoardSource: Component {
    /// The rows and the columns that it has now.
    fn size(&self) -> [usize; 2];

    /// The kind of thing in a cell, or `None` for a cell of zeros.
    fn kind(&self, row: usize, column: usize) -> Option<usize>;
}

/// A board, for games that have no such component of their own.
#[derive(Component, Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "reflect", derive(bevy_reflect::Reflect), reflect(Component))]
pub struct Board {
    size: [usize; 2],
    cells: Vec<Option<u16>>,
}

impl Board {
    /// An empty board.
    ///
    /// # Errors
    /// If a side is 0 or past 1,024.
    pub fn new(rows: usize, columns: usize) -> Result<Self, SensorError> {
        within("rows", &rows, 1..=LONGEST_SIDE)?;
        within("columns", &columns, 1..=LONGEST_SIDE)?;
        Ok(Self { size: [rows, columns], cells: vec![None; rows * columns] })
    }

    /// The kind in each cell, row by row.
    pub fn cells_mut(&mut self) -> &mut [Option<u16>] {
        &mut self.cells
    }
}

impl BoardSource for Board {
    fn size(&self) -> [usize; 2] {
        self.size
    }

    fn kind(&self, row: usize, column: usize) -> Option<usize> {
        let is_on_board = row < self.size[0] && column < self.size[1];
        // Reflection can change the size alone.
        is_on_board.then(|| *self.cells.get(row * self.size[1] + column)?)?.map(usize::from)
    }
}

/// Writes a one-hot for each cell of a board. Cells beyond a smaller board are zeros.
///
/// The board is on the agent, or on what it [`LooksAt`](crate::LooksAt). A board that is too large,
/// or a kind that is too high, is a fault.
///
/// ```
/// # use {throng::prelude::*, throng_sensors::*};
/// let board = BoardSensor::new(BoardSettings::default().rows(9).columns(8).kinds(6))?;
/// assert_eq!(board.shape().dims(), [6, 9, 8]);
/// # Ok::<(), SensorError>(())
/// ```
#[derive(Debug)]
pub struct BoardSensor<Source = Board> {
    settings: BoardSettings,
    source: PhantomData<fn() -> Source>,
}

impl BoardSensor {
    /// # Errors
    /// If a setting is past its limit.
    pub fn new(settings: BoardSettings) -> Result<Self, SensorError> {
        settings.check().map(|()| Self { settings, source: PhantomData })
    }

    /// Reads the game's own component, in place of [`Board`].
    pub fn board_from<Source: BoardSource>(self) -> BoardSensor<Source> {
        BoardSensor { settings: self.settings, source: PhantomData }
    }
}

impl<Source: BoardSource> BoardSensor<Source> {
    fn write(&self, board: &Source, cursor: &mut Cursor) {
        let (BoardSettings { rows, columns, kinds, layout }, [height, width]) =
            (&self.settings, board.size());
        if height > *rows || width > *columns {
            return refuse(cursor, height.saturating_mul(width).saturating_mul(*kinds));
        }
        let cells = (0..height).flat_map(|row| (0..width).map(move |column| (row, column)));
        let filled = cells
            .filter_map(|(row, column)| Some((row * columns + column, board.kind(row, column)?)));
        if let Some((_, kind)) = filled.clone().find(|(_, kind)| kind >= kinds) {
            // The cursor reports this with the kind and the limit.
            cursor.one_hot(kind, *kinds).rest();
            return;
        }
        let (cell_step, kind_step) = match layout {
            BoardLayout::Planes => (1, rows * columns),
            BoardLayout::Flat => (*kinds, 1),
        };
        let out = cursor.rest();
        filled.for_each(|(cell, kind)| out[cell * cell_step + kind * kind_step] = 1.0);
    }
}

impl<Source: BoardSource> Sensor for BoardSensor<Source> {
    type Param = Sources<'static, 'static, Source>;

    fn shape(&self) -> Shape {
        let BoardSettings { rows, columns, kinds, layout } = self.settings;
        match layout {
            BoardLayout::Planes => [kinds, rows, columns].into(),
            BoardLayout::Flat => (rows * columns * kinds).into(),
        }
    }

    fn describe(&self) -> Option<Description> {
        let BoardSettings { rows, columns, kinds, layout } = self.settings;
        let cells = match layout {
            BoardLayout::Planes => {
                Description::default().member("kind", describe::array(&[kinds, rows, columns]))
            }
            BoardLayout::Flat => {
                let cell = Description::default().member("kind", describe::array(&[kinds]));
                cell.repeated(columns).repeated(rows)
            }
        };
        let description = describe::sensor("board", cells)
            .setting("rows", rows)
            .setting("columns", columns)
            .setting("kinds", kinds)
            .setting("layout", layout);
        Some(description)
    }

    fn sense(&mut self, boards: SystemParamItem<Self::Param>, mut rows: FieldRows) {
        let fewest = FEWEST_CELLS_IN_A_CHUNK / (self.settings.rows * self.settings.columns);
        rows.par_for_each_by(fewest, |entity, cursor| {
            boards.of(entity).into_iter().for_each(|board| self.write(board, cursor));
        });
        rows.explain_unwritten(|entity, out| boards.explain(entity, out));
    }
}
