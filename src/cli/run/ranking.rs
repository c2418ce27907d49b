//! The rankings beneath a run's table.

use comfy_table::ContentArrangement;

use crate::cli::text::{self, printable};
use crate::compare::{Entry, Ranking, rankings};
use crate::record::Metric;
use crate::record::display::bytes;
use crate::result::CellResult;

const HEADS: [&str; 7] = [
    "#",
    "Variant",
    "Speed (interval)",
    "Memory",
    "Size",
    "Quality",
    "",
];

pub fn of(results: &[CellResult]) -> String {
    let rankings = rankings(results);
    let mut text = String::new();
    let mut brief = String::new();
    for ranking in &rankings {
        let conclusions = Vec::from_iter(ranking.conclusions().iter().map(|it| printable(it)));
        if ranking.is_brief() {
            let place = printable(&ranking.place());
            brief += &format!("On {place}: {}\n", conclusions.join(" "));
        } else {
            let title = printable(&ranking.title());
            let table = table(ranking);
            text += &format!("\n{title}:\n{table}\n{}\n", conclusions.join("\n"));
        }
    }
    if !brief.is_empty() {
        text += &format!("\n{brief}");
    }
    if rankings.iter().any(Ranking::has_single_samples) {
        text +=
            "\nOne sample each cannot tell close speeds apart; leave out --repeats 1 for that.\n";
    }
    text
}

fn table(ranking: &Ranking) -> String {
    let mut table = text::table(&HEADS, ranking.entries.iter().map(row));
    table.set_content_arrangement(ContentArrangement::Dynamic);
    table.trim_fmt()
}

fn row(entry: &Entry) -> [String; HEADS.len()] {
    let result = entry.result;
    let memory = result.figures.get(&Metric::PeakMemMb);
    let scores = Vec::from_iter(result.comparable_scores().iter().map(ToString::to_string));
    [
        entry.rank.map(|rank| rank.to_string()),
        Some(entry.name.clone()),
        Some(entry.speed.show(entry.metric)),
        memory.map(|memory| Metric::PeakMemMb.show(memory.median)),
        result.model.size_bytes.map(bytes),
        Some(scores.join(", ")),
        entry.obstacle().map(String::from),
    ]
    .map(Option::unwrap_or_default)
}
