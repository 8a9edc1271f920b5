//! The sensors, driven through a real engine.

#[cfg(any(feature = "avian2d", feature = "avian3d"))]
mod avian;
#[cfg(any(feature = "avian2d", feature = "avian3d"))]
mod avian_upkeep;
mod brute_force;
mod deferred;
mod descriptions;
mod fields;
mod harness;
mod layouts;
mod missing_tags;
mod motion;
mod mounts;
mod preludes;
mod properties;
#[cfg(feature = "reflect")]
mod reflection;
mod released;
mod repeatable;
mod settings;
mod strokes;
mod unity;
mod upkeep;
mod worlds;
