//! What a ranking says: which entry to ship, what that one loses, and what is in doubt.

use super::{Entry, Ranking, overlap};
use crate::result::{Score, ScoreKind, fastest_first};

impl Ranking<'_> {
    /// Whole sentences, the recommendation first.
    pub fn conclusions(&self) -> Vec<String> {
        let mut by_speed = Vec::from_iter(self.entries.iter().filter(|entry| entry.works()));
        by_speed.sort_by(|a, b| fastest_first(a.result.headline(), b.result.headline()));
        let chosen = by_speed.iter().find(|entry| entry.can_be_shipped());

        let mut sentences = vec![self.recommendation(chosen.copied())];
        sentences.extend(chosen.and_then(|chosen| self.loss(chosen)));
        for passed_over in by_speed.iter().take_while(|entry| !entry.can_be_shipped()) {
            if passed_over.result.is_unsettled() {
                let name = &passed_over.name;
                let merit = if chosen.is_some() {
                    "is faster"
                } else {
                    "runs"
                };
                sentences.push(format!("{name} {merit}, but its output is unsettled."));
            }
        }
        sentences.extend(speed_ties(&by_speed));
        sentences.extend(accuracy_tie(&by_speed));
        sentences
    }

    /// Whether some speed rests on one sample, and so has no interval.
    pub fn has_single_samples(&self) -> bool {
        self.entries.iter().any(|entry| entry.speed.samples == 1)
    }

    fn recommendation(&self, chosen: Option<&Entry>) -> String {
        let mut results = self.entries.iter().map(|entry| entry.result);
        let has_broken_limits = results.clone().any(|it| !it.broken_budgets().is_empty());
        let condition = if has_broken_limits {
            "keeps the limits"
        } else {
            "works"
        };
        if let Some(chosen) = chosen {
            return format!("The fastest that {condition} is {}.", chosen.name);
        }
        if results.any(|it| it.is_unsettled() && it.broken_budgets().is_empty()) {
            return "None of them is known to work.".to_owned();
        }
        format!("None of them {condition}.")
    }

    /// What the chosen entry loses against the best of the others or the reference.
    fn loss(&self, chosen: &Entry) -> Option<String> {
        let Some(own) = chosen.score else {
            let advice = "Its quality was not compared with that of the other files. To see what it \
                loses, add --reference, or --data with labels.";
            let is_other_file = |it: &Entry| it.result.model.sha256 != chosen.result.model.sha256;
            let has_rival = self
                .entries
                .iter()
                .any(|it| it.works() && is_other_file(it));
            return has_rival.then(|| advice.to_owned());
        };
        let kind = own.kind;
        let mut rivals = Vec::new();
        for entry in self.entries.iter().filter(|entry| entry.works()) {
            rivals.extend(entry.score.map(|score| (entry.name.as_str(), score)));
        }
        if let Some(reference) = chosen.result.other_reference()
            && let Some(quality) = &chosen.result.audit.quality
            && let Some(value) = kind.of_reference(quality)
        {
            rivals.push((reference, Score { value, ..own }));
        }
        rivals.sort_by(|(_, a), (_, b)| a.loss().total_cmp(&b.loss()));
        let &(name, best) = rivals.first()?;
        kind.is_clearly_worse(own.value, best.value).then(|| {
            let best = kind.show(best.value);
            format!("It loses quality: {own}, against {best} for {name}.")
        })
    }
}

fn speed_ties(by_speed: &[&Entry]) -> Vec<String> {
    let mut sets: Vec<Vec<&Entry>> = Vec::new();
    for &entry in by_speed {
        match sets.last_mut() {
            Some(set) if overlap(set[0].speed_interval(), entry.speed_interval()) => {
                set.push(entry)
            }
            _ => sets.push(vec![entry]),
        }
    }
    let sentence = |set: &Vec<&Entry>| tie("cannot be told apart in speed", set);
    sets.iter().filter_map(sentence).collect()
}

fn accuracy_tie(entries: &[&Entry]) -> Option<String> {
    let interval = |entry: &&Entry| entry.result.score(ScoreKind::Accuracy)?.interval;
    let intervals = entries.iter().filter_map(interval);
    let best = intervals.max_by(|left, right| left.0.total_cmp(&right.0))?;
    let mut tied = entries.to_vec();
    tied.retain(|entry| interval(entry).is_some_and(|own| overlap(own, best)));
    tie("have overlapping intervals of accuracy", &tied)
}

fn tie(words: &str, tied: &[&Entry]) -> Option<String> {
    let names = Vec::from_iter(tied.iter().map(|entry| entry.name.as_str())).join("; ");
    (tied.len() > 1).then(|| format!("These {words}: {names}."))
}
