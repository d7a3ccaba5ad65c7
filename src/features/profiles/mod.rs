//! One profile for each player of a board or of a realm, which every read returns with their entries.

pub mod handover_preview;
pub mod profile_methods;
pub mod profile_rules;
pub mod profile_script;
pub mod sharing;
pub mod stored_profiles;

use crate::board::name::Name;
use crate::error::Result;
use crate::features::profiles::profile_script::ProfileChange;
use crate::features::profiles::stored_profiles::SharedProfiles;
use crate::store::agreement::current_board::with_board;
use crate::store::agreement::from_root::Intent;
use crate::store::context::Context;

pub async fn set(ctx: &Context, name: &Name, change: &ProfileChange) -> Result<()> {
    let mut realm = None;
    let changed = with_board(ctx, name, Intent::Write, async |board| {
        if !board.definition.has_profiles() {
            return Err(board.lacks("profiles = true", "set_profile needs it"));
        }
        realm = board.profiles_realm.clone();
        match SharedProfiles::of_board(board) {
            Some(shared) => sharing::set(ctx, board, &shared, change).await,
            None => change.apply_to_board(ctx, board).await,
        }
    });
    let changed = changed.await;
    let shares = |other: &Name| {
        realm.as_ref().is_some_and(|realm| realm.holds(other))
            && ctx.memory.board(other).is_none_or(|other| other.profiles_realm == realm)
    };
    ctx.memory.cache.forget_if(|board| board == name || shares(board));
    changed
}
