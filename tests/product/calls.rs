//! Code that only a call or a start brings to act.
