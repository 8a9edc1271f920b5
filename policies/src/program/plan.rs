//! Turns a graph into a program: drops what is not needed and gives every tensor a place.

use super::arena::{self, Lifetime};
use super::{Instruction, Place, Program, Region};
use crate::error::{Result, ensure, error};
use crate::graph::{Graph, Node, NodeId, Op, Value, choose_weight_forms, fuse};
use crate::limits;
use crate::ops::Map;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

/// Eight register tiles of six rows. More would push a tile's activations out of L2.
const MOST_TILE_ROWS: usize = 48;
/// For a policy so cheap that handing out a tile of 48 would be a tenth of its time.
const MOST_TINY_TILE_ROWS: usize = 144;
const TINY_ROW_COST: u64 = 2048;
/// The scratch floats that a tile aims to stay within: 384 kB, of a typical 512 kB L2.
const TILE_FLOATS: usize = 96 * 1024;
/// Short constant operands are repeated up to this length, so that a pass can span many rows.
const OPERAND_RUN: usize = 128;

impl Program {
    pub(crate) fn compile(mut graph: Graph, outputs: &[Value]) -> Result<Self> {
        if graph.optimize {
            fuse(&mut graph, outputs)?;
        }
        let readers = graph.readers(outputs);
        choose_weight_forms(&mut graph, &readers);
        let homes = choose_homes(&mut graph, &readers);
        let computed: Vec<NodeId> = (0..graph.nodes.len())
            .filter(|&id| readers[id] > 0 && graph.nodes[id].op.compute().is_some())
            .collect();
        let is_tiny = check_work(&graph, &computed)? <= TINY_ROW_COST;
        let most_rows = if is_tiny { MOST_TINY_TILE_ROWS } else { MOST_TILE_ROWS };
        let (tile_rows, blocks) = lay_out(&graph, &homes, &computed, outputs, most_rows)?;
        let mut places = Places { graph, homes, blocks, constants: BTreeMap::new() };
        let mut program = Self {
            instructions: Vec::new(),
            outputs: outputs
                .iter()
                .map(|output| places.of(output.node, false))
                .collect::<Result<_>>()?,
            step_costs: Vec::new(),
            tile_rows,
            arena_len: places.blocks.values().map(|block| block.end).max().unwrap_or(0),
            workspace_len: 0,
            weight_bytes: 0,
        };
        for id in computed {
            let node = &places.graph.nodes[id];
            let (inputs, is_map) = (node.inputs.clone(), matches!(node.op, Op::Map(_)));
            let inputs = inputs
                .iter()
                .enumerate()
                .map(|(index, &input)| places.of(input, is_map && index > 0));
            let inputs = inputs.collect::<Result<_>>()?;
            let spent = Op::Map(Map { stages: Vec::new(), in_place: false });
            let op = std::mem::replace(&mut places.graph.nodes[id].op, spent);
            program.push(op, inputs, places.region(id, 0, places.graph.nodes[id].len));
        }
        program.weight_bytes +=
            places.constants.values().map(|values| 4 * values.len()).sum::<usize>();
        Ok(program)
    }

    fn push(&mut self, op: Op, inputs: Vec<Place>, out: Region) {
        let Some(compute) = op.compute() else { return };
        if matches!(&op, Op::Concat(concat) if !concat.in_place.contains(&false)) {
            return;
        }
        let (first, parts) = (self.step_costs.len(), compute.parts());
        self.step_costs
            .extend(std::iter::repeat_n(compute.cost(out.width).div_ceil(parts as u64), parts));
        self.workspace_len = self.workspace_len.max(compute.workspace());
        self.weight_bytes += compute.bytes();
        self.instructions.push(Instruction { op, inputs, out, steps: first..first + parts });
    }
}

/// Returns the cost of one decision.
fn check_work(graph: &Graph, computed: &[NodeId]) -> Result<u64> {
    let mut work = 0_u64;
    for Node { op, len, .. } in computed.iter().map(|&id| &graph.nodes[id]) {
        let Some(compute) = op.compute() else { continue };
        work = work.saturating_add(compute.cost(*len));
        ensure!(compute.workspace() <= limits::SCRATCH_VALUES, TooLarge, "{}", too_much_scratch());
    }
    let limit = limits::DECISION_WORK;
    ensure!(
        work <= limit,
        TooLarge,
        "one decision takes {work} multiply-adds; the limit is {limit}"
    );
    Ok(work)
}

fn too_much_scratch() -> String {
    format!("one agent needs more than the limit of {} scratch values", limits::SCRATCH_VALUES)
}

