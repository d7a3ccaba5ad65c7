//! The wrapper of `window.lua` and `compare.lua`.

use foldhash::HashMap;
use redis::Value;

use crate::board::definition::Layout;
use crate::codec::Codec;
use crate::codec::position::Position;
use crate::command::Command;
use crate::error::Result;
use crate::exec::reply;
use crate::features::leagues::league_rules::GroupResult;
use crate::limits::EXACT;
use crate::script::call::ScriptCall;
use crate::script::kind::Flag;
use crate::script::library::{COMPARE, WINDOW};
use crate::script::packer::Packer;
use crate::script::pieces::Source;
use crate::store::context::Context;
use crate::store::rankings::ranking::Ranking;

pub type RanksByPlayer = HashMap<Vec<u8>, u64>;

/// A gap between entries: just before a position, or just past it. It stays put when the player moves.
#[derive(Clone, Debug, PartialEq)]
pub struct Cut {
    pub position: Position,
    pub past: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Anchor {
    /// From this 0-based place on.
    Index(u64),
    /// Centred on a player.
    Player(Vec<u8>),
    After(Cut),
    Before(Cut),
}

pub struct Row {
    pub position: Position,
    pub data: Option<Vec<u8>>,
    pub profile: Option<Vec<u8>>,
}

impl Row {
    /// With neither data nor a profile yet.
    pub fn at(position: Position) -> Row {
        Row { position, data: None, profile: None }
    }

    pub fn text_bytes(&self) -> usize {
        self.data.iter().chain(&self.profile).map(Vec::len).sum()
    }
}

#[derive(Default)]
pub struct Window {
    /// How many entries are placed before the first row.
    pub first: u64,
    /// How many ranks lie above the first row's.
    pub above: u64,
    /// Best first. Fewer than asked for only at an end of the ranking.
    pub rows: Vec<Row>,
    /// In a league's group that is fixed, one for each row. Otherwise none.
    pub results: Vec<GroupResult>,
}

pub struct WindowQuery<'a> {
    pub anchor: &'a Anchor,
    pub limit: usize,
    pub cap: Option<u64>,
    pub wants_data: bool,
}

impl WindowQuery<'_> {
    /// A window on one shard alone, as `Window::parse` gives it.
    pub async fn run(&self, ctx: &Context, ranking: &Ranking<'_>, shard: usize) -> Result<(Window, usize)> {
        let board = ranking.board;
        Window::parse(&board.codec, board.read_one(ctx, shard, self.command(ranking, shard)).await?)
    }

    pub fn command(&self, ranking: &Ranking, shard: usize) -> Command {
        self.call(&WINDOW, ranking, shard).read(|name, out| self.pack(&ranking.board.codec, name, out))
    }

    /// On an unsharded board, the window's players with their ranks in another ranking; 0 for none.
    pub async fn ranks_in(&self, ctx: &Context, ranking: &Ranking<'_>, other: &Ranking<'_>) -> Result<RanksByPlayer> {
        let call = self.call(&COMPARE, ranking, 0).ranking(|part| other.key(0, part));
        let command = call.read(|name, out| match name {
            "other_cap" => out.integer(other.cap().min(EXACT as u64)),
            "other_is_capped" => out.flag(other.max_entries.is_some()),
            _ => self.pack(&ranking.board.codec, name, out),
        });
        let [players, ranks] = reply::tuple(ranking.board.read_one(ctx, 0, command).await?)?;
        let pairs = reply::strings(players)?.into_iter().zip(reply::list(ranks)?);
        pairs.map(|(player, rank)| Ok((player, reply::count(&rank)?))).collect()
    }

    fn call(&self, source: &'static Source, ranking: &Ranking, shard: usize) -> ScriptCall {
        let seeks = matches!(self.anchor, Anchor::After(_) | Anchor::Before(_));
        let kind = ranking.board.kind.with(Flag::Seeks, seeks).with(Flag::HasData, self.wants_data);
        ScriptCall::on(source, kind, &ranking.board.partitions[shard]).ranking(|part| ranking.key(shard, part))
    }

    fn pack(&self, codec: &Codec, name: &str, out: &mut Packer) {
        let (anchor, index, player, cut) = match self.anchor {
            Anchor::Index(index) => ("index", Some(*index), None, None),
            Anchor::Player(player) => ("player", None, Some(player), None),
            Anchor::After(cut) => ("after", None, Some(&cut.position.player), Some(cut)),
            Anchor::Before(cut) => ("before", None, Some(&cut.position.player), Some(cut)),
        };
        match name {
            "limit" => out.integer(self.limit),
            "cap" => out.optional(self.cap, Packer::integer),
            "anchor" => out.text(anchor),
            "index" => out.optional(index, Packer::integer),
            "id" => out.optional(player, Packer::text),
            "key" => out.optional(cut.map(|cut| &cut.position.key), Packer::text),
            "is_past" => out.flag(cut.is_some_and(|cut| cut.past)),
            "key_bytes" => out.integer(codec.key_bytes()),
            _ => out.unknown(name),
        }
    }
}

impl Window {
    /// Also for how many of its first rows data was looked up: for none if there is none.
    pub fn parse(codec: &Codec, reply: Value) -> Result<(Window, usize)> {
        let mut parts = reply::list(reply)?.into_iter();
        let [first, above, listed, data] = std::array::from_fn(|_| parts.next().unwrap_or_default());
        let profiles = parts.next().map(reply::list).transpose()?.unwrap_or_default();
        let results = parts.next().map(reply::strings).transpose()?.unwrap_or_default();
        let results = results.iter().map(|text| GroupResult::parse(text)).collect::<Result<_>>()?;
        let data = reply::list(data)?;
        let with_data = data.len().max(profiles.len());
        let mut rows = parse_rows(codec, listed, data)?;
        for (row, profile) in rows.iter_mut().zip(profiles) {
            row.profile = reply::optional(profile)?;
        }
        Ok((Window { first: reply::count(&first)?, above: reply::count(&above)?, rows, results }, with_data))
    }
}

/// `listed` is the reply to a range, with scores if the board is packed.
pub fn parse_rows(codec: &Codec, listed: Value, data: Vec<Value>) -> Result<Vec<Row>> {
    let (mut listed, mut data) = (reply::list(listed)?.into_iter(), data.into_iter());
    let mut rows = Vec::with_capacity(if codec.layout == Layout::Packed { listed.len() / 2 } else { listed.len() });
    while let Some(member) = listed.next() {
        let position = match codec.layout {
            Layout::Packed => {
                Position { player: reply::bytes(member)?, key: reply::bytes(listed.next().unwrap_or_default())? }
            }
            Layout::Wide => codec.position_of(reply::bytes(member)?),
        };
        rows.push(Row { position, data: reply::optional(data.next().unwrap_or_default())?, profile: None });
    }
    Ok(rows)
}
