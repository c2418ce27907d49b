//! Adds a composite: a node that a delegate may know by its name, with a body for all others.

use super::graph::{Composite, Data, EditableGraph, FLOAT32, Id, Node, Tensor};

impl<'a> EditableGraph<'a> {
    /// `attributes` is a FlexBuffer map. `build` is given the body and its inputs, and returns the
    /// body's result.
    pub fn composite(
        &mut self,
        name: &'static str,
        attributes: Vec<u8>,
        inputs: &[Id],
        build: impl FnOnce(&mut Self, &[Id]) -> Option<Id>,
    ) -> Option<Id> {
        let mut body = Self {
            work_limit: self.work_limit.clone(),
            ..Self::default()
        };
        body.omitted = body.add(Tensor::new(FLOAT32, &[0]));
        let port = |id: &Id| Tensor {
            data: Data::Runtime,
            ..self.tensors[*id].clone()
        };
        let ports: Vec<_> = inputs.iter().map(|id| body.add(port(id))).collect();
        let result = build(&mut body, &ports)?;
        body.inputs = ports;
        body.outputs = vec![result];
        let output = self.add(body.tensors[result].clone());
        self.push(Node {
            is_opaque: true,
            is_final: true,
            composite: Some(self.composites.len()),
            ..Node::new("STABLEHLO_COMPOSITE", inputs, output)
        });
        self.composites.push(Composite {
            name,
            attributes,
            body,
        });
        Some(output)
    }
}
