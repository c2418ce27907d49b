//! Takes the rules that a model does not need out of its recipe.

use anyhow::Result;

use super::prover::{Candidate, Prover};
use crate::audit;
use crate::model::Model;
use crate::rewrite::{Change, NodeAt, Recipe, Rule, When};

/// Leaves out each rule in turn, and goes on without it if the model does as well.
pub fn fewest_rules(prover: &mut Prover, mut best: Candidate) -> Result<Candidate> {
    // Later rules go first, since they build on the earlier ones.
    for change in best.changes.clone().iter().rev() {
        if must_stay(prover, &best, change) {
            continue;
        }
        for recipe in with_less_of(change, &best.recipe) {
            if is_sure_to_be_refused(prover, &best, &recipe)? {
                continue;
            }
            if let Ok(smaller) = prover.try_recipe(recipe)?
                && smaller.trial.regression.is_none()
                && smaller.grade() >= best.grade()
            {
                best = smaller;
                break;
            }
        }
    }
    Ok(best)
}

pub fn without(recipe: &Recipe, left_out: &[&'static Rule]) -> Recipe {
    let mut smaller = recipe.clone();
    smaller.rules.retain(|rule| !left_out.contains(rule));
    smaller
}

/// The recipe without a rule, and then with only what the graph proves of it.
pub fn with_less_of(change: &Change, recipe: &Recipe) -> Vec<Recipe> {
    let mut recipes = vec![without(recipe, &[change.rule])];
    if change.unproven > 0 {
        let mut only_proved = recipe.clone();
        only_proved.assumed.retain(|rule| *rule != change.rule);
        recipes.push(only_proved);
    }
    recipes
}

fn must_stay(prover: &Prover, best: &Candidate, change: &Change) -> bool {
    let rule = change.rule;
    let is_named = prover.bench.rewriter.is_named_by_user(rule);
    if is_named || rule.only_supports() || matches!(rule.when, When::CpuFails | When::OnRequest) {
        return true;
    }
    if !rule.cures_output || rule.when != When::Always {
        return false;
    }
    // The rule avoids a kernel that is known to be wrong. The outputs alone can hide that fault,
    // so only a check of the nodes can show that this device does not have it.
    let mut parities = best.trial.cells.iter().map(|it| &it.result.audit.parity);
    let has_node_check = parities.all(|parity| {
        parity
            .as_ref()
            .is_some_and(|it| !it.error_along_graph.is_empty())
    });
    !has_node_check || cures_a_wrong_node(prover, change)
}

fn cures_a_wrong_node(prover: &Prover, change: &Change) -> bool {
    let baseline = &prover.baseline.candidate;
    let mut wrong_nodes = baseline.trial.cells.iter().flat_map(|cell| {
        let numbers = cell
            .result
            .audit
            .parity
            .iter()
            .flat_map(|it| &it.wrong_nodes);
        numbers.map(|number| NodeAt {
            graph: cell.graph,
            node: *number as usize,
        })
    });
    baseline.is_original() && wrong_nodes.any(|node| change.nodes.contains(&node))
}

/// Saves the launches of a model that would lose its full delegation. The target must predict a
/// refusal in it, of an op that this device really refused in the original.
fn is_sure_to_be_refused(prover: &mut Prover, best: &Candidate, recipe: &Recipe) -> Result<bool> {
    let cells = &prover.baseline.candidate.trial.cells;
    let causes = cells.iter().flat_map(|cell| &cell.result.audit.causes);
    let refused_ops = Vec::from_iter(causes.flat_map(|cause| cause.ops.clone()));
    let has_other_signatures = cells.iter().any(|cell| !cell.is_chosen);
    if !best.grade().is_whole() || refused_ops.is_empty() || has_other_signatures {
        return Ok(false);
    }
    let model = Model::open(prover.file_of(recipe)?.path())?;
    let preflight = audit::preflight_for(prover.bench.trials.target, &model, |_, _| Vec::new());
    let refusals = preflight.into_iter().flat_map(|it| it.predicted_refusals);
    let mut predicted_ops = refusals.flat_map(|refusal| refusal.ops);
    Ok(predicted_ops.any(|op| refused_ops.contains(&op)))
}
