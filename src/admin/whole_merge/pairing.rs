//! Which boards go into which, and whether their definitions let them.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::discriminant;
use std::sync::Arc;

use futures_util::future::{try_join, try_join_all};
use sha2::{Digest, Sha256};

use super::request::{Ends, WholeMerge};
use crate::admin::copy::entries;
use crate::admin::copy::sources::Holdings;
use crate::board::definition::Definition;
use crate::board::name::Name;
use crate::command::Command;
use crate::error::{Code, Error, Result, quote};
use crate::store::agreement::adoption::not_adopted;
use crate::store::agreement::catalogue;
use crate::store::agreement::current_board::with_board;
use crate::store::agreement::from_root::{Intent, not_found};
use crate::store::agreement::merges::{Seal, TakenIn};
use crate::store::agreement::root::Root;
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::jobs::scan::PAGE;
use crate::store::prefixed::put_text;
use crate::store::rankings::kept_periods::KeptPeriods;

/// For work that takes a few small commands on each board.
pub const PAIRINGS_AT_ONCE: usize = 32;

/// One target with its sources. In a merge of realms, it may have none.
#[derive(Clone)]
pub struct Pairing {
    /// What the caller knows the target as.
    pub label: Vec<u8>,
    pub target: Arc<Board>,
    /// The target is made by this merge, and may not be stored yet.
    pub is_new: bool,
    pub sources: Vec<Source>,
    /// Whether the ids in the profiles that the target shares are looked at with this board.
    pub speaks_for_its_realm: bool,
}

#[derive(Clone)]
pub struct Source {
    /// Its place, or its realm's, among the request's.
    pub number: usize,
    pub board: Arc<Board>,
    pub mark: String,
    /// As its root has it. The board's may lack what a later run has changed.
    pub seal: Option<Seal>,
    pub taken_in: Option<TakenIn>,
    /// By the target.
    pub is_awaited: bool,
    pub shared_profiles: SharedUse,
    /// Counted only if it is not taken in.
    pub entries: u64,
}

/// Which of the profiles that a source shares go along with it.
#[derive(Clone, Copy, PartialEq)]
pub enum SharedUse {
    /// It shares none, or another board brings them.
    None,
    OfItsPlayers,
    All,
}

impl Source {
    /// Whether this merge has sealed it, finished or not.
    pub fn is_resumed(&self) -> bool {
        self.seal.as_ref().is_some_and(|seal| seal.mark == self.mark)
    }
}

impl Pairing {
    /// The sources that were not in the target when the boards were found.
    pub fn left(&self) -> impl Iterator<Item = &Source> {
        self.sources.iter().filter(|source| source.taken_in.is_none())
    }

    /// That of the merged board, given the target as it is.
    pub fn definition(&self, target: &Board) -> Definition {
        match self.sources.first().filter(|_| !target.is_stored()) {
            Some(Source { board, .. }) => Definition {
                profiles: board.definition.profiles.renamed(&board.name, &target.name),
                ..board.definition.clone()
            },
            None => target.definition.clone(),
        }
    }
}

/// By label, each target with its sources and their numbers.
type Listing = BTreeMap<Vec<u8>, (Name, Vec<(usize, Name)>)>;

pub async fn list(ctx: &Context, request: &WholeMerge) -> Result<Listing> {
    let mut by_label = Listing::new();
    let mut unmet: BTreeSet<&[u8]> = request.skipped.iter().map(Vec::as_slice).collect();
    let mut is_wanted = |label: &[u8]| {
        unmet.remove(label);
        request.skipped.iter().all(|skipped| skipped != label)
    };
    match &request.ends {
        Ends::Realms { sources, target } => {
            let listed =
                try_join_all(sources.iter().chain([target]).map(|realm| catalogue::boards(ctx, realm))).await?;
            for (number, (realm, names)) in sources.iter().chain([target]).zip(listed).enumerate() {
                if names.is_empty() && realm != target {
                    return Err(Code::BoardNotFound
                        .error(format!("realm {} has no boards; check its name", quote(realm.name()))));
                }
                for name in names.iter().filter(|name| is_wanted(realm.relative(name))) {
                    let label = realm.relative(name);
                    let (_, sources) = by_label.entry(label.into()).or_insert((target.board(label)?, Vec::new()));
                    sources.extend((realm != target).then(|| (number, name.clone())));
                }
            }
        }
        Ends::Boards { sources, target } => {
            let wanted =
                sources.iter().cloned().enumerate().filter(|(number, _)| is_wanted(&request.source_labels[*number]));
            by_label.insert(request.target_label.clone(), (target.clone(), wanted.collect()));
        }
    }
    // A slip here would merge the board that was to stay.
    if let Some(label) = unmet.first() {
        return Err(Error::invalid(format!("skip names {}, which is no board of this merge", quote(label))));
    }
    Ok(by_label)
}

/// In the order of their labels.
pub async fn find(ctx: &Context, request: &WholeMerge) -> Result<Vec<Pairing>> {
    let (listed, mut pairings) = (Vec::from_iter(list(ctx, request).await?), Vec::new());
    for page in listed.chunks(PAGE.div_ceil(request.source_labels.len())) {
        ctx.next_page();
        let pairs = page.iter().map(|(label, (target, sources))| pair(ctx, request, label, target, sources));
        pairings.extend(try_join_all(pairs).await?);
    }
    assign_shared_profiles(&request.ends, &mut pairings);
    count_entries(ctx, &mut pairings).await?;
    Ok(pairings)
}

