//! Proximal policy optimisation (PPO), apart from where its rows come from.
//!
//! Decisions go into a [`Rollout`]. When that is full, [`Ppo::update`] has the critic value each
//! row, works out the `advantages`, and minimises each `loss` with an `optimizer`.

mod advantages;
mod config;
mod critic;
mod loss;
mod optimizer;
mod ppo;
mod rollout;
#[cfg(test)]
mod tests;
mod workspaces;

pub(crate) use config::Config;
pub(crate) use ppo::{Diverged, Ppo, SavedPpo, UpdateStats};
pub(crate) use rollout::Rollout;
