//! `--faster`: tries each rule that only gains speed, and keeps it if the device shows the gain.

use anyhow::Result;

use super::grade;
use super::outcome::DroppedRule;
use super::prover::{Candidate, Prover};
use super::pruning;
use crate::compare::{self, FigureComparison, SIGNIFICANCE};
use crate::record::display::Better;
use crate::rewrite::{Recipe, Rule, When};

/// A rule that was kept, with its measured gain in words.
pub type Gain = (&'static Rule, String);

pub struct SpeedUp {
    pub best: Candidate,
    pub gains: Vec<Gain>,
    pub dropped: Vec<DroppedRule>,
}

pub fn speed_up(prover: &mut Prover, start: Candidate) -> Result<SpeedUp> {
    let mut found = SpeedUp {
        best: start,
        gains: Vec::new(),
        dropped: Vec::new(),
    };
    for rule in prover.bench.rewriter.rules(When::Faster) {
        let Some(recipe) = recipe_with(prover, &found.best, rule)? else {
            continue;
        };
        match try_rule(prover, &found.best, recipe)? {
            Ok((faster, gain)) => {
                found.best = faster;
                found.gains.push((rule, gain));
            }
            Err(trouble) => found.dropped.push(DroppedRule {
                name: rule.name,
                reason: format!("The rewritten model {}.", trouble.trim_end_matches('.')),
            }),
        }
    }
    Ok(found)
}

/// `None` if the rule finds nothing to change.
fn recipe_with(prover: &Prover, best: &Candidate, rule: &'static Rule) -> Result<Option<Recipe>> {
    if best.recipe.rules.contains(&rule) {
        return Ok(None);
    }
    let rewriter = prover.bench.rewriter;
    let places = |recipe: &Recipe| -> Result<usize> {
        let changes = rewriter.rewrite(recipe)?.changes;
        let own = changes.iter().find(|change| change.rule == rule);
        Ok(own.map_or(0, |change| change.nodes.len()))
    };
    let mut recipe = best.recipe.clone();
    recipe.rules.push(rule);
    // A rule for fp16 can hide the pattern, and the fused kernel may not need that rule.
    let mut for_fp16 = Vec::from_iter(best.changes.iter().map(|change| change.rule));
    for_fp16.retain(|rule| rule.when == When::Fp16Fails && !rewriter.is_named_by_user(rule));
    recipe = pruning::without(&recipe, &for_fp16);
    let most_places = places(&recipe)?;
    if most_places == 0 {
        return Ok(None);
    }
    for needed in for_fp16 {
        recipe.rules.push(needed);
        if places(&recipe)? < most_places {
            recipe.rules.pop();
        }
    }
    Ok(Some(recipe))
}

/// The inner error completes the sentence "The model …".
fn try_rule(
    prover: &mut Prover,
    best: &Candidate,
    recipe: Recipe,
) -> Result<Result<(Candidate, String), String>> {
    let bench = prover.bench;
    let old_file = prover.file_of(&best.recipe)?;
    let candidate = match prover.try_recipe(recipe)? {
        Ok(candidate) => candidate,
        Err(rejection) => return Ok(Err(rejection.to_string())),
    };
    let target = bench.trials.target;
    let loss = grade::regression(&candidate.trial.cells, &best.trial.cells, target)?;
    if let Some(loss) = candidate.trial.regression.clone().or(loss) {
        return Ok(Err(loss));
    }
    if best.grade().is_whole() && !candidate.grade().is_whole() {
        return Ok(Err(format!("no longer runs wholly on the {}", target.name)));
    }
    (bench.say)("timing the model with and without that rule");
    let new_file = prover.file_of(&candidate.recipe)?;
    let sides = bench.trials.race(old_file.path(), new_file.path())?;
    let comparison = compare::sides_of_run(sides.old.iter().chain(&sides.new));
    let cells = comparison.iter().flat_map(|comparison| &comparison.cells);
    let figures = Vec::from_iter(cells.flat_map(|cell| &cell.figures));
    let show = |it: &&FigureComparison| format!("{} {}", it.metric.label(), it.show_change());
    let changes = Vec::from_iter(figures.iter().map(show)).join(", ");
    let certain = Vec::from_iter(figures.iter().filter(|figure| is_certain(figure)));
    if certain.is_empty() || !certain.iter().all(|figure| is_gain(figure)) {
        return Ok(Err(format!("was not shown to be faster ({changes})")));
    }
    Ok(Ok((candidate, changes)))
}

/// Small gains add up, so unlike the gate of `--against` this asks for no least size.
fn is_certain(figure: &FigureComparison) -> bool {
    figure.p_holm.is_some_and(|p| p <= SIGNIFICANCE)
}

fn is_gain(figure: &FigureComparison) -> bool {
    match figure.metric.better() {
        Some(Better::Higher) => figure.change > 0.0,
        _ => figure.change < 0.0,
    }
}
