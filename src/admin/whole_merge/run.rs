//! What the boards of one merge share while it runs: the caller's functions, and the reasons to refuse.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};

use futures_util::lock::Mutex;

use super::identities::{Identities, Side};
use super::pairing::{Pairing, Source};
use super::request::WholeMerge;
use crate::board::name::Name;
use crate::error::{Code, Result, quote};
use crate::exec::callback::Callback;
use crate::exec::response::Response;
use crate::limits;
use crate::store::agreement::merges::{Renaming, TakenIn};
use crate::store::agreement::realm_bans;
use crate::store::context::Context;

const EXAMPLES_OF_CLASHES: usize = 3;

/// Of the sources' entries.
#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub entries: u64,
    pub dropped: u64,
}

impl std::iter::Sum for Counts {
    fn sum<I: Iterator<Item = Counts>>(all: I) -> Counts {
        all.fold(Counts::default(), |sum, one| Counts {
            entries: sum.entries + one.entries,
            dropped: sum.dropped + one.dropped,
        })
    }
}

impl From<&TakenIn> for Counts {
    fn from(taken: &TakenIn) -> Counts {
        Counts { entries: taken.entries, dropped: taken.dropped }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    Player,
    Team,
}

/// What another run of this merge has done with a source's boards.
#[derive(Clone, Copy, PartialEq)]
pub enum EarlierRun {
    None,
    /// It had only some of them, so the ids of the others have never been checked.
    OfSomeBoards,
    /// It has found no clash. So an id that the target has now came with that run, or its player has played there since.
    OfAllBoards,
}

impl EarlierRun {
    fn of(boards: &[&Source]) -> EarlierRun {
        let all = |holds: fn(&Source) -> bool| boards.iter().all(|board| holds(board));
        if all(|board| board.taken_in.is_none()) {
            // It may have stopped before it had checked what was written last.
            if all(Source::is_sealed_as_checked) && !boards.is_empty() {
                EarlierRun::OfAllBoards
            } else {
                EarlierRun::None
            }
        } else if all(|board| board.is_resumed() || board.is_awaited || board.taken_in.is_some()) {
            EarlierRun::OfAllBoards
        } else {
            EarlierRun::OfSomeBoards
        }
    }
}

#[derive(Default)]
struct Reasons {
    stated: BTreeSet<String>,
    /// By the advice that mends them, some examples.
    clashes: BTreeMap<&'static str, BTreeSet<String>>,
}

pub struct Run<'a> {
    pub ctx: &'a Context,
    pub request: &'a WholeMerge,
    pub players: Identities,
    pub scopes: Identities,
    /// By source.
    pub earlier_runs: Vec<EarlierRun>,
    /// Whether an earlier run has got that far.
    pub has_merged_boards: bool,
    /// What the check has found of each source that is to be sealed.
    pub renamings: RefCell<BTreeMap<Name, Renaming>>,
    /// By the board's label.
    reasons: RefCell<BTreeMap<Vec<u8>, Reasons>>,
    /// The caller answers one question at a time.
    turn: Mutex<()>,
    entries: u64,
    /// Each entry is read to check it, read to copy it, and written.
    entries_handled: Cell<u64>,
}

