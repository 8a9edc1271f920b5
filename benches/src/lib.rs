//! What Throng's benchmarks and its memory tests share.

pub mod allocator;
pub mod bare;
pub mod herd;
#[cfg(doctest)]
mod manual;
pub mod network;
#[cfg(feature = "peers")]
pub mod onnxruntime;
pub mod sweep;
pub mod synthetic;

/// Any failure, as a message for the person who ran the benchmark.
pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;
