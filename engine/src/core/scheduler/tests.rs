use super::*;
use crate::core::NewRecord;

/// A roster and its scheduler, whose decisions land at once. Slots are ids, and the next tick is 1.
struct Agents {
    roster: Roster,
    scheduler: Scheduler,
    next_tick: u64,
}

fn every(period: u32) -> Timing {
    Timing { period: Some(period), ..Timing::default() }
}

impl Agents {
    fn new(count: usize, timing: Timing) -> Self {
        let mut roster = Roster::default();
        let mut scheduler = Scheduler::new(timing);
        roster.grow(count);
        scheduler.grow(&Capacity { slots: count, has_backlog: true, ..Capacity::default() });
        for _ in 0..count {
            let slot = roster.join(NewRecord { period: timing.short_period(), ..NewRecord::PLAIN });
            roster.begin_episode(slot);
        }
        Self { roster, scheduler, next_tick: 1 }
    }

    /// Runs one tick, and returns who decided.
    fn tick(&mut self) -> Vec<u32> {
        let Self { roster, scheduler, .. } = self;
        let tick = self.next_tick;
        self.next_tick += 1;
        scheduler.pick_due(roster, tick);
        scheduler.set_allowance(scheduler.wanted_rows());
        scheduler.apply_allowance(roster);
        let mut picked = scheduler.picked().to_vec();
        picked.sort_unstable();
        picked.iter().for_each(|&slot| roster.whole().begin_decision(slot as usize));
        scheduler.rebalance(roster, tick);
        let mut clock = PhaseClock::starting_at(self.next_tick);
        for slot in picked.iter().map(|&slot| slot as usize) {
            roster.whole().land(slot);
            scheduler.schedule(&roster[slot], slot, &mut clock);
        }
        picked
    }

    fn ticks(&mut self, count: usize) -> Vec<Vec<u32>> {
        (0..count).map(|_| self.tick()).collect()
    }

    fn loads(&mut self, ticks: usize) -> Vec<usize> {
        self.ticks(ticks).iter().map(Vec::len).collect()
    }

    /// The next ticks on which one agent decides.
    fn turns(&mut self, slot: u32, ticks: usize) -> Vec<u64> {
        let numbered = (self.next_tick..).zip(self.ticks(ticks));
        numbered.filter(|(_, picked)| picked.contains(&slot)).map(|(tick, _)| tick).collect()
    }

    fn set_paused(&mut self, slot: usize, is_paused: bool) {
        let change = if is_paused { Scheduler::pause } else { Scheduler::resume };
        change(&mut self.scheduler, &mut self.roster, slot, IdleReason::Paused, self.next_tick);
    }

    fn set_period(&mut self, slot: usize, period: Option<u16>) {
        self.scheduler.set_period(&mut self.roster, slot, period, true, self.next_tick);
    }
}

#[test]
fn newcomers_are_spread_in_groups_by_id() {
    let mut agents = Agents::new(20, every(4));
    let groups = [0..8, 8..16, 16..20, 0..0, 0..8].map(Vec::from_iter);
    assert_eq!(agents.ticks(5), groups);
}

#[test]
fn a_pause_stops_an_agents_countdown() {
    let mut agents = Agents::new(1, every(5));
    assert_eq!(agents.turns(0, 3), [1]);
    agents.set_paused(0, true);
    assert_eq!(agents.turns(0, 100), [0; 0]);
    agents.set_paused(0, false);
    assert_eq!(agents.turns(0, 10), [106, 111]);
}

#[test]
fn an_aligned_agent_resumes_on_the_common_tick() {
    let mut agents = Agents::new(1, Timing { aligned: Some(2), ..every(5) });
    agents.ticks(3);
    agents.set_paused(0, true);
    agents.ticks(2);
    agents.set_paused(0, false);
    assert_eq!(agents.turns(0, 10), [7, 12]);
}

#[test]
fn so_does_one_that_had_no_period_for_a_while() {
    let mut agents = Agents::new(1, Timing { aligned: Some(0), ..every(10) });
    agents.ticks(12);
    agents.set_period(0, None);
    agents.ticks(24);
    agents.set_period(0, Some(10));
    assert_eq!(agents.turns(0, 15), [40, 50]);
}

