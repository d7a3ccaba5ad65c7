//! Sums that start from a value, stop at bounds, and carry a part of the last period over.

pub mod carry_script;
mod field_rules;
pub mod rating_rules;
