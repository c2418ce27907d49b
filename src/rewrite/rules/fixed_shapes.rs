//! Gives resizable inputs one size, and carries it through the graph.

use super::{Action, Rule};
use crate::model::{Dim, Model, Signature};
use crate::rewrite::Shapes;
use crate::rewrite::apply::{Counts, count};
use crate::rewrite::error::Refusal;
use crate::rewrite::graph::{Graph, Node, Tensor, is_plausible};

pub static RULE: Rule = Rule {
    caveat: Some("The model no longer takes inputs of other sizes."),
    ..Rule::new(
        "fixed_shapes",
        "Fixes the shapes that were left open, so that the other rules can work with them.",
        Action::FixShapes,
    )
};

/// Checks that each of the user's shapes fits an input of that name.
pub fn check(model: &Model, shapes: &Shapes) -> Result<(), Refusal> {
    for (name, shape) in shapes {
        let mut inputs = (model.signatures().iter())
            .flat_map(|entry| entry.inputs.iter().map(move |port| (entry, port)))
            .filter(|(_, port)| port.name == *name)
            .map(|(entry, port)| &model.graph_of(entry).tensors[port.tensor].shape)
            .peekable();
        inputs
            .peek()
            .ok_or_else(|| Refusal::NoInput(name.clone()))?;
        let takes = |(dim, size): (&Dim, &usize)| match dim {
            Dim::Fixed(fixed) => *fixed == *size as u64,
            _ => *size > 0,
        };
        let fits = |dims: &Vec<Dim>| dims.len() == shape.len() && dims.iter().zip(shape).all(takes);
        if !is_plausible(shape) || !inputs.any(fits) {
            let (name, shape) = (name.clone(), shape.clone());
            return Err(Refusal::WrongShape { name, shape });
        }
    }
    Ok(())
}

pub fn fix_inputs(
    graph: &mut Graph,
    signatures: &[&Signature],
    shapes: &Shapes,
    counts: &mut Counts,
) {
    for port in signatures.iter().flat_map(|entry| &entry.inputs) {
        let tensor = &mut graph.tensors[port.tensor];
        let given = shapes
            .get(&port.name)
            .filter(|shape| shape.len() == tensor.shape.len());
        let shape = given.unwrap_or(&tensor.shape).clone();
        if !tensor.is_static && is_plausible(&shape) && fix(tensor, &shape) {
            count(counts, &RULE, "input");
        }
    }
}

/// Gives a node's results their inferred shapes, and returns whether that changed any.
pub fn fix_results(graph: &mut Graph, node: &Node, shapes: Option<&[Vec<usize>]>) -> bool {
    let results = node.outputs.iter().zip(shapes.unwrap_or_default());
    results
        .filter(|(id, shape)| fix(&mut graph.tensors[**id], shape))
        .count()
        > 0
}

fn fix(tensor: &mut Tensor, shape: &[usize]) -> bool {
    let changes = !tensor.is_static || tensor.shape != shape;
    if changes {
        (tensor.shape, tensor.is_static, tensor.is_edited) = (shape.to_vec(), true, true);
    }
    changes
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Port;
    use crate::rewrite::apply::sweep;
    use crate::rewrite::testing::*;

    #[test]
    fn a_given_size_reaches_the_output() {
        let mut graph = graph();
        let (x, filter) = (
            graph.input(FLOAT32, &[1, 9, 9, 3]),
            graph.weights(FLOAT32, &[8, 3, 3, 3]),
        );
        let features = graph.op("CONV_2D", &[x, filter], &[1, 2, 1, 0, 1, 1]);
        let rows = graph.numbers(&[2], &[-1, 8]);
        let y = graph.op("RESHAPE", &[features, rows], &[]);
        graph.outputs = vec![y];
        for id in [x, features, y] {
            graph.tensors[id].is_static = false;
        }
        let signature = Signature {
            name: String::new(),
            graph: 0,
            inputs: vec![Port {
                name: "image".into(),
                tensor: x,
            }],
            outputs: Vec::new(),
        };
        let shapes = Shapes::from([("image".into(), vec![2, 12, 21, 3])]);
        fix_inputs(&mut graph, &[&signature], &shapes, &mut Counts::new());
        sweep(&mut graph, &[&RULE], &mut Counts::new());
        assert_eq!(graph.shape(features), [2, 10, 10, 8]);
        assert_eq!(
            (graph.shape(y), graph.tensors[y].is_static),
            (vec![200, 8], true)
        );
    }
}