#[test]
fn agents_that_resume_with_one_countdown_are_spread_out() {
    let mut agents = Agents::new(400, every(5));
    for _ in 0..5 {
        agents.tick().into_iter().for_each(|slot| agents.set_paused(slot as usize, true));
    }
    (0..400).for_each(|slot| agents.set_paused(slot, false));
    assert_eq!(agents.loads(10), [80; 10]);
}

#[test]
fn a_waiting_agent_keeps_its_place_in_the_backlog_over_a_pause() {
    let mut agents = Agents::new(4, Timing { max_decisions: Some(1), ..every(1) });
    agents.ticks(2);
    agents.set_paused(3, true);
    agents.set_paused(3, false);
    assert_eq!(agents.ticks(4), [[2], [3], [0], [1]]);
}

#[test]
fn a_new_period_starts_after_the_decision_that_was_scheduled() {
    let mut agents = Agents::new(1, every(4));
    agents.ticks(2);
    agents.set_period(0, Some(10));
    assert_eq!(agents.turns(0, 14), [5, 15]);
    // The decision of tick 25 is further off than the new period allows.
    agents.set_period(0, Some(3));
    assert_eq!(agents.turns(0, 6), [19, 22]);
}

#[test]
fn an_agent_keeps_its_turn_while_it_has_no_period() {
    let mut agents = Agents::new(1, every(5));
    agents.ticks(3);
    agents.set_period(0, None);
    assert_eq!(agents.turns(0, 10), [0; 0]);
    agents.set_period(0, Some(5));
    assert_eq!(agents.turns(0, 8), [16, 21]);
}

#[test]
fn a_crowd_that_changes_its_period_at_once_is_spread_over_the_new_one() {
    let mut agents = Agents::new(960, every(2));
    agents.ticks(3);
    (0..960).for_each(|slot| agents.set_period(slot, Some(60)));
    assert_eq!(agents.loads(2), [480; 2]);
    for loads in [agents.loads(60), agents.loads(60)] {
        assert_eq!(loads.iter().sum::<usize>(), 960);
        // The ticks are within a group of each other.
        assert!(loads.iter().max().unwrap() - loads.iter().min().unwrap() <= 8, "{loads:?}");
    }
    (0..960).for_each(|slot| agents.set_period(slot, Some(2)));
    assert!(agents.loads(4).iter().all(|load| load.abs_diff(480) <= 8));
}

#[test]
fn an_agent_that_cannot_decide_is_put_off_to_its_next_turn() {
    let mut agents = Agents::new(2, every(3));
    agents.scheduler.pick_due(&mut agents.roster, 1);
    agents.scheduler.postpone_unless(&agents.roster, 1, |record| record.id() == 0);
    assert_eq!(agents.scheduler.picked(), [0]);
    agents.next_tick = 2;
    assert_eq!(agents.turns(1, 6), [4, 7]);
}

#[test]
fn a_restored_schedule_goes_on_as_the_saved_one_does() {
    let timing = Timing { max_decisions: Some(5), stagger_group: 2, ..every(4) };
    let mut old = Agents::new(30, timing);
    old.ticks(7);
    (0..10).for_each(|slot| old.set_paused(slot, true));
    (5..15).for_each(|slot| old.set_period(slot, [None, Some(7)][slot % 2]));

    let mut new = Agents::new(30, every(1));
    let now = old.next_tick;
    new.next_tick = now;
    new.scheduler.begin_restore(&mut new.roster, timing, now);
    for slot in 0..30 {
        new.roster.restore(slot, &old.roster.save(slot));
        let due = old.scheduler.save(&old.roster[slot], slot, now);
        new.scheduler.restore(&new.roster[slot], slot, due, now);
        new.scheduler.finish_restore(&new.roster[slot], slot, now);
    }
    let [expected, restored] = [old, new].map(|mut agents| {
        agents.ticks(3);
        (0..10).for_each(|slot| agents.set_paused(slot, false));
        (5..15).for_each(|slot| agents.set_period(slot, Some(3)));
        agents.ticks(30)
    });
    assert_eq!(restored, expected);
}
