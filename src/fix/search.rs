//! Looks for the fewest rules that cure a model.
//!
//! Rules are added in the order of their cost: the usual ones, then those that the user's data
//! vouches for, then those for fp16. If that is no cure, each rule is left out in turn, in case it
//! does harm, and at last the faulty nodes are kept on the CPU. Whatever the best result does not
//! need is then taken out again.

use anyhow::Result;

use super::grade::{self, Health};
use super::narrowing::narrow;
use super::outcome::DroppedRule;
use super::prover::{Candidate, Prover};
use super::{faulty_nodes, pruning};
use crate::rewrite::{Change, Recipe, Rule, When};

/// A node's fault can hide another's, so the nodes are moved to the CPU in at most this many rounds.
const MAX_ROUNDS_OF_MOVING: usize = 3;

pub struct Search<'a, 'b> {
    prover: &'b mut Prover<'a>,
    /// The user gave real inputs, on which rules that hold only for some values can be proved.
    has_data: bool,
    best: Candidate,
    found: Findings,
}

/// What the search learnt besides its result.
#[derive(Default)]
pub struct Findings {
    pub dropped: Vec<DroppedRule>,
    /// Changes that might help, but that hold only for values that nothing vouches for.
    pub withheld: Vec<Change>,
    /// The nodes that the accelerator gets wrong or fails on, and that no rule cures.
    pub faults: Vec<faulty_nodes::NodeFault>,
}

impl<'a, 'b> Search<'a, 'b> {
    /// Returns the best model, which may be the baseline.
    pub fn run(prover: &'b mut Prover<'a>, has_data: bool) -> Result<(Candidate, Findings)> {
        let mut search = Self {
            best: prover.baseline.candidate.clone(),
            prover,
            has_data,
            found: Findings::default(),
        };
        let mut latest = search.add_rules()?;
        if search.prover.bench.has_accelerator {
            latest = search.leave_out_harmful_rules(latest)?;
            search.move_faulty_nodes(&latest)?;
            search.best = pruning::fewest_rules(search.prover, search.best.clone())?;
        } else {
            search.best = latest.clone();
        }
        search.explain_what_is_left_out(&latest);
        Ok((search.best, search.found))
    }

    /// Returns the candidate with the most rules that was needed.
    fn add_rules(&mut self) -> Result<Candidate> {
        let bench = self.prover.bench;
        let mut recipe = bench.rewriter.usual_recipe();
        recipe.rules.extend(&self.best.recipe.rules);
        let mut latest = self.try_exact(recipe)?;
        if self.has_data && !(bench.has_accelerator && latest.is_cured()) {
            let mut recipe = latest.recipe.clone();
            recipe.assumed = recipe.rules.clone();
            latest = self.try_exact(recipe)?;
        }
        if has_doubtful_output(&latest) {
            let mut recipe = latest.recipe.clone();
            recipe.rules.extend(bench.rewriter.rules(When::Fp16Fails));
            latest = self.try_exact(recipe)?;
        }
        if self.has_data && has_doubtful_output(&latest) {
            let mut recipe = latest.recipe.clone();
            recipe.assumed.extend(bench.rewriter.rules(When::Fp16Fails));
            latest = self.try_exact(recipe)?;
        }
        self.found.withheld = latest.withheld.clone();
        Ok(latest)
    }

    /// Tries a recipe, without those of its rules that change the results on the CPU.
    fn try_exact(&mut self, recipe: Recipe) -> Result<Candidate> {
        let rejection = match self.prover.try_recipe(recipe.clone())? {
            Ok(candidate) => return Ok(self.consider(candidate)),
            Err(rejection) => rejection,
        };
        let changes = self.prover.bench.rewriter.rewrite(&recipe)?.changes;
        let is_unproven = |rule| changes.iter().any(|it| it.rule == rule && it.unproven > 0);
        let mut suspects = Vec::from_iter(changes.iter().map(|change| change.rule));
        suspects.retain(|rule| rule.when != When::CpuFails);
        // The last is tried first, and a rule that rests on an assumption is the likeliest.
        suspects.sort_by_key(|rule| is_unproven(*rule));
        let (candidate, dropped) = narrow(&suspects, &rejection, |left_out| {
            self.prover.try_recipe(pruning::without(&recipe, left_out))
        })?;
        for (rule, rejection) in dropped {
            self.drop_rule(rule, &rejection.to_string());
        }
        let baseline = &self.prover.baseline.candidate;
        let candidate = candidate.unwrap_or_else(|| baseline.clone());
        Ok(self.consider(candidate))
    }

    fn leave_out_harmful_rules(&mut self, mut latest: Candidate) -> Result<Candidate> {
        for change in latest.changes.clone().iter().rev() {
            let health = latest.grade().worst_health();
            // No rule is to blame for a failure that the original has too, or for rounding.
            let may_be_harmed = latest.trial.regression.is_some()
                || !matches!(
                    health,
                    Health::Right | Health::Unsettled | Health::DoesNotRun
                );
            if !may_be_harmed {
                break;
            }
            if change.rule.only_supports() || change.rule.when == When::CpuFails {
                continue;
            }
            // Without a rule that only removes a refusal, the doubt would move to the CPU with the node.
            let is_only_in_doubt = health == Health::Unsettled && latest.trial.regression.is_none();
            if is_only_in_doubt && !change.rule.cures_output && change.unproven == 0 {
                continue;
            }
            for recipe in pruning::with_less_of(change, &latest.recipe) {
                let Ok(smaller) = self.prover.try_recipe(recipe)? else {
                    continue;
                };
                let smaller = self.consider(smaller);
                let has_recovered =
                    latest.trial.regression.is_some() && smaller.trial.regression.is_none();
                let is_healthier = smaller.grade().worst_health() > health
                    && smaller.grade().worst_health() > Health::DoesNotRun;
                // Leaving a rule out may only hide the fault, by leaving its node on the CPU.
                let is_as_whole = smaller.grade().is_whole() || !latest.grade().is_whole();
                if (has_recovered || is_healthier) && is_as_whole {
                    self.drop_rule(change.rule, &self.trouble_of(&latest));
                    latest = smaller;
                    break;
                }
            }
        }
        Ok(latest)
    }

