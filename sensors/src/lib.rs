//! Ready-made [`Sensor`](throng::Sensor)s for Throng. Each writes straight into its field of the
//! row, only for the agents that decide, and in parallel when there are many.

mod motion;

pub use motion::{Frame, MotionSensor, Velocity, VelocitySource};
