//! Restores a board from a file.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;

use super::reader::{BackupHeader, BackupReader};
use crate::admin::copy::item::Item;
use crate::admin::copy::load::load;
use crate::admin::copy::progress::Progress;
use crate::admin::copy::redis_time;
use crate::admin::files::{Aside, io_failed};
use crate::admin::losses::leaves_shared_profiles;
use crate::board::definition::Definition;
use crate::board::name::Name;
use crate::board::realm::Realm;
use crate::error::{Code, Error, Result, quote};
use crate::exec::response::Response;
use crate::features::idleness::stored_times::IdleTime;
use crate::features::payouts::grants::SoFar;
use crate::features::profiles::sharing;
use crate::features::profiles::stored_profiles::SharedProfiles;
use crate::features::snapshots::stored_snapshots::NEVER_AGAIN_MS;
use crate::limits;
use crate::store::agreement::adoption::not_adopted;
use crate::store::agreement::catalogue;
use crate::store::agreement::current_board::with_board;
use crate::store::agreement::from_root::Intent;
use crate::store::agreement::listed_names::register;
use crate::store::agreement::root::{Past, Root};
use crate::store::agreement::transition::{self, Goal, Transition, Writes};
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::rankings::bans;
use crate::store::rankings::contents::Contents;
use crate::store::rankings::ranking::Ranking;
use crate::store::schema::Part;

struct Backup<'a> {
    path: &'a Path,
    header: BackupHeader,
    reader: Aside<BackupReader<BufReader<File>>>,
}

