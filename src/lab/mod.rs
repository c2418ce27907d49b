//! Stages, cools, launches and retries. Emits events and never prints.
