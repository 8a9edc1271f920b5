//! Random histories of everything that a game can do to a schedule, against a simple model of what
//! each agent is owed. Nobody may starve or decide too often, and a rollback may change nothing.

use crate::game::{Game, echoing, workers};
use crate::model_based::seeded;
use proptest::prelude::*;
use std::collections::BTreeMap;
use throng::{ChangedPolicy, ThrongWorldExt};

const MAX_LATENCY: u32 = 2;

/// The agents whose id leaves `remainder` when divided by `divisor`.
#[derive(Clone, Copy, Debug)]
struct Subset {
    divisor: u64,
    remainder: u64,
}

impl Subset {
    fn contains(self, id: u64) -> bool {
        id % self.divisor == self.remainder % self.divisor
    }
}

#[derive(Clone, Debug)]
enum Event {
    Spawn(u64),
    Despawn(Subset),
    Pause(Subset, bool),
    Request(Subset),
    Period(Subset, Option<u32>),
    /// Whether their observations are NaN.
    Fault(Subset, bool),
    Cap(Option<usize>),
    /// Saves, runs on for some ticks, and restores.
    Rollback(usize),
    Ticks(usize),
}

fn subset() -> impl Strategy<Value = Subset> {
    (1..6_u64, 0..6_u64).prop_map(|(divisor, remainder)| Subset { divisor, remainder })
}

fn period() -> impl Strategy<Value = Option<u32>> {
    prop::option::weighted(0.8, MAX_LATENCY..12)
}

/// Events that alternate, with ticks between them. Starvation needs such a habit to show.
fn habit() -> impl Strategy<Value = Vec<Event>> {
    let pauses = subset().prop_map(|some| [Event::Pause(some, true), Event::Pause(some, false)]);
    let periods = (subset(), period(), period())
        .prop_map(|(some, one, other)| [Event::Period(some, one), Event::Period(some, other)]);
    (prop_oneof![pauses, periods], 1..3_usize, 5..40_usize).prop_map(
        |([one, other], gap, rounds)| {
            let round = [one, Event::Ticks(gap), other, Event::Ticks(gap)];
            round.iter().cycle().take(4 * rounds).cloned().collect()
        },
    )
}

fn history() -> impl Strategy<Value = Vec<Event>> {
    let event = prop_oneof![
        6 => (1..20_usize).prop_map(Event::Ticks),
        2 => (1..40_u64).prop_map(Event::Spawn),
        1 => subset().prop_map(Event::Despawn),
        2 => (subset(), any::<bool>()).prop_map(|(some, is_paused)| Event::Pause(some, is_paused)),
        3 => subset().prop_map(Event::Request),
        3 => (subset(), period()).prop_map(|(some, period)| Event::Period(some, period)),
        2 => (subset(), any::<bool>()).prop_map(|(some, is_blind)| Event::Fault(some, is_blind)),
        1 => prop::option::of(3..30_usize).prop_map(Event::Cap),
        3 => (0..4_usize).prop_map(Event::Rollback),
    ];
    let events = prop_oneof![8 => event.prop_map(|event| vec![event]), 1 => habit()];
    prop::collection::vec(events, 1..50).prop_map(|events| events.concat())
}

/// What one agent is owed, and what it has had.
#[derive(Debug, Default)]
struct Claim {
    has_begun: bool,
    is_paused: bool,
    is_blind: bool,
    period: Option<u32>,
    is_requested: bool,
    /// The tick on which its last decision lands, and whether it was a fault.
    in_flight: Option<(u64, bool)>,
    /// The periods that it has had since its last decision.
    periods: Vec<u32>,
    /// The ticks since then on which it could expect to decide, and those since its request.
    waited: u32,
    waited_since_request: u32,
    /// The longest that a cap may have held it back in that time.
    cap_delay: u32,
    /// The decisions that its periods have earned it.
    earned: f64,
    /// Those that it has asked for, or that make up for lost ones.
    extra: u32,
    decisions: u32,
}

impl Claim {
    fn request(&mut self) {
        self.is_requested = true;
        self.extra += 1;
    }

    fn set_paused(&mut self, is_paused: bool) {
        self.is_paused = is_paused;
        if is_paused && self.in_flight.take().is_some() {
            match self.period {
                Some(_) => self.extra += 1,
                None => self.request(),
            }
        }
    }

    fn land(&mut self, tick: u64) {
        if let Some((_, is_fault)) = self.in_flight.take_if(|(lands, _)| *lands == tick)
            && is_fault
            && self.period.is_none()
        {
            self.request();
        }
    }

    fn tick(&mut self, tick: u64, latency: u32, cap_delay: u32, decides: bool) {
        self.land(tick);
        let is_active = self.has_begun && !self.is_paused;
        self.has_begun = true;
        let may_decide = is_active && (self.period.is_some() || self.is_requested);
        assert!(!decides || (may_decide && self.in_flight.is_none()), "{self:?}");
        if !may_decide {
            return;
        }
        self.periods.extend(self.period);
        self.cap_delay = self.cap_delay.max(cap_delay);
        self.earned += self.periods.iter().min().map_or(0.0, |&period| 1.0 / f64::from(period));
        if decides {
            self.decide(tick + u64::from(latency));
            self.land(tick);
        } else {
            self.wait(latency);
        }
    }

