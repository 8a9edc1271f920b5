//! Looks for any kind or shape of layer on which ONNX Runtime is ahead.

use super::Arguments;
use super::contest::Contest;
use crate::measure::median;
use crate::table::{Output, cells};
use throng_benches::{Result, sweep};

pub(crate) fn run(arguments: &Arguments, output: &Output) -> Result {
    let environment = &arguments.environment()?;
    let mut files = arguments.files()?;
    if files.is_empty() {
        files.extend(sweep::policies().into_iter().map(|(name, bytes)| (name.to_owned(), bytes)));
    }
    let model = "model                         ";
    let headings =
        [model, "rows", "f32 µs ", "int16 µs", "ONNX Runtime µs", "f32 lead", "int16 lead"];
    let mut table = output.table("sweep", &headings)?;
    let mut leads = Vec::new();
    for (name, bytes) in files {
        let contest = Contest::new(environment, &name, bytes)?;
        for rows in arguments.rows.iter().map(|&rows| usize::from(rows)) {
            let rounds = contest.race(rows, arguments.rounds, 1)?;
            let [f32, int16, peer] =
                [0, 1, 2].map(|who| median(rounds.iter().map(|round| round[who])));
            let [f32_lead, int16_lead] =
                [0, 1].map(|ours| median(rounds.iter().map(|round| round[2] / round[ours])));
            table.row(cells![&*name, rows, f32, int16, peer, f32_lead, int16_lead])?;
            if f32_lead.is_finite() {
                leads.push((name.clone(), rows, f32_lead));
            }
        }
    }

    let mut table = output.table("sweep-behind", &[model, "rows", "f32 lead"])?;
    let behind = Vec::from_iter(leads.iter().filter(|(.., lead)| *lead < 1.0));
    for (name, rows, lead) in &behind {
        table.row(cells![&**name, *rows, *lead])?;
    }
    let mut table = output.table("sweep-summary", &["cells", "behind", "geometric mean"])?;
    let mean_logarithm = leads.iter().map(|(.., lead)| lead.ln()).sum::<f64>() / leads.len() as f64;
    table.row(cells![leads.len(), behind.len(), mean_logarithm.exp()])
}
