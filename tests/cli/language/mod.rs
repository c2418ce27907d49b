//! The checks and workloads of language models.
