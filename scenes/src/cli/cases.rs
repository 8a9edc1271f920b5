//! Reference cases: `{"inputs": {name: rows}, "outputs": {name: rows}}`, each row one agent's tensor.

use crate::Error;
use serde_json::{Map, Value};
use std::path::Path;
use throng::policies::{Layout, text};

const MAX_BYTES: u64 = 1 << 30;

/// Each tensor's name and rows.
pub(super) type Tensors = Vec<(String, Vec<Vec<f32>>)>;

pub(super) struct Cases {
    file: String,
    inputs: Tensors,
    pub(super) outputs: Tensors,
}

/// Appends the numbers of a row, which may be nested as its tensor is.
fn flatten(value: &Value, row: &mut Vec<f32>) -> Result<(), String> {
    let number = match value {
        Value::Array(items) => return items.iter().try_for_each(|item| flatten(item, row)),
        Value::Number(number) => number.as_f64().map(|number| number as f32),
        Value::Bool(truth) => Some(f32::from(*truth)),
        // JSON has no numbers for these.
        Value::String(text) => text.parse().ok().filter(|number: &f32| !number.is_finite()),
        _ => None,
    };
    row.push(number.ok_or_else(|| format!("{value} is not a number"))?);
    Ok(())
}

/// Python's `json` writes `NaN` and `-Infinity` bare, as it must for masked logits. This quotes them.
fn quote_non_finite(json: &str) -> String {
    let (mut quoted, mut rest) = (String::with_capacity(json.len()), json);
    let (mut is_in_string, mut is_escaped) = (false, false);
    while let Some(letter) = rest.chars().next() {
        let words = ["NaN", "Infinity", "-Infinity"];
        if !is_in_string && let Some(word) = words.into_iter().find(|word| rest.starts_with(word)) {
            quoted.extend(["\"", word, "\""]);
            rest = &rest[word.len()..];
            continue;
        }
        is_in_string ^= letter == '"' && !is_escaped;
        is_escaped = letter == '\\' && !is_escaped;
        quoted.push(letter);
        rest = &rest[letter.len_utf8()..];
    }
    quoted
}

fn tensors(section: Option<&Value>, key: &str) -> Result<Tensors, String> {
    let empty = Map::new();
    let section = section
        .map_or(Some(&empty), Value::as_object)
        .ok_or(format!("`{key}` must map tensor names to lists of rows"))?;
    let tensor = |(name, rows): (&String, &Value)| {
        let rows = rows.as_array().ok_or(format!("`{name}` must be a list of rows"))?;
        let row = |(index, values)| {
            let mut row = Vec::new();
            flatten(values, &mut row)
                .map(|()| row)
                .map_err(|cause| format!("in row {index} of `{name}`, {cause}"))
        };
        Ok((name.clone(), rows.iter().enumerate().map(row).collect::<Result<_, String>>()?))
    };
    section.iter().map(tensor).collect()
}

impl Cases {
    pub(super) fn read(path: &Path) -> Result<Self, Error> {
        let file = path.display().to_string();
        let read = || {
            let bytes = text::read_limited(path, MAX_BYTES)
                .map_err(|cause| format!("cannot read it: {cause}"))?;
            let json: Value = serde_json::from_str(&quote_non_finite(&text::decode(&bytes)?))
                .map_err(|cause| format!("it is not valid JSON: {cause}"))?;
            let inputs = json.get("inputs").ok_or("it has no `inputs`")?;
            Ok::<_, String>((
                tensors(Some(inputs), "inputs")?,
                tensors(json.get("outputs"), "outputs")?,
            ))
        };
        let (inputs, outputs) = read().map_err(|cause| Error::Input(format!("{file}: {cause}")))?;
        Ok(Self { file, inputs, outputs })
    }

    pub(super) fn error(&self, cause: impl std::fmt::Display) -> Error {
        Error::Input(format!("{}: {cause}", self.file))
    }

    /// The number of rows. A graph with no inputs has as many as its outputs do.
    pub(super) fn rows(&self) -> usize {
        self.inputs.iter().chain(&self.outputs).next().map_or(1, |(_, rows)| rows.len())
    }

    /// The inputs as one batch of `layout`'s rows.
    pub(super) fn batch(&self, layout: &Layout) -> Result<Vec<f32>, Error> {
        if let Some((name, _)) = self.inputs.iter().find(|(name, _)| layout.field(name).is_none()) {
            return Err(self.error(text::unknown(
                "input",
                name,
                layout.fields().iter().map(|field| field.name()),
            )));
        }
        let mut columns = Vec::new();
        for field in layout.fields() {
            let (name, shape) = (field.name(), field.shape());
            let given = self.inputs.iter().find(|(given, _)| given == name);
            let (_, rows) = given.ok_or_else(|| {
                self.error(format_args!("it lacks the model's input `{name}` {shape}"))
            })?;
            if rows.len() != self.rows() {
                return Err(self.error(format_args!(
                    "`{name}` has {} rows, but `{}` has {}",
                    rows.len(),
                    self.inputs[0].0,
                    self.rows()
                )));
            }
            if let Some(index) = rows.iter().position(|row| row.len() != shape.width()) {
                let (found, width) = (rows[index].len(), shape.width());
                return Err(self.error(format_args!("row {index} of `{name}` has {found} values, but the model takes {shape}, which is {width}")));
            }
            columns.push(rows);
        }
        Ok((0..self.rows())
            .flat_map(|row| columns.iter().flat_map(move |rows| &rows[row]))
            .copied()
            .collect())
    }
}
