//! Results as they are shown and stored: rows of text on stdout, and the same rows as CSV.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use throng_benches::Result;

/// Where results go, besides stdout.
pub(crate) struct Output {
    folder: Option<PathBuf>,
}

impl Output {
    pub(crate) fn new(folder: Option<PathBuf>) -> Result<Self> {
        if let Some(folder) = &folder {
            std::fs::create_dir_all(folder)
                .map_err(|cause| format!("cannot create {}: {cause}", folder.display()))?;
        }
        Ok(Self { folder })
    }

    pub(crate) fn path(&self, file: &str) -> Option<PathBuf> {
        self.folder.as_ref().map(|folder| folder.join(file))
    }

    /// Starts a table. Spaces after a heading widen its column.
    pub(crate) fn table(&self, name: &str, headings: &[&str]) -> Result<Table> {
        let open = |path: PathBuf| {
            csv::Writer::from_path(&path)
                .map_err(|cause| format!("cannot write {}: {cause}", path.display()))
        };
        let csv = self.path(&format!("{name}.csv")).map(open).transpose()?;
        let mut table =
            Table { widths: headings.iter().map(|heading| heading.chars().count()).collect(), csv };
        writeln!(std::io::stdout(), "\n{name}")?;
        table.row(headings.iter().map(|heading| heading.trim_end().into()))?;
        Ok(table)
    }
}

pub(crate) enum Cell {
    Text(String),
    Number(String),
}

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<usize> for Cell {
    fn from(count: usize) -> Self {
        Self::Number(count.to_string())
    }
}

/// Three significant digits, and never an exponent. NaN is an empty cell.
impl From<f64> for Cell {
    fn from(value: f64) -> Self {
        if value.is_nan() {
            return Self::Number(String::new());
        }
        let decimals = [100.0, 10.0, 1.0].iter().filter(|&&bound| value.abs() < bound).count();
        Self::Number(format!("{value:.decimals$}"))
    }
}

/// Each row is written at once, so that a run that is stopped loses nothing.
pub(crate) struct Table {
    widths: Vec<usize>,
    csv: Option<csv::Writer<File>>,
}

impl Table {
    pub(crate) fn row(&mut self, cells: impl IntoIterator<Item = Cell>) -> Result {
        let (mut line, mut record) = (String::new(), Vec::new());
        for (cell, &width) in cells.into_iter().zip(&self.widths) {
            line += &match &cell {
                Cell::Text(text) => format!("{text:<width$}  "),
                Cell::Number(number) => format!("{number:>width$}  "),
            };
            record.push(match cell {
                // A spreadsheet would run a file name such as `=1+1.onnx`.
                Cell::Text(text) if text.starts_with(['=', '+', '-', '@', '\t', '\r']) => {
                    format!("'{text}")
                }
                Cell::Text(text) | Cell::Number(text) => text,
            });
        }
        writeln!(std::io::stdout(), "{}", line.trim_end())?;
        if let Some(csv) = &mut self.csv {
            csv.write_record(record)?;
            csv.flush()?;
        }
        Ok(())
    }
}

/// A row of cells, from values of mixed types.
macro_rules! cells {
    ($($value:expr),* $(,)?) => { [$($crate::table::Cell::from($value)),*] };
}
pub(crate) use cells;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_text_in_csv() {
        let folder = tempfile::tempdir().unwrap();
        let output = Output::new(Some(folder.path().to_owned())).unwrap();
        let mut table = output.table("test", &["model   ", "time", "rows"]).unwrap();
        table.row(cells!["=1+1,\"x\".onnx", -12.345, 7]).unwrap();
        let text = std::fs::read_to_string(folder.path().join("test.csv")).unwrap();
        assert_eq!(text, "model,time,rows\n\"'=1+1,\"\"x\"\".onnx\",-12.3,7\n");
    }
}
