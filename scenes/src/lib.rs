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

mod balance;
mod catalog;
pub mod cli;
mod error;
mod file;
mod options;
mod report;
mod scene;
mod simulation;

pub use catalog::{Catalog, LoadedScene};
pub use error::Error;
pub use options::{Options, PolicyChoice};
pub use report::{Percentiles, Report};
pub use scene::{Launch, Scene};
pub use simulation::Simulation;
