//! Remembers what untimed launches produced, so that a reference runs once for all its cells.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use crate::audit::quality::Produced;

/// What a launch produced, or why it gave nothing.
pub type Production = Rc<Result<Produced, String>>;

#[derive(Default)]
pub struct OutputCache(RefCell<HashMap<String, Production>>);

impl OutputCache {
    pub fn get(&self, key: &str) -> Option<Production> {
        self.0.borrow().get(key).cloned()
    }

    pub fn insert(&self, key: String, production: Production) {
        self.0.borrow_mut().insert(key, production);
    }

    /// Also removes the files of outputs.
    pub fn clear(&self) {
        self.0.take();
    }
}
