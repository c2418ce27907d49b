use super::Change::{Faster, Inconclusive, Refused, Same, Slower};
use super::FindingKind::{LostDelegation, LostParity, NewFailure, Regression};
use super::exact::{Tester, holm};
use super::*;
use crate::record::invented::measurement;
use crate::record::{
    Accelerator, FailureClass, GpuAdapter, GpuApi, Measurement, Metric, Origin, Parity, Runtime,
};

const STEADY: [f64; 6] = [10.0, 10.1, 9.9, 10.05, 9.95, 10.02];

fn scaled(model: &str, day: u32, factor: f64) -> Measurement {
    measurement(model, day, &STEADY.map(|latency| latency * factor))
}

fn compare(base: &[&Measurement], new: &[&Measurement], past: &[&Measurement]) -> Comparison {
    let results = [base, new, past]
        .map(|side| Vec::from_iter(side.iter().map(|&it| CellResult::from(it.clone()))));
    let [base, new, past] = results.each_ref().map(Vec::from_iter);
    super::compare(&base, &new, &past)
}

fn only_cell(base: &Measurement, new: &Measurement, past: &[Measurement]) -> CellComparison {
    let mut cells = compare(&[base], &[new], &Vec::from_iter(past)).cells;
    assert_eq!(cells.len(), 1, "{cells:?}");
    cells.remove(0)
}

fn verdict(base: &Measurement, new: &Measurement) -> Change {
    only_cell(base, new, &[]).verdict
}

fn kinds(cell: &CellComparison) -> Vec<FindingKind> {
    cell.findings.iter().map(|finding| finding.kind).collect()
}

#[track_caller]
fn assert_close(actual: f64, expected: f64) {
    let error = (actual / expected - 1.0).abs();
    assert!(error < 1e-9, "{actual} is not {expected}");
}

fn rank(value: f64, all: &[f64]) -> usize {
    all.iter().filter(|&&other| other <= value).count()
}

/// The two-sided share of `all` that lie as far out as `seen`.
fn share_as_extreme(all: &[usize], seen: usize) -> f64 {
    let below = all.iter().filter(|&&sum| sum <= seen).count();
    let above = all.iter().filter(|&&sum| sum >= seen).count();
    (2.0 * below.min(above) as f64 / all.len() as f64).min(1.0)
}

#[test]
fn both_tests_agree_with_trying_every_permutation() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut tester = Tester::default();
    for _ in 0..60 {
        let count = random.usize(2..=11);
        let shift = random.f64();
        let split = random.usize(1..count);
        let values: Vec<f64> = (0..count)
            .map(|at| random.f64() - if at < split { shift } else { 0.0 })
            .collect();
        let rank_sum = |mask: u32| {
            let chosen = (0..count).filter(|at| mask >> at & 1 == 1);
            chosen.map(|at| rank(values[at], &values)).sum()
        };

        let labelings = (0..1_u32 << count).filter(|mask| mask.count_ones() as usize == split);
        let sums: Vec<usize> = labelings.map(rank_sum).collect();
        let (base, new) = values.split_at(split);
        let expected = share_as_extreme(&sums, rank_sum((1 << split) - 1));
        assert_close(tester.rank_sum(base, new).p, expected);

        let flips = (0..1_u32 << count).map(|mask| mask.count_ones() as usize);
        let positive = values.iter().filter(|&&value| value > 0.0).count();
        let expected = share_as_extreme(&Vec::from_iter(flips), positive);
        assert_close(tester.sign(&values).p, expected);
    }
}

/// The values of `p` are SciPy's, from `mannwhitneyu` with `method="exact"` and `binomtest`.
#[test]
fn long_series_agree_with_scipy() {
    let base: Vec<f64> = (0..60).map(f64::from).collect();
    let new: Vec<f64> = (0..60).map(|count| f64::from(count) + 10.5).collect();
    let p = Tester::default().rank_sum(&base, &new).p;
    assert_close(p, 2.370278092538e-03);
    let differences: Vec<f64> = (0..60).map(|count| f64::from(count) - 20.25).collect();
    assert_close(Tester::default().sign(&differences).p, 2.734013386808e-02);
}

