//! Runs an NPU vendor's compiler on this computer, as a child process under a deadline.

mod ahead_of_time;
mod compiler;
mod left_on_cpu;
mod packages;
mod search;

pub use ahead_of_time::{Compilation, compile_to};
pub use compiler::{Compiler, Outcome};
pub use packages::{
    ACCEPT_VARIABLE, LICENSE_NOTICE, LITERT, Package, QAIRT_VERSION, QUALCOMM, check_host,
};
pub use search::search;
