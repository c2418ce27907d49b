//! What Qualcomm's NPU takes.
