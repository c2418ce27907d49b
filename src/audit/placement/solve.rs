//! Settles the doubts of `blame/` from the counts in the log.
//!
//! Some refused lines name no node. We try each choice of the nodes that they may be about, repeat
//! the delegate's partitioning, and keep the choices that give the counts that it logged. The caller
//! shows only what all of these fits agree on.
//!
//! For example, a chain of five nodes, `RELU PAD RELU RELU PAD`, has the line `PAD: Odd padding.`
//! The delegate takes the largest partition of supported nodes:
//!
//! ```text
//! refused    the GPU takes
//! 1          3 nodes: 2, 3 and 4
//! 4          4 nodes: 0 to 3
//! 1 and 4    2 nodes: 2 and 3
//! ```
//!
//! If the log says that 3 operations will run on the GPU, only the first choice fits.

use std::collections::HashMap;

use super::blame::{Blame, Blockers, Doubt};
use super::counts::NodeCounts;
use super::flow::count;
use super::gpu::GpuDelegate;
use crate::model::Graph;

/// Choices × nodes. Beyond it the search is given up.
const MAX_WORK: usize = 1 << 22;
/// Each suspect doubles the number of choices.
const MAX_SUSPECTS: usize = 12;
/// Enough to tell whether the choices that fit agree.
const MAX_FITS: usize = 256;

/// Refusals that explain the counts.
pub struct Fit {
    pub blockers: Blockers,
    pub taken: Vec<bool>,
    /// How many partitions are as large as the one taken; 1 if the log's counts single it out.
    pub equals: usize,
}

/// One graph's refused lines, and every fit to them. There is at least one.
pub struct Solution {
    pub blame: Blame,
    pub fits: Vec<Fit>,
}

/// Nodes of one doubt that a choice refuses together, or not at all.
struct Suspect<'a> {
    doubt: &'a Doubt,
    nodes: Vec<usize>,
}

struct Search<'a> {
    graph: &'a Graph,
    gpu: &'a GpuDelegate,
    certain: &'a Blockers,
    logged: NodeCounts,
}

pub fn refused(blockers: &Blockers) -> Vec<bool> {
    blockers.iter().map(|causes| !causes.is_empty()).collect()
}

/// Empty if no choice fits, or if there are too many to try.
pub fn fits(graph: &Graph, gpu: &GpuDelegate, blame: &Blame, logged: NodeCounts) -> Vec<Fit> {
    let search = Search {
        graph,
        gpu,
        certain: &blame.certain,
        logged,
    };
    // The simpler explanation comes first: a line that some node already accounts for has no other.
    let unexplained = blame.doubts.iter().filter(|doubt| !doubt.is_explained);
    let fits = search.try_choices(&Vec::from_iter(unexplained));
    if !fits.is_empty() {
        return fits;
    }
    search.try_choices(&Vec::from_iter(&blame.doubts))
}

impl Search<'_> {
    fn try_choices(&self, doubts: &[&Doubt]) -> Vec<Fit> {
        let Some(suspects) = self.suspects(doubts) else {
            return Vec::new();
        };
        let surely_refused = refused(self.certain);
        let mut fits = Vec::new();
        // Each bit of `choice` says whether one suspect is refused.
        for choice in 0..1_usize << suspects.len() {
            let is_chosen = |position: &usize| choice >> position & 1 == 1;
            let positions = (0..suspects.len()).filter(is_chosen);
            let chosen = Vec::from_iter(positions.map(|position| &suspects[position]));
            if !doubts.iter().all(|doubt| has_culprit(doubt, &chosen)) {
                continue;
            }
            fits.extend(self.fit(&surely_refused, &chosen));
            if fits.len() > MAX_FITS {
                return Vec::new();
            }
        }
        fits
    }

    /// Each doubtful node alone if they are few, and otherwise in groups. `None`: still too many.
    fn suspects<'b>(&self, doubts: &[&'b Doubt]) -> Option<Vec<Suspect<'b>>> {
        let affordable_choices = MAX_WORK / self.graph.nodes.len().max(1);
        let limit = MAX_SUSPECTS.min(affordable_choices.max(1).ilog2() as usize);
        let doubtful_nodes: usize = doubts.iter().map(|doubt| doubt.nodes.len()).sum();
        let mut suspects = Vec::new();
        for &doubt in doubts {
            let groups = if doubtful_nodes <= limit {
                doubt.nodes.iter().map(|node| vec![*node]).collect()
            } else {
                lookalikes(self.graph, &doubt.nodes)
            };
            suspects.extend(groups.into_iter().map(|nodes| Suspect { doubt, nodes }));
        }
        (suspects.len() <= limit).then_some(suspects)
    }

    /// The fit, if the delegate would log the same counts with the chosen suspects refused too.
    fn fit(&self, surely_refused: &[bool], chosen: &[&Suspect]) -> Option<Fit> {
        let mut refused = surely_refused.to_vec();
        for &node in chosen.iter().flat_map(|suspect| &suspect.nodes) {
            refused[node] = true;
        }
        let partitions = self.gpu.choices(&refused);
        let equally_large = partitions.len();
        // They all have one size, so the first shows whether that is the logged one.
        let mut agreeing = partitions
            .take_while(|taken| count(taken) == self.logged.delegated)
            .take(MAX_FITS)
            .filter(|taken| self.gives_logged_counts(taken));
        let taken = agreeing.next()?;
        let is_singled_out = agreeing.next().is_none();

        let mut blockers = self.certain.clone();
        for suspect in chosen {
            for &node in &suspect.nodes {
                blockers[node].clone_from(&suspect.doubt.causes);
            }
        }
        Some(Fit {
            blockers,
            taken,
            equals: if is_singled_out { 1 } else { equally_large },
        })
    }

    fn gives_logged_counts(&self, taken: &[bool]) -> bool {
        let counts = NodeCounts::of(&self.gpu.flow_with(taken), taken);
        self.logged.agrees_with(counts)
    }
}

