//! The rules of self-play: which team learns, against which earlier version, and the rating.
//!
//! One team learns at a time, for a *turn*, while an earlier version plays all others. A *match* is
//! one turn for each team against the same version, so a side's advantage cancels out. After each
//! match the learner is rated, and joins the versions.

use crate::error::{Result, require};
use serde::{Deserialize, Serialize};
use throng_policies::Draws;

/// How many versions are kept: the newest, and an even sample of all before it. Against recent
/// ones alone, a policy forgets how to beat the old ways of playing.
pub(super) const VERSIONS: usize = 16;
/// The chance of meeting the newest one. Otherwise each is as likely as any other.
const CHANCE_OF_NEWEST: f32 = 0.5;
/// A turn lasts for this many batches, and goes on until it has seen enough whole episodes.
const MIN_BATCHES_IN_A_TURN: u64 = 4;
const MIN_EPISODES_IN_A_TURN: u64 = 20;
/// It also ends after this many batches of anyone's decisions, since its team may have gone.
const MAX_BATCHES_IN_A_TURN: u64 = 64;
/// On Elo's scale, a lead of `TENFOLD` points means ten wins for each loss.
const FIRST_RATING: f64 = 1200.0;
const TENFOLD: f64 = 400.0;
/// A clean sweep would mean an endless lead.
const MAX_SCORE: f64 = 0.95;
/// The share of the way to a match's verdict by which the rating moves.
const RATING_STEP: f64 = 0.5;