async fn count_entries(ctx: &Context, pairings: &mut [Pairing]) -> Result<()> {
    let count = async |source: &mut &mut Source| {
        let holdings = Holdings { periods: KeptPeriods::read(ctx, &source.board).await?, snapshots: Arc::default() };
        source.entries = entries::count(ctx, &source.board, &holdings, async || Ok(())).await?;
        Ok::<_, Error>(())
    };
    let sources = pairings.iter_mut().flat_map(|pairing| &mut pairing.sources);
    for sources in Vec::from_iter(sources.filter(|source| source.taken_in.is_none())).chunks_mut(PAIRINGS_AT_ONCE) {
        ctx.next_page();
        try_join_all(sources.iter_mut().map(&count)).await?;
    }
    Ok(())
}

async fn pair(
    ctx: &Context,
    request: &WholeMerge,
    label: &[u8],
    target: &Name,
    sources: &[(usize, Name)],
) -> Result<Pairing> {
    let ((root, target), found) =
        try_join(load(ctx, target), try_join_all(sources.iter().map(|(_, name)| load(ctx, name)))).await?;
    let source = |((number, name), (own_root, board)): (&(usize, Name), (Root, Arc<Board>))| {
        if !board.is_stored() {
            return Err(not_found(name));
        }
        let (mut hashed, identity) = (Vec::new(), own_root.record.identity().as_bytes());
        put_text(&mut hashed, name.as_ref());
        put_text(&mut hashed, request.merge_id.as_deref().unwrap_or(identity));
        let mark = hex::encode(&Sha256::digest(hashed)[..12]);
        let taken_in = root.record.merges.find(&mark).cloned();
        let is_awaited = root.record.merges.awaits(name);
        let seal = own_root.record.merges.seal;
        Ok(Source {
            number: *number,
            board,
            mark,
            seal,
            taken_in,
            is_awaited,
            shared_profiles: SharedUse::None,
            entries: 0,
        })
    };
    let sources = sources.iter().zip(found).map(source).collect::<Result<_>>()?;
    let is_new = !target.is_stored() || root.record.merges.is_new;
    Ok(Pairing { label: label.into(), target, is_new, sources, speaks_for_its_realm: false })
}

/// The board as it is stored now, with its partitions open to reads.
async fn load(ctx: &Context, name: &Name) -> Result<(Root, Arc<Board>)> {
    with_board(ctx, name, Intent::Redefine, async |board| {
        if !board.is_stored() && !board.is_absent() {
            return Err(not_adopted(name));
        }
        let look = board.read_each(ctx, |partition| Command::read(partition.slot, "EXISTS").arg(&partition.state));
        let (root, _) = try_join(Root::load(ctx, name), look).await?;
        if root.epoch() == board.stored_epoch() { Ok((root, board.clone())) } else { Err(Error::outdated()) }
    })
    .await
}

/// A realm's profiles travel with the first board that shares them, and are handed over from there. So they arrive in one
/// step with a board that keeps them alive.
fn assign_shared_profiles(ends: &Ends, pairings: &mut [Pairing]) {
    let (mut carried, mut spoken_for) = (BTreeSet::new(), BTreeSet::new());
    for pairing in pairings {
        let destination = pairing.definition(&pairing.target).profiles.realm(&pairing.target.name);
        if let (Ends::Realms { target, .. }, Some(shared)) = (ends, &pairing.target.profiles_realm) {
            pairing.speaks_for_its_realm = target.contains(shared) && spoken_for.insert(shared.clone());
        }
        for source in &mut pairing.sources {
            let Some(shared) = &source.board.profiles_realm else { continue };
            source.shared_profiles = match (ends, &destination) {
                (Ends::Realms { sources, .. }, Some(destination)) if sources[source.number].contains(shared) => {
                    if carried.insert((shared.clone(), destination.clone())) {
                        SharedUse::All
                    } else {
                        SharedUse::None
                    }
                }
                (Ends::Realms { sources, .. }, None) if sources[source.number].contains(shared) => SharedUse::All,
                _ => SharedUse::OfItsPlayers,
            };
        }
    }
}

/// Why the entries of a board with the first definition would mean something else under the second.
pub fn differences(source: &Definition, merged: &Definition) -> Vec<&'static str> {
    let [own_fields, fields] = [source, merged].map(|one| one.fields.iter().map(|field| (&field.name, field.order)));
    let [own_starts, starts] = [source, merged].map(|one| one.fields.iter().map(|field| field.sum.start()));
    let has_same_format = discriminant(&source.format) == discriminant(&merged.format);
    [
        (has_same_format, "is another kind of board"),
        (!has_same_format || own_fields.eq(fields), "has other fields"),
        (own_starts.zip(starts).all(|(own, other)| own == other), "has another start"),
        (merged.keeps_attempts_of(source) || merged.max_attempts.is_none(), "has attempts that come back"),
        (!source.carries() || source.has_periods_of(merged), "has another calendar, and would lose its carry"),
        (source.tiebreak == merged.tiebreak, "has another tiebreak"),
        (!has_same_format || source.span() == merged.span(), "has another span"),
        (!has_same_format || source.seats_like(merged), "has other tiers or shards"),
    ]
    .into_iter()
    .filter_map(|(agrees, difference)| (!agrees).then_some(difference))
    .collect()
}

pub fn changed(board: &Name) -> Error {
    Code::BoardBusy.error(format!("board {} was changed during the merge; merge again", quote(board)))
}
