use super::*;
use crate::core::{IdleReason, NewRecord};

/// A roster and its episodes, with a clock.
struct Agents {
    roster: Roster,
    episodes: Episodes,
    tick: u64,
}

impl Agents {
    /// Agents in group 1 whose first episodes began on tick 1.
    fn new(count: usize, limit: Option<u32>) -> Self {
        let mut agents =
            Self { roster: Roster::default(), episodes: Episodes::new(limit), tick: 0 };
        agents.roster.grow(count);
        agents.episodes.grow(&Capacity { slots: count, has_groups: true, ..Capacity::default() });
        for _ in 0..count {
            let slot = agents.roster.join(NewRecord::PLAIN);
            agents.episodes.join(slot, 0, 1);
        }
        agents.run(1);
        agents
    }

    /// Runs the Resets of some ticks, and returns each finished episode's agent, length and outcome.
    fn run(&mut self, ticks: u64) -> Vec<(u64, u32, Outcome)> {
        let mut finished = Vec::new();
        for _ in 0..ticks {
            self.tick += 1;
            self.episodes.interrupt_overdue(&mut self.roster, self.tick);
            self.episodes.begin_reset();
            for slot in self.roster.used_slots() {
                if self.roster[slot].awaits_reset() {
                    self.episodes.begin_next(&mut self.roster, slot, self.tick);
                }
            }
            let episodes = self.episodes.finished(&self.roster);
            finished
                .extend(episodes.map(|episode| (episode.agent_id, episode.ticks, episode.outcome)));
        }
        finished
    }

    fn set_idle(&mut self, slot: usize, reason: IdleReason, is_idle: bool) {
        if is_idle {
            self.roster.pause(slot, reason);
        } else {
            self.roster.resume(slot, reason);
        }
        self.episodes.update_clock(&self.roster[slot], slot, self.tick);
    }

    fn leave(&mut self, slot: usize) {
        self.episodes.leave(&self.roster[slot], slot, self.tick);
        self.roster.leave(slot);
    }

    fn starting(&self) -> Vec<(u64, u32)> {
        self.episodes.starting(&self.roster).map(|start| (start.agent_id, start.number)).collect()
    }
}

#[test]
fn the_limit_counts_only_the_ticks_on_which_the_clock_runs() {
    let mut agents = Agents::new(3, Some(10));
    agents.run(4);
    agents.set_idle(1, IdleReason::Paused, true);
    agents.set_idle(2, IdleReason::Overridden, true);
    assert_eq!(agents.run(6), [0, 2].map(|id| (id, 10, Outcome::Interrupted)));
    agents.set_idle(1, IdleReason::Paused, false);
    assert_eq!(agents.run(5), []);
    assert_eq!(agents.run(1), [(1, 10, Outcome::Interrupted)]);
}

#[test]
fn an_overdue_episode_keeps_its_length_until_the_reset() {
    let mut agents = Agents::new(2, Some(10));
    agents.run(19);
    agents.tick += 1;
    agents.episodes.interrupt_overdue(&mut agents.roster, agents.tick);
    agents.set_idle(1, IdleReason::Paused, true);
    assert_eq!([0, 1].map(|slot| agents.episodes.length(slot, agents.tick)), [10, 10]);
}

#[test]
fn rewards_belong_to_the_episode_that_earned_them() {
    let mut agents = Agents::new(1, None);
    agents.episodes.rewards().add(0, 1.5);
    agents.episodes.add_group_reward(0, 0.25);
    agents.roster.end_episode(0, Outcome::Ended);
    agents.run(1);
    agents.episodes.rewards().add(0, 8.0);
    let episode = agents.episodes.finished(&agents.roster).next().unwrap();
    assert_eq!((episode.number, episode.reward, episode.group_reward), (0, 1.5, 0.25));
    assert_eq!((agents.episodes.reward(0), agents.episodes.group_reward(0)), (8.0, 0.0));
    assert_eq!(agents.starting(), [(0, 1)]);
}

#[test]
fn an_episode_is_reported_once_though_its_agent_leaves() {
    let mut agents = Agents::new(3, None);
    agents.roster.end_episode(0, Outcome::Ended);
    agents.run(1);
    agents.roster.end_episode(1, Outcome::Interrupted);
    (0..3).for_each(|slot| agents.leave(slot));
    let newcomer = agents.roster.join(NewRecord::PLAIN);
    agents.episodes.join(newcomer, 0, 0);
    let reported = Vec::from_iter(agents.episodes.finished(&agents.roster).map(|it| it.agent_id));
    assert_eq!((reported, agents.starting()), (vec![0], vec![]));
    assert_eq!(agents.run(3), [(1, 1, Outcome::Interrupted)]);
}

#[test]
fn a_disabled_agent_begins_its_episode_when_it_is_enabled() {
    let mut agents = Agents::new(1, None);
    agents.roster.end_episode(0, Outcome::Ended);
    agents.set_idle(0, IdleReason::Disabled, true);
    assert_eq!((agents.run(1).len(), agents.starting()), (1, vec![]));
    agents.set_idle(0, IdleReason::Disabled, false);
    assert_eq!((agents.run(1).len(), agents.starting()), (0, vec![(0, 1)]));
}

#[test]
fn a_group_lists_its_present_members() {
    let mut agents = Agents::new(5, None);
    agents.episodes.set_group(4, 2);
    agents.episodes.set_group(2, 0);
    agents.leave(0);
    let members = |group| {
        let first = agents.episodes.first_member(group);
        Vec::from_iter(std::iter::successors(first, |&slot| agents.episodes.member_after(slot)))
    };
    assert_eq!([members(0), members(1), members(2)], [vec![], vec![3, 1], vec![4]]);
}

#[test]
fn a_restored_episode_goes_on_from_its_length() {
    let mut old = Agents::new(1, Some(10));
    old.run(16);
    old.episodes.rewards().add(0, 2.0);
    let saved = old.episodes.save(0, old.tick);

    let mut new = Agents::new(1, Some(10));
    new.tick = old.tick;
    new.episodes.restore(&new.roster[0], 0, &saved, new.tick);
    assert_eq!(new.episodes.save(0, new.tick), saved);
    assert_eq!(new.run(4), [(0, 10, Outcome::Interrupted)]);
}
