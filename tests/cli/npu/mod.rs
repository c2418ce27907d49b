//! The NPU, with the vendors' real compilers and emulator.
