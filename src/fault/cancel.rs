//! The flag that Ctrl-C raises.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::Fault;

/// How often a wait looks at deadlines and at Ctrl-C. An event ends the wait at once.
pub const TICK: Duration = Duration::from_millis(50);

/// Once raised, every wait on a device ends with [`Fault::Interrupted`]. Clones share the flag.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    pub fn check(&self) -> Result<(), Fault> {
        if self.is_cancelled() {
            return Err(Fault::Interrupted);
        }
        Ok(())
    }

    pub fn sleep(&self, duration: Duration) -> Result<(), Fault> {
        let began = Instant::now();
        while let Some(left) = duration.checked_sub(began.elapsed()) {
            self.check()?;
            std::thread::sleep(left.min(TICK));
        }
        self.check()
    }
}
