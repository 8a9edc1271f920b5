//! One behaviour's earlier versions, which play the teams that are not learning.

use super::league::{League, VERSIONS};
use crate::core::Outcome;
use crate::learning::{Plan, TrainableActor};
use crate::table::grow;
use crate::training::player::{Manner, Player};
use crate::training::{Row, Rows};
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use throng_policies::Kernel;
use throng_policies::learning::{ActorPolicy, Architecture, Moments, Normalizer};

/// Checkpoints store this type, so its fields are part of their format.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Version {
    parameters: Vec<f32>,
    observed: Moments,
}

impl Version {
    pub(super) fn fits(&self, actor: &Architecture) -> bool {
        self.parameters.len() == actor.parameters() && self.observed.fits(actor.widths[0])
    }

    fn copy_from(&mut self, actor: &TrainableActor) {
        self.parameters.copy_from_slice(actor.parameters());
        self.observed.copy_from(actor.observed());
    }
}

pub(super) struct Opponents {
    versions: Vec<Version>,
    policy: ActorPolicy,
    normalizer: Normalizer,
    player: Player,
    /// The match for which `policy` has its weights.
    current_match: Option<u64>,
    /// The one that was under way when the versions were made or restored.
    first_match: u64,
    /// For each slot, the turn in which its episode began.
    first_turns: Vec<u64>,
}

impl Opponents {
    pub(super) fn bytes(plan: &Plan, slots: usize) -> usize {
        let actor = plan.actor();
        let version_bytes = 4 * actor.parameters() + 16 * actor.widths[0];
        let parts = [
            version_bytes.saturating_mul(VERSIONS + 1),
            ActorPolicy::bytes(actor),
            Player::bytes(plan.spec(), actor.memory, ActorPolicy::TILE_ROWS, slots),
            slots * size_of::<u64>(),
        ];
        parts.into_iter().fold(0, usize::saturating_add)
    }

    /// At first, every version is the actor as it is now.
    pub(super) fn new(
        plan: &Plan,
        actor: &TrainableActor,
        league: &League,
        kernel: Kernel,
    ) -> Self {
        let version =
            Version { parameters: actor.parameters().to_vec(), observed: actor.observed().clone() };
        let policy = ActorPolicy::new("an earlier version", plan.spec(), plan.actor(), kernel);
        let player = Player::new(Arc::new(policy.clone()), plan.spec(), false);
        Self {
            versions: vec![version; VERSIONS],
            policy,
            normalizer: Normalizer::new(plan.actor()),
            player: player.expect("the policy was made for this spec"),
            current_match: None,
            first_match: league.matches(),
            first_turns: Vec::new(),
        }
    }

    pub(super) fn grow(&mut self, slots: usize) {
        self.player.grow(slots);
        grow(&mut self.first_turns, slots, u64::MAX);
    }

    /// Makes every version this actor, before any has played.
    pub(super) fn start_from(&mut self, actor: &TrainableActor) {
        self.versions.iter_mut().for_each(|version| version.copy_from(actor));
    }

    pub(super) fn save(&self) -> Vec<Version> {
        self.versions.clone()
    }

    pub(super) fn restore(&mut self, saved: &[Version]) {
        self.versions.iter_mut().zip(saved).for_each(|(version, saved)| version.clone_from(saved));
    }

    /// Answers the rows of the teams that are not learning, and tells the league who has won.
    pub(super) fn play(&mut self, rows: &mut Rows, league: &mut League, learner: &TrainableActor) {
        if self.current_match != Some(league.matches()) {
            self.begin_match(league, learner);
        }
        for (slot, row) in rows.terminal_slots().zip(rows.terminal()) {
            if !row.is_first && self.first_turns[slot] == league.turns() {
                league.note_result(row.team, result(&row));
            }
        }
        for ((slot, _), row) in rows.deciding_slots().zip(rows.deciding()) {
            if row.is_first {
                self.first_turns[slot] = league.turns();
            }
        }
        self.player.play(rows, Manner::AsInPlay, |row| !league.is_learning(row.team));
        self.player.answer(rows);
    }

    fn begin_match(&mut self, league: &League, learner: &TrainableActor) {
        if league.matches() > self.first_match {
            self.versions[league.newest()].copy_from(learner);
        }
        self.current_match = Some(league.matches());
        let Version { parameters, observed } = &self.versions[league.opponent()];
        self.normalizer.fit(observed);
        self.policy.set_weights(parameters, &self.normalizer);
    }
}

/// 1 for a win, 0 for a draw and -1 for a loss, by the episode's last reward: the group's, if any.
fn result(terminal: &Row) -> f64 {
    let reward = if terminal.group_reward != 0.0 { terminal.group_reward } else { terminal.reward };
    let is_draw = terminal.outcome == Some(Outcome::Interrupted) || reward == 0.0;
    if is_draw { 0.0 } else { reward.signum().into() }
}
