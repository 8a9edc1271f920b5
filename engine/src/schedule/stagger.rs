//! Spreads the agents of each period over its ticks, in groups.
//!
//! An agent of period `p` and phase `f` is due on the ticks that leave `f` when divided by `p`.
//! The *load* of a phase is how many agents have it.

/// The loads of every period that is in use.
#[derive(Default)]
pub(crate) struct Stagger {
    /// Ordered by period.
    periods: Vec<PeriodLoads>,
}

/// A phase that has more agents than its share.
pub(crate) struct Surplus {
    pub(crate) period: u16,
    pub(crate) phase: u16,
    /// The most agents that should leave it.
    pub(crate) agents: usize,
}

/// Gives phases to agents of one period that already have a due tick. See [`Stagger::rejoin`].
pub(crate) struct Rejoining {
    period: u16,
    tick: u64,
    max_load: u32,
    /// How many ticks after `tick` the last agent was put. The next goes there or later.
    wait: u16,
    /// How many more agents fit from that tick to the end of the period.
    room: usize,
    /// The agents that are still to come, for whom there is always room.
    remaining: usize,
}

impl Rejoining {
    /// Notes that some of its agents will join in another way.
    pub(crate) fn leave_out(&mut self, count: usize) {
        self.remaining -= count;
    }
}

impl Stagger {
    fn loads_of(&mut self, period: u16) -> &mut PeriodLoads {
        let position = match self.periods.binary_search_by_key(&period, PeriodLoads::period) {
            Ok(position) => position,
            Err(position) => {
                self.periods.insert(position, PeriodLoads::new(period));
                position
            }
        };
        &mut self.periods[position]
    }

    /// Adds an agent that may first decide on `tick` to the lightest phase, and returns that.
    pub(crate) fn join(&mut self, period: u16, group: u32, tick: u64) -> u16 {
        self.loads_of(period).join_lightest(group, tick)
    }

    pub(crate) fn join_at(&mut self, period: u16, phase: u16) {
        self.loads_of(period).add(phase);
    }

    pub(crate) fn leave(&mut self, period: u16, phase: u16) {
        self.loads_of(period).remove(phase);
    }

    /// Prepares for `count` agents to rejoin a period from `tick` on.
    pub(crate) fn begin_rejoining(
        &mut self,
        period: u16,
        count: usize,
        group: u32,
        tick: u64,
    ) -> Rejoining {
        let loads = self.loads_of(period);
        let staying = loads.total;
        let total = staying + count as u32;
        // Those who stayed may fill their phases exactly. Without some slack, an agent could then
        // only ever return to the phase that it left, which may be one on which it is paused.
        let max_load = if staying == 0 {
            total.div_ceil(period.into()).next_multiple_of(group)
        } else {
            total / u32::from(period) + group
        };
        let room = (0..period).map(|phase| loads.room(phase, max_load)).sum();
        Rejoining { period, tick, max_load, wait: 0, room, remaining: count }
    }

    /// Adds an agent on its due tick, or on the next one with room. It goes earlier if the agents
    /// after it would not fit otherwise. They must come in the order of their due ticks, and keep
    /// that order. Returns the tick.
    pub(crate) fn rejoin(&mut self, line: &mut Rejoining, due: u64) -> u64 {
        let loads = self.loads_of(line.period);
        loop {
            let tick = line.tick + u64::from(line.wait);
            let phase = (tick % u64::from(line.period)) as u16;
            let room_here = loads.room(phase, line.max_load);
            let all_fit_later = line.room - room_here >= line.remaining;
            if room_here > 0 && (tick >= due || !all_fit_later) {
                loads.add(phase);
                line.room -= 1;
                line.remaining -= 1;
                return tick;
            }
            line.room -= room_here;
            line.wait += 1;
        }
    }

    /// How many different periods have been used.
    pub(crate) fn period_count(&self) -> usize {
        self.periods.len()
    }

    /// The surplus that one of those periods has in the phase of `tick`.
    pub(crate) fn surplus(&mut self, index: usize, group: u32, tick: u64) -> Option<Surplus> {
        self.periods[index].surplus(group, tick)
    }

    /// Moves one agent out of `phase` if that is still overfull, and returns its new phase.
    pub(crate) fn relieve(
        &mut self,
        period: u16,
        phase: u16,
        group: u32,
        tick: u64,
    ) -> Option<u16> {
        self.loads_of(period).relieve(phase, group, tick)
    }
}

/// The load of each phase of one period.
struct PeriodLoads {
    loads: Vec<u32>,
    total: u32,
    /// False only if no two loads differ by more than a group.
    may_be_uneven: bool,
    /// Lets the next search go on from the last one. Any other change of a load clears it.
    last_search: Option<Search>,
}

/// The outcome of a search for the lightest phase.
#[derive(Clone, Copy)]
struct Search {
    group: u32,
    /// The phase from which it looked.
    start: usize,
    found: usize,
    /// The load that it found there.
    load: u32,
}

