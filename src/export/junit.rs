//! JUnit XML: a suite for each device, and a test case for each cell.

use std::collections::BTreeMap;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::{complaints, name, runtime, tracked};
use crate::record::published::{json_name, tidy};
use crate::record::{Measurement, Verdict};

pub fn write(cells: &[&Measurement]) -> std::io::Result<String> {
    let mut suites = BTreeMap::new();
    for cell in cells {
        let device = &cell.device.slug;
        suites
            .entry(device)
            .or_insert_with(|| TestSuite::new(device))
            .add_test_case(case(cell));
    }
    let mut report = Report::new("bench");
    report.add_test_suites(suites.into_values());
    report.to_string().map_err(std::io::Error::other)
}

fn case(cell: &Measurement) -> TestCase {
    let mut case = TestCase::new(name(cell), status(cell));
    case.set_classname(&cell.model.id);
    case.add_property(("verdict", cell.verdict().label()));
    case.add_property(("runtime", &*runtime(cell)));
    let mut lines = vec![format!("{} on {}", cell.verdict(), cell.date)];
    for (metric, estimate) in tracked(cell) {
        case.add_property((json_name(metric), tidy(estimate.median).to_string()));
        lines.push(format!("{} {}", metric.label(), estimate.show(metric)));
    }
    case.set_system_out(lines.join("\n"));
    case
}

/// A case fails when `bench run` would have exited 1 for it.
fn status(cell: &Measurement) -> TestCaseStatus {
    let (mut status, message) = if cell.is_finding() {
        (
            TestCaseStatus::non_success(NonSuccessKind::Failure),
            complaints(cell).join("; "),
        )
    } else if let Some(reason) = cell
        .expected_failure
        .as_ref()
        .filter(|_| cell.audit.is_failure())
    {
        (
            TestCaseStatus::skipped(),
            format!("failed as expected: {reason}"),
        )
    } else if cell.verdict() == Verdict::NoResult {
        (
            TestCaseStatus::skipped(),
            "the record shows neither a result nor a failure".to_owned(),
        )
    } else {
        return TestCaseStatus::success();
    };
    status.set_message(message.replace('\n', " "));
    if cell.is_finding() {
        status.set_type(cell.verdict().label());
        // GitLab shows a failure's text, and not its message.
        status.set_description(message);
    }
    status
}
