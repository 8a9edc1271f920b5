//! Throng's headless runner: scenes, their RON files, and the `throng` command.
//!
//! ```
//! use throng_scenes::{Catalog, Simulation};
//!
//! let mut scene = Catalog::builtin().open("balance")?;
//! scene.options.agents = 100;
//! scene.options.ticks = 50;
//! let report = Simulation::new(&scene)?.run(|_tick| {});
//! assert_eq!(report.faults, 0);
//! # Ok::<(), throng_scenes::Error>(())
//! ```
#![cfg_attr(docsrs, feature(doc_cfg))]

mod balance;
mod breakdown;
mod catalog;
#[cfg(feature = "cli")]
pub mod cli;
mod corridor;
mod drawing;
mod error;
mod evaluation;
mod file;
mod forage;
mod memory;
mod options;
#[doc(hidden)]
pub mod page;
mod pendulum;
mod recall;
mod report;
mod scene;
mod score;
mod simulation;
mod skirmish;
mod training;
mod tuning;
#[cfg(feature = "view")]
mod view;

pub use breakdown::PartTime;
pub use catalog::{Catalog, LoadedScene};
pub use drawing::Canvas;
pub use error::Error;
pub use evaluation::Evaluation;
pub use options::{Options, PolicyChoice};
pub use report::{Percentiles, Report};
pub use scene::{Launch, Scene, ScoredEpisode, start_draws};
pub use score::Score;
pub use simulation::Simulation;
