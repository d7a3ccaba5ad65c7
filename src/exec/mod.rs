//! What an operation may ask for: rounds of commands, pauses, work on a file and callbacks, with their retries and
//! deadlines. An operation does no I/O itself, so the same code serves a plain call, a batch and the background queue.

pub mod callback;
pub(crate) mod clock;
pub(crate) mod executor;
pub(crate) mod io;
pub mod reply;
pub mod response;
