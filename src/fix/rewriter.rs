//! The original model, and the rules that may be applied to it.

use anyhow::{Result, ensure};

use crate::fault::Fault;
use crate::files::digest::sha256_of;
use crate::plan::Cell;
use crate::plan::subject::Subject;
use crate::rewrite::{self, Rewritten, Rule, Shapes, When};

pub struct Rewriter<'a> {
    pub original: &'a Subject,
    shapes: Shapes,
    /// Rules that the user asked for, besides the usual ones.
    with: &'a [&'static Rule],
    without: &'a [&'static Rule],
}

impl<'a> Rewriter<'a> {
    /// `cells` are the original's, and have the shapes that the user chose.
    pub fn new(
        cells: &'a [Cell],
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
        Ok(Self {
            original: &cells[0].subject,
            shapes,
            with,
            without,
        })
    }

    /// The usual rules and those of the kind `also`, as the user's flags allow.
    pub fn rules(&self, also: When) -> Vec<&'static Rule> {
        Rule::matching(|rule| {
            let is_wanted = [When::Always, also].contains(&rule.when) || self.with.contains(&rule);
            is_wanted && !self.without.contains(&rule)
        })
    }

    pub fn rewrite(&self, rules: &[&'static Rule]) -> Result<Rewritten> {
        let path = &self.original.file.path;
        Ok(rewrite::rewrite(path, rules, &self.shapes)?)
    }

    /// Those of [`Self::rules`] that change the model.
    pub fn changing(&self, also: When) -> Result<Vec<&'static Rule>> {
        let changes = self.rewrite(&self.rules(also))?.changes;
        Ok(changes.iter().map(|change| change.rule).collect())
    }

    /// The rules of one kind that would change the model, and that the user did not ask for.
    pub fn further(&self, kind: When) -> Result<Vec<&'static Rule>> {
        let mut rules = self.changing(kind)?;
        rules.retain(|rule| rule.when == kind && !self.with.contains(rule));
        Ok(rules)
    }

    pub fn check_original_is_unchanged(&self) -> Result<(), Fault> {
        let file = &self.original.file;
        let name = &self.original.entry.path;
        if sha256_of(&file.path).is_ok_and(|now| now == file.sha256) {
            return Ok(());
        }
        let reason = format!("{name} was changed or removed while bench was running; run again");
        Err(Fault::Unusable(reason))
    }
}
