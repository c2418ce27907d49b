//! Drives the built `bench` as a user would. One binary, since linking dominates the build.

mod audit;
mod devices;
mod logs;
mod report;
mod run;
mod runtime;
mod suite;
mod support;
