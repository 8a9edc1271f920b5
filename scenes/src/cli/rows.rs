//! The rows of `throng eval`, as a table, as CSV or as JSON lines.

use crate::{Error, Evaluation};
use serde_json::{Map, Value, json};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use throng::policies::text::one_line;

#[derive(Clone, Copy, clap::ValueEnum)]
pub(super) enum Format {
    Table,
    Csv,
    /// One object a line
    #[value(alias = "jsonl")]
    Json,
}

/// Each column's key, and its heading and width in the table, unless it is left out there.
const COLUMNS: [(&str, Option<(&str, usize)>); 14] = [
    ("model", None),
    ("model_hash", Some(("hash", 16))),
    ("seed", Some(("seed", 5))),
    ("episodes", Some(("episodes", 8))),
    ("mean_reward", Some(("mean", 9))),
    ("standard_error", Some(("std err", 7))),
    ("mean_group_reward", Some(("group", 7))),
    ("mean_length", Some(("length", 9))),
    ("ended", Some(("ended", 7))),
    ("interrupted", Some(("interrupted", 11))),
    ("wins", Some(("wins", 7))),
    ("faults", Some(("faults", 6))),
    ("action_checksum", None),
    ("error", None),
];

/// One model on one seed. It has every column; those that are unknown are null.
pub(super) struct Row(Map<String, Value>);

impl Row {
    pub(super) fn new(model: &Path, seed: u64, outcome: Result<Evaluation, Error>) -> Self {
        let run = json!({ "model": model.to_string_lossy(), "seed": seed });
        let found =
            outcome.map_or_else(|error| json!({ "error": error.to_string() }), |it| json!(it));
        let cell = |key| [&run, &found, &found["score"]].into_iter().find_map(|part| part.get(key));
        Self(COLUMNS.iter().map(|&(key, _)| (key.into(), cell(key).cloned().into())).collect())
    }

    fn model(&self) -> &str {
        self.0["model"].as_str().unwrap_or_default()
    }

    /// Why the run failed, with the model's name.
    pub(super) fn failure(&self) -> Option<String> {
        let (model, cause) = (self.model(), self.0["error"].as_str()?);
        Some(one_line(&if cause.contains(model) {
            cause.into()
        } else {
            format!("{model}: {cause}")
        }))
    }
}

fn csv_cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        // A spreadsheet would run such text as a formula.
        Value::String(text) if text.starts_with(['=', '+', '-', '@', '\t', '\r']) => {
            format!("'{text}")
        }
        Value::String(text) => text.clone(),
        number => number.to_string(),
    }
}

fn csv_line(cells: impl IntoIterator<Item: AsRef<[u8]>>) -> io::Result<Vec<u8>> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(cells)?;
    writer.into_inner().map_err(csv::IntoInnerError::into_error)
}

fn table_cell(value: &Value) -> String {
    match value {
        Value::Null => "-".into(),
        Value::String(text) => text.clone(),
        Value::Number(number) if number.is_f64() => {
            format!("{:.3}", number.as_f64().unwrap_or_default())
        }
        number => number.to_string(),
    }
}

/// Prints each row as soon as it is given.
pub(super) struct Rows {
    format: Format,
    model_width: usize,
    out: io::Stdout,
}

impl Rows {
    pub(super) fn start(format: Format, models: &[PathBuf]) -> io::Result<Self> {
        let widths = models.iter().map(|model| model.to_string_lossy().chars().count());
        let model_width = widths.fold("model".len(), usize::max).min(u16::MAX.into());
        let mut rows = Self { format, model_width, out: io::stdout() };
        match format {
            Format::Table => rows.table_line("model", |_, heading| heading.to_owned(), "")?,
            Format::Csv => rows.out.write_all(&csv_line(COLUMNS.map(|column| column.0))?)?,
            Format::Json => {}
        }
        Ok(rows)
    }

    pub(super) fn print(&mut self, row: &Row) -> io::Result<()> {
        match self.format {
            Format::Table => {
                let note = if row.0["error"].is_null() { "" } else { "  failed" };
                self.table_line(&one_line(row.model()), |key, _| table_cell(&row.0[key]), note)
            }
            Format::Csv => self.out.write_all(&csv_line(row.0.values().map(csv_cell))?),
            Format::Json => writeln!(self.out, "{}", json!(row.0)),
        }?;
        self.out.flush()
    }

    fn table_line(
        &mut self,
        model: &str,
        cell: impl Fn(&str, &str) -> String,
        note: &str,
    ) -> io::Result<()> {
        let cells = COLUMNS.iter().filter_map(|&(key, shown)| {
            shown.map(|(heading, width)| format!("  {:>width$}", cell(key, heading)))
        });
        writeln!(self.out, "{model:<0$}{1}{note}", self.model_width, cells.collect::<String>())
    }
}
