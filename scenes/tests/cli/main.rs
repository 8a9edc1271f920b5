//! The `throng` command, through the real binary, and the runner as a library.

mod balance;
mod corridor;
mod demos;
mod determinism;
mod distill;
mod errors;
mod eval;
mod files;
mod forage;
mod imitation;
mod layouts;
mod library;
mod models;
mod precision;
mod recall;
mod released_command;
mod released_files;
mod run;
mod scheduling;
mod skirmish;
mod support;
mod train;
mod training;
mod view;
