//! The check of each node.
