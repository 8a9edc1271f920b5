//! ONNX policies with random weights, so that the benchmarks need no files.

use crate::network::Network;
use throng::Model;
use throng::policies::LoadError;

/// The layer sizes of Unity's 3DBall policy.
pub const SMALL: &[usize] = &[8, 128, 128, 2];
/// The layer sizes of Unity's Walker policy.
pub const MEDIUM: &[usize] = &[243, 256, 256, 256, 39];
/// A thousand observations, and three layers of 512.
pub const WIDE: &[usize] = &[1000, 512, 512, 512, 10];

/// A file of dense swish layers of these sizes, input first, with normal noise on its actions.
pub fn onnx(sizes: &[usize], seed: u64) -> Vec<u8> {
    let (mut network, mut x) = Network::new(&sizes[..1], seed);
    for (layer, pair) in sizes.windows(2).enumerate() {
        if layer > 0 {
            x = network.activate(&x, "Swish");
        }
        x = network.dense(&x, pair[0], pair[1]);
    }
    let noise = network.apply("RandomNormalLike", &[&x]);
    let actions = network.apply("Add", &[&x, &noise]);
    network.finish(&actions, sizes[sizes.len() - 1])
}

/// The model of [`onnx`], named by its layer sizes.
///
/// # Errors
/// If the sizes are past a limit of the loader's.
pub fn model(sizes: &[usize], seed: u64) -> Result<Model, LoadError> {
    let name = sizes.iter().map(usize::to_string).collect::<Vec<_>>().join("-");
    Model::from_bytes(&name, onnx(sizes, seed))
}