#[test]
fn intervals_end_where_the_tables_of_critical_values_say() {
    // At 5%, two-sided: U is at most 5 for six and six, and at most 1 of ten pairs disagrees.
    let base = [0.0, 1.0, 2.0, 3.0, 4.0, 5.0];
    let shift = Tester::default().rank_sum(&base, &base.map(|step| 6.0 + 6.0 * step));
    assert_eq!((shift.estimate, shift.interval), (18.5, Some((6.0, 31.0))));
    let doubling: Vec<f64> = (1..=10).map(|power| f64::from(1 << power)).collect();
    let shift = Tester::default().sign(&doubling);
    assert_eq!(shift.interval, Some((4.0, 512.0)));
    assert_eq!(Tester::default().sign(&doubling[..5]).interval, None);
}

#[test]
fn ties_never_count_as_evidence() {
    assert_eq!(Tester::default().rank_sum(&[1.0; 9], &[1.0; 9]).p, 1.0);
    assert_eq!(Tester::default().sign(&[0.0; 5000]).p, 1.0);
}

#[test]
fn holm_steps_down_and_never_reorders() {
    let corrected = holm(&[0.01, 0.04, 0.03, 0.005]);
    for (actual, expected) in corrected.into_iter().zip([0.03, 0.06, 0.06, 0.02]) {
        assert_close(actual, expected);
    }
}

#[test]
fn a_regression_needs_significance_and_five_per_cent() {
    for (factor, verdict) in [
        (1.001, Same),
        (1.03, Same),
        (1.049, Same),
        (1.05, Slower),
        (0.8, Faster),
    ] {
        let [base, new] = [1.0, factor].map(|factor| Measurement {
            run_id: Some("one".into()),
            ..scaled("net", 1, factor)
        });
        let cell = only_cell(&base, &new, &[]);
        assert_eq!(cell.verdict, verdict, "{factor}");
        assert_eq!(kinds(&cell) == [Regression], verdict == Slower);
        assert_close(cell.figures[0].change, factor - 1.0);
    }
}

#[test]
fn between_two_runs_the_whole_interval_must_clear_five_per_cent() {
    let against = |factor| verdict(&scaled("net", 1, 1.0), &scaled("net", 1, factor));
    let verdicts = [1.055, 1.07, 0.945].map(against);
    assert_eq!(verdicts, [Inconclusive, Slower, Inconclusive]);
}

#[test]
fn a_lower_rate_is_slower() {
    let [base, new] = [1.0, 0.8].map(|factor| {
        let mut side = scaled("net", 1, factor);
        for sample in &mut side.samples {
            let rate = sample.figures[&Metric::LatencyP50Ms];
            sample.figures = [(Metric::DecodeTokensPerS, rate)].into();
        }
        side
    });
    assert_eq!(verdict(&base, &new), Slower);
}

#[test]
fn six_pairs_show_a_slowdown_that_drift_hides_from_unpaired_samples() {
    let warming = [10.0, 12.0, 14.0, 16.0, 18.0, 20.0];
    let [mut base, mut new] =
        [1.0, 1.1].map(|factor| measurement("net", 1, &warming.map(|latency| latency * factor)));
    assert_eq!(verdict(&base, &new), Inconclusive);
    base.run_id = Some("one".into());
    new.run_id = Some("one".into());
    new.samples.reverse();
    let cell = only_cell(&base, &new, &[]);
    assert_eq!(
        (cell.verdict, cell.figures[0].p),
        (Slower, Some(2.0 / 64.0))
    );
}

