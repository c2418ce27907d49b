//! Faster, slower, the same or inconclusive. All tests work on logarithms, so a shift is a ratio.

use std::collections::BTreeMap;

use super::exact::{Shift, Tester, holm, least_paired_p, least_unpaired_p};
use super::spread::{LEAST_DAYS, Spread};
use super::{Cell, Figure, Finding, FindingKind, LEAST_CHANGE, Outcome, SIGNIFICANCE, Test};
use crate::record::display::{Better, counted};
use crate::record::{Measurement, Metric, Origin};

/// Sittings this close count as one day, even across midnight.
const ONE_DAY: jiff::SignedDuration = jiff::SignedDuration::from_hours(6);

/// What may be concluded from a figure's samples.
enum Footing {
    OneMeasurement,
    Imported,
    Interleaved,
    SameDay,
    OtherDay(Option<Spread>),
}

/// One figure to be judged.
struct Question<'a> {
    cell: usize,
    base: &'a Measurement,
    new: &'a Measurement,
    footing: Footing,
    figure: Figure,
}

/// Fills in the figures and verdicts of comparable cells, which form one family for Holm's correction.
pub fn judge(mut cells: Vec<(&mut Cell, &Measurement, &Measurement)>, past: &[&Measurement]) {
    let mut pasts = BTreeMap::<_, Vec<_>>::new();
    for &one in past {
        pasts
            .entry((&one.model.id, &one.device.slug))
            .or_default()
            .push(one);
    }
    let mut questions = Vec::new();
    for (index, &mut (ref mut cell, base, new)) in cells.iter_mut().enumerate() {
        let past = pasts
            .entry((&base.model.id, &base.device.slug))
            .or_default();
        let before = questions.len();
        questions.extend(figures(base, new).map(|figure| Question {
            cell: index,
            base,
            new,
            footing: footing(base, new, figure.metric, past),
            figure,
        }));
        if questions.len() == before {
            cell.notes.push(format!(
                "no speed to compare: {} before, {} now",
                base.verdict(),
                new.verdict()
            ));
        }
    }

    let family = questions
        .iter()
        .filter(|question| question.is_tested())
        .count();
    let mut tester = Tester::default();
    questions
        .iter_mut()
        .for_each(|question| question.measure(&mut tester, family));
    let p_values: Vec<f64> = questions
        .iter()
        .filter_map(|question| question.figure.p)
        .collect();
    let tested = questions
        .iter_mut()
        .filter(|question| question.figure.p.is_some());
    for (question, p_holm) in tested.zip(holm(&p_values)) {
        question.figure.p_holm = Some(p_holm);
        question.figure.verdict = verdict(&question.figure, &question.footing, p_holm);
    }

    for question in questions {
        let cell = &mut *cells[question.cell].0;
        for note in question.notes(family) {
            if !cell.notes.contains(&note) {
                cell.notes.push(note);
            }
        }
        let figure = question.figure;
        if figure.verdict == Outcome::Slower {
            let detail = format!("{} {}", figure.metric.label(), figure.show_change());
            cell.findings.push(Finding {
                kind: FindingKind::Regression,
                detail,
            });
        }
        cell.verdict = if cell.figures.is_empty() {
            figure.verdict
        } else {
            cell.verdict.max(figure.verdict)
        };
        cell.figures.push(figure);
    }
}

/// The speeds that both sides have, not yet judged. An average stands in only for a missing median.
fn figures(base: &Measurement, new: &Measurement) -> impl Iterator<Item = Figure> {
    let figure = |metric| {
        let known = |side: &Measurement| {
            side.estimate(metric)
                .filter(|estimate| estimate.median > 0.0)
        };
        let (base, new) = (known(base)?, known(new)?);
        Some(Figure {
            metric,
            base,
            new,
            change: new.median / base.median - 1.0,
            interval: None,
            test: None,
            p: None,
            p_holm: None,
            past_spread: None,
            verdict: Outcome::Inconclusive,
        })
    };
    let latency = figure(Metric::LatencyP50Ms).or_else(|| figure(Metric::LatencyAvgMs));
    [
        figure(Metric::DecodeTokensPerS),
        figure(Metric::PrefillTokensPerS),
        latency,
    ]
    .into_iter()
    .flatten()
}

fn footing(
    base: &Measurement,
    new: &Measurement,
    metric: Metric,
    past: &[&Measurement],
) -> Footing {
    let time = |side: &Measurement| side.finished_at.as_ref()?.parse::<jiff::Timestamp>().ok();
    let is_close = time(base)
        .zip(time(new))
        .is_some_and(|(base, new)| new.duration_since(base).abs() < ONE_DAY);
    if base.origin != Origin::Live || new.origin != Origin::Live {
        Footing::Imported
    } else if base == new {
        Footing::OneMeasurement
    } else if base.sitting.is_some() && base.sitting == new.sitting {
        Footing::Interleaved
    } else if base.date == new.date || is_close {
        Footing::SameDay
    } else {
        Footing::OtherDay(Spread::of(base, metric, past))
    }
}

