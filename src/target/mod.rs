//! What each accelerator takes.
