//! Seeing why: keeps the last decision of each agent that has a [`LastDecision`].
//!
//! Select notes which rows are those of marked agents, the thread that runs their tile asks the
//! policy to explain them, and landing copies each into a record, which Dispatch hands to the
//! component. In a behaviour with no marked agent, each of those steps is one test of a length.

mod explained;
mod marks;
mod record;

pub(crate) use explained::ExplainedRows;
pub(crate) use marks::Marks;
pub use record::{DecisionRecord, LastDecision};
