//! Facts and a graph in; placement, causes, parity and the verdict out. Touches nothing.
