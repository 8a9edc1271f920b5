//! The scheduler's parts: due ticks, staggering, the backlog and the time budget.

mod backlog;
mod budget;
mod due_ticks;
mod fixed_cost;
mod pacer;
mod rounding;
mod stagger;
mod timetable;
mod timing;

pub(crate) use backlog::{Backlog, Turn};
pub(crate) use budget::{CostEstimate, DEFAULT_SLICE_BUDGET, Sample, usable};
pub(crate) use due_ticks::{DueTicks, PhaseClock};
pub(crate) use pacer::{Pacer, TickCost};
pub(crate) use stagger::{Rejoining, Stagger};
pub(crate) use timetable::{Timetable, TimetableChunk};
pub use timing::{Latency, Timing};