    fn decide(&mut self, lands: u64) {
        self.decisions += 1;
        // Evening out the ticks makes some agents decide early, by half a period on average. While
        // others keep coming and going, that can happen to one agent at every decision.
        let allowed = 2.0 * self.earned + f64::from(self.extra) + 2.0;
        assert!(f64::from(self.decisions) <= allowed, "it decides too often: {self:?}");
        self.in_flight = Some((lands, self.is_blind));
        self.is_requested = false;
        self.periods = Vec::from_iter(self.period);
        self.waited = 0;
        self.waited_since_request = 0;
        self.cap_delay = 0;
    }

    fn wait(&mut self, latency: u32) {
        self.waited += 1;
        self.waited_since_request += u32::from(self.is_requested);
        let delay = latency + self.cap_delay;
        assert!(self.waited_since_request <= delay, "its request is not served: {self:?}");
        // A change of schedule may put an agent off by up to a period.
        let longest_period = self.periods.iter().copied().max().unwrap_or(0);
        assert!(self.waited <= 2 * longest_period + delay, "it starves: {self:?}");
    }
}

/// The model, a game, and a second game that has workers and is rolled back.
struct Run {
    claims: BTreeMap<u64, Claim>,
    games: [Game; 2],
    period: Option<u32>,
    latency: u32,
    cap: Option<usize>,
    next_id: u64,
}

impl Run {
    fn new(period: Option<u32>, latency: u32, group: u32) -> Self {
        let games = [0, 1].map(|count| {
            let behavior = period.map_or(echoing().on_request(), |period| echoing().every(period));
            Game::new(workers(count), behavior.latency(latency).stagger_group(group), 0)
        });
        Self { claims: BTreeMap::new(), games, period, latency, cap: None, next_id: 0 }
    }

    fn for_subset(
        &mut self,
        subset: Subset,
        model: impl Fn(&mut Claim),
        game: impl Fn(&mut Game, u64),
    ) {
        for (&id, claim) in self.claims.iter_mut().filter(|(id, _)| subset.contains(**id)) {
            model(claim);
            self.games.iter_mut().for_each(|each| game(each, id));
        }
    }

    fn apply(&mut self, event: &Event) {
        match *event {
            Event::Spawn(count) => self.spawn(count),
            Event::Despawn(subset) => {
                self.for_subset(subset, |_| {}, |game, id| game.despawn([id]));
                self.claims.retain(|&id, _| !subset.contains(id));
            }
            Event::Pause(subset, is_paused) => self.for_subset(
                subset,
                |claim| claim.set_paused(is_paused),
                |game, id| game.with(id, |agents, agent| agents.set_paused(agent, is_paused)),
            ),
            Event::Request(subset) => self.for_subset(subset, Claim::request, |game, id| {
                game.with(id, |agents, agent| agents.request_decision(agent));
            }),
            Event::Period(subset, period) => self.for_subset(
                subset,
                |claim| claim.period = period,
                |game, id| game.with(id, |agents, agent| agents.set_period(agent, period)).unwrap(),
            ),
            Event::Fault(subset, is_blind) => self.for_subset(
                subset,
                |claim| claim.is_blind = is_blind,
                |game, id| game.set_blind(id, is_blind),
            ),
            Event::Cap(cap) => {
                self.cap = cap;
                for game in &mut self.games {
                    game.retime(|timing| timing.max_decisions = cap).unwrap();
                }
            }
            Event::Rollback(ticks) => {
                let game = &mut self.games[1];
                let snapshot = game.world().save_decisions().unwrap();
                game.ticks(ticks);
                game.world().restore_decisions(&snapshot, ChangedPolicy::Refuse).unwrap();
            }
            Event::Ticks(count) => (0..count).for_each(|_| self.tick()),
        }
        let [plain, rolled_back] = self.games.each_mut().map(|game| game.world().decision_hash());
        assert_eq!(plain.unwrap(), rolled_back.unwrap(), "after {event:?}");
    }

    fn spawn(&mut self, count: u64) {
        let ids = self.next_id..self.next_id + count;
        self.next_id = ids.end;
        self.games.iter_mut().for_each(|game| game.spawn(ids.clone()));
        self.claims.extend(ids.map(|id| (id, Claim { period: self.period, ..Claim::default() })));
    }

    fn tick(&mut self) {
        let deciders = self.games[0].deciders();
        self.games[1].tick();
        assert!(deciders.len() <= self.cap.unwrap_or(usize::MAX));
        let tick = self.games[0].engine().tick();
        let cap_delay = self.cap.map_or(0, |cap| self.claims.len().div_ceil(cap) as u32);
        for (id, claim) in &mut self.claims {
            claim.tick(tick, self.latency, cap_delay, deciders.binary_search(id).is_ok());
        }
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn nobody_starves_or_decides_too_often(
        period in period(),
        latency in 0..=MAX_LATENCY,
        group in prop::sample::select(vec![1, 3, 8]),
        agents in 1..120_u64,
        history in history(),
    ) {
        let mut run = Run::new(period, latency, group);
        run.spawn(agents);
        history.iter().for_each(|event| run.apply(event));
    }
}
