//! Drives the built `bench` as a user would. One binary, since linking dominates the build.

mod android;
mod audit;
mod browser;
mod computed_shapes;
mod devices;
mod engines;
mod fix;
mod heat;
mod inspect;
mod lab;
mod logs;
mod manual;
mod onnx;
mod placement;
mod profile;
mod quality;
mod records;
mod report;
mod rewrite;
mod run;
mod runtime;
mod streams;
mod suite;
mod support;
