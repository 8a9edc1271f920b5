//! What Throng's benchmarks and its memory tests share.

pub mod allocator;
pub mod bare;
pub mod herd;
#[cfg(feature = "peers")]
pub mod onnxruntime;
pub mod synthetic;

/// Any failure, as a message for the person who ran the benchmark.
pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Compiles the Rust snippets of the manual, here because this crate depends on all the others.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../../README.md")]
    struct Readme;
    #[doc = include_str!("../../docs/getting-started.md")]
    struct GettingStarted;
    #[doc = include_str!("../../docs/models.md")]
    struct Models;
    #[doc = include_str!("../../docs/replay.md")]
    struct Replay;
}
