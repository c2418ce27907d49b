//! How the runtime cuts a graph into partitions that run on a delegate or off it.

use crate::model::{DataType, Graph};

/// The steps of an execution plan, each with the earlier steps that it waits for.
#[derive(Clone)]
pub struct Flow(Vec<Vec<usize>>);

/// Which partition each step is in. Partitions are on and off the delegate in turn.
pub struct Partitions {
    of_step: Vec<usize>,
    first_is_taken: bool,
}

impl Flow {
    pub fn of(graph: &Graph) -> Self {
        let mut producers = vec![None; graph.tensors.len()];
        let mut last_with_effect = None;
        let mut steps = Vec::with_capacity(graph.nodes.len());
        for (step, node) in graph.nodes.iter().enumerate() {
            let mut needs: Vec<_> = node.inputs.iter().filter_map(|&at| producers[at]).collect();
            // Nodes with side effects keep their order.
            let mut tensors = graph.tensors_of(node);
            if matches!(node.name(), "IF" | "WHILE" | "CALL_ONCE")
                || tensors.any(|tensor| tensor.data_type == DataType::RESOURCE)
            {
                needs.extend(last_with_effect.replace(step));
            }
            steps.push(needs);
            for &output in &node.outputs {
                producers[output] = Some(step);
            }
        }
        Self(steps)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// The runtime fills one partition with every step of its kind that is ready, then starts one
    /// of the other kind. So a step joins the latest partition that it waits for, or the next.
    pub fn partitions(&self, taken: &[bool]) -> Partitions {
        let mut partitions = Partitions {
            of_step: Vec::with_capacity(self.len()),
            first_is_taken: taken.first() == Some(&true),
        };
        for (needs, &is_taken) in self.0.iter().zip(taken) {
            let latest = needs.iter().map(|&need| partitions.of_step[need]).max();
            let latest = latest.unwrap_or(0);
            let partition = latest + usize::from(partitions.is_taken(latest) != is_taken);
            partitions.of_step.push(partition);
        }
        partitions
    }

    /// The same steps, less the waits for which `is_dropped(step, need)`.
    pub fn without(&self, is_dropped: impl Fn(usize, usize) -> bool) -> Self {
        let mut flow = self.clone();
        for (step, needs) in flow.0.iter_mut().enumerate() {
            needs.retain(|&need| !is_dropped(step, need));
        }
        flow
    }

    /// The plan that the next delegate sees, in which each taken partition is one step, and where
    /// each of our steps went in it.
    pub fn collapsed(&self, taken: &[bool]) -> (Self, Vec<usize>) {
        let partitions = self.partitions(taken);
        let mut steps = Vec::<Vec<usize>>::new();
        let mut moved_to = vec![0; self.len()];
        let mut open = None;
        for step in partitions.order() {
            let partition = partitions.of_step[step];
            if open.replace(partition) != Some(partition) || !taken[step] {
                steps.push(Vec::new());
            }
            let here = steps.len() - 1;
            moved_to[step] = here;
            let needs = self.0[step].iter().map(|&need| moved_to[need]);
            steps[here].extend(needs.filter(|&need| need != here));
        }
        (Self(steps), moved_to)
    }
}

impl Partitions {
    /// What the log calls partitions: those on the CPU count too.
    pub fn count(&self) -> usize {
        self.of_step.iter().max().map_or(0, |last| last + 1)
    }

    pub fn is_taken(&self, partition: usize) -> bool {
        partition.is_multiple_of(2) == self.first_is_taken
    }

    /// Each taken partition, with its number of steps.
    pub fn taken_sizes(&self) -> Vec<(usize, usize)> {
        let mut sizes = vec![0; self.count()];
        self.of_step
            .iter()
            .for_each(|&partition| sizes[partition] += 1);
        let sizes = sizes.into_iter().enumerate();
        sizes.filter(|(at, _)| self.is_taken(*at)).collect()
    }

    pub fn members(&self, partition: usize) -> Vec<bool> {
        self.of_step.iter().map(|&own| own == partition).collect()
    }

    /// The steps in the order in which they run.
    pub fn order(&self) -> Vec<usize> {
        let mut order: Vec<_> = (0..self.of_step.len()).collect();
        order.sort_by_key(|&step| self.of_step[step]);
        order
    }
}

pub fn count(flags: &[bool]) -> usize {
    flags.iter().filter(|flag| **flag).count()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Node, OpFamily};

    #[test]
    fn only_the_control_flow_that_the_runtime_names_keeps_its_order() {
        let node = |op: &'static str| Node {
            op: op.into(),
            detail: None,
            version: 1,
            family: OpFamily::ControlFlow,
            inputs: Vec::new(),
            outputs: Vec::new(),
            calls: Vec::new(),
            axis: None,
            arithmetic: None,
        };
        let graph = Graph {
            nodes: ["IF", "STABLEHLO_WHILE", "WHILE"].map(node).into(),
            ..Graph::default()
        };
        assert_eq!(Flow::of(&graph).0, [vec![], vec![], vec![0]]);
    }

    #[test]
    fn a_side_branch_joins_the_earliest_partition_that_can_hold_it() {
        // 0 → 1 → 3, and 0 → 2 → 3, of which 1 is refused.
        let flow = Flow(vec![vec![], vec![0], vec![0], vec![1, 2]]);
        let taken = [true, false, true, true];
        let partitions = flow.partitions(&taken);
        assert_eq!(partitions.of_step, [0, 1, 0, 2]);
        assert_eq!(partitions.taken_sizes(), [(0, 2), (2, 1)]);
        assert_eq!(partitions.order(), [0, 2, 1, 3]);

        let (next, moved_to) = flow.collapsed(&partitions.members(0));
        assert_eq!(moved_to, [0, 1, 0, 2]);
        assert_eq!(next.0, [vec![], vec![0], vec![1, 0]]);
    }
}
