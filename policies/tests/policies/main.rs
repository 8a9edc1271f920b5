//! Tests of the public API. Those in `shared` need `THRONG_SHARED`; the rest need only Rust.

mod bad_input;
mod builder;
mod cases;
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
mod released;
mod sampling;
mod shared;
