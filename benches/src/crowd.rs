//! `balance` with its simulation: against the bare policy, on all cores, and as it grows.

use crate::measure::{
    Balance, Ticking, decisions_per_second, engine_bytes, median, micros, spare_cores, time,
};
use crate::table::{Output, cells};
use throng::{Model, Settings};
use throng_benches::bare::BarePolicy;
use throng_benches::herd::Herd;
use throng_benches::{Result, synthetic};

const ROUNDS: usize = 21;
const PERIOD: usize = 5;

pub(crate) fn run(balance: &Balance, output: &Output) -> Result {
    let path =
        balance.policy.as_ref().ok_or("this benchmark needs --policy FILE, to run it bare too")?;
    let model = Model::load(path)?;
    let mut bare = BarePolicy::new(model.clone(), model.spec(), 1024)?;
    let sizes = [(100_000, 0), (100_000, spare_cores()), (10_000, 0), (1_000_000, 0)];
    let mut worlds = sizes
        .into_iter()
        .map(|(agents, workers)| balance.start(agents, workers, |_| {}))
        .collect::<Result<Vec<_>>>()?;
    let mut herds = [herd(&model, 0)?, herd(&model, 300_000)?];
    // Each round times every world, so that a slow spell of the machine falls on all alike.
    let (mut rounds, mut stepping) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        let mut rates =
            vec![1e6 * 100.0 * 1024.0 / time(|| (0..100).for_each(|_| bare.run(|_| {})))];
        for (world, periods) in worlds.iter_mut().zip([4, 8, 40, 1]) {
            // After a pause, the caches are cold and the system takes a while to use both cores.
            world.ticks(periods / 2 * PERIOD);
            let ticks = world.ticks(periods * PERIOD);
            rates.push(decisions_per_second(&ticks));
            stepping
                .push(median(ticks.iter().map(|tick| tick.whole - micros(tick.stats.engine()))));
        }
        rates.extend(herds.iter_mut().map(|herd| decisions_per_second(&herd.ticks(2 * PERIOD))));
        rounds.push(rates);
    }
    let mut table = output.table(
        "crowd",
        &["period 5, latency 0                  ", "decisions a second", "ratio", "to"],
    )?;
    let lines = [
        ("the bare policy", 0, "itself"),
        ("100,000 agents, no workers", 0, "the bare policy"),
        ("100,000 agents, all cores", 1, "no workers"),
        ("10,000 agents, no workers", 3, "itself"),
        ("1,000,000 agents, no workers", 3, "10,000 agents"),
        ("a herd of 100,000", 5, "itself"),
        ("the same after 300,000 were replaced", 5, "the fresh herd"),
    ];
    for (index, (what, reference, named)) in lines.into_iter().enumerate() {
        let rate = median(rounds.iter().map(|rates| rates[index]));
        table.row(cells![
            what,
            rate,
            median(rounds.iter().map(|rates| rates[index] / rates[reference])),
            named
        ])?;
    }
    let mut table =
        output.table("stepping", &["agents ", "workers", "ns an agent outside the engine"])?;
    for (index, (agents, workers)) in sizes.into_iter().enumerate() {
        let micros = median(stepping.iter().copied().skip(index).step_by(worlds.len()));
        table.row(cells![agents, workers, 1000.0 * micros / agents as f64])?;
    }
    drop((worlds, herds));
    memory(output)
}

fn herd(model: &Model, replaced: usize) -> Result<Herd> {
    let mut herd = Herd::new(Settings::default().workers(0), model, 100_000, |behavior| {
        behavior.every(PERIOD as u32)
    })?;
    for _ in 0..60 {
        herd.churn(replaced / 60);
        herd.tick();
    }
    herd.ticks(2 * PERIOD);
    Ok(herd)
}

fn memory(output: &Output) -> Result {
    let mut table = output.table(
        "memory",
        &["agents ", "bytes an agent", "in batches", "in the model", "the rest"],
    )?;
    let model = synthetic::model(synthetic::SMALL, 0)?;
    for agents in [10_000, 100_000, 1_000_000] {
        let mut herd = Herd::new(Settings::default().workers(0), &model, agents, |behavior| {
            behavior.every(PERIOD as u32).latency(1)
        })?;
        herd.ticks(7);
        let reported = herd.engine().memory();
        let bytes = [engine_bytes(herd)?, reported.batches, reported.weights + reported.scratch];
        let [all, rows, model] = bytes.map(|bytes| bytes as f64 / agents as f64);
        table.row(cells![agents, all, rows, model, all - rows - model])?;
    }
    Ok(())
}