#[test]
fn too_few_samples_say_how_many_are_needed() {
    let [base, new] = [&STEADY[..3], &[20.0, 21.0, 22.0]].map(|it| measurement("net", 1, it));
    let few = only_cell(&base, &new, &[]);
    assert_eq!(few.verdict, Inconclusive);
    assert!(few.notes.concat().contains("--repeats 4 "), "{few:?}");

    // 2/924 for each of 23 cells is within 5%, and for 24 it is not.
    for (count, verdict) in [(23, Slower), (24, Inconclusive)] {
        let [base, new] = [1.0, 2.0].map(|factor| {
            Vec::from_iter((0..count).map(|at| scaled(&format!("net{at}"), 1, factor)))
        });
        let cell = &compare(&Vec::from_iter(&base), &Vec::from_iter(&new), &[]).cells[0];
        assert_eq!(cell.verdict, verdict);
        assert_eq!(cell.notes.concat().contains("--repeats 7 "), count == 24);
    }
}

#[test]
fn another_day_is_judged_by_the_cells_own_past() {
    let base = scaled("net", 9, 1.0);
    let new = scaled("net", 10, 1.2);
    let alone = only_cell(&base, &new, &[]);
    assert_eq!(alone.verdict, Inconclusive);
    assert!(alone.notes[0].contains("it takes 3 days"));

    let after = |factors: [f64; 4]| {
        let past = (1..).zip(factors).map(|(day, it)| scaled("net", day, it));
        only_cell(&base, &new, &Vec::from_iter(past))
    };
    assert_eq!(after([1.0, 1.01, 0.99, 1.02]).verdict, Slower);
    let drifting = after([0.9, 1.15, 0.85, 1.1]);
    assert_eq!(drifting.verdict, Inconclusive);
    assert!(drifting.figures[0].interval.unwrap().0 < 0.0);
}

#[test]
fn imported_figures_are_never_significant() {
    let mut imported = scaled("net", 1, 3.0);
    imported.origin = Origin::ImportedLog;
    imported.conditions.threads = None;
    let cell = only_cell(&scaled("net", 1, 1.0), &imported, &[]);
    assert_eq!((cell.verdict, cell.figures[0].p), (Inconclusive, None));
    assert_close(cell.figures[0].change, 2.0);
}

type Edit = fn(&mut Measurement);

#[test]
fn unlike_conditions_are_refused_by_field() {
    let changes: [(&str, Edit); 9] = [
        ("runtime", |it| it.engine.runtime = Runtime::Onnxruntime),
        ("shapes", |it| {
            it.conditions.shapes = [("x".into(), vec![1, 8])].into()
        }),
        ("threads", |it| it.conditions.threads = Some(2)),
        ("threads", |it| it.conditions.threads = None),
        ("prefill_tokens", |it| {
            it.conditions.prefill_tokens = Some(8)
        }),
        ("accelerator", |it| {
            it.conditions.accelerator = Accelerator::Cpu
        }),
        ("device", |it| it.device.slug = "other".into()),
        ("engine", |it| it.engine.name = "benchmark_model".into()),
        ("stand_in", |it| it.device.is_mock = true),
    ];
    for (field, change) in changes {
        let mut new = scaled("net", 1, 2.0);
        change(&mut new);
        let cell = only_cell(&scaled("net", 1, 1.0), &new, &[]);
        assert_eq!((cell.verdict, cell.differences[0].field), (Refused, field));
        assert!(cell.figures.is_empty() && cell.findings.is_empty());
    }
}

#[test]
fn another_gpu_in_the_same_computer_is_refused() {
    let with = |name: &str| {
        let mut side = scaled("net", 1, 1.0);
        side.audit.gpu_adapter = Some(GpuAdapter {
            name: name.into(),
            software: false,
            driver: None,
        });
        side
    };
    let refused = only_cell(&with("Old"), &with("New"), &[]).differences;
    assert_eq!(refused[0].to_string(), "gpu differs: Old against New");
    assert_eq!(only_cell(&with("Old"), &with("Old"), &[]).differences, []);
}

