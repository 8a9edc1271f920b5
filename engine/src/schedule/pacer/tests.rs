//! The whole feedback loop of a budget, against models of what a tick costs.

use super::super::{CostEstimate, Latency, Sample};
use super::*;

/// What a tick takes, in nanoseconds.
#[derive(Clone, Copy, Default)]
struct Model {
    views: f64,
    overhead: f64,
    batch: f64,
}

#[derive(Default)]
struct Run {
    rows: Vec<f64>,
    /// Each tick's time, over the budget.
    shares: Vec<f64>,
    reports: usize,
}

fn simulate(budget: Duration, mut model: impl FnMut(usize, f64) -> Model) -> Run {
    let mut estimate = CostEstimate::default();
    let mut pacer = Pacer::default();
    let mut run = Run::default();
    let time = |nanos: f64| Duration::from_nanos(nanos as u64);
    for tick in 0..600 {
        estimate.refit();
        let cost = estimate.tick_cost(budget, Latency::Ticks(0), 1);
        let plan = pacer.plan(tick as u64 + 1, budget, cost, usize::MAX);
        run.reports += usize::from(pacer.take_report(budget).is_some());
        let rows = plan.map_or(0.0, |nanos| (nanos / cost.per_decision).round().max(1.0));
        let mut spent = Model::default();
        if rows > 0.0 {
            pacer.note_decisions(tick as u64 + 1);
            spent = model(tick, rows);
            let rows = rows as usize;
            estimate.batch_landed(Sample { rows, in_views: time(0.0), other: time(spent.batch) });
            let (in_views, other) = (time(spent.views), time(spent.overhead));
            estimate.tick_ended(Sample { rows, in_views, other });
        }
        run.rows.push(rows);
        run.shares.push((spent.views + spent.overhead + spent.batch) / budget.as_nanos() as f64);
    }
    run
}

fn with_batch(rows: f64, batch: f64) -> Model {
    Model { views: 0.0, overhead: 5000.0 + 50.0 * rows, batch }
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// From 1 to 1.1, and now and then 3.
fn noise(tick: usize) -> f64 {
    if tick % 37 == 20 { 3.0 } else { 1.0 + (tick * 7919 % 101) as f64 / 1000.0 }
}

/// A fixed cost in each of the places where one can be, and 2 µs for a decision.
fn fixed_costs(fixed: impl Fn(usize) -> f64 + Copy) -> [Run; 3] {
    [0, 1, 2].map(|place| {
        simulate(Duration::from_millis(2), |tick, rows| {
            let mut parts = [0.0, 100.0 * rows, 1900.0 * rows];
            parts[place] += fixed(tick);
            let [views, overhead, batch] = parts.map(|nanos| nanos * noise(tick));
            Model { views, overhead, batch }
        })
    })
}

fn share_within_budget(shares: &[f64]) -> f64 {
    shares.iter().filter(|&&share| share <= 1.0).count() as f64 / shares.len() as f64
}

#[test]
fn it_settles_under_the_budget_and_follows_a_change_of_cost() {
    let run = simulate(Duration::from_millis(1), |tick, rows| {
        with_batch(rows, rows * if tick < 200 { 500.0 } else { 1500.0 })
    });
    for share in run.shares[50..200].iter().chain(&run.shares[215..]) {
        assert!((0.75..=1.0).contains(share), "{share}");
    }
    assert_eq!(run.reports, 0);
}

#[test]
fn a_coarse_clock_does_not_make_decisions_seem_free() {
    let run = simulate(Duration::from_millis(5), |tick, rows| {
        let nanos = 2000 * rows as usize;
        assert!(nanos < 6_000_000, "tick {tick} takes {nanos} ns");
        // The clock counts whole milliseconds, and ticks start anywhere between them.
        let millis = (tick * 381_966 % 1_000_000 + nanos) / 1_000_000;
        Model { batch: 1e6 * millis as f64, ..Model::default() }
    });
    assert!(run.rows[399] > 1500.0, "{}", run.rows[399]);
    assert_eq!(run.reports, 0);
}

#[test]
fn it_does_not_overshoot_the_point_where_the_pool_falls_behind() {
    let run = simulate(Duration::from_millis(5), |_, rows| {
        with_batch(rows, 250.0 * (rows - 40_000.0).max(0.0))
    });
    assert!(run.shares.iter().all(|&share| share < 1.25));
    assert!(run.shares[200..].iter().all(|&share| share > 0.7));
}

#[test]
fn a_fixed_cost_that_fits_leaves_the_rest_to_decisions() {
    for run in fixed_costs(|_| 1.0e6) {
        assert!(run.rows[100..].iter().all(|&rows| rows > 0.0));
        assert!(mean(&run.rows[100..]) > 230.0, "{}", mean(&run.rows[100..]));
        assert!(share_within_budget(&run.shares[100..]) > 0.95);
        assert_eq!(run.reports, 0);
    }
}

#[test]
fn a_fixed_cost_over_the_budget_is_paid_less_often_and_reported_once() {
    for fixed in [2.0e6, 6.0e6] {
        for run in fixed_costs(|_| fixed) {
            // Half of the usable time would be 425 decisions a tick.
            assert!(mean(&run.rows[200..]) > 200.0, "{fixed}: {}", mean(&run.rows[200..]));
            assert!(mean(&run.shares[200..]) <= 1.0, "{fixed}: {}", mean(&run.shares[200..]));
            assert!(share_within_budget(&run.shares[200..]) > 0.6);
            assert_eq!(run.reports, 1);
        }
    }
}

#[test]
fn every_tick_decides_again_once_the_fixed_cost_has_gone() {
    for run in fixed_costs(|tick| if tick < 200 { 6.0e6 } else { 0.0 }) {
        assert!(run.rows[500..].iter().all(|&rows| rows > 0.0));
        assert!(mean(&run.rows[500..]) > 650.0, "{}", mean(&run.rows[500..]));
    }
}

#[test]
fn a_decision_that_is_over_the_budget_by_itself_is_still_made_on_every_tick() {
    let run = simulate(Duration::from_millis(1), |_, rows| with_batch(rows, 3.0e6 * rows));
    assert!(run.rows.iter().all(|&rows| rows >= 1.0));
    assert!(mean(&run.rows[20..]) < 1.2, "{}", mean(&run.rows[20..]));
    assert_eq!(run.reports, 1);
}

const BUDGET: Duration = Duration::from_millis(1);
const TOO_COSTLY: TickCost = TickCost { fixed: 1e7, per_decision: 1e3, least: 1e7, fit_age: 0 };

#[test]
fn a_burst_that_another_limit_has_refused_is_planned_again_at_once() {
    let mut pacer = Pacer::default();
    assert!((100..104).all(|tick| pacer.plan(tick, BUDGET, TOO_COSTLY, 1000).is_some()));
    pacer.note_decisions(103);
    let next = (104..).find(|&tick| pacer.plan(tick, BUDGET, TOO_COSTLY, 1000).is_some());
    assert_eq!(next, Some(113));
}

#[test]
fn a_small_cap_shortens_the_rest_to_keep_a_decision_a_tick() {
    let mut pacer = Pacer::default();
    pacer.plan(100, BUDGET, TOO_COSTLY, 2);
    pacer.note_decisions(100);
    assert_eq!((101..).find(|&tick| pacer.plan(tick, BUDGET, TOO_COSTLY, 2).is_some()), Some(102));
}
