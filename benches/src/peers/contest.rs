//! One policy in Throng and in its peers, which take turns.

use super::graph::Graph;
use super::runtimes::{self, Input, NAMES, Peer};
use crate::measure::time;
use ort::environment::Environment;
use throng::policies::{Draws, Kernel, ModelSource, Precision};
use throng_benches::Result;
use throng_benches::bare::BarePolicy;

/// Each contender gets about this long in a round.
const TURN_MICROS: f64 = 3000.0;
/// The multiply-adds in one call of the loop that shows the CPU's peak.
pub(super) const SPIN_WORK: usize = 50_000_000;

pub(super) struct Contest<'a> {
    environment: &'a Environment,
    source: ModelSource,
    graph: Graph,
}

impl<'a> Contest<'a> {
    pub(super) fn new(environment: &'a Environment, name: &str, bytes: Vec<u8>) -> Result<Self> {
        let graph = Graph::decode(&bytes)?;
        let source = ModelSource::from_bytes(name, bytes)?;
        // Timing needs no manifest to say what each input is for.
        let source = if source.compile().is_ok() { source } else { source.observe_all_inputs() };
        Ok(Self { environment, graph, source })
    }

    /// A row's multiply-adds, if the policy is a plain stack of dense layers.
    pub(super) fn dense_work(&self) -> Option<usize> {
        self.graph.dense_work()
    }

    /// The first peers for one batch size. Each has been checked against Throng; one that cannot run the
    /// graph is `None`.
    fn peers(&self, rows: usize, count: usize) -> Result<Vec<Option<Box<dyn Peer>>>> {
        let compared = self.graph.before_the_noise();
        let mut probe = self.source.probe(&compared)?;
        let (layout, results) = (probe.inputs().clone(), probe.outputs().clone());
        let (mut draws, mut batch) = (Draws::new(0), Vec::new());
        for field in (0..rows).flat_map(|_| layout.fields()) {
            batch.extend(field.columns().map(|_| {
                if field.name() == "action_masks" { 1.0 } else { draws.range(-1.0..1.0) }
            }));
        }
        let mut expected = vec![0.0; rows * results.width()];
        probe.run(rows, &batch, &mut expected);
        let column = |values: &[f32], columns: std::ops::Range<usize>| {
            Vec::from_iter(
                values.chunks(values.len() / rows).flat_map(|row| row[columns.clone()].to_vec()),
            )
        };
        let start = |peer, outputs: &[String]| {
            let (file, names) = self.graph.file(outputs, rows);
            let fields = names.iter().filter_map(|name| layout.field(name));
            let inputs = Vec::from_iter(fields.map(|field| Input {
                name: field.name().to_owned(),
                shape: [&[rows], &field.shape().dims()[1..]].concat(),
                values: column(&batch, field.columns()),
            }));
            runtimes::start(peer, self.environment, &file, &inputs)
        };
        let mut peers = Vec::new();
        for (index, name) in NAMES.into_iter().enumerate().take(count) {
            let attempt = || -> Result<_> {
                let (outputs, mut peer) =
                    (start(index, &compared)?.outputs()?, start(index, &self.graph.decision())?);
                peer.time(1)?;
                Ok((outputs, peer))
            };
            let Ok((outputs, peer)) =
                attempt().inspect_err(|cause| eprintln!("{name} cannot run this: {cause:?}"))
            else {
                peers.push(None);
                continue;
            };
            let ours = Vec::from_iter(
                results.fields().iter().flat_map(|field| column(&expected, field.columns())),
            );
            if let Some(difference) = first_difference(&ours, &outputs.concat()) {
                let place = format!("{compared:?} at {rows} rows");
                return Err(format!("Throng and {name} disagree on {place}: {difference}").into());
            }
            peers.push(Some(peer));
        }
        Ok(peers)
    }

    /// For each round, the microseconds of a call: f32, int16, the first `peers`, and the peak loop.
    pub(super) fn race(&self, rows: usize, rounds: u16, peers: usize) -> Result<Vec<Vec<f64>>> {
        let mut contenders: Vec<Box<dyn FnMut(usize) -> Result<f64>>> = Vec::new();
        for precision in [Precision::F32, Precision::Int16Conv] {
            let model = self.source.clone().precision(precision).compile()?;
            let mut policy = BarePolicy::new(model.clone(), model.spec(), rows)?;
            contenders.push(Box::new(move |calls| {
                Ok(time(|| (0..calls).for_each(|_| policy.run(|_| {}))))
            }));
        }
        for mut peer in self.peers(rows, peers)? {
            contenders.push(Box::new(move |calls| {
                peer.as_mut().map_or(Ok(f64::NAN), |peer| peer.time(calls))
            }));
        }
        contenders.push(Box::new(|calls| Ok(time(|| Kernel::best().spin(calls * SPIN_WORK)))));
        let mut round = || {
            let turn = |contender: &mut Box<dyn FnMut(usize) -> Result<f64>>| {
                // This first call also brings the contender's weights back into cache.
                let calls = ((TURN_MICROS / contender(1)?) as usize).max(1);
                Ok(contender(calls)? / calls as f64)
            };
            contenders.iter_mut().map(turn).collect()
        };
        (0..rounds).map(|_| round()).collect()
    }
}

fn first_difference(ours: &[f32], theirs: &[f32]) -> Option<String> {
    if ours.len() != theirs.len() {
        return Some(format!("{} values against {}", ours.len(), theirs.len()));
    }
    // Throng flushes a probability under e^-86.5 to zero, and so its logarithm is infinite.
    let is_flushed = |a: f32, b: f32| a == f32::NEG_INFINITY && b < -86.0;
    let is_near = |a: f32, b: f32| is_flushed(a, b) || (a - b).abs() <= 1e-3 * (1.0 + b.abs());
    let (ours, theirs) = ours.iter().zip(theirs).find(|&(&a, &b)| !is_near(a, b))?;
    Some(format!("{ours} against {theirs}"))
}
