//! Runs calls: on the caller's thread, or in the background. It also holds what belongs to the process.

pub mod app_file;
pub mod blocking;
pub mod compat;
pub mod config;
mod environment;
pub mod instance;
mod metrics;
pub mod queue;
pub mod redis_driver;
pub mod registry;
mod resources;
pub mod start;
mod stats;
pub mod step;
mod yaml;
