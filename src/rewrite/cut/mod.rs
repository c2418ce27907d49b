//! Writes some of a graph's nodes as a model of their own.
