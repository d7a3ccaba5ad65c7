//! What a host loads: the module for a Lua, or the plugin for Shield. It is a crate of its own, so that the core is
//! compiled once for all of them.

#[cfg(feature = "bindings")]
mod bindings;
#[cfg(feature = "plugin")]
mod plugin;