/// Orders phases from the lightest: by whole groups, and then by how near a group is to complete.
fn weight(load: u32, group: u32) -> (u32, u32) {
    (load / group, group - load % group)
}

impl PeriodLoads {
    fn new(period: u16) -> Self {
        Self { loads: vec![0; period.into()], total: 0, may_be_uneven: false, last_search: None }
    }

    fn period(&self) -> u16 {
        self.loads.len() as u16
    }

    fn load(&self, phase: u16) -> u32 {
        self.loads[usize::from(phase)]
    }

    fn room(&self, phase: u16, max_load: u32) -> usize {
        max_load.saturating_sub(self.load(phase)) as usize
    }

    fn least_load(&self) -> u32 {
        self.loads.iter().copied().min().unwrap_or(0)
    }

    fn add(&mut self, phase: u16) {
        self.loads[usize::from(phase)] += 1;
        self.total += 1;
        self.may_be_uneven = true;
        self.last_search = None;
    }

    fn remove(&mut self, phase: u16) {
        self.loads[usize::from(phase)] -= 1;
        self.total -= 1;
        self.may_be_uneven = true;
        self.last_search = None;
    }

    fn join_lightest(&mut self, group: u32, tick: u64) -> u16 {
        let phase = self.lightest(group, tick);
        self.loads[phase] += 1;
        self.total += 1;
        phase as u16
    }

    /// The phase of the least [`weight`]. Among equals, it is the one that comes first from `tick` on.
    fn lightest(&mut self, group: u32, tick: u64) -> usize {
        let period = self.loads.len();
        let start = (tick % period as u64) as usize;
        if let Some(last) = &mut self.last_search
            && last.group == group
        {
            let is_filling = weight(self.loads[last.found], group) < weight(last.load, group);
            if is_filling {
                return last.found;
            }
            if last.start == start {
                // No phase is lighter than the last one was, and those before it are heavier.
                let passed = (last.found + period - start) % period;
                let mut rest = (start..period).chain(0..start).skip(passed);
                if let Some(phase) = rest.find(|&phase| self.loads[phase] == last.load) {
                    last.found = phase;
                    return phase;
                }
            }
        }
        let phases = (start..period).chain(0..start);
        let found = phases.min_by_key(|&phase| weight(self.loads[phase], group)).unwrap_or(0);
        self.last_search = Some(Search { group, start, found, load: self.loads[found] });
        found
    }

    fn surplus(&mut self, group: u32, tick: u64) -> Option<Surplus> {
        if !self.may_be_uneven {
            return None;
        }
        let max_load = self.least_load() + group;
        self.may_be_uneven = self.loads.iter().any(|&load| load > max_load);
        let period = self.period();
        let phase = (tick % u64::from(period)) as u16;
        let load = self.load(phase);
        let mean = self.total / u32::from(period);
        if load <= max_load || load <= mean {
            return None;
        }
        Some(Surplus { period, phase, agents: (load - mean) as usize })
    }

    fn relieve(&mut self, phase: u16, group: u32, tick: u64) -> Option<u16> {
        let load = self.load(phase);
        let lightest = self.lightest(group, tick);
        // The first test usually settles it, and saves a pass over all phases.
        let is_overfull = load > self.loads[lightest] + group || load > self.least_load() + group;
        if !is_overfull {
            return None;
        }
        // The phase keeps more whole groups than the lightest has, so the last search still holds.
        self.loads[usize::from(phase)] -= 1;
        self.loads[lightest] += 1;
        Some(lightest as u16)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use throng_policies::Draws;

    #[test]
    fn a_search_that_goes_on_finds_what_a_fresh_one_would() {
        let mut draws = Draws::new(1);
        for (period, group) in [(1, 8), (5, 1), (7, 3), (60, 8)] {
            let mut loads = PeriodLoads::new(period);
            let mut tick = 0;
            for _ in 0..20_000 {
                let phase = draws.index(period.into()) as u16;
                match draws.index(40) {
                    0 => tick += 1,
                    1 if loads.load(phase) > 0 => loads.remove(phase),
                    2 => (0..20).for_each(|_| loads.add(phase)),
                    3..10 => drop(loads.relieve(phase, group, tick)),
                    _ => drop(loads.join_lightest(group, tick)),
                }
                let mut fresh =
                    PeriodLoads { loads: loads.loads.clone(), ..PeriodLoads::new(period) };
                assert_eq!(loads.lightest(group, tick), fresh.lightest(group, tick));
            }
        }
    }

    #[test]
    fn rejoining_agents_keep_their_order_and_their_ticks_while_there_is_room() {
        let rejoin = |dues: &[u64]| {
            let mut stagger = Stagger::default();
            let mut line = stagger.begin_rejoining(4, dues.len(), 2, 100);
            Vec::from_iter(dues.iter().map(|&due| stagger.rejoin(&mut line, due)))
        };
        assert_eq!(rejoin(&[90, 101, 101, 101, 103]), [100, 101, 101, 102, 103]);
        assert_eq!(rejoin(&[101, 103, 103, 104, 500]), [101, 102, 102, 103, 103]);
    }
}
