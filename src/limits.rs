//! The stated limits: on what a call may ask for, and on how much the library keeps.

pub const FIELDS: usize = 16;
pub const FIELD_NAME_BYTES: usize = 128;
pub const NAME_BYTES: usize = 512;
/// `layout_wide.lua` and `teams.lua` go by this too.
pub const ID_BYTES: usize = 256;
pub const ROWS: usize = 10_000;
pub const DATA_BYTES: usize = 16 * 1024;
/// For all the reads of one batch. It is found out on the way, and is more than any one call can ask for.
pub const BATCH_DATA_BYTES: usize = 256 << 20;
pub const DATA_DEPTH: usize = 16;
pub const BANDS: usize = 100;
/// How far down a write may look for those whom it has overtaken.
pub const OVERTAKEN: u64 = 1000;
pub const KEPT_SNAPSHOTS: u64 = 1000;
pub const BOOKED_SNAPSHOTS: usize = 100;
/// For how many of the scheduled payouts since its export a restored board makes up. Each takes a copy of the board.
pub const MISSED_SNAPSHOTS: usize = 31;
/// How many of its best members may count for a team.
pub const TEAM_TOP: u64 = 100;
pub const TIERS: usize = 100;
pub const GROUP_SIZE: u64 = 1000;
pub const SPAN: u64 = 31;
/// On a board with a span, how many periods back a removal may start.
pub const SPAN_REACH: i64 = 366;
/// How many of a player's latest changes the journal has in full. Before those it is thinned out.
pub const JOURNAL_LINES: u64 = 1000;
/// How many notes of moves a partition keeps. A change of scope makes two.
pub const MOVE_NOTES: usize = 20_000;
pub const SHARDS: u16 = 1024;
/// How many rankings may be read as one, and how many shards they may have between them.
pub const SOURCES: usize = 1024;
pub const SHARDS_OF_SOURCES: usize = 16_384;
/// The longest that any setting or timeout may be.
pub const YEAR_S: u64 = 366 * 86_400;

/// A double holds every integer up to this magnitude.
pub const EXACT: i64 = 1 << 53;
pub const ATTEMPTS: u64 = u32::MAX as u64;
