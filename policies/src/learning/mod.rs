//! Networks that can be trained: forward and backward passes, Adam, normalisers, and ONNX
//! files to export to and import from. Shared with Throng's other crates; not a stable API.
//!
//! An [`Actor`] decides with the same kernels, in the same order, as the model that it exports. So
//! the two give the same bits.

mod actor;
mod adam;
mod architecture;
mod distribution;
mod encoder;
mod entity_list;
mod export;
mod features;
mod graph_writer;
mod import;
mod layer;
#[cfg(test)]
mod layer_tests;
mod moments;
mod network;
mod normalizer;
mod orthogonal;
mod policy;
mod proto;
mod recurrent;
mod stack;
#[cfg(test)]
mod tests;

pub use actor::{Actor, Samples};
pub use adam::Adam;
pub use architecture::{Activation, Architecture};
pub use distribution::{ChosenAction, Distribution, Likelihood, Slopes};
pub use entity_list::EntityList;
pub use export::Export;
pub use import::Import;
pub use moments::Moments;
pub use network::{Network, Workspace};
pub use normalizer::Normalizer;
pub use policy::ActorPolicy;
