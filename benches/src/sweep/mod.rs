//! Generated policies with the kinds and shapes of layer that real ones have.

mod images;
mod sequences;
mod vectors;

/// The actions of each policy that does not say otherwise.
const ACTIONS: usize = 4;

/// Each policy's name and ONNX file.
pub fn policies() -> Vec<(&'static str, Vec<u8>)> {
    [vectors::policies(), images::policies(), sequences::policies()].concat()
}
