//! Refuses a new definition that would destroy what its caller has not named.

use super::copy::conversion::is_kept;
use crate::board::alteration::{Alteration, LeftOut};
use crate::board::definition::Definition;
use crate::error::{Code, Error, Result, quote};
use crate::features::payouts::{owed, unsettled};
use crate::features::profiles::stored_profiles::SharedProfiles;
use crate::features::snapshots::stored_list::Payout;
use crate::features::snapshots::stored_snapshots::read_list;
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::rankings::contents::Contents;
use crate::store::schema::Part;

pub struct LossCheck<'a> {
    pub board: &'a Board,
    pub alteration: &'a Alteration,
    /// If the call may not change a board on which players have a standing, what its error says after "holds entries".
    pub advice_if_in_use: Option<String>,
}

impl LossCheck<'_> {
    /// Whether it can pass only because of what the board lacks. It must then pass again once writes are held.
    pub fn depends_on_contents(&self) -> bool {
        let (alteration, stored) = (self.alteration, &self.board.definition);
        self.advice_if_in_use.is_some()
            || !alteration.left_out(stored).is_empty()
            || alteration.unfilled_field(stored).is_some()
    }

    pub async fn run(&self, ctx: &Context) -> Result<()> {
        let (board, name) = (self.board, quote(&self.board.name));
        let contents = if self.depends_on_contents() { Contents::read(ctx, board).await? } else { Contents::default() };
        if let Some((standing, advice)) = contents.standing.zip(self.advice_if_in_use.as_ref()) {
            return Err(Code::BoardConflict.error(format!("board {name} holds {standing}{advice}")));
        }
        let (mut left_out, profiles) = (self.left_out(&contents), LeftOut::Key("profiles".into()));
        if !left_out.contains(&profiles)
            && !self.alteration.drops("profiles")
            && leaves_shared_profiles(ctx, board, &self.alteration.definition).await?
        {
            left_out.push(profiles);
        }
        let mut reasons = Vec::from_iter(describe(&left_out));
        if !self.alteration.drops_unpaid && !is_kept(Part::SAVED, &board.definition, &self.alteration.definition) {
            let unpaid = unsettled::snapshots(ctx, board, async |_| Ok(true)).await?;
            reasons.extend((!unpaid.is_empty()).then(|| {
                format!(
                    "the unpaid {} would go; let settle pay first, or pass unpaid = \"drop\"",
                    unsettled::names(&unpaid)
                )
            }));
        }
        reasons.extend(self.check_snapshots(ctx).await?);
        if !reasons.is_empty() {
            return Err(Code::BoardConflict.error(format!("board {name} was not changed: {}", reasons.join(". And "))));
        }
        if !board.definition.rewards_like(&self.alteration.definition) {
            owed::refuse_if_half_paid(ctx, board).await?;
        }
        match self.alteration.unfilled_field(&board.definition).filter(|_| !contents.is_empty()) {
            Some(field) => Err(Error::invalid(format!(
                "the new field {0} is ascending, so a 0 would put the entries of board {name} ahead of all later ones; \
                 give them a value with the option fill = {{ [{0}] = VALUE }}",
                quote(&field.name)
            ))),
            None => Ok(()),
        }
    }

    /// Refuses a definition under which a snapshot's own bands could not be paid. Returns what bookings would be lost.
    async fn check_snapshots(&self, ctx: &Context) -> Result<Option<String>> {
        let (list, new) = (read_list(ctx, self.board).await?, &self.alteration.definition);
        if new.snapshots.is_none() {
            let booked = list.booked().next().filter(|_| !self.alteration.drops("snapshots"));
            return Ok(booked.map(|one| {
                format!("the booked snapshot {} would go; pass drop = {{ \"snapshots\" }}", quote(&one.id))
            }));
        }
        for snapshot in list.whole.iter().chain(&list.unfinished).filter(|snapshot| snapshot.payout == Payout::Due) {
            new.check_bands(snapshot.bands.as_deref().unwrap_or_default(), "its options")
                .map_err(|error| error.at(format!("snapshot {}", quote(&snapshot.id))))?;
        }
        Ok(None)
    }

    fn left_out(&self, contents: &Contents) -> Vec<LeftOut> {
        let (alteration, stored, new) = (self.alteration, &self.board.definition, &self.alteration.definition);
        let mut left_out = if contents.is_empty() { Vec::new() } else { alteration.left_out(stored) };
        // What is stored by period or by group goes if either changes, though its own key stays.
        let has_other_periods = !stored.has_periods_of(new);
        let goes = |(part, _): &(&Part, _)| {
            !is_kept(part, stored, new) && part.owner.is_some_and(|key| new.to_json().get(key).is_some())
        };
        let key = if has_other_periods { "period" } else { "league" };
        let is_lost = contents.extras.iter().any(goes) || has_other_periods && contents.has_closed_periods;
        if is_lost && !alteration.drops(key) && !left_out.contains(&LeftOut::Key(key.into())) {
            left_out.push(LeftOut::Key(key.into()));
        }
        left_out
    }
}

/// Whether the board would no longer have the profiles of its realm, of which there are some.
pub async fn leaves_shared_profiles(ctx: &Context, board: &Board, new: &Definition) -> Result<bool> {
    match SharedProfiles::of_board(board).filter(|_| board.is_stored() && !new.profiles.is_shared()) {
        Some(shared) => Ok(!shared.is_empty(ctx).await?),
        None => Ok(false),
    }
}

fn describe(left_out: &[LeftOut]) -> Option<String> {
    let (mut shown, mut names) = (Vec::new(), Vec::new());
    for one in left_out {
        let (LeftOut::Field(name) | LeftOut::Key(name)) = one;
        shown.push(if matches!(one, LeftOut::Field(_)) { format!("field {}", quote(name)) } else { name.clone() });
        names.push(quote(name));
    }
    let has_field = left_out.iter().any(|one| matches!(one, LeftOut::Field(_)));
    (!left_out.is_empty()).then(|| {
        format!(
            "it would lose its {}; keep each as describe_board gives it,{} or pass drop = {{ {} }}",
            shown.join(", "),
            if has_field { " give a field's new name in rename," } else { "" },
            names.join(", ")
        )
    })
}
