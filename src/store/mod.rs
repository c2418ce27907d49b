//! The records folder: atomic, append-only files.
