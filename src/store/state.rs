//! The fields of a partition's `state` that every board has. `STATE_FIELDS` in `schema.rs` lists all.

use smallvec::SmallVec;

use super::token::token;

/// What reads check.
pub const EPOCH: &[u8] = b"epoch";
/// What writes check: the epoch, a freeze mark, or the mark of a change log.
pub const OPEN: &[u8] = b"open";
/// Set once anyone has been banned.
pub const HAS_HAD_BANS: &[u8] = b"bans";
pub const BAN_PREFIX: &[u8] = b"ban:";
pub const CLOSED_PREFIX: &[u8] = b"closed:";
/// The value of a closed period's field during its payout.
pub const PAYING: &[u8] = b"paying";
/// The value of a ban whose lifting has not begun.
pub const BANNED: &[u8] = b"banned";

const FROZEN_PREFIX: &str = "hold:";
const LOG_PREFIX: &str = "log:";

pub fn ban_field(player: &[u8]) -> Vec<u8> {
    [BAN_PREFIX, player].concat()
}

/// The field that says that a period is closed.
pub fn closed_field(period: &str) -> SmallVec<[u8; 32]> {
    let mut field = SmallVec::from_slice(CLOSED_PREFIX);
    field.extend_from_slice(period.as_bytes());
    field
}

/// What `OPEN` holds while a partition takes no writes. Each is unique, so that whoever lifts one lifts the one they saw.
pub fn new_freeze_mark() -> String {
    format!("{FROZEN_PREFIX}{}", token())
}

/// What `OPEN` holds while a partition takes only the writes that go into its change log.
pub fn new_log_mark() -> String {
    format!("{LOG_PREFIX}{}", token())
}

/// The freeze mark that follows it.
pub fn frozen_log_mark(log_mark: &str) -> String {
    format!("{FROZEN_PREFIX}{log_mark}")
}

pub fn is_log_mark(open: &[u8]) -> bool {
    open.starts_with(LOG_PREFIX.as_bytes())
}

pub fn may_have_log(open: &[u8]) -> bool {
    is_log_mark(open.strip_prefix(FROZEN_PREFIX.as_bytes()).unwrap_or(open))
}

pub fn is_freeze_mark(open: &[u8]) -> bool {
    open.starts_with(FROZEN_PREFIX.as_bytes())
}
