//! The sizes past which a model is refused. `docs/models.md` lists them for users.

use crate::error::{Result, ensure};

/// Bytes in a model file, and in its external weights.
pub(crate) const FILE_BYTES: u64 = 1 << 30;
/// Nodes, weights, inputs or outputs in a graph.
pub(crate) const GRAPH_ITEMS: usize = 20_000;
/// Names and attributes in a graph, once its functions are inlined.
pub(crate) const GRAPH_NAMES: usize = 400_000;
/// Bytes in those names, and in the attributes that inlining copies.
pub(crate) const GRAPH_BYTES: usize = 1 << 26;
/// Functions and branches inside one another.
pub(crate) const NESTING: usize = 16;
/// Inputs of a model that are not weights, and entries in one list of a manifest.
pub(crate) const ROLES: usize = 1024;
/// Inputs, outputs or attributes of one node.
pub(crate) const NODE_ITEMS: usize = 4096;
/// Operations after lowering, in which a recurrent layer is unrolled.
pub(crate) const OPERATIONS: usize = 50_000;
/// Dimensions of a tensor.
pub(crate) const RANK: usize = 8;
/// Values in a tensor that is computed for each agent. Up to here, floats count exactly.
pub(crate) const ACTIVATION_VALUES: usize = 1 << 24;
/// Values in an output that holds actions, and choices in one branch.
pub(crate) const ACTION_VALUES: usize = 1 << 20;
/// Values in a stored tensor.
pub(crate) const WEIGHT_VALUES: usize = 1 << 28;
/// Values that loading may create, on top of [`LOAD_VALUES_PER_BYTE`].
pub(crate) const LOAD_VALUES: usize = 1 << 25;
/// Values that loading may create for each byte of the model's files.
pub(crate) const LOAD_VALUES_PER_BYTE: usize = 4;
/// Multiply-adds spent on constants while loading.
pub(crate) const LOAD_WORK: u64 = 1 << 32;
/// Inputs, or outputs, of a graph whose structure is read to find their roles.
pub(crate) const SURVEYED_TENSORS: usize = 64;
/// Multiply-adds spent on trying what the inputs of such a graph do.
pub(crate) const TRIAL_WORK: u64 = 1 << 35;
/// Multiply-adds in one decision.
pub(crate) const DECISION_WORK: u64 = 1 << 33;
/// Scratch values for one agent.
pub(crate) const SCRATCH_VALUES: usize = 1 << 26;

/// The number of values in a shape, if it is within `limit`.
pub(crate) fn element_count(shape: &[usize], limit: usize) -> Result<usize> {
    let rank = shape.len();
    ensure!(rank <= RANK, TooLarge, "a tensor has {rank} dimensions; the limit is {RANK}");
    // Empty axes count as 1 here, so that no product of any dimensions can overflow later.
    let span = shape.iter().fold(1_usize, |span, &dim| span.saturating_mul(dim.max(1)));
    ensure!(
        span <= limit,
        TooLarge,
        "a tensor of shape {shape:?} is past the limit of {limit} values"
    );
    Ok(shape.iter().product())
}