#[test]
fn some_findings_need_no_statistics() {
    fn fail(side: &mut Measurement, class: &str) {
        side.audit.runs = false;
        side.conditions.threads = None;
        side.audit.failure_class = Some(class.into());
    }
    let changes: [(FindingKind, Edit); 4] = [
        (LostDelegation, |it| it.audit.full_delegation = Some(false)),
        (LostDelegation, |it| {
            fail(it, FailureClass::SilentCpuFallback.name())
        }),
        (LostParity, |it| {
            it.audit.parity = Some(Parity {
                output_match: Some(false),
                ..Parity::default()
            })
        }),
        (NewFailure, |it| fail(it, FailureClass::Timeout.name())),
    ];
    let mut good = measurement("net", 1, &[10.0]);
    good.audit.parity = Some(Parity {
        output_match: Some(true),
        ..Parity::default()
    });
    for (kind, change) in changes {
        let mut bad = good.clone();
        change(&mut bad);
        assert_eq!(kinds(&only_cell(&good, &bad, &[])), [kind]);
        assert_eq!(kinds(&only_cell(&bad, &good, &[])), []);
        assert_eq!(kinds(&only_cell(&bad, &bad, &[])), []);
    }
}

#[test]
fn partial_delegation_is_lost_only_when_more_is_left_to_the_cpu() {
    let partial = |taken, total| {
        let mut side = scaled("net", 1, 1.0);
        side.audit.full_delegation = Some(false);
        side.audit.delegated_ops = Some(taken);
        side.audit.total_ops = Some(total);
        side
    };
    for (taken, total, is_lost) in [(7, 10, true), (16, 20, false), (4, 6, false)] {
        let cell = only_cell(&partial(8, 10), &partial(taken, total), &[]);
        assert_eq!(cell.findings.len(), usize::from(is_lost));
    }
}

#[test]
fn each_side_shows_its_latest_and_a_missing_cell_is_a_finding() {
    let stale = scaled("kept", 1, 9.0);
    let [kept, again, gone, added] = ["kept", "kept", "gone", "added"].map(|id| scaled(id, 2, 1.0));
    let summary = compare(&[&kept, &stale, &gone], &[&again, &added], &[]).summary();
    assert_eq!(summary, "3 cells: 1 vanished, 1 added, 1 same; 1 finding");
}

#[test]
fn a_condition_that_older_records_lack_differs_only_where_both_sides_state_it() {
    let with = |api, mode: Option<&str>| {
        let mut side = scaled("net", 1, 1.0);
        side.conditions.gpu_api = api;
        side.conditions.npu_power_mode = mode.map(String::from);
        side
    };
    let released = with(None, None);
    let today = with(Some(GpuApi::OpenCl), Some("burst"));
    assert_eq!(verdict(&released, &today), Same);
    let refused = only_cell(&today, &with(Some(GpuApi::WebGpu), Some("default")), &[]);
    let fields = Vec::from_iter(refused.differences.iter().map(|it| it.field));
    assert_eq!(fields, ["gpu_api", "npu_power_mode"]);
    // One side that holds both has one cell, with a history.
    assert_eq!(compare(&[&released, &today], &[&today], &[]).cells.len(), 1);
}

#[test]
fn no_regression_is_claimed_only_of_cells_that_were_judged() {
    let conclusion = |base: &[&Measurement], new: &[&Measurement]| {
        compare(base, new, &[]).conclusion().to_string()
    };
    let [a, b, later] = [1, 1, 9].map(|day| scaled("net", day, 1.0));
    let added = scaled("other", 1, 1.0);
    assert_eq!(conclusion(&[&a], &[&b]), "No regression was found");
    assert_eq!(
        conclusion(&[&a], &[&a]),
        "Both sides are the same results, so nothing was compared"
    );
    assert_eq!(
        conclusion(&[&a], &[&later]),
        "No cell's speed could be judged"
    );
    assert_eq!(
        conclusion(&[&a], &[&b, &added]),
        "No regression was found, but the speed of 1 cell could not be judged"
    );
}
