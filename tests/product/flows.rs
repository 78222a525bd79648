//! Flows through hidden constants, helpers and several files.
