//! Policies for the Throng decision engine: specs, the [`Policy`] trait, and an ONNX runtime that
//! runs tiles of agents without allocating. It uses no threads and knows nothing of Bevy.
//!
//! A [`Model`] goes through these stages: `onnx` reads the file, `import` lowers its operators to
//! a `graph` for one agent, `program` plans that into steps over one arena, and `ops` run those
//! on the SIMD `kernels`.
#![cfg_attr(docsrs, feature(doc_cfg))]

mod aligned;
mod description;
mod error;
mod graph;
mod import;
mod kernels;
#[cfg(feature = "learning")]
#[doc(hidden)]
pub mod learning;
mod limits;
mod model;
mod onnx;
mod ops;
mod policy;
mod program;
mod random;
mod sampling;
mod scripted;
mod spec;
#[doc(hidden)]
pub mod text;
mod tile;

#[doc(hidden)]
pub use aligned::AlignedFloats;
pub use description::Description;
#[doc(hidden)]
pub use description::{Change, LayoutRecord};
pub use error::{LoadError, LoadErrorKind};
pub use graph::Precision;
pub use kernels::Kernel;
#[doc(hidden)]
pub use model::{Inspection, TensorRole, game_manifest};
pub use model::{Model, ModelSource, Probe};
pub use policy::{Explanation, Mismatch, Policy, Runner, RunnerSetup};
pub use random::Draws;
pub use scripted::{Decision, RandomPolicy, Scripted};
pub use spec::{ActionSpec, Field, Layout, Shape, Spec};
pub use tile::{Tile, TileBuffers, TileInputs, TileOutputs};
