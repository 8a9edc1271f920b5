//! The cost of saving, restoring and hashing decision state.

use crate::measure::{Ticking, median, time};
use crate::table::{Output, cells};
use throng::{ChangedPolicy, Settings, Snapshot, ThrongWorldExt};
use throng_benches::herd::Herd;
use throng_benches::{Result, synthetic};

pub(crate) fn run(output: &Output) -> Result {
    let model = synthetic::model(synthetic::SMALL, 0)?;
    let mut herd = Herd::new(Settings::default().workers(0), &model, 20_000, |behavior| {
        behavior.every(5).latency(1)
    })?;
    let (mut rounds, mut bytes) = (Vec::new(), Vec::new());
    for _ in 0..31 {
        herd.ticks(7);
        let world = &mut herd.world;
        let snapshot = world.save_decisions()?;
        bytes = postcard::to_allocvec(&snapshot)?;
        world.restore_decisions(&postcard::from_bytes(&bytes)?, ChangedPolicy::Refuse)?;
        rounds.push([
            time(|| world.save_decisions()),
            time(|| world.restore_decisions(&snapshot, ChangedPolicy::Refuse)),
            time(|| world.decision_hash()),
            time(|| postcard::to_allocvec(&snapshot)),
            time(|| postcard::from_bytes::<Snapshot>(&bytes)),
        ]);
    }
    let mut table =
        output.table("snapshot", &["20,000 agents       ", "median µs", "encoded bytes"])?;
    for (index, what) in ["save", "restore", "hash", "encode with postcard", "decode with postcard"]
        .into_iter()
        .enumerate()
    {
        table.row(cells![what, median(rounds.iter().map(|round| round[index])), bytes.len()])?;
    }
    Ok(())
}
