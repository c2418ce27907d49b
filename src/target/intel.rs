//! What Intel's NPU takes.
