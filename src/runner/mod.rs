//! The program that runs on the device. All runtime FFI is here.
