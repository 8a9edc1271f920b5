//! Proximal policy optimisation (PPO) and imitation, apart from where their rows come from.
//!
//! Decisions go into a [`Rollout`]. When that is full, [`Ppo::update`] has the critic value each
//! row, works out the `advantages`, and minimises each `loss` with an `optimizer`. [`UpdateSteps`]
//! does the same a little at a time. For `imitation`, each row has a target in place of a reward.
#![cfg_attr(not(feature = "learning"), allow(dead_code, reason = "the trainer uses the rest"))]

mod actor;
mod advantages;
mod config;
mod contract;
mod critic;
pub(crate) mod envelope;
#[cfg(feature = "learning")]
pub(crate) mod imitation;
mod loss;
mod optimizer;
mod plan;
mod ppo;
mod rollout;
mod row_order;
mod steps;
#[cfg(test)]
mod tests;
mod workspaces;

pub(crate) use config::Config;
pub(crate) use contract::{Contract, check_layout};
pub(crate) use plan::Plan;
pub(crate) use ppo::{Ppo, SavedPpo};
pub(crate) use rollout::Rollout;
pub(crate) use steps::UpdateSteps;
#[cfg(feature = "learning")]
pub(crate) use {actor::TrainableActor, config::ExtraLayers, ppo::UpdateStats};

/// A loss, a gradient or an action was not finite.
#[derive(Debug)]
pub(crate) struct Diverged;
