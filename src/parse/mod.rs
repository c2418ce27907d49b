//! Bytes in, facts with line numbers out. Touches no device, clock or file.
