//! The engine through its public API, in a real `App` with a manual clock.

#[cfg(feature = "asset")]
mod assets;
mod caps;
mod conventions;
mod deferred;
#[cfg(feature = "demos")]
mod demos;
mod difficulty;
mod episodes;
mod fairness;
mod faults;
mod frames;
mod friction;
mod game;
mod gate;
mod inspection;
mod interference;
mod landing;
mod layers;
#[cfg(feature = "learning")]
mod learning;
mod lifecycle;
mod memory;
mod model_based;
mod observations;
#[cfg(feature = "play_learning")]
mod play_learning;
mod policies;
mod refusals;
#[cfg(feature = "demos")]
mod released_demo;
#[cfg(feature = "asset")]
mod released_settings;
mod released_snapshots;
mod simple_engine;
mod snapshots;
mod staggering;
mod tables;
mod trained_layouts;
mod training;
mod typed;