/// The logarithms of the samples that count, each with its round.
fn logs(measurement: &Measurement, metric: Metric) -> impl Iterator<Item = (u32, f64)> {
    let kept = measurement
        .samples
        .iter()
        .filter(|sample| !sample.discarded);
    let logs =
        kept.filter_map(move |sample| Some((sample.round, sample.figures.get(&metric)?.ln())));
    logs.filter(|(_, log)| log.is_finite())
}

impl Question<'_> {
    fn is_tested(&self) -> bool {
        let on_firm_ground = matches!(
            self.footing,
            Footing::Interleaved | Footing::SameDay | Footing::OtherDay(Some(_))
        );
        on_firm_ground && self.figure.base.samples > 1 && self.figure.new.samples > 1
    }

    fn measure(&mut self, tester: &mut Tester, family: usize) {
        if let Footing::OneMeasurement = self.footing {
            self.figure.verdict = Outcome::Same;
        }
        if !self.is_tested() {
            return;
        }
        let (test, mut shift) = self.test(tester, family);
        if let Footing::OtherDay(Some(spread)) = &self.footing {
            // The new day must stand out from the past ones too, and on the same side.
            let log = self.figure.new.median.ln();
            let agrees = (log > spread.mean) == (shift.estimate > 0.0);
            shift.p = if agrees {
                shift.p.max(spread.p(log))
            } else {
                1.0
            };
            let (from, to) = (
                shift.estimate - spread.margin(),
                shift.estimate + spread.margin(),
            );
            shift.interval = shift
                .interval
                .map(|(low, high)| (low.min(from), high.max(to)));
            self.figure.past_spread = Some(spread.deviation.exp_m1());
        }
        self.figure.test = Some(test);
        self.figure.p = Some(shift.p);
        self.figure.change = shift.estimate.exp_m1();
        self.figure.interval = shift
            .interval
            .map(|(low, high)| (low.exp_m1(), high.exp_m1()));
    }

    /// Pairs cancel drift, but a few of them allow too few permutations to pass Holm's level.
    /// The choice rests on the sizes alone, never on the values, so either test stays exact.
    fn test(&self, tester: &mut Tester, family: usize) -> (Test, Shift) {
        let series = |side| logs(side, self.figure.metric);
        if let Footing::Interleaved = self.footing {
            let mut base: BTreeMap<u32, f64> = series(self.base).collect();
            let pairs: Vec<f64> = series(self.new)
                .filter_map(|(round, new)| Some(new - base.remove(&round)?))
                .collect();
            if least_paired_p(pairs.len()) * family as f64 <= SIGNIFICANCE {
                return (Test::Sign, tester.sign(&pairs));
            }
        }
        let [base, new] =
            [self.base, self.new].map(|side| Vec::from_iter(series(side).map(|(_, log)| log)));
        (Test::RankSum, tester.rank_sum(&base, &new))
    }

    fn notes(&self, family: usize) -> Vec<String> {
        let mut notes = Vec::from_iter(match &self.footing {
            Footing::Interleaved => None,
            Footing::OneMeasurement => return vec!["both sides are the same measurement".into()],
            Footing::Imported => return vec!["imported figures are set side by side, and never called significant".into()],
            Footing::SameDay => Some("the sides were not interleaved, so drift between them would look like a change; `bench run --against` avoids that".into()),
            Footing::OtherDay(Some(spread)) => Some(format!("judged against the cell's own spread over {}", counted(spread.days, "day"))),
            Footing::OtherDay(None) => return vec![format!(
                "measured on different days, and the cell has no past spread to judge by (that takes {LEAST_DAYS} days of it); use `bench run --against`"
            )],
        });
        let family = family.max(1);
        let can_pass = |base, new| least_unpaired_p(base, new) * family as f64 <= SIGNIFICANCE;
        if self.figure.verdict == Outcome::Inconclusive
            && !can_pass(self.figure.base.samples, self.figure.new.samples)
        {
            let needed = (2..)
                .find(|&count| can_pass(count, count))
                .unwrap_or_default();
            let tested = counted(family, "figure");
            notes.push(format!(
                "too few samples to show a change among {tested}; use --repeats {needed} or more"
            ));
        }
        notes
    }
}

fn verdict(figure: &Figure, footing: &Footing, p_holm: f64) -> Outcome {
    // Two sittings differ by a few per cent for no reason, so there the whole interval must clear the bar.
    let size = match (footing, figure.interval) {
        (Footing::SameDay, Some((low, high))) => low.max(-high),
        _ => figure.change.abs(),
    };
    // Logarithms must not turn exactly 5% into a hair less.
    if p_holm <= SIGNIFICANCE && size >= LEAST_CHANGE - 1e-12 {
        let is_better = (figure.change > 0.0) == (figure.metric.better() == Some(Better::Higher));
        return if is_better {
            Outcome::Faster
        } else {
            Outcome::Slower
        };
    }
    match figure.interval {
        Some((low, high)) if -LEAST_CHANGE < low && high < LEAST_CHANGE => Outcome::Same,
        _ => Outcome::Inconclusive,
    }
}
