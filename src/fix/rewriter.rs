//! The original model, and the rules that may be applied to it.

use anyhow::{Result, ensure};

use crate::fault::Fault;
use crate::files::FileWatch;
use crate::plan::Cell;
use crate::plan::subject::Subject;
use crate::rewrite::{self, Recipe, Rewritten, Rule, Shapes, When};
use crate::target::Target;

pub struct Rewriter<'a> {
    pub original: &'a Subject,
    pub target: &'static Target,
    watch: FileWatch<'a>,
    shapes: Shapes,
    /// Rules that the user asked for, besides the usual ones.
    with: &'a [&'static Rule],
    without: &'a [&'static Rule],
}

impl<'a> Rewriter<'a> {
    /// `cells` are the original's, and have the shapes that the user chose.
    pub fn new(
        cells: &'a [Cell],
        target: &'static Target,
        with: &'a [&'static Rule],
        without: &'a [&'static Rule],
    ) -> Result<Self> {
        let mut shapes = Shapes::new();
        for (name, shape) in cells.iter().flat_map(|cell| &cell.conditions.shapes) {
            let other = shapes.insert(name.clone(), shape.clone());
            ensure!(
                other.is_none_or(|other| other == *shape),
                "a fixed model has one size for each input, so give only one --shape for {name}"
            );
        }
        // Asking for the rule by name is choosing the sizes that the file stores.
        if shapes.is_empty() && with.iter().any(|rule| rule.fixes_shapes()) {
            let mut inputs = cells.iter().flat_map(|cell| &cell.case().input_ports);
            let open = inputs.find(|port| port.is_resizable());
            shapes.extend(open.map(|port| (port.name.clone(), port.default_shape())));
        }
        let original = &*cells[0].subject;
        Ok(Self {
            original,
            target,
            watch: FileWatch::begin([&original.file])?,
            shapes,
            with,
            without,
        })
    }

    /// The target's rules of one kind, as far as the user allows them.
    pub fn rules(&self, kind: When) -> Vec<&'static Rule> {
        Rule::matching(|rule| {
            // Repairs and fused ops are for any target. A trial shows whether they help.
            let is_general = matches!(kind, When::CpuFails | When::Faster);
            let suits_target = is_general || self.target.rules.contains(&rule);
            rule.when == kind && suits_target && !self.without.contains(&rule)
        })
    }

    /// A recipe of just these rules.
    pub fn recipe(&self, rules: &[&'static Rule]) -> Recipe {
        Recipe {
            shapes: self.shapes.clone(),
            ..self.target.recipe(rules)
        }
    }

    /// The rules that always apply, and those that the user named. Naming a rule is vouching for the
    /// values that it holds for.
    pub fn usual_recipe(&self) -> Recipe {
        let mut named = self.with.to_vec();
        named.retain(|rule| !self.without.contains(rule));
        Recipe {
            assumed: named.clone(),
            ..self.recipe(&[self.rules(When::Always), named].concat())
        }
    }

    pub fn is_named_by_user(&self, rule: &'static Rule) -> bool {
        self.with.contains(&rule)
    }

    pub fn rewrite(&self, recipe: &Recipe) -> Result<Rewritten> {
        Ok(rewrite::rewrite_with(&self.original.file.path, recipe)?)
    }

    /// The rules of one kind that could change the model further, and that the user did not name.
    pub fn further(&self, kind: When) -> Result<Vec<&'static Rule>> {
        let mut recipe = self.usual_recipe();
        recipe.rules.extend(self.rules(kind));
        recipe.assumed.extend(self.rules(kind));
        let changes = self.rewrite(&recipe)?.changes;
        let mut rules = Vec::from_iter(changes.iter().map(|change| change.rule));
        rules.retain(|rule| rule.when == kind && !self.is_named_by_user(rule));
        Ok(rules)
    }

    pub fn check_original_is_unchanged(&self) -> Result<(), Fault> {
        let name = &self.original.entry.path;
        let reason = format!("{name} was changed or removed while bench was running; run again");
        self.watch.check().map_err(|_| Fault::Unusable(reason))
    }
}
