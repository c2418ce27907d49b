//! Statistics and gates. Touches nothing.
