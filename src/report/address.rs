//! Where each page lives, relative to the site's root. Every address is safe in a link as it stands.

use sha2::{Digest, Sha256};

pub const OVERVIEW: &str = "index.html";
pub const INDEX: &str = "index.json";
pub const RUNS: &str = "runs.html";
pub const COMPARISON: &str = "comparison.html";
pub const MEASUREMENTS: &str = "measurements";

pub fn model(id: &str) -> String {
    format!("models/{}.html", stem(id))
}

pub fn device(slug: &str) -> String {
    format!("devices/{}.html", stem(slug))
}

pub fn measurement(id: &str) -> String {
    format!("{MEASUREMENTS}/{}.html", stem(id))
}

pub fn log(measurement_id: &str) -> String {
    format!("logs/{}.html", stem(measurement_id))
}

pub fn run(id: &str) -> String {
    format!("runs/{}.html", stem(id))
}

pub fn card(model_id: &str) -> String {
    format!("cards/{}/card.json", stem(model_id))
}

pub fn markdown_card(model_id: &str) -> String {
    format!("cards/{}/CARD.md", stem(model_id))
}

/// A name that is safe in a path stays as it is. Any other is made safe, and a hash keeps it distinct.
fn stem(name: &str) -> String {
    const LONGEST: usize = 160;
    const PUNCTUATION: [char; 3] = ['.', '-', '_'];
    let is_safe = |it: char| it.is_ascii_alphanumeric() || PUNCTUATION.contains(&it);
    let starts_well = name.starts_with(|first: char| first.is_ascii_alphanumeric());
    if starts_well && name.len() <= LONGEST && name.chars().all(is_safe) {
        return name.to_owned();
    }
    let head = String::from_iter(name.chars().take(LONGEST)).replace(|it| !is_safe(it), "-");
    let hash = hex::encode(&Sha256::digest(name)[..6]);
    format!("{}~{hash}", head.trim_start_matches(PUNCTUATION))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn odd_names_stay_distinct_and_inside_their_folder() {
        assert_eq!(model("qwen3.5-0.8b"), "models/qwen3.5-0.8b.html");
        let long = "x".repeat(999);
        let names = [
            "a/b", "a-b", "a b", "..", "", "../a", "a#?%\n\"", "模型", &long,
        ];
        let stems: std::collections::BTreeSet<_> = names.map(stem).into();
        assert_eq!(stems.len(), names.len());
        let safe = regex::Regex::new("^[a-z0-9~][a-z0-9._~-]{0,200}$").unwrap();
        assert!(stems.iter().all(|stem| safe.is_match(stem)), "{stems:?}");
    }
}
