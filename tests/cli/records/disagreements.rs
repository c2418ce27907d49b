//! Stores on which the views once disagreed. Each must pass every check of [`super::agreement`].

use super::agreement::{Cell, Stores};

const PUBLISHED: Cell = Cell {
    model: "a",
    device: "board",
    backend: "gpu_opencl",
    tokens: 8,
    days: [0, 0],
};

#[test]
fn a_failed_backend_is_not_hidden_by_another_backend_of_the_same_gpu() {
    let failed = Cell {
        days: [5, 5],
        ..PUBLISHED
    };
    let working = Cell {
        backend: "gpu_webgpu",
        ..PUBLISHED
    };
    let stores = Stores::new(vec![failed, working]);
    let junit = stores.export("junit");
    let markdown = stores.export("markdown");
    assert!(junit.contains(r#"tests="2" skipped="0" failures="1""#));
    assert!(markdown.contains("backend gpu_opencl\\]**: load_failed"));
    stores.check();
}

#[test]
fn published_runs_that_lose_nodes_are_a_finding_on_the_site_too() {
    let from_nine_to_two = Cell {
        days: [1, 2],
        ..PUBLISHED
    };
    assert_eq!(from_nine_to_two.finding(), Some("lost delegation"));
    Stores::new(vec![from_nine_to_two]).check();
}

#[test]
fn a_failed_prompt_is_a_failure_in_its_measurement_and_in_its_run_file() {
    let cell = Cell {
        device: "phone",
        backend: "gpu",
        days: [0, 6],
        ..PUBLISHED
    };
    assert_eq!(cell.verdict(), "failed");
    Stores::new(vec![cell]).check();
}
