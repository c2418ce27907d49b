//! One file per runner program: the files it needs and its command line. Touches nothing.