impl<'a> Backup<'a> {
    async fn open(ctx: &Context, path: &'a Path) -> Result<Backup<'a>> {
        let own_path = path.to_owned();
        let open = move || {
            let file = File::open(&own_path).map_err(|cause| io_failed(&own_path, "read", cause))?;
            BackupReader::open(BufReader::new(file)).map_err(|error| error.at(format!("{own_path:?}")))
        };
        let (header, reader) = ctx.aside(open).await?;
        Ok(Backup { path, header, reader: Aside::new(reader) })
    }

    async fn next(&mut self, ctx: &Context, tie_stamp: u64) -> Result<Option<Item>> {
        let item = self.reader.with(ctx, move |reader| reader.next(tie_stamp)).await;
        item.map_err(|error| error.at(format!("{:?}", self.path)))
    }
}

/// How many entries were read, and beside it how many had expired. They go to a new generation, which nobody sees
/// unless the file is whole.
pub async fn import(ctx: &Context, realm: &Realm, path: &Path, name: Option<&Name>, reports: bool) -> Result<Response> {
    let backup = Backup::open(ctx, path).await?;
    let (name, definition) = (name.unwrap_or(&backup.header.name).clone(), backup.header.definition.clone());
    if !realm.holds(&name) {
        let (name, realm) = (quote(&name), quote(realm.name()));
        return Err(Error::invalid(format!(
            "the backup is of board {name}, which is not in realm {realm}; give it a name there with the option name"
        )));
    }
    let old_name = backup.header.name.clone();
    let mut unread = Some(backup);
    let imported = with_board(ctx, &name, Intent::Redefine, async |old| {
        if !old.is_stored() && !old.is_absent() {
            return Err(not_adopted(&name));
        }
        let profiles =
            definition.profiles.renamed(&old_name, &name).within(realm.depth()).following(old.stored_profiles());
        let definition = Definition { profiles, ..definition.clone() };
        refuse_unless_empty(ctx, old, &definition).await?;
        // So that `maintain` finds what is left if this process dies.
        register(ctx, &name).await?;
        let goal = Goal::Rebuild { definition: &definition, writes: Writes::Refused };
        let loaded = transition::change(ctx, old, goal, async |transition, new| {
            let new = new.ok_or_else(|| Error::internal("no generation was staged"))?;
            refuse_unless_empty(ctx, old, &definition).await?;
            let keep = async |players| {
                load(ctx, new, transition.steps, Item::Bans(players), 0).await?;
                transition.keep_alive(ctx).await
            };
            bans::each_page(ctx, old, keep).await?;
            let backup = match unread.take() {
                Some(backup) => backup,
                None => Backup::open(ctx, path).await?,
            };
            load_file(ctx, transition, new, backup, reports).await
        })
        .await?;
        sharing::after_change(ctx, old).await.map(|()| loaded)
    });
    let imported = imported.await;
    match &imported {
        Ok(_) => ctx.memory.keep(&name),
        // If this fails too, the list of boards keeps a name that it does not show.
        Err(error) if !error.is_outage() => drop(catalogue::forget_if_vacant(ctx, &name).await),
        Err(_) => {}
    }
    imported
}

/// Of all that a board may have, only its bans can stay beside what a backup holds.
async fn refuse_unless_empty(ctx: &Context, board: &Board, new: &Definition) -> Result<()> {
    let Contents { standing, extras, has_closed_periods } = Contents::read(ctx, board).await?;
    let extras = extras.into_iter().map(|(_, name)| name).chain(has_closed_periods.then_some("closed periods"));
    let extras = extras.chain(leaves_shared_profiles(ctx, board, new).await?.then_some("its realm's profiles"));
    let held = standing.map_or_else(|| extras.collect::<Vec<_>>().join(", "), String::from);
    if held.is_empty() {
        return Ok(());
    }
    Err(Code::BoardConflict
        .error(format!("board {} holds {held}; delete it, or import under another name", quote(&board.name))))
}

async fn load_file(
    ctx: &Context,
    transition: &mut Transition<'_>,
    board: &Board,
    mut backup: Backup<'_>,
    reports: bool,
) -> Result<Response> {
    let (mut progress, mut expired) = (Progress { total: backup.header.entries, ..Progress::new(reports) }, 0);
    // Under its own name, a source would else pay again what its target pays.
    let seal = backup.header.past.seal.clone().filter(|_| backup.header.name == board.name);
    transition.restored = Some(Past { seal, ..backup.header.past.clone() });
    board.pays_periods.fetch_or(backup.header.past.pays_periods, Relaxed);
    board.consult_redis_clock(ctx).await?;
    ctx.stop_expiry_at(&board.name, backup.header.kept_as_at_ms.unwrap_or(i64::MAX));
    let tie_stamp = redis_time::tie_stamp(ctx, board).await?;
    let now_ms = board.upkeep_time_ms(ctx).await?;
    let exported_at_ms = match backup.header.exported_at_ms {
        None if board.definition.idle_s.is_some() => last_write_ms(ctx, transition, backup.path, tie_stamp).await?,
        known => known.unwrap_or(now_ms),
    };
    let (mut since_ms, mut so_far) = (backup.header.snapshots_since_ms, SoFar::now(ctx, board).await?);
    while let Some(mut item) = backup.next(ctx, tie_stamp).await? {
        transition.keep_alive(ctx).await?;
        match &item {
            Item::Snapshots(list) => {
                // A backup in format 2 shows how far its schedule had come only by its snapshots.
                since_ms = since_ms.or(list.moments().filter(|moment| moment.is_scheduled()).max().map(|last| last.0));
                list.whole.iter().for_each(|snapshot| so_far.add_snapshot(snapshot.moment));
            }
            Item::Periods(closed) => closed.iter().for_each(|(id, _)| so_far.add_closed(&board.definition, id)),
            _ => {}
        }
        // Time in a backup is not idle time.
        for (_, score) in item.pages_of(Part::WRITTEN).flat_map(|(_, pairs)| pairs) {
            if let IdleTime::Since(written_ms) = IdleTime::parse(score)? {
                *score = (now_ms - (exported_at_ms - written_ms).max(0)).to_string().into();
            }
        }
        if let Some(shared) = SharedProfiles::of_board(board) {
            for (_, profiles) in item.pages_of(Part::PROFILES) {
                let players: Vec<&[u8]> = profiles.iter().map(|(player, _)| &player[..]).collect();
                let mut present = shared.fetch(ctx, &players).await?.into_iter();
                profiles.retain(|_| present.next().flatten().is_none());
            }
        }
        if let Item::Entries(pages) = &item {
            for (id, page) in pages {
                expired += if Ranking::named(ctx, board, id)?.is_expired() { page.len() as u64 } else { 0 };
            }
        }
        let entries = item.entries();
        load(ctx, board, transition.steps, item, tie_stamp).await?;
        progress.advance(ctx, entries).await?;
    }
    transition.snapshots_since_ms = since_ms.and_then(|since_ms| resumed_schedule(&board.definition, since_ms, now_ms));
    let BackupHeader { name, grants, .. } = backup.header;
    transition.grants = Some(if name == board.name {
        grants
    } else {
        so_far.hand_over(grants, &name, Root::load(ctx, &board.name).await?.record.grants().salt)
    });
    Ok(Response::with_left_out(progress.done, [("expired", expired)]))
}

/// The payouts that fell due since the export are made up for, as after an outage. Other snapshots start anew.
fn resumed_schedule(definition: &Definition, since_ms: i64, now_ms: i64) -> Option<i64> {
    let rules = definition.snapshots.as_ref().filter(|rules| rules.pay || since_ms == NEVER_AGAIN_MS)?;
    let mut earliest_ms = now_ms;
    for _ in 0..limits::MISSED_SNAPSHOTS {
        earliest_ms = rules.moments_around(earliest_ms)?.0 - 1;
    }
    Some(since_ms.max(earliest_ms))
}

/// A backup in format 2 does not say when it was made, but it was no earlier than this. Its times precede its entries.
async fn last_write_ms(ctx: &Context, transition: &mut Transition<'_>, path: &Path, tie_stamp: u64) -> Result<i64> {
    let (mut backup, mut last_ms) = (Backup::open(ctx, path).await?, 0);
    while let Some(mut item) = backup.next(ctx, tie_stamp).await?.filter(|item| item.entries() == 0) {
        transition.keep_alive(ctx).await?;
        for (_, score) in item.pages_of(Part::WRITTEN).flat_map(|(_, pairs)| pairs) {
            if let IdleTime::Since(written_ms) = IdleTime::parse(score)? {
                last_ms = last_ms.max(written_ms);
            }
        }
    }
    Ok(last_ms)
}