    /// Where no rule helps, a model that is right with its faulty nodes on the CPU is the next best.
    fn move_faulty_nodes(&mut self, from: &Candidate) -> Result<()> {
        let mut latest = from.clone();
        for _ in 0..MAX_ROUNDS_OF_MOVING {
            if self.best.is_cured() {
                break;
            }
            let faults = faulty_nodes::find(self.prover, &latest)?;
            let mut recipe = latest.recipe.clone();
            recipe
                .on_cpu
                .extend(faults.iter().flat_map(|fault| &fault.nodes));
            recipe.on_cpu.sort();
            recipe.on_cpu.dedup();
            if recipe.on_cpu == latest.recipe.on_cpu {
                break;
            }
            self.found.faults.extend(faults);
            // LiteRT-LM starts only if the accelerator takes the whole graph.
            if self.prover.bench.rewriter.original.is_language_model() {
                break;
            }
            match self.prover.try_recipe(recipe)? {
                Ok(moved) => latest = self.consider(moved),
                Err(_) => break,
            }
        }
        // The rule that moves the nodes is named as dropped, unless the best model has it.
        let is_new = |it: &&Change| from.changes.iter().all(|old| old.rule != it.rule);
        for change in latest.changes.iter().filter(is_new) {
            if !change.rule.only_supports() {
                self.drop_rule(change.rule, &self.trouble_of(&latest));
            }
        }
        Ok(())
    }

    /// Takes the candidate as the best so far, if it is that.
    fn consider(&mut self, candidate: Candidate) -> Candidate {
        let is_better = match self
            .named_rules(&candidate)
            .cmp(&self.named_rules(&self.best))
        {
            std::cmp::Ordering::Greater => true,
            std::cmp::Ordering::Less => false,
            std::cmp::Ordering::Equal => {
                candidate.grade() > self.best.grade()
                    && candidate.grade().worst_health() != Health::DoesNotRun
                    && self.heavy_ops_left_on_cpu(&candidate).is_none()
            }
        };
        if is_better && candidate.trial.regression.is_none() {
            self.best = candidate.clone();
        }
        candidate
    }

    fn heavy_ops_left_on_cpu(&self, candidate: &Candidate) -> Option<&'static str> {
        let original = self.prover.baseline.candidate.grade();
        grade::heavy_ops_left_on_cpu(&candidate.trial.cells, candidate.grade(), original)
    }

    /// How many of the rules that the user named have changed the model.
    fn named_rules(&self, candidate: &Candidate) -> usize {
        let rewriter = self.prover.bench.rewriter;
        let changes = candidate.changes.iter();
        changes
            .filter(|it| rewriter.is_named_by_user(it.rule))
            .count()
    }

    /// `latest` has all the rules that were tried together.
    fn explain_what_is_left_out(&mut self, latest: &Candidate) {
        let best = self.best.clone();
        let is_applied = |name: &str| best.changes.iter().any(|it| it.rule.name == name);
        self.found.dropped.retain(|rule| !is_applied(rule.name));
        if best.is_cured() && self.prover.bench.has_accelerator {
            self.found.withheld.clear();
            self.found.faults.clear();
            return;
        }
        // Rules that were left out of a result that is as good are simply not needed.
        let is_usable =
            latest.trial.regression.is_none() && self.heavy_ops_left_on_cpu(latest).is_none();
        if is_usable && !best.is_original() && latest.grade() >= best.grade() {
            return;
        }
        let trouble = self.trouble_of(latest);
        for change in &latest.changes {
            if !is_applied(change.rule.name) && !change.rule.only_supports() {
                self.drop_rule(change.rule, &trouble);
            }
        }
    }

    /// Why a candidate is not good enough. Completes the sentence "The model …".
    fn trouble_of(&self, candidate: &Candidate) -> String {
        let target = self.prover.bench.trials.target;
        let trial = &candidate.trial;
        let mut cells = trial.cells.iter().filter(|cell| cell.is_chosen);
        let own_trouble = cells.find_map(|cell| grade::trouble_of(&cell.result, target));
        if let Some(trouble) = trial.regression.clone().or(own_trouble) {
            return trouble;
        }
        match self.heavy_ops_left_on_cpu(candidate) {
            Some(ops) => format!("still has all its {ops} on the CPU"),
            None => format!("has no more on the {} than the original", target.name),
        }
    }

    fn drop_rule(&mut self, rule: &'static Rule, trouble: &str) {
        if self.found.dropped.iter().all(|it| it.name != rule.name) {
            self.found.dropped.push(DroppedRule {
                name: rule.name,
                reason: format!("The rewritten model {}.", trouble.trim_end_matches('.')),
            });
        }
    }
}

/// Whether the rules that cure outputs are worth a try. They add nodes, and mend no failure.
fn has_doubtful_output(candidate: &Candidate) -> bool {
    let mut cells = candidate.trial.cells.iter().filter(|cell| cell.is_chosen);
    cells.any(|cell| {
        let health = Health::of(&cell.result);
        matches!(
            health,
            Health::Wrong | Health::Unsettled | Health::OverLimit
        )
    })
}
