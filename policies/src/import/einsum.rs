//! Einsum, as transposes, sums and matrix products.

use super::call::Call;
use crate::error::{Result, ensure, error};
use crate::graph::{Graph, Value, broadcast_shape};
use crate::kernels::binary::Binary;

/// A letter, or below `b'A'` an axis of the ellipsis, counted from its end.
type Label = u8;

/// A tensor with a label on each axis.
struct Term {
    value: Value,
    labels: Vec<Label>,
}

/// The labels of one side of the equation, in which an ellipsis stands for `unnamed` axes.
fn parse(text: &str, unnamed: usize) -> Result<Vec<Label>> {
    let (before, after) = text.split_once("...").unwrap_or((text, ""));
    let is_letters = before.bytes().chain(after.bytes()).all(|byte| byte.is_ascii_alphabetic());
    ensure!(is_letters && text.len() <= 64, Invalid, "its equation is not valid");
    let ellipsis = (0..if text.contains("...") { unnamed as u8 } else { 0 }).rev();
    let labels: Vec<_> = before.bytes().chain(ellipsis).chain(after.bytes()).collect();
    let is_distinct = (0..labels.len()).all(|at| !labels[..at].contains(&labels[at]));
    ensure!(is_distinct, Unsupported, "a letter that repeats within one term is not supported");
    Ok(labels)
}

impl Term {
    /// Sums over every axis whose label is not wanted, and puts the rest in the order of `labels`.
    /// A label that this term lacks gives a size of 1.
    fn arrange(&self, graph: &mut Graph, labels: &[Label]) -> Result<Value> {
        let dropped: Vec<_> = self.labels.iter().map(|label| !labels.contains(label)).collect();
        let summed = graph.reduce(&self.value, Binary::Add, &dropped)?;
        let mut order: Vec<_> = (0..self.labels.len()).collect();
        order.sort_by_key(|&axis| labels.iter().position(|&label| label == self.labels[axis]));
        let size = |label: &Label| {
            self.labels.iter().position(|own| own == label).map_or(1, |axis| summed.shape[axis])
        };
        graph.transpose(&summed, &order)?.reshaped(Vec::from_iter(labels.iter().map(size)))
    }

    fn multiply(&self, graph: &mut Graph, other: &Self, kept: &[Label]) -> Result<Self> {
        let pick = |term: &Self, against: &Self, is_shared: bool, is_kept: bool| {
            let is_picked = |label: &Label| {
                against.labels.contains(label) == is_shared && kept.contains(label) == is_kept
            };
            Vec::from_iter(term.labels.iter().copied().filter(is_picked))
        };
        let (batch, summed) = (pick(self, other, true, true), pick(self, other, true, false));
        let (lines, columns) = (pick(self, other, false, true), pick(other, self, false, true));
        let left = self.arrange(graph, &[&batch[..], &lines, &summed].concat())?;
        let right = other.arrange(graph, &[&batch[..], &summed, &columns].concat())?;
        let (left_outer, left_depth) = left.shape.split_at(batch.len() + lines.len());
        let (left_batch, line_sizes) = left_outer.split_at(batch.len());
        let (right_batch, right_inner) = right.shape.split_at(batch.len());
        let (right_depth, column_sizes) = right_inner.split_at(summed.len());
        let depth = broadcast_shape(left_depth, right_depth)?;
        let mut matrices = |value: &Value, batch: &[usize], rows: &[usize], columns: &[usize]| {
            let whole = graph.expand(value, &[batch, rows, columns].concat())?;
            whole.reshaped([batch, &[rows.iter().product(), columns.iter().product()]].concat())
        };
        let left_matrices = matrices(&left, left_batch, line_sizes, &depth)?;
        let right_matrices = matrices(&right, right_batch, &depth, column_sizes)?;
        let product = graph.matmul(&left_matrices, &right_matrices)?;
        let shape = [&product.shape[..batch.len()], line_sizes, column_sizes].concat();
        Ok(Self { value: product.reshaped(shape)?, labels: [batch, lines, columns].concat() })
    }
}

pub(super) fn einsum(call: &mut Call) -> Result<Value> {
    const MOST_TERMS: usize = 16;
    let (inputs, equation) = (call.all_inputs()?, call.text("equation", "")?.replace(' ', ""));
    let (given, wanted) =
        equation.split_once("->").map_or((&*equation, None), |(left, right)| (left, Some(right)));
    let misfit = || error!(Invalid, "its equation does not fit its inputs");
    ensure!(inputs.len() <= MOST_TERMS, TooLarge, "it has more than {MOST_TERMS} inputs");
    if given.split(',').count() != inputs.len() {
        return Err(misfit());
    }
    let (mut terms, mut most_unnamed) = (Vec::new(), 0);
    for (text, value) in given.split(',').zip(inputs) {
        let unnamed = value.rank().saturating_sub(parse(text, 0)?.len());
        let labels = parse(text, unnamed)?;
        if labels.len() != value.rank() {
            return Err(misfit());
        }
        most_unnamed = most_unnamed.max(unnamed);
        terms.push(Term { value, labels });
    }
    let uses = |label: &Label| terms.iter().filter(|term| term.labels.contains(label)).count();
    let result = match wanted {
        Some(text) => parse(text, most_unnamed)?,
        None => {
            let once = (b'A'..=b'z').filter(|label| uses(label) == 1);
            parse("...", most_unnamed)?.into_iter().chain(once).collect()
        }
    };
    if result.iter().any(|label| uses(label) == 0) {
        return Err(misfit());
    }
    let mut total = terms.remove(0);
    for (index, term) in terms.iter().enumerate() {
        let later = terms[index + 1..].iter().flat_map(|term| &term.labels);
        let kept = Vec::from_iter(later.chain(&result).copied());
        total = total.multiply(call.graph, term, &kept)?;
    }
    total.arrange(call.graph, &result)
}
