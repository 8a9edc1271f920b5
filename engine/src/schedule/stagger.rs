//! Spreads the agents of each period over its ticks, in groups.
//!
//! An agent of period `p` and phase `f` is due on the ticks that leave `f` when divided by `p`.

/// How many agents of one period have each phase.
struct Cadence {
    loads: Vec<u32>,
    /// False only if no two loads differ by more than a group.
    may_be_uneven: bool,
    /// The phase that was last joined and its group size, until anything else changes a load.
    filling: Option<(usize, u32)>,
}

impl Cadence {
    /// The phase with the fewest whole groups: the one nearest to completing a group, then the
    /// one that comes first from `tick` on.
    fn lightest(&self, group: u32, tick: u64) -> usize {
        if let Some((phase, _)) = self
            .filling
            .filter(|&(phase, size)| size == group && !self.loads[phase].is_multiple_of(group))
        {
            return phase;
        }
        let first = (tick % self.loads.len() as u64) as usize;
        let order = (first..self.loads.len()).chain(0..first);
        order
            .min_by_key(|&phase| (self.loads[phase] / group, group - self.loads[phase] % group))
            .unwrap_or(0)
    }

    fn least(&self) -> u32 {
        self.loads.iter().copied().min().unwrap_or(0)
    }
}

#[derive(Default)]
pub(crate) struct Stagger {
    cadences: Vec<Cadence>,
}

impl Stagger {
    fn cadence(&mut self, period: u16) -> &mut Cadence {
        let known =
            self.cadences.iter().position(|cadence| cadence.loads.len() == usize::from(period));
        let position = known.unwrap_or_else(|| {
            self.cadences.push(Cadence {
                loads: vec![0; period.into()],
                may_be_uneven: false,
                filling: None,
            });
            self.cadences.len() - 1
        });
        &mut self.cadences[position]
    }

    /// Adds an agent that may first decide on `tick`, and returns its phase.
    pub(crate) fn join(&mut self, period: u16, group: u32, tick: u64) -> u16 {
        let cadence = self.cadence(period);
        let phase = cadence.lightest(group, tick);
        cadence.loads[phase] += 1;
        cadence.filling = Some((phase, group));
        phase as u16
    }

    pub(crate) fn join_at(&mut self, period: u16, phase: u16) -> u16 {
        let cadence = self.cadence(period);
        cadence.loads[usize::from(phase)] += 1;
        (cadence.may_be_uneven, cadence.filling) = (true, None);
        phase
    }

    pub(crate) fn leave(&mut self, period: u16, phase: u16) {
        let cadence = self.cadence(period);
        cadence.loads[usize::from(phase)] -= 1;
        (cadence.may_be_uneven, cadence.filling) = (true, None);
    }

    /// How many different periods have been used.
    pub(crate) fn period_count(&self) -> usize {
        self.cadences.len()
    }

    /// For one of those periods, if the phase of `tick` is overfull: the period, the phase, and
    /// the most agents that should leave it.
    pub(crate) fn surplus(
        &mut self,
        index: usize,
        group: u32,
        tick: u64,
    ) -> Option<(u16, u16, usize)> {
        let cadence = Some(&mut self.cadences[index]).filter(|cadence| cadence.may_be_uneven)?;
        let (period, ceiling) = (cadence.loads.len(), cadence.least() + group);
        cadence.may_be_uneven = cadence.loads.iter().any(|&load| load > ceiling);
        let phase = (tick % period as u64) as usize;
        let (load, mean) =
            (cadence.loads[phase], cadence.loads.iter().sum::<u32>() / period as u32);
        (load > ceiling && load > mean)
            .then(|| (period as u16, phase as u16, (load - mean) as usize))
    }

    /// Moves one agent out of `phase` if that is still overfull, and returns its new phase.
    pub(crate) fn relieve(
        &mut self,
        period: u16,
        phase: u16,
        group: u32,
        tick: u64,
    ) -> Option<u16> {
        let cadence = self.cadence(period);
        if cadence.loads[usize::from(phase)] <= cadence.least() + group {
            return None;
        }
        cadence.loads[usize::from(phase)] -= 1;
        cadence.filling = None;
        Some(self.join(period, group, tick))
    }
}