impl<'a> Run<'a> {
    pub fn new(ctx: &'a Context, request: &'a WholeMerge, pairings: &[Pairing]) -> Run<'a> {
        let mut by_source = vec![Vec::new(); request.source_labels.len()];
        pairings.iter().flat_map(|pairing| &pairing.sources).for_each(|board| by_source[board.number].push(board));
        Run {
            ctx,
            request,
            players: Identities::new(request.maps_ids.then_some(Callback::MapIds), by_source.len()),
            scopes: Identities::new(request.maps_scopes.then_some(Callback::MapScopes), by_source.len()),
            earlier_runs: by_source.iter().map(|boards| EarlierRun::of(boards)).collect(),
            has_merged_boards: by_source.iter().flatten().any(|board| board.taken_in.is_some()),
            renamings: RefCell::default(),
            reasons: RefCell::default(),
            turn: Mutex::new(()),
            entries: pairings.iter().flat_map(Pairing::left).map(|source| source.entries).sum(),
            entries_handled: Cell::new(0),
        }
    }

    /// Whether two entries may become one.
    pub fn may_combine(&self) -> bool {
        self.request.has_same_players
            || self.request.maps_scopes
            || self.earlier_runs.contains(&EarlierRun::OfAllBoards)
    }

    /// Makes sure that `rename` knows these.
    pub async fn look_up(&self, identities: &Identities, side: Side, ids: impl Iterator<Item = &[u8]>) -> Result<()> {
        let (Some(source), Some(callback)) = (side, identities.callback) else { return Ok(()) };
        let _turn = self.turn.lock().await;
        // A scan may give more than a page.
        for unknown in identities.unknown(source, ids).chunks(limits::ROWS) {
            let arguments =
                vec![Response::texts(unknown.iter().copied()), Response::text(&self.request.source_labels[source][..])];
            identities.learn(source, unknown, self.ctx.ask(callback, arguments).await?.ids);
        }
        Ok(())
    }

    /// The new id of a player or a team, or `None` if it is left out. A clash is a reason to refuse the board.
    pub fn claim(&self, board: &[u8], subject: Subject, side: Side, id: &[u8]) -> Option<Vec<u8>> {
        let identities = if subject == Subject::Player { &self.players } else { &self.scopes };
        let new_id = identities.rename(side, id)?;
        let has_same_players = self.request.has_same_players;
        if has_same_players && (subject == Subject::Team || identities.callback.is_none()) {
            return Some(new_id);
        }
        for other in identities.claim(side, id, &new_id) {
            let earlier_run = side.xor(other).map_or(EarlierRun::None, |source| self.earlier_runs[source]);
            let advice = match subject {
                Subject::Player if other == side => "map_id gives two players one id",
                _ if has_same_players || earlier_run == EarlierRun::OfAllBoards => continue,
                _ if earlier_run == EarlierRun::OfSomeBoards => {
                    "the target has these ids, perhaps from an earlier merge of fewer boards; skip the boards that it \
                     did not have, or pass same_players = true if each id is one player"
                }
                Subject::Player => {
                    "players have the same id; tell them apart with map_id (--ids), or pass same_players = true"
                }
                Subject::Team => {
                    "teams have the same scope; tell them apart with map_scope (--scope-ids), or pass same_players = true"
                }
            };
            let mut reasons = self.reasons.borrow_mut();
            let examples = reasons.entry(board.into()).or_default().clashes.entry(advice).or_default();
            let sides: BTreeSet<String> = [side, other].into_iter().map(|side| self.name_of(side)).collect();
            // The least, so that a preview names the same whatever the order of the scan.
            examples.insert(format!("{} of {}", quote(&new_id), Vec::from_iter(sides).join(" and ")));
            if examples.len() > EXAMPLES_OF_CLASHES {
                examples.pop_last();
            }
        }
        Some(new_id)
    }

    /// Takes out those whose ban comes from around both ends, and returns them. Such a ban does not say on which side its player is.
    pub async fn take_banned_from_outside(&self, players: &mut Vec<Vec<u8>>) -> Result<Vec<Vec<u8>>> {
        let around = self.request.ends.realm_around();
        let mut verdicts = realm_bans::read_many(self.ctx, players).await?.into_iter();
        Ok(players.extract_if(.., |_| verdicts.next().is_some_and(|one| one.bans_from(&around))).collect())
    }

    pub fn name_of(&self, side: Side) -> String {
        quote(side.map_or(&self.request.target_label, |source| &self.request.source_labels[source]))
    }

    pub fn refuse(&self, board: &[u8], reason: String) {
        self.reasons.borrow_mut().entry(board.into()).or_default().stated.insert(reason);
    }

    pub fn refuse_if_any_reason(&self) -> Result<()> {
        let mut lines = String::new();
        for (board, Reasons { stated, clashes }) in self.reasons.borrow().iter() {
            let clashes = clashes.iter().map(|(advice, examples)| {
                format!("{advice} (such as {})", Vec::from_iter(examples.iter().cloned()).join(", "))
            });
            let subject = if board.is_empty() { "the realms' bans".into() } else { format!("board {}", quote(board)) };
            lines.extend(stated.iter().cloned().chain(clashes).map(|reason| format!("\n  {subject}: {reason}")));
        }
        if lines.is_empty() { Ok(()) } else { Err(Code::BoardConflict.error(format!("the merge is refused:{lines}"))) }
    }

    /// Takes a number of the sources' entries.
    pub async fn report(&self, handled: usize) -> Result<()> {
        self.entries_handled.set(self.entries_handled.get() + handled as u64);
        let passes = if self.request.previews { 1 } else { 3 };
        if handled > 0 { self.tell(|| self.entries_handled.get() / passes).await } else { Ok(()) }
    }

    pub async fn report_end(&self) -> Result<()> {
        self.tell(|| self.entries).await
    }

    async fn tell(&self, done: impl Fn() -> u64) -> Result<()> {
        if self.request.reports {
            let (_turn, total) = (self.turn.lock().await, self.entries);
            self.ctx.ask(Callback::OnProgress, [done().min(total), total].map(Response::count).into()).await?;
        }
        Ok(())
    }
}
