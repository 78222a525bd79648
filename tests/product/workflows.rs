//! GitHub workflows that an outsider can steer.
