//! Operators that change an image's resolution.

use super::call::{Call, resolve_axes, size};
use crate::error::{Result, ensure, error};
use crate::graph::{Graph, Kind, Value};
use crate::kernels::binary::Binary;
use crate::limits;

/// One axis before and after resizing.
#[derive(Clone, Copy)]
struct Stretch {
    old: f64,
    new: f64,
    scale: f64,
}

/// Where an output index lies in the input.
fn locator(mode: &str) -> Result<fn(f64, Stretch) -> f64> {
    fn half_pixel(index: f64, axis: Stretch) -> f64 {
        (index + 0.5) / axis.scale - 0.5
    }
    Ok(match mode {
        "asymmetric" => |index, axis| index / axis.scale,
        "half_pixel" => half_pixel,
        "pytorch_half_pixel" => {
            |index, axis| if axis.new > 1.0 { half_pixel(index, axis) } else { 0.0 }
        }
        "half_pixel_symmetric" => {
            |index, axis| half_pixel(index, axis) + (axis.old - axis.new / axis.scale) / 2.0
        }
        "align_corners" => |index, axis| index * (axis.old - 1.0) / (axis.new - 1.0).max(1.0),
        other => return Err(error!(Unsupported, "the resizing mode `{other}` is not supported")),
    })
}

/// How to get from a place between pixels to one pixel, or `None` to blend the two around it.
fn rounding(call: &Call) -> Result<Option<fn(f64) -> f64>> {
    let default = if call.opset < 11 { "floor" } else { "round_prefer_floor" };
    let (mode, nearest) = (call.text("mode", "nearest")?, call.text("nearest_mode", default)?);
    Ok(Some(match if mode == "nearest" { nearest.as_str() } else { mode.as_str() } {
        "linear" => return Ok(None),
        "floor" => libm::floor,
        "ceil" => libm::ceil,
        "round_prefer_floor" => |place| libm::ceil(place - 0.5),
        "round_prefer_ceil" => |place| libm::floor(place + 0.5),
        other => return Err(error!(Unsupported, "the resizing mode `{other}` is not supported")),
    }))
}

fn stretches(call: &mut Call, x: &Value) -> Result<Vec<(usize, Stretch)>> {
    let axes = call.ints("axes")?.unwrap_or_else(|| (0..x.rank() as i64).collect());
    let axes = resolve_axes(&axes, x.rank())?;
    let sizes = call.known(3)?.filter(|sizes| !sizes.is_empty());
    let is_sized = sizes.is_some();
    let given = sizes.or(call.known(if call.opset < 11 { 1 } else { 2 })?).unwrap_or_default();
    ensure!(given.len() == axes.len(), Invalid, "it needs {} scales or sizes", axes.len());
    let stretch = |(axis, given): (usize, f32)| {
        let old = x.shape[axis] as f64;
        let new = size(if is_sized { given } else { given * old as f32 } as i64)? as f64;
        Ok((axis, Stretch { old, new, scale: if is_sized { new / old } else { given.into() } }))
    };
    axes.into_iter().zip(given).map(stretch).collect()
}

fn sample(
    graph: &mut Graph,
    x: &Value,
    axis: usize,
    places: &[f64],
    round: fn(f64) -> f64,
) -> Result<Value> {
    let mut shape = x.shape.clone();
    shape[axis] = places.len();
    graph.select(x, shape, 0.0, |along, index| {
        Some(if along == axis { round(places[index]) as usize } else { index })
    })
}

pub(super) fn resize(call: &mut Call) -> Result<Value> {
    let mut x = call.input(0)?;
    ensure!(x.len() > 0, Unsupported, "an input is an empty tensor");
    ensure!(!call.flag("antialias", false)?, Unsupported, "`antialias` is not supported");
    let is_stretched = call.text("keep_aspect_ratio_policy", "stretch")? == "stretch";
    ensure!(is_stretched, Unsupported, "`keep_aspect_ratio_policy` is not supported");
    let default = if call.opset < 11 { "asymmetric" } else { "half_pixel" };
    let locate = locator(&call.text("coordinate_transformation_mode", default)?)?;
    let rounding = rounding(call)?;
    for (axis, stretch) in stretches(call, &x)?.into_iter().filter(|(_, axis)| axis.scale != 1.0) {
        let graph = &mut *call.graph;
        let count = limits::element_count(&[stretch.new as usize], limits::ACTIVATION_VALUES)?;
        graph.budget.charge(3 * count)?;
        let place = |index| locate(index as f64, stretch).clamp(0.0, stretch.old - 1.0);
        let places = Vec::from_iter((0..count).map(place));
        let below = sample(graph, &x, axis, &places, rounding.unwrap_or(libm::floor))?;
        if rounding.is_some() {
            x = below;
            continue;
        }
        let above = sample(graph, &x, axis, &places, libm::ceil)?;
        let shares = Vec::from_iter(places.iter().map(|&place| (place % 1.0) as f32));
        let shape = [vec![count], vec![1; x.rank() - 1 - axis]].concat();
        let shares = graph.constant(shares.into(), shape, Kind::Float)?;
        let rise = graph.binary(&above, Binary::Sub, &below)?;
        let part = graph.binary(&rise, Binary::Mul, &shares)?;
        x = graph.binary(&part, Binary::Add, &below)?;
    }
    Ok(x)
}

/// The input's four dimensions, the block size, and whether the channel is the outermost part of
/// the depth.
fn blocks(call: &Call, x: &Value) -> Result<([usize; 4], usize, bool)> {
    let block = size(call.int("blocksize", 0)?)?;
    let shape = x.shape[..].try_into().ok().filter(|_| (1..=4096).contains(&block));
    let misfit = || error!(Invalid, "blocks of {block} do not fit {:?}", x.shape);
    Ok((shape.ok_or_else(misfit)?, block, call.text("mode", "DCR")? == "CRD"))
}

pub(super) fn depth_to_space(call: &mut Call) -> Result<Value> {
    let x = call.input(0)?;
    let ([images, depth, height, width], block, channel_first) = blocks(call, &x)?;
    let channels = depth / (block * block);
    let (shape, order) = match channel_first {
        true => ([images, channels, block, block, height, width], [0, 1, 4, 2, 5, 3]),
        false => ([images, block, block, channels, height, width], [0, 3, 4, 1, 5, 2]),
    };
    let moved = call.graph.transpose(&x.reshaped(shape)?, &order)?;
    moved.reshaped([images, channels, height * block, width * block])
}

pub(super) fn space_to_depth(call: &mut Call) -> Result<Value> {
    let x = call.input(0)?;
    let ([images, channels, height, width], block, channel_first) = blocks(call, &x)?;
    let (height, width) = (height / block, width / block);
    let order = if channel_first { [0, 1, 3, 5, 2, 4] } else { [0, 3, 5, 1, 2, 4] };
    let split = x.reshaped([images, channels, height, block, width, block])?;
    call.graph.transpose(&split, &order)?.reshaped([
        images,
        channels * block * block,
        height,
        width,
    ])
}
