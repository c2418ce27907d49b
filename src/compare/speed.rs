//! Faster, slower, the same or inconclusive. All tests work on logarithms, so a shift is a ratio.

use std::collections::BTreeMap;

use super::exact::{Shift, Tester, holm, min_paired_p, min_unpaired_p};
use super::spread::{MIN_DAYS, Spread};
use super::{
    CellComparison, Change, FigureComparison, Finding, FindingKind, LEAST_CHANGE, Pair,
    SIGNIFICANCE, Test,
};
use crate::record::display::{Better, counted};
use crate::record::{Metric, Verdict};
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
    /// The index of its cell.
    cell: usize,
    base: &'a CellResult,
    new: &'a CellResult,
    timing: Timing,
    figure: FigureComparison,
}

/// Fills in the figures and verdicts of the comparable cells. `pairs` holds each cell's results.
/// All the tested figures form one family for Holm's correction.
pub fn judge(cells: &mut [CellComparison], pairs: &[Pair], past: &[&CellResult]) {
    let mut checks = checks(cells, pairs, past);
    let mut tested = Vec::from_iter(checks.iter_mut().filter(|check| check.is_tested()));
    let family = tested.len();
    let mut tester = Tester::default();
    let p_values = tested.iter_mut().map(|it| it.measure(&mut tester, family));
    for (p_holm, check) in holm(&Vec::from_iter(p_values)).into_iter().zip(tested) {
        check.figure.p_holm = Some(p_holm);
        check.figure.verdict = check.verdict(p_holm);
    }
    for check in checks {
        let cell = &mut cells[check.cell];
        check.add_to(cell, family);
    }
}

/// A check for each speed of each comparable cell. A cell without any gets a note.
fn checks<'a>(
    cells: &mut [CellComparison],
    pairs: &[Pair<'a>],
    past: &[&CellResult],
) -> Vec<SpeedCheck<'a>> {
    let pasts = grouped(past.iter().copied(), |it| (&it.model.id, &it.device.slug));
    let mut checks = Vec::new();
    for (index, (cell, &pair)) in cells.iter_mut().zip(pairs).enumerate() {
        let (Pair::Both(base, new), []) = (pair, &cell.differences[..]) else {
            continue;
        };
        let figures = if have_comparable_speeds(base, new) {
            figures(base, new)
        } else {
            Vec::new()
        };
        if new.device.is_npu_emulator() {
            cell.notes
                .push("an emulator has no speed to compare".to_owned());
        } else if figures.is_empty() && have_comparable_speeds(base, new) {
            let note = "no speed to compare: the sides were not both timed";
            cell.notes.push(note.to_owned());
        } else if figures.is_empty() {
            let before = base.verdict();
            let now = new.verdict();
            let note = format!("no speed to compare: {before} before, {now} now");
            cell.notes.push(note);
        } else if !base.verdict().works() {
            let note = "the base's speed is that of a run whose output was wrong";
            cell.notes.push(note.to_owned());
        }
        let past = pasts.get(&(&base.model.id, &base.device.slug));
        checks.extend(figures.into_iter().map(|figure| SpeedCheck {
            cell: index,
            base,
            new,
            timing: timing(base, new, figure.metric, past.map_or(&[], Vec::as_slice)),
            figure,
        }));
    }
    checks
}

/// A run that failed has no speed to compare, even if some of its launches were timed. The one
/// exception is a base with wrong output in the same run, which shows what its cure costs.
fn have_comparable_speeds(base: &CellResult, new: &CellResult) -> bool {
    let is_cured = base.verdict() == Verdict::WrongOutput && base.is_paired_with(new);
    new.verdict().works() && (base.verdict().works() || is_cured)
}

