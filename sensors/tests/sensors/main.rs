//! The sensors, driven through a real engine.

mod brute_force;
mod harness;
mod layouts;
mod motion;
mod properties;
mod settings;
mod worlds;
