//! Finds the rules to drop when a rewritten model fails its proof.

use anyhow::Result;

/// The proof of the rules that passed together, if any did, and the rules that were dropped.
type Narrowed<Rule, Proof, Failure> = (Option<Proof>, Vec<(Rule, Failure)>);

/// `suspects` are the rules that changed the model in a trial that ended in `failure`. `prove` tries
/// again without the rules that it is given. Its outer error is a lab fault.
pub fn narrow<Rule: Copy, Proof, Failure: Clone>(
    suspects: &[Rule],
    failure: &Failure,
    mut prove: impl FnMut(&[Rule]) -> Result<Result<Proof, Failure>>,
) -> Result<Narrowed<Rule, Proof, Failure>> {
    let blame = |&rule: &Rule| (rule, failure.clone());
    // Usually one rule is at fault. Leaving out each in turn finds it even where the original is
    // wrong too, and needs the other rules to pass. Later rules go first: they build on the earlier.
    for rule in suspects.iter().rev() {
        if let Ok(proof) = prove(&[*rule])? {
            return Ok((Some(proof), vec![blame(rule)]));
        }
    }
    let Ok(mut proof) = prove(suspects)? else {
        return Ok((None, suspects.iter().map(blame).collect()));
    };
    // The model passes without them all, so they are taken back one by one.
    let mut dropped: Vec<(Rule, Failure)> = Vec::new();
    for (position, &rule) in suspects.iter().enumerate() {
        let untried = suspects[position + 1..].iter().copied();
        let without = Vec::from_iter(dropped.iter().map(|(rule, _)| *rule).chain(untried));
        match prove(&without)? {
            Ok(better) => proof = better,
            Err(failure) => dropped.push((rule, failure)),
        }
    }
    Ok((Some(proof), dropped))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The rules kept and dropped out of `abcd`, if `faulty` ones spoil the model and it is wrong
    /// without the `needed` ones.
    fn narrowed(faulty: &str, needed: &str) -> (Option<String>, String) {
        let prove = |without: &[char]| {
            let kept = "abcd".replace(without, "");
            let passes = needed.chars().all(|rule| kept.contains(rule))
                && !faulty.chars().any(|rule| kept.contains(rule));
            Ok(if passes { Ok(kept) } else { Err(()) })
        };
        let (kept, dropped) = narrow(&['a', 'b', 'c', 'd'], &(), prove).unwrap();
        (kept, dropped.iter().map(|(rule, ())| rule).collect())
    }

    #[test]
    fn only_the_faulty_rules_are_dropped() {
        assert_eq!(narrowed("b", ""), (Some("acd".into()), "b".into()));
        assert_eq!(narrowed("b", "ad"), (Some("acd".into()), "b".into()));
        assert_eq!(narrowed("ac", ""), (Some("bd".into()), "ac".into()));
    }

    #[test]
    fn nothing_is_proved_when_the_rule_that_is_needed_is_faulty() {
        assert_eq!(narrowed("b", "b"), (None, "abcd".into()));
    }
}
