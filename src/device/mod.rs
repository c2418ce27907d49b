//! One attached device: what it is, how it feels, and our folder on it.
