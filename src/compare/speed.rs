//! Faster, slower, the same or inconclusive. All tests work on logarithms, so a shift is a ratio.

use std::collections::BTreeMap;

use super::exact::{Shift, Tester, holm, min_paired_p, min_unpaired_p};
use super::spread::{MIN_DAYS, Spread};
use super::{
    CellComparison, Change, FigureComparison, Finding, FindingKind, LEAST_CHANGE, SIGNIFICANCE,
    Test,
};
use crate::record::Metric;
use crate::record::display::{Better, counted};
use crate::result::{CellResult, grouped};

/// Runs this close count as one day, even across midnight.
const ONE_DAY: jiff::SignedDuration = jiff::SignedDuration::from_hours(6);

/// When the two sides were measured, which decides what their samples can show.
enum Timing {
    OneMeasurement,
    Imported,
    Interleaved,
    SameDay,
    OtherDay(Option<Spread>),
}

/// One figure to be judged.
struct SpeedCheck<'a> {
    cell: usize,
    base: &'a CellResult,
    new: &'a CellResult,
    timing: Timing,
    figure: FigureComparison,
}

/// Fills in the figures and verdicts of comparable cells, which form one family for Holm's correction.
pub fn judge(
    mut cells: Vec<(&mut CellComparison, &CellResult, &CellResult)>,
    past: &[&CellResult],
) {
    let mut pasts = grouped(past.iter().copied(), |it| (&it.model.id, &it.device.slug));
    let mut checks = Vec::new();
    for (index, &mut (ref mut cell, base, new)) in cells.iter_mut().enumerate() {
        let past = pasts
            .entry((&base.model.id, &base.device.slug))
            .or_default();
        let before = checks.len();
        checks.extend(figures(base, new).map(|figure| SpeedCheck {
            cell: index,
            base,
            new,
            timing: timing(base, new, figure.metric, past),
            figure,
        }));
        if checks.len() == before {
            cell.notes.push(format!(
                "no speed to compare: {} before, {} now",
                base.verdict(),
                new.verdict()
            ));
        }
    }

    let family = checks.iter().filter(|check| check.is_tested()).count();
    let mut tester = Tester::default();
    checks
        .iter_mut()
        .for_each(|check| check.measure(&mut tester, family));
    let p_values: Vec<f64> = checks.iter().filter_map(|check| check.figure.p).collect();
    let tested = checks.iter_mut().filter(|check| check.figure.p.is_some());
    for (check, p_holm) in tested.zip(holm(&p_values)) {
        check.figure.p_holm = Some(p_holm);
        check.figure.verdict = verdict(&check.figure, &check.timing, p_holm);
    }

    for check in checks {
        let cell = &mut *cells[check.cell].0;
        for note in check.notes(family) {
            if !cell.notes.contains(&note) {
                cell.notes.push(note);
            }
        }
        let figure = check.figure;
        if figure.verdict == Change::Slower {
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

/// The speeds that both sides have, not yet judged. An average is used only if there is no median.
fn figures(base: &CellResult, new: &CellResult) -> impl Iterator<Item = FigureComparison> {
    let figure = |metric| {
        let known = |side: &CellResult| {
            side.figures
                .get(&metric)
                .copied()
                .filter(|it| it.median > 0.0)
        };
        let (base, new) = (known(base)?, known(new)?);
        Some(FigureComparison {
            metric,
            base,
            new,
            change: new.median / base.median - 1.0,
            interval: None,
            test: None,
            p: None,
            p_holm: None,
            past_spread: None,
            verdict: Change::Inconclusive,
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

fn timing(base: &CellResult, new: &CellResult, metric: Metric, past: &[&CellResult]) -> Timing {
    let time = |side: &CellResult| {
        side.measurement()?
            .finished_at
            .as_ref()?
            .parse::<jiff::Timestamp>()
            .ok()
    };
    let is_close = time(base)
        .zip(time(new))
        .is_some_and(|(base, new)| new.duration_since(base).abs() < ONE_DAY);
    if !base.is_live() || !new.is_live() {
        Timing::Imported
    } else if base == new {
        Timing::OneMeasurement
    } else if base.run_id().is_some() && base.run_id() == new.run_id() {
        Timing::Interleaved
    } else if base.date == new.date || is_close {
        Timing::SameDay
    } else {
        Timing::OtherDay(Spread::of(base, metric, past))
    }
}

/// The logarithms of the samples that count, each with its round.
fn logs(result: &CellResult, metric: Metric) -> impl Iterator<Item = (u32, f64)> {
    let samples = result.measurement().into_iter().flat_map(|it| &it.samples);
    let kept = samples.filter(|sample| !sample.discarded);
    let logs =
        kept.filter_map(move |sample| Some((sample.round, sample.figures.get(&metric)?.ln())));
    logs.filter(|(_, log)| log.is_finite())
}

impl SpeedCheck<'_> {
    fn is_tested(&self) -> bool {
        let can_be_tested = matches!(
            self.timing,
            Timing::Interleaved | Timing::SameDay | Timing::OtherDay(Some(_))
        );
        can_be_tested && self.figure.base.samples > 1 && self.figure.new.samples > 1
    }

    fn measure(&mut self, tester: &mut Tester, family: usize) {
        if let Timing::OneMeasurement = self.timing {
            self.figure.verdict = Change::Same;
        }
        if !self.is_tested() {
            return;
        }
        let (test, mut shift) = self.test(tester, family);
        if let Timing::OtherDay(Some(spread)) = &self.timing {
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
        if let Timing::Interleaved = self.timing {
            let mut base: BTreeMap<u32, f64> = series(self.base).collect();
            let pairs: Vec<f64> = series(self.new)
                .filter_map(|(round, new)| Some(new - base.remove(&round)?))
                .collect();
            if min_paired_p(pairs.len()) * family as f64 <= SIGNIFICANCE {
                return (Test::Sign, tester.sign(&pairs));
            }
        }
        let [base, new] =
            [self.base, self.new].map(|side| Vec::from_iter(series(side).map(|(_, log)| log)));
        (Test::RankSum, tester.rank_sum(&base, &new))
    }

    fn notes(&self, family: usize) -> Vec<String> {
        let mut notes = Vec::from_iter(match &self.timing {
            Timing::Interleaved => None,
            Timing::OneMeasurement => return vec!["both sides are the same measurement".into()],
            Timing::Imported => return vec!["imported figures have no samples to test, so they are shown and never called significant".into()],
            Timing::SameDay => Some("the sides were not interleaved, so drift between them would look like a change; `bench run --against` avoids that".into()),
            Timing::OtherDay(Some(spread)) => Some(format!("judged against how much the cell has varied over {}", counted(spread.days, "day"))),
            Timing::OtherDay(None) => return vec![format!(
                "the sides are from different days, and it takes {MIN_DAYS} days of results to know how much the cell varies between days; use `bench run --against`"
            )],
        });
        let family = family.max(1);
        let can_pass = |base, new| min_unpaired_p(base, new) * family as f64 <= SIGNIFICANCE;
        if self.figure.verdict == Change::Inconclusive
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

fn verdict(figure: &FigureComparison, timing: &Timing, p_holm: f64) -> Change {
    // Separate runs differ by a few per cent for no reason, so their whole interval must lie beyond the limit.
    let size = match (timing, figure.interval) {
        (Timing::SameDay, Some((low, high))) => low.max(-high),
        _ => figure.change.abs(),
    };
    // Rounding in the logarithms must not make exactly 5% count as less.
    if p_holm <= SIGNIFICANCE && size >= LEAST_CHANGE - 1e-12 {
        let is_better = (figure.change > 0.0) == (figure.metric.better() == Some(Better::Higher));
        return if is_better {
            Change::Faster
        } else {
            Change::Slower
        };
    }
    match figure.interval {
        Some((low, high)) if -LEAST_CHANGE < low && high < LEAST_CHANGE => Change::Same,
        _ => Change::Inconclusive,
    }
}
