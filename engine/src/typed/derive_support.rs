//! What the derived code calls. It is not a stable API.

pub use super::action::ActionLayout;
pub use super::observation::{read_one_hot, write_one_hot};
pub use super::scaling::{Continuous, Interval, Scalable};
