//! What all the devices of one run share.

use super::command::Flag;
use super::event::Listener;
use super::method::Method;
use super::run::ResumableRun;
use crate::fault::Cancel;
use crate::store::Store;

pub struct Lab<'a> {
    pub method: Method,
    pub run: ResumableRun,
    /// The flags that the user typed, for the command that repeats a measurement.
    pub flags: Vec<Flag>,
    pub store: &'a Store,
    pub cancel: Cancel,
    pub listener: &'a dyn Listener,
}
