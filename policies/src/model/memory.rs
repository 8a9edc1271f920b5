//! Computes a memory's next value from its output.

use super::manifest::Memory;
use crate::error::{Result, ensure};
use crate::graph::{Graph, Value};

/// How many outputs an input holds, if its shape is plainly a list of several of them.
pub(super) fn evident_window(input: &[usize], output: &[usize]) -> Option<usize> {
    let (count, item) = match input {
        [1, count, item @ ..] if !item.is_empty() => (*count, item),
        // A state of several layers has the batch axis second, and is not a window.
        [count, item @ ..] if item == output && item.first().is_some_and(|&size| size > 1) => {
            (*count, item)
        }
        _ => return None,
    };
    let fits = item.iter().product::<usize>() == output.iter().product();
    (fits && count > 1).then_some(count)
}

/// The output itself or, for a window, the `old` memory with the output in place of its oldest.
pub(super) fn next_value(
    graph: &mut Graph,
    memory: &Memory,
    old: &Value,
    output: &Value,
) -> Result<Value> {
    let (width, found) = (old.len(), output.len());
    let window = memory.window.or_else(|| evident_window(&old.shape, &output.shape)).unwrap_or(1);
    let Memory { input: input_name, output: output_name, .. } = memory;
    let remark = match memory.window {
        Some(window) => format!(", and the window is {window}"),
        None if found > 0 && width.is_multiple_of(found) => {
            format!("; if it holds the last {0} outputs, add `window: {0}`", width / found)
        }
        None => String::new(),
    };
    ensure!(
        found.checked_mul(window) == Some(width),
        Manifest,
        "the memory `{input_name}` has {width} values, but `{output_name}` has {found}{remark}"
    );
    if window == 1 {
        return Ok(output.clone());
    }
    let kept = graph.view(old, found, vec![width - found])?;
    graph.concat(&[kept, output.reshaped([found])?], 0)
}
