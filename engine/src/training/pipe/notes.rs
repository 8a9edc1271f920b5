//! The rare parts of a message, as JSON: specs and statistics out, and parameters in.

use super::{Columns, invalid};
use crate::Timing;
use crate::training::{Exchange, Parameter, Rows};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use std::io::{self, BufRead};
use throng_policies::{LayoutRecord, Spec};

#[derive(Default)]
pub(super) struct Notes {
    /// The behaviours as Python knows them, once it does.
    told: Option<Vec<(String, Spec, Timing)>>,
    text: Vec<u8>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Request {
    parameters: Vec<Setting>,
}

#[derive(Deserialize)]
struct Setting {
    name: String,
    seed: u64,
    value: Distribution,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Distribution {
    Uniform(f32, f32),
    Gaussian(f32, f32),
}

impl Notes {
    /// It is empty, and allocates nothing, if there is no news. The statistics' values, of which
    /// there may be one for each agent, go into a last column.
    pub(super) fn write(
        &mut self,
        exchange: &mut Exchange,
        columns: &mut Columns,
    ) -> io::Result<&[u8]> {
        let mut notes = Map::new();
        if !self.is_up_to_date(exchange) {
            notes.insert("behaviors".into(), exchange.behaviors().map(describe).collect());
            let kept = |rows: Rows| (rows.name().to_owned(), rows.spec().clone(), rows.timing());
            self.told = Some(exchange.behaviors().map(kept).collect());
        }
        if !exchange.statistics().is_empty() {
            let mut sorted: Vec<_> = exchange.statistics().iter().collect();
            sorted.sort_by_key(|it| &it.name);
            let runs = sorted.chunk_by(|one, next| one.name == next.name);
            let counts = runs.map(|run| json!([run[0].name, run.len()]));
            notes.insert("statistics".into(), counts.collect());
            columns.append_floats(sorted.iter().map(|it| it.value));
        }
        self.text.clear();
        if !notes.is_empty() {
            serde_json::to_writer(&mut self.text, &notes)?;
        }
        Ok(&self.text)
    }

    fn is_up_to_date(&self, exchange: &mut Exchange) -> bool {
        self.told.as_ref().is_some_and(|told| {
            let now = exchange.behaviors().map(|rows| (rows.name(), rows.spec(), rows.timing()));
            now.eq(told.iter().map(|(name, spec, timing)| (name.as_str(), spec, *timing)))
        })
    }

    pub(super) fn read(
        &mut self,
        input: &mut dyn BufRead,
        bytes: usize,
        exchange: &mut Exchange,
    ) -> io::Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        self.text.resize(bytes, 0);
        input.read_exact(&mut self.text)?;
        let request: Request = serde_json::from_slice(&self.text).map_err(invalid)?;
        for Setting { name, seed, value } in request.parameters {
            let parameter = match value {
                Distribution::Uniform(low, high) if low == high => Parameter::Constant(low),
                Distribution::Uniform(low, high) => Parameter::Uniform([low..high; 1].into()),
                Distribution::Gaussian(mean, deviation) => Parameter::Gaussian { mean, deviation },
            };
            exchange.parameters().set(&name, parameter, seed).map_err(invalid)?;
        }
        Ok(())
    }
}

fn describe(rows: Rows) -> Value {
    let (fields, actions) = (rows.spec().observations().fields(), rows.spec().actions());
    let fields: Value = fields.iter().map(|it| json!([it.name(), it.shape().dims()])).collect();
    let mut behavior = json!({
        "branches": actions.branches(),
        "continuous": actions.continuous(),
        "fields": fields,
        "latency": rows.timing().latency.ticks(),
        "name": rows.name(),
        "period": rows.timing().period,
    });
    if let Some(layout) = LayoutRecord::if_described(rows.spec()) {
        behavior["layout"] = layout.to_ron().into();
    }
    behavior
}
