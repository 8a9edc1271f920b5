//! Scaled dot-product attention, as matrix products and a softmax.

use super::call::{Call, size};
use super::elementwise::select;
use crate::error::{Result, ensure};
use crate::graph::{Graph, Kind, Value};
use crate::kernels::{binary::Binary, rowwise::LineFunction, unary::Unary};

/// An input as `[batch, heads, length, width]`.
fn by_head(call: &mut Call, position: usize, head_count: &str) -> Result<Value> {
    let x = call.input(position)?;
    ensure!(matches!(x.rank(), 3 | 4) && x.len() > 0, Invalid, "{:?} has no heads", x.shape);
    let [batch, length, width] = x.shape[..] else { return Ok(x) };
    let heads = size(call.int(head_count, 0)?)?;
    ensure!(heads > 0, Invalid, "`{head_count}` is missing");
    call.graph.swap_axes(&x.reshaped([batch, length, heads, width / heads])?, 1, 2)
}

/// Repeats each head of the keys or values for every query head that shares it.
fn share(graph: &mut Graph, x: &Value, heads: usize) -> Result<Value> {
    let own = x.shape[1];
    ensure!(heads.is_multiple_of(own), Invalid, "{heads} query heads cannot share {own} others");
    let shape = vec![x.shape[0], heads, x.shape[2], x.shape[3]];
    graph.select(x, shape, 0.0, |axis, index| {
        Some(if axis == 1 { index / (heads / own) } else { index })
    })
}

/// What to add to the scores of `queries` by `keys`, if anything.
fn bias(call: &mut Call, queries: usize, keys: usize, past: usize) -> Result<Option<Value>> {
    let (zero, blocked) = (call.graph.scalar(0.0)?, call.graph.scalar(f32::NEG_INFINITY)?);
    let mut parts = Vec::new();
    if let Some(mut mask) = call.optional(3) {
        if mask.kind == Kind::Bool {
            mask = select(call.graph, &mask, &zero, &blocked)?;
        }
        let mut pads = vec![(0, 0); mask.rank()];
        if let Some((pad, &given)) = pads.last_mut().zip(mask.shape.last()) {
            // From opset 24, keys beyond the end of the mask are blocked.
            pad.1 = if call.opset >= 24 { keys.saturating_sub(given) } else { 0 };
        }
        parts.push(call.graph.pad(&mask, &pads, f32::NEG_INFINITY)?);
    }
    let ahead = if call.flag("is_causal", false)? { 0 } else { call.int("right_window_size", -1)? };
    for (reach, sign) in [(ahead, 1.0), (call.int("left_window_size", -1)?, -1.0)] {
        if reach >= 0 {
            let graph = &mut *call.graph;
            let diagonals = graph.diagonals(queries, keys)?;
            let distance = graph.binary_scalar(&diagonals, Binary::Mul, sign)?;
            let limit = reach as f32 + sign * past as f32;
            let is_seen = graph.binary_scalar(&distance, Binary::LessOrEqual, limit)?;
            parts.push(select(graph, &is_seen, &zero, &blocked)?);
        }
    }
    let Some(first) = parts.pop() else { return Ok(None) };
    parts.iter().try_fold(first, |sum, part| call.graph.binary(&sum, Binary::Add, part)).map(Some)
}

pub(super) fn attention(call: &mut Call) -> Result<Value> {
    ensure!(call.optional(6).is_none(), Unsupported, "`nonpad_kv_seqlen` is not supported");
    let queries = by_head(call, 0, "q_num_heads")?;
    let (heads, length, width) = (queries.shape[1], queries.shape[2], queries.shape[3]);
    let (mut shared, mut past) = (Vec::new(), 0);
    for position in [1, 2] {
        let mut all = by_head(call, position, "kv_num_heads")?;
        if let Some(earlier) = call.optional(position + 3) {
            ensure!(earlier.rank() == 4, Invalid, "{:?} has no heads", earlier.shape);
            past = earlier.shape[2];
            all = call.graph.concat(&[earlier, all], 2)?;
        }
        shared.push(share(call.graph, &all, heads)?);
        call.later_outputs.push(all);
    }
    let keys = shared[0].shape[2];
    let bias = bias(call, length, keys, past)?;
    let (scale, cap) =
        (call.float("scale", 1.0 / (width as f32).sqrt())?, call.float("softcap", 0.0)?);
    let shown = call.int("qk_matmul_output_mode", 0)?;

    let graph = &mut *call.graph;
    let transposed = graph.swap_axes(&shared[0], 2, 3)?;
    let products = graph.matmul(&queries, &transposed)?;
    let scores = graph.binary_scalar(&products, Binary::Mul, scale)?;
    let mut capped = scores.clone();
    if cap != 0.0 {
        capped = graph.binary_scalar(&capped, Binary::Div, cap)?;
        capped = graph.unary(&capped, Unary::Tanh)?;
        capped = graph.binary_scalar(&capped, Binary::Mul, cap)?;
    }
    let biased =
        bias.iter().try_fold(capped.clone(), |x, bias| graph.binary(&x, Binary::Add, bias))?;
    ensure!(biased.shape == scores.shape, Invalid, "its mask does not fit {:?}", scores.shape);
    let mut weights = graph.lines(&biased, LineFunction::Softmax, keys)?;
    if let Some(bias) = bias {
        // A query that may see no key gives zeros.
        let last = Vec::from_iter((1..=bias.rank()).map(|axis| axis == bias.rank()));
        let best = graph.reduce(&bias, Binary::Max, &last)?;
        let is_blind = graph.binary_scalar(&best, Binary::Equal, f32::NEG_INFINITY)?;
        weights = graph.binary(&weights, Binary::Drop, &is_blind)?;
    }
    let result = graph.matmul(&weights, &shared[1])?;
    call.later_outputs.extend([scores, capped, biased, weights].into_iter().nth(shown as usize));
    if call.input(0)?.rank() == 4 {
        return Ok(result);
    }
    let joined = [result.shape[0], length, heads * result.shape[3]];
    call.graph.swap_axes(&result, 1, 2)?.reshaped(joined)
}
