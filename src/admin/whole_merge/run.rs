//! What the boards of one merge share while it runs: the caller's functions, and the reasons to refuse.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};

use futures_util::lock::Mutex;

use super::identities::{Identities, Side};
use super::pairing::Pairing;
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
    /// It has merged none, and checked nothing that this one can rely on.
    None,
    /// It has merged some, and does not vouch for the ids of the others.
    Unchecked,
    /// It has found no clash among these ids. So one that the target has now came with that run, or its player has played there since.
    Checked,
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
    pub earlier_runs: Vec<Cell<EarlierRun>>,
    /// The new ids of those who are banned from a source's realm.
    pub carried_bans: RefCell<BTreeSet<Vec<u8>>>,
    /// What the check has found of each source board, for its seal.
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
        let sources = request.source_labels.len();
        Run {
            ctx,
            request,
            players: Identities::new(request.maps_ids.then_some(Callback::MapIds), sources),
            scopes: Identities::new(request.maps_scopes.then_some(Callback::MapScopes), sources),
            earlier_runs: vec![Cell::new(EarlierRun::None); sources],
            carried_bans: RefCell::default(),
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
            || self.earlier_runs.contains(&Cell::new(EarlierRun::Checked))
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
            let earlier_run = side.xor(other).map_or(EarlierRun::None, |source| self.earlier_runs[source].get());
            let advice = match subject {
                Subject::Player if other == side => "map_id gives two players one id",
                _ if has_same_players || earlier_run == EarlierRun::Checked => continue,
                _ if earlier_run == EarlierRun::Unchecked => {
                    "the target has these ids, perhaps from an earlier merge of the realm's other boards; \
                     pass same_players = true if each id is one player"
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

    /// Takes out those whose ban comes from around both ends, or may be one that an earlier run has carried to the target, and
    /// returns them. Such a ban does not say that its player is on this side.
    pub async fn take_banned_from_outside(&self, side: Side, players: &mut Vec<Vec<u8>>) -> Result<Vec<Vec<u8>>> {
        let around = self.request.ends.realm_around();
        let mut verdicts = realm_bans::read_many(self.ctx, players).await?.into_iter();
        let is_from_outside = |id: &mut Vec<u8>| {
            verdicts.next().is_some_and(|one| one.bans_from(&around))
                || side.is_none() && self.carried_bans.borrow().contains(id)
        };
        Ok(players.extract_if(.., is_from_outside).collect())
    }

    pub fn name_of(&self, side: Side) -> String {
        quote(side.map_or(&self.request.target_label, |source| &self.request.source_labels[source]))
    }

    pub fn refuse(&self, board: &[u8], reason: String) {
        self.reasons.borrow_mut().entry(board.into()).or_default().stated.insert(reason);
    }

    pub fn has_reasons(&self) -> bool {
        !self.reasons.borrow().is_empty()
    }

    pub fn has_clashes(&self) -> bool {
        self.reasons.borrow().values().any(|reasons| !reasons.clashes.is_empty())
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
