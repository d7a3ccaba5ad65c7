//! When a write counts: opening times, spans, `qualifying`, attempts and versions.

pub mod opening_rules;
