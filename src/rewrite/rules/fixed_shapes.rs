//! Gives resizable inputs one size, and carries it through the graph.

use super::*;
use crate::model::{Dim, Model, SignaturePort};
use crate::rewrite::error::RewriteProblem;
use crate::rewrite::graph::{Tensor, is_plausible};
use crate::rewrite::recipe::Shapes;

pub static RULE: Rule = Rule {
    name: "fixed_shapes",
    summary: "Fixes the shapes that were left open, so that the other rules can work with them.",
    caveat: Some("The model no longer takes inputs of other sizes."),
    ..Rule::new(Action::FixShapes)
};

/// Checks that each of the user's shapes fits an input of that name.
pub fn check(model: &Model, shapes: &Shapes) -> Result<(), RewriteProblem> {
    for (name, shape) in shapes {
        let mut declared = Vec::new();
        for signature in model.signatures() {
            let ports = signature.inputs.iter().filter(|port| port.name == *name);
            let tensors = &model.graph_of(signature).tensors;
            declared.extend(ports.map(|port| &tensors[port.tensor].shape));
        }
        if declared.is_empty() {
            return Err(RewriteProblem::NoInput(name.clone()));
        }
        let takes = |(dim, size): (&Dim, &usize)| match dim {
            Dim::Fixed(fixed) => *fixed == *size as u64,
            _ => *size > 0,
        };
        let fits = |dims: &Vec<Dim>| dims.len() == shape.len() && dims.iter().zip(shape).all(takes);
        if !is_plausible(shape) || !declared.into_iter().any(fits) {
            let name = name.clone();
            let shape = shape.clone();
            return Err(RewriteProblem::WrongShape { name, shape });
        }
    }
    Ok(())
}

/// Gives an input the user's shape, or else the one that the file stores. Returns whether it changed.
pub fn fix_input(graph: &mut EditableGraph, port: &SignaturePort, shapes: &Shapes) -> bool {
    let tensor = &mut graph.tensors[port.tensor];
    let shape = match shapes.get(&port.name) {
        Some(given) if given.len() == tensor.shape.len() => given.clone(),
        _ => tensor.shape.clone(),
    };
    !tensor.is_static && is_plausible(&shape) && fix(tensor, &shape)
}

/// Gives a node's results their inferred shapes. Returns whether any changed.
pub fn fix_results(graph: &mut EditableGraph, node: &Node, shapes: &[Vec<usize>]) -> bool {
    let mut is_changed = false;
    for (id, shape) in node.outputs.iter().zip(shapes) {
        is_changed |= fix(&mut graph.tensors[*id], shape);
    }
    is_changed
}

fn fix(tensor: &mut Tensor, shape: &[usize]) -> bool {
    let changes = !tensor.is_static || tensor.shape != shape;
    if changes {
        tensor.shape = shape.to_vec();
        tensor.is_static = true;
        tensor.is_edited = true;
    }
    changes
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rewrite::apply::sweep;

    #[test]
    fn a_given_size_reaches_the_output() {
        let (mut graph, x) = with_input(FLOAT32, &[1, 9, 9, 3]);
        let filter = graph.weights(FLOAT32, &[8, 3, 3, 3]);
        let features = graph.op("CONV_2D", &[x, filter], &[1, 2, 1, 0, 1, 1]);
        let rows = graph.numbers(&[2], &[-1, 8]);
        let y = graph.op("RESHAPE", &[features, rows], &[]);
        graph.outputs = vec![y];
        for id in [x, features, y] {
            graph.tensors[id].is_static = false;
        }
        let name = "image".to_owned();
        let shapes = Shapes::from([(name.clone(), vec![2, 12, 21, 3])]);
        fix_input(&mut graph, &SignaturePort { name, tensor: x }, &shapes);
        sweep(&mut graph, &[&RULE], &[]);
        assert_eq!(graph.shape(features), [2, 10, 10, 8]);
        assert_eq!(graph.shape(y), [200, 8]);
        assert!(graph.tensors[y].is_static);
    }
}
