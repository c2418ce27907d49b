//! Runs a vendor's compiler on this computer.
