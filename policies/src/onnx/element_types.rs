//! The integer types of quantised tensors. The graph computes in floats, so it does not keep them.

use super::Document;
use std::ops::RangeInclusive;

pub(crate) const UINT8: i64 = 2;
pub(super) const UINT4: i64 = 21;
pub(super) const INT4: i64 = 22;

/// The values of an element type that a quantised tensor may have.
pub(crate) fn quantized_range(element_type: i64) -> Option<RangeInclusive<f32>> {
    match element_type {
        UINT8 => Some(0.0..=255.0),
        3 => Some(-128.0..=127.0),
        4 => Some(0.0..=65_535.0),
        5 => Some(-32_768.0..=32_767.0),
        UINT4 => Some(0.0..=15.0),
        INT4 => Some(-8.0..=7.0),
        _ => None,
    }
}

/// The element type of a zero point, which is stored, computed by DynamicQuantizeLinear, or a
/// reshaped copy of one of those.
pub(crate) fn zero_point_type<'a>(document: &'a Document, mut name: &'a str) -> Option<i64> {
    // The bound ends a cycle.
    for _ in 0..=document.nodes.len() {
        if let Some(tensor) = document.weights.get(name) {
            return Some(tensor.element_type);
        }
        if let Some(input) = document.input(name) {
            return Some(input.element_type);
        }
        let node = document.producer(name)?;
        match node.operator.as_str() {
            "Constant" | "ConstantOfShape" => {
                return Some(node.attributes.get("value")?.tensor().ok()?.element_type);
            }
            "Cast" => return node.attributes.get("to")?.int().ok(),
            "DynamicQuantizeLinear" => return Some(UINT8),
            "Identity" | "Reshape" | "Squeeze" | "Unsqueeze" | "Expand" => {
                name = node.inputs.first()?;
            }
            _ => return None,
        }
    }
    None
}

/// Gives each of `count` 4-bit integers a byte of its own. The low half of a byte comes first.
pub(super) fn unpack_nibbles(packed: &[u8], count: usize, is_signed: bool) -> Vec<u8> {
    let widen = |high_half: u8| match is_signed {
        true => (high_half.cast_signed() >> 4).cast_unsigned(),
        false => high_half >> 4,
    };
    packed.iter().flat_map(|&byte| [widen(byte << 4), widen(byte)]).take(count).collect()
}
