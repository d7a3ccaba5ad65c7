//! One profile for each player of a board, which every read returns with their entries.

pub mod profile_methods;
pub mod profile_script;

use serde_json::{Map, Value};

use crate::board::name::Name;
use crate::error::Result;
use crate::store::agreement::current_board::with_board;
use crate::store::agreement::from_root::Intent;
use crate::store::context::Context;

/// A null removes its key.
pub async fn set(ctx: &Context, name: &Name, player: &[u8], values: &Map<String, Value>, replaces: bool) -> Result<()> {
    let changed = with_board(ctx, name, Intent::Write, async |board| {
        if !board.definition.has_profiles {
            return Err(board.lacks("profiles = true", "set_profile needs it"));
        }
        profile_script::set(ctx, board, player, values, replaces).await
    });
    let changed = changed.await;
    ctx.memory.cache.forget(name);
    changed
}
