//! Where and how the trials run, and the inputs that they get.

use crate::fault::Cancel;
use crate::lab::{Event, Flag, Lab, Listener, Method, ResumableRun};
use crate::plan::profile::Profile;
use crate::plan::subject::Subject;
use crate::plan::{InputChoices, Request};
use crate::store::Store;

pub struct TrialSetup<'a> {
    /// The user's inputs, shapes and workload.
    pub request: Request,
    pub profile: Profile,
    /// How speeds are measured.
    pub method: Method,
    /// The flags that the user typed, for the command that a stored measurement names.
    pub flags: Vec<Flag>,
    /// Where the last measurement is kept, if anywhere.
    pub store: Option<Store>,
    pub cancel: Cancel,
    pub listener: &'a dyn Listener,
}

impl TrialSetup<'_> {
    pub(super) fn lab<'b>(&'b self, store: &'b Store) -> Lab<'b> {
        Lab {
            method: self.method.clone(),
            run: ResumableRun::new(),
            flags: self.flags.clone(),
            store,
            cancel: self.cancel.clone(),
            listener: self.listener,
        }
    }
}

/// Seeded inputs for the signatures that are not chosen, since the user's files are not for them.
pub fn other_signatures(original: &Subject, chosen: &InputChoices) -> Option<InputChoices> {
    if chosen.signatures.is_empty() || original.is_language_model() {
        return None;
    }
    let mut others = InputChoices {
        samples: chosen.samples,
        ..InputChoices::default()
    };
    for signature in original.model.signatures() {
        if chosen.signatures.contains(&signature.name) {
            continue;
        }
        others.signatures.push(signature.name.clone());
        // A shape is fixed in every signature that has an input of that name.
        for port in &signature.inputs {
            if let Some(shape) = chosen.shapes.get(&port.name) {
                others.shapes.insert(port.name.clone(), shape.clone());
            }
        }
    }
    (!others.signatures.is_empty()).then_some(others)
}

/// Leaves out a trial's results and notes. One hasty launch gives no speed to quote, and the search
/// says in its own words what each trial showed.
pub struct WithoutResults<'a>(pub &'a dyn Listener);

impl Listener for WithoutResults<'_> {
    fn on_event(&self, device: &str, event: Event) {
        if !matches!(event, Event::Measured { .. } | Event::Note { .. }) {
            self.0.on_event(device, event);
        }
    }
}
