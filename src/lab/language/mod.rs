//! Checks a bundle, with the further launches that this takes.
