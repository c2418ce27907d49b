//! A cell's outputs beside those that they are compared with.

use std::collections::BTreeMap;
use std::io;

use super::Produced;
use super::closeness::{Closeness, Judge};
use super::distance::{Compared, Distance, distances};
use super::other_model::{OtherModel, wrong_scale};
use crate::data::Outputs;
use crate::record::display::{counted, number};
use crate::record::{Audit, DataDigest, FailureClass, OutputCheck, Parity};

/// Something that a cell's outputs are compared with.
pub struct Other<'a> {
    /// `cpu`, or a file's name.
    pub(super) name: &'a str,
    /// The error says why it gave nothing.
    pub(super) produced: Result<&'a Produced, &'a str>,
    /// Empty if either side has no outputs.
    pub(super) distances: Vec<Distance>,
    /// Its names for the cell's outputs, where they differ.
    output_names: &'a BTreeMap<String, String>,
}

impl<'a> Other<'a> {
    /// `by_part` also compares each channel and row, which takes longer.
    pub fn compare(
        own: &Produced,
        name: &'a str,
        produced: &'a Result<Produced, String>,
        output_names: &'a BTreeMap<String, String>,
        by_part: bool,
    ) -> io::Result<Self> {
        let mut other = Self {
            name,
            produced: produced.as_ref().map_err(String::as_str),
            distances: Vec::new(),
            output_names,
        };
        if let Some(ours) = &own.outputs {
            let compared = Compared {
                names: output_names,
                samples: None,
                by_part,
            };
            other.distances = other.distances_of(ours, own, compared)?;
        }
        Ok(other)
    }

    /// How far another run of the cell's model is from this. `samples` are those that it ran, if not all.
    pub fn distances_of_run(
        &self,
        run: &Outputs,
        own: &Produced,
        samples: Option<&[u64]>,
    ) -> io::Result<Vec<Distance>> {
        let compared = Compared {
            names: self.output_names,
            samples,
            by_part: true,
        };
        self.distances_of(run, own, compared)
    }

    /// How far another run of its own model is from it, under the cell's names for the outputs.
    pub fn distances_of_own_run(&self, run: &Outputs, own: &Produced) -> io::Result<Vec<Distance>> {
        let compared = Compared {
            names: &BTreeMap::new(),
            samples: None,
            by_part: true,
        };
        let mut distances = self.distances_of(run, own, compared)?;
        for output in &mut distances {
            if let Some((ours, _)) = self
                .output_names
                .iter()
                .find(|(_, its)| **its == output.name)
            {
                output.name.clone_from(ours);
            }
        }
        Ok(distances)
    }

    fn distances_of(
        &self,
        ours: &Outputs,
        own: &Produced,
        compared: Compared,
    ) -> io::Result<Vec<Distance>> {
        let Some(theirs) = self.produced.ok().and_then(|other| other.outputs.as_ref()) else {
            return Ok(Vec::new());
        };
        let mut distances = distances(ours, theirs, compared)?;
        for output in &mut distances {
            output.kind = own.kinds.get(&output.name).copied().unwrap_or_default();
        }
        Ok(distances)
    }

    /// Why it gave no outputs, if it gave none.
    pub fn obstacle(&self) -> Option<&str> {
        self.produced.err()
    }

    /// Whether every output is close to its own, however little the model's sensitivity is.
    pub fn needs_no_explanation(&self, judge: Judge) -> bool {
        self.distances
            .iter()
            .all(|output| judge.needs_no_explanation(output))
    }

    /// The output that is furthest from this other model's.
    pub(super) fn furthest(&self, other: OtherModel) -> Option<(Closeness, &Distance)> {
        let compared = self
            .distances
            .iter()
            .filter(|it| it.values > 0 || !it.is_finite());
        let judged = compared.map(|output| (other.judge(output), output));
        judged.max_by(|(one, first), (other, second)| {
            (one.cmp(other)).then(first.relative_error().total_cmp(&second.relative_error()))
        })
    }

    pub fn is_unrelated(&self, other: OtherModel) -> bool {
        self.furthest(other)
            .is_some_and(|(closeness, _)| closeness == Closeness::Wrong)
    }
}

