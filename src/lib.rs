//! Benchmarks and audits LiteRT models. Data flows one way:
//!
//! ```text
//! suite + devices + model → plan → lab → parse → audit → store
//! store, logs, catalogue files, tables → ingest → CellResult → compare → report, export, terminal
//! model + its audit → rewrite → a new model, which goes through the lab like any other
//! ```
//!
//! The stable interfaces are the `bench` command and the stored types in [`record`].

pub mod runner;

#[cfg(feature = "host")]
mod audit;
#[cfg(feature = "host")]
mod catalogue;
#[cfg(feature = "host")]
pub mod cli;
#[cfg(feature = "host")]
mod compare;
#[cfg(feature = "host")]
mod compile;
#[cfg(feature = "host")]
mod data;
#[cfg(feature = "host")]
mod device;
#[cfg(feature = "host")]
mod doctor;
#[cfg(feature = "host")]
mod emulator;
#[cfg(feature = "host")]
mod engine;
#[cfg(feature = "host")]
mod export;
#[cfg(feature = "host")]
mod fault;
#[cfg(feature = "host")]
mod files;
#[cfg(feature = "host")]
mod fix;
#[cfg(all(feature = "host", any(test, fuzzing)))]
pub mod fuzzing;
#[cfg(feature = "host")]
mod ingest;
#[cfg(feature = "host")]
mod lab;
#[cfg(feature = "host")]
mod model;
#[cfg(feature = "host")]
mod parse;
#[cfg(feature = "host")]
mod plan;
#[cfg(feature = "host")]
pub mod record;
#[cfg(feature = "host")]
mod report;
#[cfg(feature = "host")]
mod result;
#[cfg(feature = "host")]
mod rewrite;
#[cfg(feature = "host")]
mod runtime;
#[cfg(all(test, feature = "host"))]
mod schemas;
#[cfg(feature = "host")]
mod store;
#[cfg(feature = "host")]
mod target;
#[cfg(feature = "host")]
mod transport;
