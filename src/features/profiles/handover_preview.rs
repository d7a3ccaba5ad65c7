//! Reads a board's profiles as they will be once its own are handed over to a realm. A copy would else get only one of the two.

use super::profile_script;
use super::stored_profiles::SharedProfiles;
use crate::command::Command;
use crate::error::Result;
use crate::exec::reply;
use crate::ranking::read::data;
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::jobs::scan::Pair;
use crate::store::keys::Partition;
use crate::store::schema::Part;

pub struct HandoverPreview<'a> {
    board: &'a Board,
    shared: SharedProfiles,
}

impl<'a> HandoverPreview<'a> {
    /// `None` if there is no realm, or nothing to hand over.
    pub async fn of(ctx: &Context, board: &'a Board, shared: Option<SharedProfiles>) -> Result<Option<Self>> {
        let Some(shared) = shared else { return Ok(None) };
        let has_own =
            |partition: &Partition| Command::read(partition.slot, "EXISTS").arg(partition.own(Part::PROFILES));
        Ok((reply::sum(&board.read_each(ctx, has_own).await?)? > 0).then_some(HandoverPreview { board, shared }))
    }

    /// Takes ids with their profiles, from the board or from the realm.
    pub async fn apply(&self, ctx: &Context, page: &mut [Pair]) -> Result<()> {
        let players: Vec<&[u8]> = page.iter().map(|(player, _)| &player[..]).collect();
        // In this order, a handover that runs meanwhile hides nothing.
        let own = data::own_profiles(ctx, self.board, &players).await?;
        let shared = self.shared.fetch(ctx, &players).await?;
        for ((_, profile), (own, shared)) in page.iter_mut().zip(own.into_iter().zip(shared)) {
            if let Some(shared) = shared {
                *profile = own.and_then(|own| profile_script::joined(&shared, &own)).unwrap_or(shared);
            }
        }
        Ok(())
    }
}
