//! Serves the due agents of all behaviours as one queue, under the cap and the budget that they share.

use super::{BehaviorState, Context};
use crate::behavior_id::{BehaviorId, ByBehavior};
use crate::fault::{Fault, FaultKind};
use crate::schedule::{Pacer, TickCost, Turn};
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::time::Duration;

/// A behaviour's next turn, as one number in the order of the queue: its rank, its agent's id, and
/// then the behaviour's place among those that are being served.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Head {
    rank_and_id: u128,
    contender: u32,
}

impl Head {
    fn new(turn: Turn, contender: u32) -> Self {
        let rank = turn.rank.abs_diff(i64::MIN);
        Self { rank_and_id: u128::from(rank) << 64 | u128::from(turn.id), contender }
    }
}

/// A behaviour that has agents in the queue.
struct Contender {
    /// Ties go by name, since ids depend on the order in which behaviours were added.
    name_hash: u64,
    behavior: BehaviorId,
    first_turn: Turn,
    /// The nanoseconds that a decision takes from the budget.
    cost: f64,
}

#[derive(Default)]
pub(super) struct SharedQueue {
    pacer: Pacer,
    // These hold nothing between ticks but room.
    /// The nanoseconds that a decision takes from the budget, for each behaviour in turn.
    costs: Vec<f64>,
    contenders: Vec<Contender>,
    heads: BinaryHeap<Reverse<Head>>,
}

impl SharedQueue {
    pub(super) fn make_room(&mut self, behaviors: usize) {
        self.costs.reserve(behaviors);
        self.contenders.reserve(behaviors);
        self.heads.reserve(behaviors);
    }

    /// Leaves picked, in each behaviour, only those that its allowance and the shared limits admit.
    pub(super) fn apply_limits(
        &mut self,
        behaviors: &mut ByBehavior<BehaviorState>,
        context: &mut Context,
    ) {
        let limits = context.limits();
        let max_decisions = limits.max_decisions.unwrap_or(usize::MAX);
        self.costs.clear();
        let max_nanos = match limits.time_budget {
            Some(budget) => self.plan(budget, behaviors, context),
            None => f64::INFINITY,
        };
        let allowances = || behaviors.values().map(BehaviorState::allowance);
        let decisions: usize = allowances().sum();
        let nanos: f64 = allowances().zip(&self.costs).map(|(rows, cost)| rows as f64 * cost).sum();
        if decisions <= max_decisions && nanos <= max_nanos {
            behaviors.values_mut().for_each(BehaviorState::apply_allowance);
            return;
        }

        for (position, behavior) in behaviors.values_mut().enumerate() {
            if let Some(first_turn) = behavior.queue_due() {
                self.contenders.push(Contender {
                    name_hash: behavior.identity().digest().finish(),
                    behavior: behavior.id(),
                    first_turn,
                    cost: self.costs.get(position).copied().unwrap_or(0.0),
                });
            }
        }
        self.contenders.sort_unstable_by_key(|contender| contender.name_hash);
        self.serve(behaviors, max_decisions, max_nanos);
        self.contenders.clear();
        self.heads.clear();
    }

    /// Notes each behaviour's cost, and returns the nanoseconds that this tick has for decisions.
    fn plan(
        &mut self,
        budget: Duration,
        behaviors: &mut ByBehavior<BehaviorState>,
        context: &mut Context,
    ) -> f64 {
        let mut together = None;
        for behavior in behaviors.values_mut() {
            if behavior.allowance() == 0 {
                self.costs.push(0.0);
                continue;
            }
            let cost = behavior.tick_cost(budget, context.pool());
            self.costs.push(cost.per_decision);
            together = Some(together.map_or(cost, |others: TickCost| others.beside(cost)));
        }
        let Some(cost) = together else { return 0.0 };
        let tick = context.clock.tick();
        let allowed: usize = behaviors.values().map(BehaviorState::allowance).sum();
        let wanted = allowed.min(context.limits().max_decisions.unwrap_or(usize::MAX));
        let nanos = self.pacer.plan(tick, budget, cost, wanted);
        if nanos.is_some() {
            self.pacer.note_decisions(tick);
        }
        if let Some(cause) = self.pacer.take_report(budget) {
            context.faults.report(Fault::new(FaultKind::OverBudget).with_detail(cause));
        }
        nanos.unwrap_or(0.0)
    }

    fn serve(
        &mut self,
        behaviors: &mut ByBehavior<BehaviorState>,
        mut decisions_left: usize,
        mut nanos_left: f64,
    ) {
        let contenders = self.contenders.iter().zip(0..);
        let heads = contenders.map(|(contender, index)| Head::new(contender.first_turn, index));
        self.heads.extend(heads.map(Reverse));
        // The last decision may run over by its own cost, so a tick that does not rest makes one.
        while decisions_left > 0 && nanos_left > 0.0 {
            let Some(mut head) = self.heads.peek_mut() else { return };
            let index = head.0.contender;
            let contender = &self.contenders[index as usize];
            let next_turn =
                behaviors.get_mut(contender.behavior).and_then(BehaviorState::serve_next);
            match next_turn {
                Some(turn) => *head = Reverse(Head::new(turn, index)),
                None => drop(PeekMut::pop(head)),
            }
            decisions_left -= 1;
            nanos_left -= contender.cost;
        }
    }
}
