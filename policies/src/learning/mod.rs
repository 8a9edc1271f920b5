//! Networks that can be trained: forward and backward passes, Adam, normalisers, and export to
//! ONNX. Shared with Throng's other crates; not a stable API.
//!
//! An [`Actor`] decides with the same kernels, in the same order, as the model that it exports. So
//! the two give the same bits.

mod actor;
mod adam;
mod distribution;
mod export;
mod layer;
mod moments;
mod network;
mod normalizer;
mod orthogonal;
mod proto;
#[cfg(test)]
mod tests;

pub use actor::{Actor, Samples};
pub use adam::Adam;
pub use distribution::{ChosenAction, Distribution, Likelihood, Slopes};
pub use export::Export;
pub use moments::Moments;
pub use network::{Activation, Architecture, Network, Workspace};
pub use normalizer::Normalizer;
