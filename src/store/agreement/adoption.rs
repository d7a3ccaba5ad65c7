//! Taking over a ZSET that was written without this library.

use super::root::Root;
use super::transition::{self, Goal, Writes};
use crate::board::definition::{Definition, Numbering};
use crate::board::field::Kind;
use crate::board::name::Name;
use crate::board::selector::RankingId;
use crate::codec::Codec;
use crate::codec::position::Position;
use crate::command::Command;
use crate::error::{Code, Error, Result, quote};
use crate::exec::reply;
use crate::slot::slot_of;
use crate::store::board::{Board, Origin};
use crate::store::context::Context;
use crate::store::jobs::scan::{PAGE, Pair, Scan};
use crate::store::rankings::ranking::Ranking;
use crate::store::rankings::restore_script::{self, Restored};
use crate::store::schema::{Part, Shape};

/// Refuses a ZSET with a score that is no value of these fields, since no read could then pass it.
pub async fn check_scores(ctx: &Context, name: &Name, definition: &Definition) -> Result<()> {
    let (codec, slot) = (Codec::new(definition), slot_of(name.as_ref()));
    let check = |page: Vec<Pair>| {
        let Some((player, score)) = page.iter().find(|(player, score)| codec.decode(score, player).is_err()) else {
            return Ok(());
        };
        let (name, player, score) = (quote(name), quote(player), String::from_utf8_lossy(score));
        Err(Code::BoardConflict.error(format!(
            "the ZSET {name} cannot be adopted: player {player} has the score {score}, which is no value of these \
             fields; {ADOPTION_RULE}"
        )))
    };
    if definition.fields[0].kind == Kind::Number {
        // A lone number holds any score but an infinite one.
        let ends =
            [0, -1].map(|end| Command::read(slot, "ZRANGE").arg(name.as_ref()).arg(end).arg(end).arg("WITHSCORES"));
        return ctx.all(ends.into()).await?.into_iter().try_for_each(|end| check(reply::pairs(end)?));
    }
    let mut scan = Scan::may_repeat(slot, name.as_ref().into(), Shape::Zset, PAGE);
    while !scan.is_finished() {
        check(scan.next_unchecked(ctx).await?)?;
    }
    Ok(())
}

/// Dense ranks need an index that the ZSET lacks, so its entries are copied into a generation that has one.
pub async fn adopt_as_dense(ctx: &Context, root: &Root, definition: &Definition) -> Result<()> {
    let origin = Origin::Unstored { has_remains: !root.record.is_vacant(), zset_at_name: true, may_adopt: true };
    let old = Board::new(&root.name, Definition { numbering: Numbering::Ordinal, ..definition.clone() }, origin);
    transition::change(ctx, &old, Goal::Rebuild { definition, writes: Writes::Refused }, async |transition, new| {
        let new = new.ok_or_else(|| Error::internal("no generation was staged"))?;
        let to = Ranking::named(ctx, new, &RankingId::total())?;
        let from = &old.partitions[0];
        let mut scan = Scan::may_repeat(from.slot, from.key(Part::RANKS, &to.id), Shape::Zset, PAGE);
        while !scan.is_finished() {
            let mut entries = Vec::new();
            for (player, key) in scan.next(ctx, &old, 0).await? {
                old.codec.decode(&key, &player)?;
                entries.push(Restored { position: Position { key, player }, attachments: Vec::new() });
            }
            restore_script::restore(ctx, transition.steps, &[(to.clone(), entries)]).await?;
            transition.keep_alive(ctx).await?;
        }
        Ok(())
    })
    .await
}

const ADOPTION_RULE: &str = "adoption as several fields is for Shield's packing only, 16 bits for each later field; a \
    score that was packed any other way, such as score * 1e10 + time, would be misread, so adopt that as one field";

pub fn not_adopted(name: &Name) -> Error {
    Code::BoardConflict.error(format!(
        "{} is a ZSET with no definition; adopt it first, by create_board with no period, before any write or \
         alter_board; {ADOPTION_RULE}",
        quote(name)
    ))
}

/// Altering rewrites each score from its fields, which destroys one that was adopted under the wrong fields.
pub fn conflict_advice(stored: &Definition, wanted: &Definition, difference: &str) -> String {
    let advice =
        format!(" under another definition: {difference}; use alter_board or a higher revision, or delete it first");
    if stored.fields.len() == 1 || !stored.can_adopt() || stored.stores_like(wanted) {
        return advice;
    }
    format!(
        "{advice}. But if it was adopted and Shield did not write it, alter_board would destroy its scores: {ADOPTION_RULE}"
    )
}