pub struct Check<'a> {
    pub own: &'a Produced,
    /// The same model on the CPU, for a cell on an accelerator.
    pub cpu: Option<Other<'a>>,
    pub reference: Option<Other<'a>>,
    /// The old side of `--against`.
    pub base: Option<Other<'a>>,
    pub other_model: OtherModel,
    /// The user has set a limit on quality, which says how much loss is too much.
    pub has_limit: bool,
    /// `None` for seeded inputs.
    pub data: Option<&'a DataDigest>,
}

impl Check<'_> {
    pub fn judge_against_reference(&self, audit: &mut Audit) {
        let Some(reference) = &self.reference else {
            return;
        };
        let name = reference.name;
        let Some((closeness, worst)) = reference.furthest(self.other_model) else {
            let why = reference
                .obstacle()
                .unwrap_or("it has no values that can be compared");
            let reason = format!("The output was not compared with that of {name}: {why}.");
            let is_right_so_far = audit.output_check() == OutputCheck::Right;
            let answer = if is_right_so_far {
                OutputCheck::Unsettled
            } else {
                OutputCheck::Unchecked
            };
            return audit.conclude(answer, reason);
        };
        let figures = worst.in_words();
        if closeness == Closeness::Wrong && audit.output_check() != OutputCheck::Wrong {
            let reason = match wrong_scale(worst) {
                Some(scale) => format!(
                    "The output is {} times as large as that of {name} ({figures}).",
                    number(scale)
                ),
                None => format!("The output is unrelated to that of {name} ({figures})."),
            };
            audit.parity = Some(Parity {
                reference: Some(name.to_owned()),
                worst_output: Some(figures),
                ..self.parity(reference, self.other_model.rule())
            });
            audit.conclude(OutputCheck::Wrong, reason);
        } else if closeness == Closeness::Close || self.has_limit {
            let inputs = counted(worst.samples as usize, "input");
            let reason = format!("The outputs agree with those of {name}, on {inputs}.");
            audit.conclude(OutputCheck::Right, reason);
        } else {
            let reason = format!(
                "The output is further from that of {name} than quantisation usually takes it ({figures}). Say how much is too much with --min-cosine, --min-sqnr or --min-accuracy."
            );
            audit.conclude(OutputCheck::Unsettled, reason);
        }
    }

    /// Ends the check of a graph: fails outputs that hold no numbers, and settles the answer.
    pub fn finish(&self, audit: &mut Audit) {
        let own = self.own;
        if audit.parity.is_none() {
            audit.caveats.extend_from_slice(&own.oddities);
        }
        // An accelerator may round to zero what is next to zero on the CPU.
        let cpu = self.cpu.as_ref().and_then(|cpu| cpu.produced.ok());
        let is_wrong = audit.output_check() == OutputCheck::Wrong;
        if own.is_degenerate && (is_wrong || cpu.is_none_or(|cpu| cpu.is_degenerate)) {
            audit.fail(
                FailureClass::DegenerateOutput,
                own.oddities.first().cloned(),
            );
            audit.conclude(
                OutputCheck::Wrong,
                "Every output holds only NaN, infinity or zeros.",
            );
        } else if is_wrong
            && own.degenerate_first_sample.is_some()
            && cpu.is_some_and(|cpu| cpu.degenerate_first_sample.is_none())
        {
            // An overflow may spare the quieter samples.
            let oddity = own.degenerate_first_sample.clone();
            audit.fail(FailureClass::DegenerateOutput, oddity);
        }
        let answer = audit.stated_check.unwrap_or_default();
        if let Some(parity) = &mut audit.parity {
            parity.output_match = answer.output_match();
        }
    }

    /// The figures of a comparison, without its verdict.
    pub(super) fn parity(&self, other: &Other, rule: String) -> Parity {
        let outputs = &other.distances;
        let is_finite = outputs.iter().all(Distance::is_finite);
        let max = |figure: fn(&Distance) -> f64| {
            is_finite.then(|| outputs.iter().map(figure).fold(0.0, f64::max))
        };
        let mut oddities = self.own.oddities.clone();
        for oddity in &mut oddities {
            if other
                .produced
                .is_ok_and(|other| other.oddities.contains(oddity))
            {
                *oddity += ", as on the CPU";
            }
        }
        Parity {
            max_abs_diff: max(|output| output.max_abs),
            max_rel_diff: max(|output| output.max_rel),
            tolerance: rule,
            oddities,
            ..Parity::default()
        }
    }
}
