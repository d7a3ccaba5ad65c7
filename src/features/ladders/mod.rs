//! Ladders: places that are taken by winning fights. `ladder.lua` does that.

pub mod interleaving;
pub mod ladder_methods;
