//! Tests of the public API. Those in `shared` need `THRONG_SHARED`; the rest need only Rust.

mod bad_input;
mod builder;
mod cases;
mod causes;
mod contracts;
mod control;
mod encodings;
mod exercise;
mod fixtures;
mod harness;
mod images;
mod limits;
mod manifests;
mod mismatches;
mod mutations;
mod operators;
mod optimiser;
mod proto;
mod quantized;
mod recurrence;
mod released;
mod roles;
mod sampling;
mod scores;
mod shared;
mod trainers;
