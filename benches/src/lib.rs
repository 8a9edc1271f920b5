//! What Throng's benchmarks and its memory tests share.

pub mod allocator;
