//! Runs a compiled model on a vendor's emulator of its NPU.