/// Some node must have produced the doubt's lines.
fn has_culprit(doubt: &Doubt, chosen: &[&Suspect]) -> bool {
    let is_of_doubt = |suspect: &&Suspect| std::ptr::eq(suspect.doubt, doubt);
    doubt.is_explained || doubt.nodes.is_empty() || chosen.iter().any(is_of_doubt)
}

/// Groups the nodes whose tensors have the same types and shapes, as those of repeated layers have.
/// The delegate treats such nodes alike.
fn lookalikes(graph: &Graph, nodes: &[usize]) -> Vec<Vec<usize>> {
    let mut groups: HashMap<_, Vec<usize>> = HashMap::new();
    for &at in nodes {
        let node = &graph.nodes[at];
        let tensors = graph.tensors_of(node);
        let look: Vec<_> = tensors
            .map(|tensor| (tensor.data_type, &tensor.shape, tensor.is_constant()))
            .collect();
        groups.entry(look).or_default().push(at);
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.sort();
    groups
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::audit::causes;
    use crate::audit::placement::blame::blame;
    use crate::model::{DataType, Dim, Node, Storage, Tensor};
    use crate::parse::read_launch;

    /// Each node has an op and the rank of its result, which is the next node's input.
    fn chain(nodes: &[(&'static str, usize)]) -> Graph {
        let mut graph = Graph::default();
        for (at, &(op, rank)) in nodes.iter().enumerate() {
            graph.tensors.push(Tensor {
                name: format!("t{at}"),
                data_type: DataType::Float(32),
                shape: vec![Dim::Fixed(1); rank],
                quantization: None,
                storage: Storage::Activation,
            });
            graph.nodes.push(Node {
                op: op.into(),
                inputs: Vec::from_iter(at.checked_sub(1)),
                outputs: vec![at],
                ..Node::default()
            });
        }
        graph
    }

    fn blame_of(graph: &Graph, lines: &str) -> Blame {
        let log = format!("Following operations are not supported by GPU delegate:\n{lines}");
        let list = &read_launch(log.as_bytes()).unwrap().refusals[0];
        blame(graph, list, &causes::group(list.lines.iter()))
    }

    #[test]
    fn the_example_of_blame() {
        let graph = chain(&[
            ("FILL", 4),
            ("RESHAPE", 5),
            ("ADD", 4),
            ("PAD", 4),
            ("PAD", 4),
        ]);
        let lines = "FILL: Operation is not supported.
            RESHAPE: Tensor \"t1\" has bad input dims size: 5.
            ADD: Unknown layout.
            PAD: Odd padding.";
        let blame = blame_of(&graph, lines);
        assert_eq!(refused(&blame.certain), [true, true, true, false, false]);
        assert_eq!(blame.certain[2], blame.certain[1]);
        assert_eq!(blame.symptoms.len(), 1);
        assert_eq!(blame.doubts[1].nodes, [3, 4]);
    }

    #[test]
    fn the_example_of_this_module() {
        let graph = chain(&["RELU", "PAD", "RELU", "RELU", "PAD"].map(|op| (op, 4)));
        let blame = blame_of(&graph, "PAD: Odd padding.");
        for (delegated, expected) in [(3, vec![1]), (4, vec![4]), (2, vec![1, 4])] {
            let logged = NodeCounts {
                delegated,
                total: Some(5),
                partitions: None,
            };
            let [fit] = &fits(&graph, &GpuDelegate::new(&graph), &blame, logged)[..] else {
                panic!("not one fit for {delegated}");
            };
            let blamed = (0..5).filter(|node| !fit.blockers[*node].is_empty());
            assert_eq!(Vec::from_iter(blamed), expected);
        }
    }
}
