//! Reads an actor back from the file that it was exported to, so that it can go on learning.

use super::export::{INPUT, MEMORY_INPUT, write_graph};
use super::proto::{self, Graph, Node, Tensor};
use super::{Activation, Actor, Architecture, EntityList, Moments, Normalizer};
use crate::{Kernel, ModelSource, Spec};
use prost::Message;

/// Each encoder has this many layers, and so has the recurrent layer.
const LAYERS_IN_A_PART: usize = 2;

/// What an exported model holds.
pub struct Import {
    /// The sizes of its network.
    pub architecture: Architecture,
    /// Those of an [`Actor`] of these sizes.
    pub parameters: Vec<f32>,
    /// A [`Normalizer`] that is fitted to these is the model's.
    pub observed: Moments,
}

impl Import {
    /// Reads a model that is known to fit `spec`.
    ///
    /// # Errors
    /// With the reason, if Throng's trainer did not write it as it is.
    pub fn new(source: &ModelSource, spec: &Spec) -> Result<Self, &'static str> {
        const FOREIGN: &str = "it was not written by Throng's own trainer";
        let file =
            source.unchanged_file().ok_or("its manifest changes its inputs or its actions")?;
        let graph = proto::Model::decode(file).ok().and_then(|model| model.graph).ok_or(FOREIGN)?;
        let import = Self::read(&graph, spec).ok_or(FOREIGN)?;
        if import.is_written_as(&graph, spec) { Ok(import) } else { Err(FOREIGN) }
    }

    fn read(graph: &Graph, spec: &Spec) -> Option<Self> {
        let architecture = read_architecture(graph, spec)?;
        let mut parameters = Vec::new();
        for layer in layers(graph) {
            parameters.extend(floats(constant(graph, layer, 1)?));
            parameters.extend(floats(constant(graph, layer, 2)?));
        }
        if let Some(noise) = graph.nodes.iter().find(|node| node.operator == "RandomNormalLike") {
            let scaling = reader(graph, noise.outputs.first()?, "Mul")?;
            let deviations = floats(constant(graph, scaling, 1)?);
            parameters.extend(deviations.map(|it| libm::log(it.into()) as f32));
        }

        let centering = reader(graph, INPUT, "Sub")?;
        let scaling = reader(graph, centering.outputs.first()?, "Mul")?;
        let means = floats(constant(graph, centering, 1)?).map(f64::from);
        let deviation = |scale: f32| if scale == 0.0 { 0.0 } else { f64::from(scale).recip() };
        let deviations = floats(constant(graph, scaling, 1)?).map(deviation);
        let observed = Moments::assumed(means.zip(deviations), 1.0);

        let fits =
            parameters.len() == architecture.parameters() && observed.fits(architecture.widths[0]);
        fits.then_some(Self { architecture, parameters, observed })
    }

    /// Whether exporting it gives this graph again, to within the rounding of a logarithm.
    fn is_written_as(&self, graph: &Graph, spec: &Spec) -> bool {
        let mut actor = Actor::zeros(spec, self.architecture.clone(), Kernel::best());
        actor.update(|parameters| parameters.copy_from_slice(&self.parameters));
        let mut normalizer = Normalizer::new(&self.architecture);
        normalizer.fit(&self.observed);
        let again = write_graph(&actor, &normalizer);
        let is_close = |(ours, theirs): (f32, f32)| (ours - theirs).abs() <= 1e-6 * theirs.abs();
        let is_same = |(ours, theirs): (&Tensor, &Tensor)| {
            let are_floats =
                ours.element_type == proto::FLOAT && theirs.element_type == proto::FLOAT;
            let is_alike = are_floats && ours.name == theirs.name && ours.dims == theirs.dims;
            ours == theirs || (is_alike && floats(ours).zip(floats(theirs)).all(is_close))
        };
        again.nodes == graph.nodes
            && again.constants.len() == graph.constants.len()
            && again.constants.iter().zip(&graph.constants).all(is_same)
    }
}

fn read_architecture(graph: &Graph, spec: &Spec) -> Option<Architecture> {
    let lists = read_lists(&graph.note, spec.observations().width())?;
    let memory = match reader(graph, MEMORY_INPUT, "Gemm") {
        Some(layer) => size(constant(graph, layer, 1)?, 0)?,
        None => 0,
    };
    let is_recurrent = memory > 0;
    let parts = lists.len() + usize::from(is_recurrent);
    let dense = Vec::from_iter(layers(graph).skip(LAYERS_IN_A_PART * parts));
    let (_, hidden) = dense.split_last()?;
    let is_relu = reader(graph, hidden.first()?.outputs.first()?, "Relu").is_some();
    let activation = if is_relu { Activation::Relu } else { Activation::Swish };
    let widths = hidden.iter().map(|layer| size(constant(graph, layer, 1)?, 1));
    let widths = widths.collect::<Option<Vec<_>>>()?;
    Some(Architecture {
        lists,
        memory,
        is_recurrent,
        ..Actor::architecture(spec, &widths, activation)
    })
}

/// The lists of a graph's note, if they lie in order within a row of this width.
fn read_lists(note: &str, width: usize) -> Option<Vec<EntityList>> {
    let lists: Vec<EntityList> =
        if note.is_empty() { Vec::new() } else { ron::from_str(note).ok()? };
    let mut free = 0..width;
    for list in &lists {
        let len = list.entities.checked_mul(list.entity_width)?;
        if !free.contains(&list.start) || !(1..=width - list.start).contains(&len) {
            return None;
        }
        free.start = list.columns().end;
    }
    Some(lists)
}

fn layers(graph: &Graph) -> impl Iterator<Item = &Node> {
    graph.nodes.iter().filter(|node| node.operator == "Gemm")
}

/// The first node of this kind whose first input is `value`.
fn reader<'a>(graph: &'a Graph, value: &str, operator: &str) -> Option<&'a Node> {
    let reads_it = |node: &Node| node.inputs.first().is_some_and(|input| input == value);
    graph.nodes.iter().find(|node| node.operator == operator && reads_it(node))
}

/// The constant that is one of a node's inputs.
fn constant<'a>(graph: &'a Graph, node: &Node, input: usize) -> Option<&'a Tensor> {
    let name = node.inputs.get(input)?;
    graph.constants.iter().find(|constant| constant.name == *name)
}

/// The size of an axis, if it is one that the tensor's data could fill.
fn size(tensor: &Tensor, axis: usize) -> Option<usize> {
    let size = usize::try_from(*tensor.dims.get(axis)?).ok()?;
    (1..=tensor.data.len()).contains(&size).then_some(size)
}

fn floats(tensor: &Tensor) -> impl Iterator<Item = f32> {
    tensor.data.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes))
}
