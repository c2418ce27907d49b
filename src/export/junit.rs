//! JUnit XML: a suite for each device, and a test case for each cell.

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::{Named, failure_message, trend};
use crate::catalogue::without_home_folders;
use crate::record::Verdict;
use crate::record::display::tidy;
use crate::result::{CellResult, grouped};

pub fn write(cells: &[Named]) -> std::io::Result<String> {
    let mut report = Report::new("bench");
    for (device, cells) in grouped(cells, |cell| &cell.result.device.slug) {
        let mut suite = TestSuite::new(device);
        suite.add_test_cases(cells.into_iter().map(case));
        report.add_test_suite(suite);
    }
    let xml = report.to_string().map_err(std::io::Error::other)?;
    // XML forbids these two characters, and the crate removes only the control characters.
    Ok(xml.replace(['\u{FFFE}', '\u{FFFF}'], "\u{FFFD}"))
}

fn case(Named { name, result }: &Named) -> TestCase {
    let mut case = TestCase::new(name, status(result));
    case.set_classname(&result.model.id);
    case.add_property(("verdict", result.verdict().label()));
    case.add_property(("output_check", result.audit.output_check().name()));
    // Programs read this, so it keeps the stored words.
    let runtime = format!("{} {}", result.setup.runtime, result.setup.version);
    case.add_property(("runtime", &*runtime));
    let mut lines = vec![format!("{} on {}", result.verdict(), result.date)];
    let check = result.output_check_in_words();
    lines.extend(check.as_deref().map(without_home_folders));
    for (metric, estimate) in trend(result) {
        case.add_property((metric.name(), &*tidy(estimate.median).to_string()));
        lines.push(format!("{} {}", metric.label(), estimate.show(metric)));
    }
    for (name, value) in result.quality_figures() {
        case.add_properties(value.map(|value| (name.to_owned(), tidy(value).to_string())));
    }
    lines.extend(result.quality_summary());
    case.set_system_out(lines.join("\n"));
    case
}

/// A case fails when `bench run` would have exited 1 for it.
fn status(result: &CellResult) -> TestCaseStatus {
    if result.is_finding() {
        let mut status = TestCaseStatus::non_success(NonSuccessKind::Failure);
        let message = failure_message(result);
        status.set_message(message.replace('\n', " "));
        status.set_type(result.verdict().label());
        // GitLab shows a failure's text, and not its message.
        status.set_description(message);
        return status;
    }
    let reason = match (result.verdict(), result.expected_failure()) {
        (Verdict::NoResult, _) => "the record shows neither a result nor a failure".to_owned(),
        (verdict, Some(reason)) if verdict.is_failure() => format!("failed as expected: {reason}"),
        (verdict, None) if verdict.is_failure() => format!("imported, and not judged: {verdict}"),
        _ => match result.output_check_in_words() {
            // Doubt is neither a failure nor a pass.
            Some(words) if result.is_unsettled() => without_home_folders(&words),
            _ => return TestCaseStatus::success(),
        },
    };
    let mut status = TestCaseStatus::skipped();
    status.set_message(reason.replace('\n', " "));
    status
}
