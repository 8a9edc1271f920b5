//! Load time and peak memory against the size of the file.

use crate::ALLOCATOR;
use crate::measure::{median, time};
use crate::table::{Output, cells};
use throng::Model;
use throng_benches::{Result, synthetic};

pub(crate) fn run(output: &Output) -> Result {
    let headings =
        ["parameters", "file bytes", "median ms", "ns a parameter", "peak / file", "kept / file"];
    let (mut table, folder) = (output.table("loading", &headings)?, tempfile::tempdir()?);
    for width in [500, 1581] {
        let (sizes, path) =
            ([width, width, width, width, width, 2], folder.path().join("policy.onnx"));
        std::fs::write(&path, synthetic::onnx(&sizes, 0))?;
        let file = std::fs::metadata(&path)?.len() as usize;
        let parameters: usize = sizes.windows(2).map(|pair| (pair[0] + 1) * pair[1]).sum();
        let before = ALLOCATOR.live_bytes();
        let (model, peak) = ALLOCATOR.peak_bytes_in(|| Model::load(&path));
        let kept = ALLOCATOR.live_bytes() - before;
        model?;
        let micros = median((0..11).map(|_| time(|| Model::load(&path))));
        let [peak, kept] = [peak, kept].map(|bytes| bytes as f64 / file as f64);
        table.row(cells![
            parameters,
            file,
            micros / 1000.0,
            1000.0 * micros / parameters as f64,
            peak,
            kept
        ])?;
    }
    Ok(())
}
