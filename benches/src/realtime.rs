//! The headline: how many `balance` agents hold 50 Hz on all cores, and what they score.

use crate::measure::{Balance, FRAME, Ticking, micros, most_agents, quantile, spare_cores};
use crate::table::{Output, cells};
use throng_benches::Result;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    balance: Balance,
    /// Ticks between an agent's decisions
    #[arg(long, default_value_t = 5)]
    period: u32,
    /// Ticks until an action lands
    #[arg(long, default_value_t = 1)]
    latency: u32,
    /// Take the most likely action
    #[arg(long)]
    greedy: bool,
    /// Start from this many agents, and do not search for more
    #[arg(long, value_name = "N")]
    agents: Option<usize>,
}

pub(crate) fn run(arguments: &Arguments, output: &Output) -> Result {
    let start = |agents| {
        arguments.balance.start(agents, spare_cores(), |options| {
            (options.period, options.latency) = (Some(arguments.period), arguments.latency.into());
            options.greedy = arguments.greedy;
        })
    };
    // Agents do not meet, so a thousand score what any number would.
    let mut sample = start(1000)?;
    sample.ticks(5100);
    let score = sample.report().mean_episode_reward.unwrap_or(f64::NAN);

    let times = |agents, ticks| -> Result<_> {
        let ticks = start(agents)?.paced_ticks(ticks);
        Ok([0.5, 0.99, 1.0].map(|share| quantile(ticks.iter().map(|tick| tick.whole), share)))
    };
    let search = || most_agents(100_000, 0.05, |agents| Ok(start(agents)?.paced_p99(100)));
    let mut agents = arguments.agents.map_or_else(search, Ok)?;
    let headings = [
        "agents  ",
        "period",
        "latency",
        "score",
        "p50 ms",
        "p99 ms",
        "worst ms",
        "1,000 ticks in real time",
    ];
    let mut table = output.table("realtime", &headings)?;
    loop {
        let [p50, p99, worst] = times(agents, 1000)?.map(|micros| micros / 1000.0);
        let holds = p99 <= micros(FRAME) / 1000.0;
        let (period, latency) = (arguments.period as usize, arguments.latency as usize);
        table.row(cells![
            agents,
            period,
            latency,
            score,
            p50,
            p99,
            worst,
            if holds { "yes" } else { "no" }
        ])?;
        if holds {
            return Ok(());
        }
        agents -= agents.div_ceil(10);
    }
}
