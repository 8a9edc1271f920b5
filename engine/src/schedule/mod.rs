//! The parts that decide who decides: due ticks, staggering, the backlog and the time budget.

mod backlog;
mod budget;
mod stagger;
mod timetable;
mod timing;

pub(crate) use backlog::{Backlog, Turn};
pub(crate) use budget::{CostEstimate, DEFAULT_SLICE_BUDGET, usable};
pub(crate) use stagger::Stagger;
pub(crate) use timetable::Timetable;
pub use timing::{Latency, Timing};
