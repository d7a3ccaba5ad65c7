//! Every method. The proxy, the batch, the queue, the command line and the C interface all go by this table.

use super::method::{Effect, Method, Queueing};
use super::methods::{backups, batch, boards, csv, instance, moderation, periods, reads, support, writes};
use crate::api::methods::merges;
use crate::exec::callback::Callback;
use crate::features::bands::band_methods;
use crate::features::corrections::correction_methods;
use crate::features::journal::journal_methods;
use crate::features::ladders::ladder_methods;
use crate::features::leagues::league_methods;
use crate::features::payouts::payout_methods;
use crate::features::profiles::profile_methods;
use crate::features::snapshots::snapshot_methods;

#[rustfmt::skip]
pub static METHODS: &[Method] = { use Effect::*; use Queueing::*; &[
    Method::new("create_board", &["name", "definition", "options"], WritesWhole, QueueOnly, boards::create),
    Method::new("describe_board", &["name"], Reads, Neither, boards::describe),
    Method::new("list_boards", &[], Reads, Neither, boards::list),
    Method::new("clear_board", &["board", "options"], WritesWhole, Neither, boards::clear),
    Method::new("delete_board", &["name", "options"], WritesWhole, Neither, boards::delete),
    Method::new("alter_board", &["name", "definition", "options"], WritesWhole, Neither, boards::alter)
        .calling(&[Callback::OnProgress]),

    Method::new("set_entry", &["board", "player_id", "fields", "options"], Writes, QueueAndBatch, writes::set_entry),
    Method::new("set_entries", &["board", "rows", "options"], Writes, QueueAndBatch, writes::set_entries),
    Method::new("remove_entry", &["board", "player_id", "options"], Writes, QueueAndBatch, writes::remove_entry),
    Method::new("set_data", &["name", "player_id", "data"], Writes, QueueAndBatch, writes::set_data),
    Method::new("set_profile", &["name", "player_id", "values", "options"], Writes, QueueAndBatch, profile_methods::set_profile),
    Method::new("move_entry", &["board", "player_id", "to_scope", "options"],
        Writes, QueueAndBatch, writes::move_entry),
    Method::new("join_ladder", &["board", "player_id", "options"], Writes, QueueAndBatch, ladder_methods::join),
    Method::new("swap_places", &["board", "winner", "loser", "options"], Writes, QueueAndBatch, ladder_methods::swap),
    Method::new("batch", &["calls"], Writes, Neither, batch::batch),

    Method::new("get_entry", &["board", "player_id", "options"], Reads, QueueAndBatch, reads::get_entry),
    Method::new("get_rank", &["board", "player_id", "options"], Reads, QueueAndBatch, reads::get_rank),
    Method::new("top_n", &["board", "n", "options"], Reads, QueueAndBatch, reads::top_n),
    Method::new("range", &["board", "first", "last", "options"], Reads, QueueAndBatch, reads::range),
    Method::new("page", &["board", "options"], Reads, QueueAndBatch, reads::page),
    Method::new("around", &["board", "player_id", "n", "options"], Reads, QueueAndBatch, reads::around),
    Method::new("among", &["board", "player_ids", "options"], Reads, QueueAndBatch, reads::among),
    Method::new("sample", &["board", "options"], Reads, QueueAndBatch, reads::sample),
    Method::new("count", &["board", "options"], Reads, QueueAndBatch, reads::count),
    Method::new("percentile", &["board", "player_id", "options"], Reads, QueueAndBatch, reads::percentile),
    Method::new("get_band", &["board", "player_id"], Reads, QueueAndBatch, band_methods::get_band),
    Method::new("rank_for_fields", &["board", "fields"], Reads, QueueAndBatch, reads::rank_for_fields),
    Method::new("estimate_rank", &["board", "player_id", "fields", "total_players"],
        Reads, QueueAndBatch, reads::estimate_rank),

    Method::new("get_period", &["board"], Reads, Neither, periods::get),
    Method::new("list_periods", &["board"], Reads, Neither, periods::list),
    Method::new("list_scopes", &["board"], Reads, Neither, periods::list_scopes),
    Method::new("close_board", &["board"], WritesWhole, Neither, periods::close),
    Method::new("merge_boards", &["from", "to", "options"], WritesWhole, Neither, merges::merge_boards)
        .calling(&[Callback::MapIds, Callback::MapScopes, Callback::MapFields, Callback::OnProgress]),
    Method::new("merge_realms", &["realms", "into", "options"], WritesWhole, Neither, merges::merge_realms)
        .calling(&[Callback::MapIds, Callback::MapScopes, Callback::OnProgress]),
    Method::new("settle", &["name", "handler", "options"], WritesWhole, Neither, payout_methods::settle)
        .calling(&[Callback::Handler]),
    Method::new("list_unsettled", &["name"], Reads, Neither, payout_methods::list_unsettled),

    Method::new("get_league", &["board", "player_id"], Reads, QueueAndBatch, league_methods::get),
    Method::new("set_tier", &["name", "player_id", "tier"], WritesWhole, Neither, league_methods::set_tier),

    Method::new("take_snapshot", &["name", "id", "options"], WritesWhole, Neither, snapshot_methods::take),
    Method::new("list_snapshots", &["name", "options"], Reads, Neither, snapshot_methods::list),
    Method::new("maintain", &["name"], WritesWhole, Neither, boards::maintain),

    Method::new("ban_player", &["name", "player_id"], WritesWhole, Neither, moderation::ban),
    Method::new("unban_player", &["name", "player_id"], WritesWhole, Neither, moderation::unban),
    Method::new("is_banned", &["name", "player_id"], Reads, Neither, moderation::is_banned),
    Method::new("erase_player", &["player_id", "options"], WritesWhole, Neither, moderation::erase),

    Method::new("find_player", &["player_id", "options"], Reads, Neither, support::find_player),
    Method::new("list_bans", &["name", "options"], Reads, Neither, support::list_bans),
    Method::new("correct_entry", &["board", "player_id", "fields", "options"], WritesWhole, Neither, correction_methods::correct_entry),
    Method::new("history", &["name", "player_id", "options"], Reads, Neither, journal_methods::history),
    Method::new("revert_player", &["name", "player_id", "since", "options"],
        WritesWhole, Neither, journal_methods::revert_player),

    Method::new("export_board", &["name", "path", "options"], ReadsWhole, Neither, backups::export_board)
        .calling(&[Callback::OnProgress]),
    Method::new("import_board", &["path", "options"], WritesWhole, Neither, backups::import_board)
        .calling(&[Callback::OnProgress]),
    Method::new("export_csv", &["board", "path", "options"], ReadsWhole, Neither, csv::export_csv)
        .calling(&[Callback::OnProgress]),
    Method::new("import_csv", &["board", "path", "options"], WritesWhole, Neither, csv::import_csv)
        .calling(&[Callback::OnProgress]),

    Method::new("ping", &[], Reads, QueueOnly, instance::ping),
    Method::of_instance("stats", &[], instance::stats),
    Method::of_instance("metrics", &[], instance::metrics),
    Method::of_instance("set_time", &["unix_seconds"], instance::set_time),
    Method::of_instance("flush", &["timeout_ms"], instance::flush),
]};

/// # Panics
/// If there is no such method. The name is one that the code spells out.
pub fn method_named(name: &str) -> &'static Method {
    METHODS.iter().find(|method| method.name == name).expect("the name of a method")
}