/// Checkpoints store this type, so its fields are part of their format.
#[derive(Clone, Serialize, Deserialize)]
pub(in crate::training) struct League {
    /// Those that have been seen, in order.
    teams: Vec<u16>,
    /// `None` until one has been seen.
    learning_team: Option<u16>,
    turns: u64,
    turn: Turn,
    /// The learner's score, from 0 to 1, in each turn of this match that had results.
    turn_scores: Mean,
    matches: u64,
    /// `None` until a match has had results.
    rating: Option<f64>,
    version_ratings: [f64; VERSIONS],
    newest: usize,
    opponent: usize,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Turn {
    learner_decisions: u64,
    all_decisions: u64,
    /// Of the whole episodes: 1 for a win, 0 for a draw and -1 for a loss.
    learner_results: Mean,
    opponent_results: Mean,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Mean {
    sum: f64,
    count: u64,
}

impl Mean {
    fn add(&mut self, value: f64) {
        self.sum += value;
        self.count += 1;
    }

    fn get(&self) -> Option<f64> {
        (self.count > 0).then(|| self.sum / self.count as f64)
    }
}

impl League {
    pub(in crate::training) fn new() -> Self {
        Self {
            teams: Vec::new(),
            learning_team: None,
            turns: 0,
            turn: Turn::default(),
            turn_scores: Mean::default(),
            matches: 0,
            rating: None,
            version_ratings: [FIRST_RATING; VERSIONS],
            newest: 0,
            opponent: 0,
        }
    }

    #[inline]
    pub(super) fn is_learning(&self, team: u16) -> bool {
        self.learning_team == Some(team)
    }

    /// Counts the turns that have ended.
    pub(super) fn turns(&self) -> u64 {
        self.turns
    }

    /// Counts the matches that have ended. The learner as it was then is at [`Self::newest`].
    pub(super) fn matches(&self) -> u64 {
        self.matches
    }

    pub(super) fn newest(&self) -> usize {
        self.newest % VERSIONS
    }

    /// The version that plays the other teams.
    pub(super) fn opponent(&self) -> usize {
        self.opponent % VERSIONS
    }

    pub(super) fn rating(&self) -> Option<f64> {
        self.rating
    }

    pub(super) fn note_decision(&mut self, team: u16) {
        if let Err(position) = self.teams.binary_search(&team) {
            self.teams.insert(position, team);
        }
        self.learning_team.get_or_insert(team);
        self.turn.all_decisions += 1;
        self.turn.learner_decisions += u64::from(self.is_learning(team));
    }

    /// Notes an episode that lay wholly within this turn.
    pub(super) fn note_result(&mut self, team: u16, result: f64) {
        if self.is_learning(team) {
            self.turn.learner_results.add(result);
        } else {
            self.turn.opponent_results.add(result);
        }
    }

    /// Passes the turn on, if it has lasted long enough.
    pub(super) fn advance(&mut self, batch: usize, draws: Draws) -> Result {
        let (turn, batch) = (&self.turn, batch as u64);
        let has_played = turn.learner_decisions >= MIN_BATCHES_IN_A_TURN * batch;
        if has_played {
            self.check_teams()?;
        }
        let is_over = (has_played && turn.learner_results.count >= MIN_EPISODES_IN_A_TURN)
            || turn.all_decisions >= MAX_BATCHES_IN_A_TURN * batch;
        if !is_over {
            return Ok(());
        }
        if let Some((own, theirs)) = turn.learner_results.get().zip(turn.opponent_results.get()) {
            self.turn_scores.add(0.5 + (own - theirs) / 4.0);
        }
        self.turn = Turn::default();
        self.turns += 1;
        let position = self.teams.iter().position(|&team| self.is_learning(team)).unwrap_or(0);
        self.learning_team = self.teams.iter().cycle().nth(position + 1).copied();
        if self.turns.is_multiple_of(self.teams.len() as u64) {
            self.end_match(draws);
        }
        Ok(())
    }

    /// Refuses a game in which the learner has met nobody.
    pub(super) fn check_teams(&self) -> Result {
        require!(
            self.teams.len() != 1,
            Incomplete,
            "self-play needs two teams on the default policy, but every agent is on team {}; give \
             some of them another `AgentSetup::team`",
            self.teams[0]
        );
        Ok(())
    }

    /// Reservoir sampling: the version that was newest is kept, in place of an older one, with a
    /// chance that falls as the matches go by.
    fn place_for_next_version(&self, draws: &mut Draws) -> usize {
        let earlier_versions = self.matches as usize;
        if earlier_versions < VERSIONS {
            return earlier_versions;
        }
        let place = draws.index(earlier_versions);
        if place < VERSIONS { place } else { self.newest() }
    }

    fn end_match(&mut self, draws: Draws) {
        if let Some(score) = std::mem::take(&mut self.turn_scores).get() {
            let score = score.clamp(1.0 - MAX_SCORE, MAX_SCORE);
            let lead = TENFOLD * libm::log10(score / (1.0 - score));
            let verdict = self.version_ratings[self.opponent()] + lead;
            let rating = self.rating.get_or_insert(FIRST_RATING);
            *rating += RATING_STEP * (verdict - *rating);
        }
        self.matches += 1;
        let mut draws = draws.fork(self.matches);
        self.newest = self.place_for_next_version(&mut draws);
        self.version_ratings[self.newest] = self.rating.unwrap_or(FIRST_RATING);
        let kept = self.matches.saturating_add(1).min(VERSIONS as u64) as usize;
        self.opponent =
            if draws.uniform() < CHANCE_OF_NEWEST { self.newest() } else { draws.index(kept) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Plays a turn in which team 0 wins this many of 20 games. Returns the team that learnt.
    fn play_turn(league: &mut League, wins: usize) -> u16 {
        for game in 0..20 {
            let result = if game < wins { 1.0 } else { -1.0 };
            for (team, result) in [(0, result), (7, -result)] {
                league.note_decision(team);
                league.note_result(team, result);
            }
        }
        let team = league.learning_team.unwrap();
        league.advance(5, Draws::new(0)).unwrap();
        team
    }

    #[test]
    fn a_sides_advantage_earns_no_rating_and_a_better_player_does() {
        let mut league = League::new();
        assert_eq!([play_turn(&mut league, 16), play_turn(&mut league, 16)], [0, 7]);
        assert!((league.rating().unwrap() - 1200.0).abs() < 1e-9);

        // It wins 18 on the better side and 12 on the worse: three to one, which is 191 points.
        play_turn(&mut league, 18);
        play_turn(&mut league, 8);
        assert!((league.rating().unwrap() - (1200.0 + 190.85 / 2.0)).abs() < 0.01);
        assert_eq!((league.matches(), league.newest()), (2, 2));
    }
}
