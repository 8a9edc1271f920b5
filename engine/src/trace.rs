//! Spans for a profiler, which exist only with the `trace` feature.

/// Enters a span, given as to `tracing::info_span!`, until the end of the block.
macro_rules! span {
    ($($span:tt)+) => {
        #[cfg(feature = "trace")]
        let _span = tracing::info_span!($($span)+).entered();
    };
}
pub(crate) use span;
