//! `compat = "shield"`: the seven methods of Shield's C++ plugin, on its keys, with its quirks.

pub mod methods;
mod packing;