/// For each node, whose block it is written into and where. A tensor that only a concatenation
/// reads is computed straight into that, and so is one that only a chain of functions rewrites.
fn choose_homes(graph: &mut Graph, readers: &[usize]) -> Vec<(NodeId, usize)> {
    let mut homes: Vec<_> = (0..graph.nodes.len()).map(|id| (id, 0)).collect();
    for id in (0..graph.nodes.len()).rev().filter(|&id| graph.optimize && readers[id] > 0) {
        let (earlier, rest) = graph.nodes.split_at_mut(id);
        let can_move = |input: NodeId| readers[input] == 1 && earlier[input].op.compute().is_some();
        let (home, mut offset) = homes[id];
        let Node { op, inputs, .. } = &mut rest[0];
        match op {
            Op::Map(map) if can_move(inputs[0]) => {
                homes[inputs[0]] = (home, offset);
                map.in_place = true;
            }
            Op::Concat(concat) if concat.outer == 1 => {
                for (&input, in_place) in inputs.iter().zip(&mut concat.in_place) {
                    // Short rows are quicker to rewrite with no gaps between them, and then copy.
                    let is_short_map =
                        matches!(earlier[input].op, Op::Map(_)) && earlier[input].len < OPERAND_RUN;
                    if can_move(input) && !is_short_map {
                        homes[input] = (home, offset);
                        *in_place = true;
                    }
                    offset += earlier[input].len;
                }
            }
            _ => {}
        }
    }
    homes
}

/// Chooses the tile size, and a block of the arena for each home.
fn lay_out(
    graph: &Graph,
    homes: &[(NodeId, usize)],
    computed: &[NodeId],
    outputs: &[Value],
    most_rows: usize,
) -> Result<(usize, BTreeMap<NodeId, Range<usize>>)> {
    let mut lifetimes = BTreeMap::new();
    for &id in computed {
        let home = homes[id].0;
        lifetimes.entry(home).or_insert(Lifetime {
            len: graph.nodes[home].len,
            first: id,
            last: home,
        });
    }
    let reads = computed
        .iter()
        .flat_map(|&id| graph.nodes[id].inputs.iter().map(move |&input| (input, id)));
    for (input, when) in reads.chain(outputs.iter().map(|output| (output.node, usize::MAX))) {
        if let Some(lifetime) = lifetimes.get_mut(&homes[graph.origin(input).0].0) {
            lifetime.last = lifetime.last.max(when);
        }
    }
    let tensors: Vec<_> = lifetimes.values().copied().collect();
    let assign = |limit, size: &dyn Fn(usize) -> usize| {
        arena::assign(&tensors, limit, size)
            .ok_or_else(|| error!(TooLarge, "{}", too_much_scratch()))
    };
    let per_row = assign(limits::SCRATCH_VALUES, &|len| len)?
        .iter()
        .map(|block| block.end)
        .max()
        .unwrap_or(1);
    // Six rows share each pass over the weights, unless a single row is already enormous.
    let fewest = if per_row > 4 * TILE_FLOATS { 1 } else { 6 };
    let tile_rows = (TILE_FLOATS / per_row / 6 * 6).clamp(fewest, most_rows);
    let blocks = assign(2 * limits::SCRATCH_VALUES, &|len| (len * tile_rows).next_multiple_of(16))?;
    Ok((tile_rows, lifetimes.into_keys().zip(blocks).collect()))
}

struct Places {
    graph: Graph,
    homes: Vec<(NodeId, usize)>,
    blocks: BTreeMap<NodeId, Range<usize>>,
    constants: BTreeMap<(NodeId, bool), Arc<Vec<f32>>>,
}

impl Places {
    fn region(&self, root: NodeId, offset: usize, width: usize) -> Region {
        let (home, start) = self.homes[root];
        let (block, stride) = (self.blocks[&home].clone(), self.graph.nodes[home].len);
        Region { block, offset: start + offset, width, stride }
    }

    /// Where to read a node. An operand that is read cyclically may be repeated.
    fn of(&mut self, id: NodeId, cyclic: bool) -> Result<Place> {
        let (width, (root, offset)) = (self.graph.nodes[id].len, self.graph.origin(id));
        let constant = match &self.graph.nodes[root].op {
            &Op::Input(buffer) => return Ok(Place::Input { buffer, offset, width }),
            Op::Constant(constant) => constant.clone(),
            _ => return Ok(Place::Arena(self.region(root, offset, width))),
        };
        let repeated = cyclic && (2..OPERAND_RUN).contains(&width);
        if !self.constants.contains_key(&(root, repeated)) {
            self.graph.budget.charge(constant.decoding_len())?;
            let mut values = constant.decoded();
            if repeated {
                values = Arc::new(values.repeat(OPERAND_RUN.div_ceil(width).next_multiple_of(8)));
            }
            self.constants.insert((root, repeated), values);
        }
        Ok(Place::Constant(self.constants[&(root, repeated)].clone()))
    }
}