/// The speeds that both sides have, not yet judged. An average is used only if there is no median.
fn figures(base: &CellResult, new: &CellResult) -> Vec<FigureComparison> {
    let figure = |metric| {
        let base = *base.figures.get(&metric)?;
        let new = *new.figures.get(&metric)?;
        (base.median > 0.0 && new.median > 0.0).then_some(FigureComparison {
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
    let rates = [Metric::DecodeTokensPerS, Metric::PrefillTokensPerS].map(figure);
    let latency = figure(Metric::LatencyP50Ms).or_else(|| figure(Metric::LatencyAvgMs));
    rates.into_iter().flatten().chain(latency).collect()
}

fn timing(base: &CellResult, new: &CellResult, metric: Metric, past: &[&CellResult]) -> Timing {
    let time = |side: &CellResult| -> Option<jiff::Timestamp> {
        side.measurement()?.finished_at.as_ref()?.parse().ok()
    };
    let gap = || Some(time(new)?.duration_since(time(base)?).abs());
    if !base.is_live() || !new.is_live() {
        Timing::Imported
    } else if base == new {
        Timing::OneMeasurement
    } else if base.shares_run_with(new) {
        Timing::Interleaved
    } else if base.date == new.date || gap().is_some_and(|gap| gap < ONE_DAY) {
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

    /// Tests the figure, and returns its `p`.
    fn measure(&mut self, tester: &mut Tester, family: usize) -> f64 {
        let (test, mut shift) = self.test(tester, family);
        let figure = &mut self.figure;
        if let Timing::OtherDay(Some(spread)) = &self.timing {
            // The new day must also differ from the past days, and in the same direction.
            let log = figure.new.median.ln();
            let agrees = (log > spread.mean) == (shift.estimate > 0.0);
            shift.p = shift.p.max(if agrees { spread.p(log) } else { 1.0 });
            if let Some((low, high)) = &mut shift.interval {
                let margin = spread.margin();
                *low = low.min(shift.estimate - margin);
                *high = high.max(shift.estimate + margin);
            }
            figure.past_spread = Some(spread.deviation.exp_m1());
        }
        figure.test = Some(test);
        figure.p = Some(shift.p);
        figure.change = shift.estimate.exp_m1();
        figure.interval = shift.interval.map(|it| (it.0.exp_m1(), it.1.exp_m1()));
        shift.p
    }

    /// The sign test cancels drift, but with few pairs it can never be significant after Holm's
    /// correction. The choice depends on the sizes alone, so both tests stay exact.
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
            && let Some(needed) = (2..).find(|&count| can_pass(count, count))
        {
            let tested = counted(family, "figure");
            notes.push(format!(
                "too few samples to show a change among {tested}; use --repeats {needed} or more"
            ));
        }
        notes
    }

    fn verdict(&self, p_holm: f64) -> Change {
        let figure = &self.figure;
        // Separate runs differ by a few per cent for no reason, so their whole interval must lie beyond the limit.
        let size = match (&self.timing, figure.interval) {
            (Timing::SameDay, Some((low, high))) => low.max(-high),
            _ => figure.change.abs(),
        };
        // Rounding in the logarithms must not make exactly 5% count as less.
        let has_changed = p_holm <= SIGNIFICANCE && size >= LEAST_CHANGE - 1e-12;
        let is_better = (figure.change > 0.0) == (figure.metric.better() == Some(Better::Higher));
        if has_changed {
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

    /// Adds the figure, its notes and any regression to its cell.
    fn add_to(self, cell: &mut CellComparison, family: usize) {
        let mut notes = self.notes(family);
        notes.retain(|note| !cell.notes.contains(note));
        cell.notes.extend(notes);
        let mut figure = self.figure;
        if let Timing::OneMeasurement = self.timing {
            figure.verdict = Change::Same;
        }
        if figure.verdict == Change::Slower {
            cell.findings.push(Finding {
                kind: FindingKind::Regression,
                detail: format!("{} {}", figure.metric.label(), figure.show_change()),
            });
        }
        let earlier = cell.figures.iter().map(|it| it.verdict);
        cell.verdict = earlier.fold(figure.verdict, Change::max);
        cell.figures.push(figure);
    }
}
