//! Model files as one graph type, read through a memory map.
