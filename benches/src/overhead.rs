//! Collect, Select and Dispatch, without the time spent running a policy or waiting for one.

use crate::measure::{Balance, Tick, Ticking, median};
use crate::table::{Output, cells};
use throng_benches::Result;

const AGENTS: usize = 100_000;

fn own_nanos(Tick { stats, .. }: &Tick) -> f64 {
    (stats.collect + stats.select + stats.dispatch).saturating_sub(stats.policy).as_nanos() as f64
}

pub(crate) fn run(balance: &Balance, output: &Output) -> Result {
    let mut table = output.table(
        "overhead",
        &["charged to           ", "period", "workers", "latency", "ns a tick"],
    )?;
    for (workers, latency) in [(0, 0), (0, 5), (1, 1)] {
        let ticks =
            balance.start(AGENTS, workers, |options| options.latency = latency.into())?.ticks(300);
        let nanos = median(ticks.iter().map(|tick| own_nanos(tick) / tick.stats.decisions as f64));
        table.row(cells!["each decision", 5, workers, latency as usize, nanos])?;
    }
    // The few decisions of these ticks are charged to the idle agents too.
    let ticks = balance.start(AGENTS, 0, |options| options.period = Some(500))?.ticks(300);
    let nanos =
        median(ticks.iter().map(|tick| own_nanos(tick) / (AGENTS - tick.stats.decisions) as f64));
    table.row(cells!["each agent that waits", 500, 0, 0, nanos])
}
