//! Calls of the caller's own functions, which run in Lua while the operation is suspended.

use futures_channel::oneshot;

use super::response::Response;
use crate::board::values::Named;
use crate::error::Result;

/// A call of one of the caller's own functions.
pub struct Question {
    pub function: Callback,
    pub arguments: Vec<Response>,
    pub answer: oneshot::Sender<Answer>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Callback {
    Handler,
    OnProgress,
    /// Takes a page of ids, and answers with their new names.
    MapIds,
    MapScopes,
    /// Takes a page of entries, and answers with their new fields.
    MapFields,
}

/// What the mapping functions have returned. The others return nothing.
#[derive(Default)]
pub struct Mapped {
    /// `None` leaves a player out.
    pub ids: Vec<Option<Vec<u8>>>,
    pub fields: Vec<MappedFields>,
}

/// With the microsecond at which they were reached, if the function has said.
pub type MappedFields = (Named, Option<u64>);

pub type Answer = Result<Mapped>;

impl Callback {
    /// The name of the argument or the option that holds the function.
    pub fn name(self) -> &'static str {
        match self {
            Callback::Handler => "handler",
            Callback::OnProgress => "on_progress",
            Callback::MapIds => "map_id",
            Callback::MapScopes => "map_scope",
            Callback::MapFields => "map_fields",
        }
    }
}
