//! When a write counts: opening times, spans, `qualifying`, attempts and versions.

pub mod attempt_rules;
pub mod opening_rules;
pub mod stored_attempts;
