//! What the engine should do, said one agent at a time, with no batches, slots or threads.

use crate::game::{Seen, Tick};
use std::collections::BTreeMap;

#[derive(Default)]
struct SimpleAgent {
    has_begun: bool,
    is_ending: bool,
    is_paused: bool,
    is_requested: bool,
    priority: u8,
    count: f32,
    /// The tick since which it has been waiting.
    due: Option<u64>,
    flight: Option<Flight>,
    held: Option<Seen>,
}

struct Flight {
    lands: u64,
    action: Seen,
    keeps_memory: bool,
}

/// Its policy gives the agent's id, the tick, the decisions in memory, and the policy's version.
#[derive(Default)]
pub(crate) struct SimpleEngine {
    agents: BTreeMap<u64, SimpleAgent>,
    tick: u64,
    version: f32,
    pub(crate) latency: u32,
    /// All agents are due on the ticks that this divides.
    pub(crate) period: Option<u32>,
    pub(crate) cap: Option<usize>,
}

impl SimpleEngine {
    pub(crate) fn ids(&self) -> Vec<u64> {
        self.agents.keys().copied().collect()
    }

    fn agent(&mut self, id: u64) -> &mut SimpleAgent {
        self.agents.get_mut(&id).unwrap()
    }

    pub(crate) fn spawn(&mut self, id: u64) {
        self.agents.insert(id, SimpleAgent::default());
    }

    pub(crate) fn despawn(&mut self, id: u64) {
        self.agents.remove(&id);
    }

    pub(crate) fn end_episode(&mut self, id: u64) {
        self.agent(id).is_ending = true;
    }

    pub(crate) fn request(&mut self, id: u64) {
        self.agent(id).is_requested = true;
    }

    pub(crate) fn set_priority(&mut self, id: u64, priority: u8) {
        self.agent(id).priority = priority;
    }

    pub(crate) fn set_paused(&mut self, id: u64, is_paused: bool) {
        let has_period = self.period.is_some();
        let agent = self.agent(id);
        agent.is_paused = is_paused;
        if is_paused {
            agent.is_requested |= agent.flight.is_some() && !has_period;
            agent.flight = None;
        }
    }

    pub(crate) fn swap(&mut self) -> f32 {
        for agent in self.agents.values_mut() {
            agent.count = 0.0;
            agent.flight.iter_mut().for_each(|flight| flight.keeps_memory = false);
        }
        self.version += 1.0;
        self.version
    }

    fn land(&mut self) {
        for agent in self.agents.values_mut() {
            if let Some(flight) = agent.flight.take_if(|flight| flight.lands == self.tick) {
                agent.count += f32::from(flight.keeps_memory);
                agent.held = Some(flight.action);
            }
        }
    }

    pub(crate) fn tick(&mut self) -> Tick {
        self.tick += 1;
        let tick = self.tick;
        self.agents
            .values_mut()
            .flat_map(|agent| &mut agent.held)
            .for_each(|held| held.is_new = false);
        self.land();
        let is_on_period = self.period.is_some_and(|period| tick.is_multiple_of(period.into()));
        let mut queue = Vec::new();
        for (&id, agent) in &mut self.agents {
            if agent.is_paused {
                // A pause does not count as waiting, and costs no place in the queue.
                agent.due = agent.due.map(|due| due + 1);
                continue;
            }
            if agent.has_begun && agent.flight.is_none() && (is_on_period || agent.is_requested) {
                agent.due.get_or_insert(tick);
            }
            queue.extend(agent.due.map(|due| (due as i64 - i64::from(agent.priority), id)));
        }
        queue.sort_unstable();
        for (_, id) in queue.into_iter().take(self.cap.unwrap_or(usize::MAX)) {
            let (lands, version) = (tick + u64::from(self.latency), self.version);
            let agent = self.agent(id);
            let continuous = vec![id as f32, tick as f32, agent.count + 1.0, version];
            let action = Seen { continuous, discrete: Vec::new(), is_new: true, observed: tick };
            agent.flight = Some(Flight { lands, action, keeps_memory: true });
            (agent.due, agent.is_requested) = (None, false);
        }
        self.land();
        let seen =
            self.agents.iter().filter_map(|(&id, agent)| Some((id, agent.held.clone()?))).collect();
        for agent in self.agents.values_mut().filter(|agent| agent.is_ending || !agent.has_begun) {
            (agent.has_begun, agent.is_ending, agent.count) = (true, false, 0.0);
            (agent.flight, agent.held) = (None, None);
        }
        seen
    }
}
