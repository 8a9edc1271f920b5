//! Time budgets, with far more agents due than fit.

use crate::measure::{Balance, Tick, Ticking, median, quantile};
use crate::table::{Output, cells};
use throng::Latency;
use throng_benches::Result;

pub(crate) fn run(balance: &Balance, output: &Output) -> Result {
    let headings = [
        "budget µs",
        "workers",
        "latency",
        "p50 / budget",
        "p99 / budget",
        "decisions a tick",
        "least backlog",
    ];
    let mut table = output.table("budget", &headings)?;
    let modes = [
        (0, "0", 0.into()),
        (1, "0", 0.into()),
        (0, "1", 1.into()),
        (1, "1", 1.into()),
        (0, "ready", Latency::WhenReady),
    ];
    for budget in [1000, 5000] {
        for (workers, label, latency) in modes {
            let mut simulation = balance.start(100_000, workers, |options| {
                (options.period, options.latency, options.budget_us) =
                    (Some(1), latency, Some(budget));
            })?;
            simulation.ticks(50);
            let ticks = simulation.ticks(500);
            let [p50, p99] = [0.5, 0.99]
                .map(|share| quantile(ticks.iter().map(Tick::engine), share) / budget as f64);
            let decisions = median(ticks.iter().map(|tick| tick.stats.decisions as f64));
            let backlog = ticks.iter().map(|tick| tick.stats.backlog).min().unwrap_or(0);
            table.row(cells![budget as usize, workers, label, p50, p99, decisions, backlog])?;
        }
    }
    Ok(())
}
