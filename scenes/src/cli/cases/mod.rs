//! Reference cases: `{"inputs": {name: rows}, "outputs": {name: rows}}`, each row one agent's tensor.

mod json_text;
mod parse;
mod tensor;

use crate::{Error, memory};
use json_text::JsonText;
use std::io::{self, BufReader};
use std::path::Path;
use tensor::Tensor;
use throng::policies::{Layout, text};

/// Each tensor's name and rows.
type Tensors = Vec<(String, Tensor)>;

pub(super) struct Cases {
    file: String,
    inputs: Tensors,
    pub(super) outputs: Tensors,
}

/// The inputs and the outputs.
fn read_tensors(path: &Path) -> Result<(Tensors, Tensors), String> {
    let mut json = JsonText::open(path).map_err(|cause| cause.to_string())?;
    match parse::parse(BufReader::new(&mut json)) {
        Ok(tensors) => tensors,
        Err(cause) if cause.is_io() => Err(io::Error::from(cause).to_string()),
        Err(cause) => {
            // If the file is not text at all, that says more.
            io::copy(&mut json, &mut io::sink()).map_err(|cause| cause.to_string())?;
            Err(format!("it is not valid JSON: {cause}"))
        }
    }
}

impl Cases {
    pub(super) fn read(path: &Path) -> Result<Self, Error> {
        let file = path.display().to_string();
        let (inputs, outputs) =
            read_tensors(path).map_err(|cause| Error::Input(format!("{file}: {cause}")))?;
        Ok(Self { file, inputs, outputs })
    }

    pub(super) fn error(&self, cause: impl std::fmt::Display) -> Error {
        Error::Input(format!("{}: {cause}", self.file))
    }

    /// The number of rows. A graph with no inputs has as many as its outputs do.
    pub(super) fn rows(&self) -> usize {
        self.inputs.iter().chain(&self.outputs).next().map_or(1, |(_, tensor)| tensor.rows().len())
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
        let mut tensors = Vec::new();
        for field in layout.fields() {
            let (name, shape) = (field.name(), field.shape());
            let given = self.inputs.iter().find(|(given, _)| given == name);
            let (_, tensor) = given.ok_or_else(|| {
                self.error(format_args!("it lacks the model's input `{name}` {shape}"))
            })?;
            if tensor.rows().len() != self.rows() {
                return Err(self.error(format_args!(
                    "`{name}` has {} rows, but `{}` has {}",
                    tensor.rows().len(),
                    self.inputs[0].0,
                    self.rows()
                )));
            }
            if let Some(index) = tensor.rows().position(|row| row.len() != shape.width()) {
                let (found, width) = (tensor.row(index).len(), shape.width());
                return Err(self.error(format_args!("row {index} of `{name}` has {found} values, but the model takes {shape}, which is {width}")));
            }
            tensors.push(tensor);
        }
        let values = self.rows() * layout.width();
        memory::check(values * size_of::<f32>(), format_args!("the inputs of {}", self.file))?;
        let mut batch = Vec::with_capacity(values);
        for row in 0..self.rows() {
            for tensor in &tensors {
                batch.extend_from_slice(tensor.row(row));
            }
        }
        Ok(batch)
    }
}
