//! The gate on invented suites with skewed noise, outliers and drift. `--nocapture` prints the rates.

use super::{Change, Pair, judge};
use crate::record::Measurement;
use crate::record::invented::measurement;
use crate::result::CellResult;

const CELLS: usize = 30;

struct Phone(fastrand::Rng);

impl Phone {
    fn normal(&mut self) -> f64 {
        (-2.0 * (1.0 - self.0.f64()).ln()).sqrt() * (std::f64::consts::TAU * self.0.f64()).cos()
    }

    /// Delays only ever add: 4% on average, and up to 100% once in twenty launches.
    fn launch(&mut self, level: f64) -> f64 {
        let is_outlier = self.0.u8(..20) == 0;
        let outlier = if is_outlier { self.0.f64() } else { 0.0 };
        level * (1.0 - 0.04 * (1.0 - self.0.f64()).ln() + outlier)
    }

    /// Both sides in turn, in random order, on a phone that warms by 20% and wanders.
    fn run(&mut self, rounds: usize, slowdown: f64) -> [CellResult; 2] {
        let mut level = 10.0;
        let mut sides = [Vec::new(), Vec::new()];
        for _ in 0..rounds {
            for side in if self.0.bool() { [0, 1] } else { [1, 0] } {
                level *= 1.0 + 0.1 / rounds as f64 + 0.01 * self.normal();
                sides[side].push(self.launch(level) * (1.0 + slowdown * side as f64));
            }
        }
        sides
            .map(|latencies| Measurement {
                run_id: Some("one".into()),
                ..measurement("net", 1, &latencies)
            })
            .map(CellResult::from)
    }

    /// A day's level lies within about 20% of the usual one.
    fn day(&mut self, model: &str, day: u32) -> CellResult {
        let level = 10.0 * (0.1 * self.normal()).exp();
        measurement(model, day, &[(); 8].map(|()| self.launch(level))).into()
    }
}

/// The share of suites in which one of the first `watched` cells is called slower.
fn alarms(suites: u32, cells: usize, watched: usize, rounds: usize, slowdown: f64) -> f64 {
    let mut phone = Phone(fastrand::Rng::with_seed(5));
    let raised = (0..suites).filter(|_| {
        let suite = Vec::from_iter(
            (0..cells).map(|at| phone.run(rounds, if at < watched { slowdown } else { 0.0 })),
        );
        let pairs = Vec::from_iter(suite.iter().map(|[base, new]| Pair::Both(base, new)));
        judge(&pairs, &[]).cells[..watched]
            .iter()
            .any(|cell| cell.verdict == Change::Slower)
    });
    let share = raised.count() as f64 / f64::from(suites);
    println!(
        "{cells} cells, {rounds} samples, slowdown {slowdown}: alarms in {share} of {suites} suites"
    );
    share
}

#[test]
fn unchanged_suites_seldom_raise_an_alarm() {
    // With fewer than 7 samples, 30 cells could not raise one at all.
    for rounds in [8, 12, 20] {
        assert!(alarms(150, CELLS, CELLS, rounds, 0.0) <= 0.05);
    }
    assert!(alarms(1000, 1, 1, 6, 0.0) <= 0.02);
}

#[test]
fn planted_slowdowns_are_caught() {
    assert!(alarms(200, 1, 1, 6, 0.2) >= 0.7);
    assert!(alarms(200, 1, 1, 30, 0.1) >= 0.95);
    assert!(alarms(30, CELLS, 1, 60, 0.1) >= 0.95);
}

#[test]
fn drift_between_days_seldom_raises_an_alarm() {
    let mut phone = Phone(fastrand::Rng::with_seed(5));
    let raised = (0..100).filter(|_| {
        let models = (0..CELLS).map(|cell| format!("net{cell}"));
        let suite = Vec::from_iter(
            models.map(|model| Vec::from_iter((1..=8).map(|day| phone.day(&model, day)))),
        );
        let pairs = Vec::from_iter(suite.iter().map(|days| Pair::Both(&days[6], &days[7])));
        let comparison = judge(&pairs, &Vec::from_iter(suite.iter().flatten()));
        assert!(comparison.cells.iter().all(|it| it.figures[0].p.is_some()));
        comparison.has_findings()
    });
    let raised = raised.count();
    println!("across days: alarms in {raised} of 100 suites");
    assert!(raised <= 5);
}
