//! What must hold for any bytes given to each of our own parsers. `make fuzz` searches for a counterexample, and
//! `cargo test` tries mutations of the inputs in `fuzz/seeds`.

use std::sync::LazyLock;

use serde_json::json;

use crate::admin::backup::reader::BackupReader;
use crate::admin::copy::item::Item;
use crate::admin::csv::cells;
use crate::admin::csv::checking::FileCheck;
use crate::admin::csv::header::Dialect;
use crate::admin::csv::numbers::{self, Decimal, NumberColumn};
use crate::admin::moderation::ban_list::BanCursor;
use crate::board::definition::Definition;
use crate::board::field::{Field, Given, Operator, Order};
use crate::board::name::Name;
use crate::board::selector::RankingId;
use crate::error::Code;
use crate::features::events::stored_attempts::UsedAttempts;
use crate::features::idleness::stored_times::IdleTime;
use crate::features::journal::stored_lines::JournalLine;
use crate::features::leagues::league_rules::GroupResult;
use crate::features::payouts::stored_progress::PayoutProgress;
use crate::features::snapshots::stored_list::{SnapshotList, SnapshotRequest};
use crate::features::teams::teams_script::TeamResult;
use crate::limits::ID_BYTES;
use crate::ranking::read::page;
use crate::ranking::read::window_script::Anchor;
use crate::store::agreement::change_log::Written;
use crate::store::agreement::root::parse_record;
use crate::store::agreement::verdicts::Verdicts;
use crate::store::board::{Board, Origin};
use crate::store::jobs::job::JobCursor;
use crate::transport::resp::read_reply;
use crate::transport::versions::Version;

type Check = fn(&[u8]);

pub const PARSERS: [(&str, Check); 15] = [
    ("cursor", cursor),
    ("sort_key", sort_key),
    ("period_id", period_id),
    ("root", root),
    ("backup", backup),
    ("csv", csv),
    ("number_cell", number_cell),
    ("journal_line", journal_line),
    ("ban_cursor", ban_cursor),
    ("verdicts", verdicts),
    ("payout", payout),
    ("change_log", change_log),
    ("snapshot_list", snapshot_list),
    ("number_record", number_record),
    ("redis_version", redis_version),
];

/// Between them, every kind of field and of period.
static BOARDS: LazyLock<Vec<Board>> = LazyLock::new(|| {
    let mixed = json!([{ "name": "a", "type": "int64" }, { "name": "b", "order": "asc" }, { "name": "c", "bits": 9 }]);
    let week = json!({ "every": "week", "time_zone": "America/Santiago", "week_start": "sunday", "keep": 100_000 });
    [
        json!({ "period": "hour" }),
        json!({ "fields": ["a", { "name": "b", "order": "asc" }, "c"], "period": week }),
        json!({ "fields": [{ "name": "a", "bits": 53 }], "period": { "days": 3660, "from": "9999-01-01" } }),
        json!({ "fields": mixed, "tiebreak": "earliest", "period": "season" }),
        json!({ "fields": mixed, "sort": "asc", "period": "quarter" }),
        json!({ "shards": 2, "period": { "every": "day", "time_zone": "Pacific/Apia", "keep": 0 } }),
        json!({ "tiebreak": "latest", "period": "month" }),
        json!({ "fields": ["a", "b", "c", "d"], "period": "year" }),
    ]
    .map(|definition| board(Definition::parse(&definition).unwrap()))
    .into()
});

fn board(definition: Definition) -> Board {
    let origin = Origin::Stored {
        generation: "g".into(),
        epoch: "e".into(),
        logging: None,
        is_in_older_format: false,
        has_older_generation: false,
    };
    Board::new(&Name::new(b"b").unwrap(), definition, origin)
}

/// The bytes as a cursor, and as the body of one whose checksum is right.
fn cursor(bytes: &[u8]) {
    for board in BOARDS.iter() {
        let signed = hex::encode([&page::checksum(board, b"", bytes), bytes].concat());
        for (id, anchor) in [bytes, signed.as_bytes()].iter().filter_map(|cursor| page::decode(board, b"", cursor)) {
            let (Anchor::After(cut) | Anchor::Before(cut)) = anchor else { panic!("a cursor marks a gap") };
            assert!(board.codec.decode(&cut.position.key, &cut.position.player).is_ok());
            period_id(id.period.as_bytes());
        }
    }
}

/// What decodes holds values that a write accepts, and that encode to a key which means the same.
fn sort_key(key: &[u8]) {
    for Board { codec, definition, .. } in BOARDS.iter() {
        codec.stamp(key);
        assert_eq!(codec.position_of(key.to_vec()).member(), key);
        let Ok(values) = codec.decode(key, b"p") else { continue };
        for (field, &value) in definition.fields.iter().zip(&values) {
            assert_eq!(field.accept(value.into()), Ok(value));
        }
        let stamp = if codec.stamp_sign == 0 { &[] } else { &key[codec.field_bytes()..] };
        assert_eq!(codec.decode(&[&codec.encode(&values), stamp].concat(), b"p"), Ok(values.clone()));
        codec.ties_of_values(&values);
    }
}

/// An id that is accepted names the period that holds its own first second.
fn period_id(bytes: &[u8]) {
    if let Ok(id) = RankingId::from_bytes(bytes) {
        assert!(bytes.ends_with(&id.scope));
    }
    for calendar in BOARDS.iter().filter_map(|board| board.definition.calendar.as_ref()) {
        let Ok(period) = calendar.named(&String::from_utf8_lossy(bytes)) else { continue };
        assert!(period.id.as_bytes().eq_ignore_ascii_case(bytes));
        assert!(calendar.expires_at(&period).is_none_or(|expiry| expiry >= period.ends_at));
        // A zone can skip a whole day, and the last periods of the year 9999 cannot be looked up.
        if let Some(found) = calendar.at(period.starts_at).ok().filter(|_| period.starts_at < period.ends_at) {
            assert_eq!(found, period);
        }
    }
}

/// A stored definition that is accepted can be used, and is the same when stored again.
fn root(text: &[u8]) {
    let Ok(record) = parse_record(&BOARDS[0].name, text) else { return };
    for generation in record.retired.iter().chain(record.lease.iter().flat_map(|lease| &lease.staged)).take(2) {
        assert!(!generation.partitions(&BOARDS[0].name).is_empty());
    }
    let Some(Ok(definition)) = record.current.map(|version| Definition::parse_stored(&version.definition)) else {
        return;
    };
    assert_eq!(Definition::parse(&definition.to_json()).map(|again| definition.difference(&again)), Ok(None));
    if let Some(calendar) = &definition.calendar {
        const SOME_TIME: i64 = 1_798_218_000;
        let period = calendar.at(SOME_TIME).unwrap();
        assert!((period.starts_at..period.ends_at).contains(&SOME_TIME));
        assert!(calendar.oldest_kept(SOME_TIME).is_none_or(|oldest| oldest <= period.id));
    }
    board(definition);
}

/// Each entry can be stored, and a refusal names its line and is safe to print.
fn backup(file: &[u8]) {
    let read = || {
        let (header, mut reader) = BackupReader::open(file)?;
        let board = board(header.definition);
        while let Some(item) = reader.next(1)? {
            let Item::Entries(pages) = item else { continue };
            for entry in pages.into_iter().flat_map(|(_, page)| page) {
                let stamp = vec![0; if board.codec.stamp_sign == 0 { 0 } else { 8 }];
                let key = [board.codec.encode(&entry.values), stamp].concat();
                assert_eq!(board.codec.decode(&key, &entry.player), Ok(entry.values));
            }
        }
        Ok::<_, crate::error::Error>(())
    };
    if let Err(error) = read() {
        assert!(matches!(error.code, Code::IoFailed | Code::BoardConflict) && error.message.starts_with("line "));
        assert!(!error.message.contains(char::is_control), "{error:?}");
    }
}

/// Each row can be stored, and a refusal names its line and is safe to print. Any text also comes back from a cell.
fn csv(file: &[u8]) {
    assert!(file.is_empty() || cells::read_id(&cells::write_id(file), true).as_deref() == Ok(file));
    for encoding in [encoding_rs::UTF_8, encoding_rs::GBK] {
        let dialect = &Dialect { encoding, ..Dialect::default() };
        let check =
            FileCheck { open: || Ok(file), dialect, board: &BOARDS[3].definition, operator: Some(Operator::Update) };
        let checked = check.run(|row, data| {
            assert!((1..=ID_BYTES).contains(&row.player.len()) && !row.values.is_empty());
            assert!(data.is_none_or(|data| serde_json::from_slice::<serde_json::Value>(&data).is_ok()));
            Ok(())
        });
        if let Err(error) = checked {
            assert!(error.message.starts_with("line ") && !error.message.contains(char::is_control), "{error:?}");
        }
    }
}

/// A cell that is read means the same once its column is settled, and the export's spelling comes back alone.
fn number_cell(bytes: &[u8]) {
    let (cell, field) = (String::from_utf8_lossy(bytes), &Field::plain("score", Order::Descending));
    let read =
        |decimal, cell: &str| NumberColumn::new(decimal).read(field, cell, 1).ok().map(|read| read.map(Given::number));
    let settled = [Decimal::Point, Decimal::Comma].map(|decimal| read(Some(decimal), &cell));
    assert!(!settled.contains(&Some(None)));
    if let Some(Some(value)) = read(None, &cell) {
        assert!(settled.contains(&Some(Some(value))) && settled.iter().flatten().all(|other| *other == Some(value)));
        assert_eq!(read(None, &numbers::write(value)), Some(Some(value)));
    }
}

/// A line that is accepted is the same when stored again.
fn journal_line(bytes: &[u8]) {
    if let Ok(line) = JournalLine::parse(bytes) {
        assert_eq!(JournalLine::parse(&line.to_bytes()).map(|again| again.to_bytes()), Ok(line.to_bytes()));
    }
}

fn ban_cursor(text: &[u8]) {
    if let Ok(cursor) = BanCursor::parse(text) {
        assert_eq!(BanCursor::parse(cursor.to_text().as_bytes()), Ok(cursor));
    }
}

fn verdicts(stored: &[u8]) {
    if let Ok(verdicts) = Verdicts::parse(stored) {
        verdicts.banning_realms().for_each(|realm| assert!(verdicts.bans_from(realm)));
        assert_eq!(Verdicts::parse(&verdicts.to_bytes().unwrap_or_default()), Ok(verdicts));
    }
}

/// The bytes as each record that a payout reads.
fn payout(bytes: &[u8]) {
    if let Ok(progress) = PayoutProgress::from_bytes(bytes) {
        assert_eq!(PayoutProgress::from_bytes(&progress.to_bytes()).map(|again| again.offered), Ok(progress.offered));
    }
    assert!(TeamResult::parse(bytes).is_none_or(|result| result.total >= 0));
    assert!(GroupResult::parse(bytes).err().is_none_or(|error| error.code == Code::QueryFailed));
}

/// What is accepted has all of the member but its marks.
fn change_log(member: &[u8]) {
    if let Ok(Written { name, period, scope, field, .. }) = Written::parse(0, member) {
        let field = field.unwrap_or_default();
        assert!(member.ends_with(&field));
        assert!((2..=5).contains(&(member.len() - name.len() - period.len() - scope.len() - field.len())));
    }
}

/// A list that is accepted can be used, and is the same when stored again.
fn snapshot_list(text: &[u8]) {
    let Ok(mut list) = serde_json::from_slice::<SnapshotList>(text) else { return };
    let again: SnapshotList = serde_json::from_value(json!(list)).unwrap();
    assert_eq!(again.whole, list.whole);
    for moment in again.moments() {
        list.drop_at(moment);
        assert!(!list.admits(&moment.stored_period()));
    }
}

/// The bytes as each record that a script writes in digits. It is the same when stored again.
fn number_record(text: &[u8]) {
    if let Ok(request) = SnapshotRequest::parse(text) {
        assert!(SnapshotRequest::parse(request.to_text().as_bytes()) == Ok(request));
    }
    if let Ok(used) = UsedAttempts::parse(text) {
        assert_eq!(UsedAttempts::parse(&used.to_bytes()).map(UsedAttempts::to_bytes), Ok(used.to_bytes()));
    }
    if let Ok(score) = IdleTime::parse(text).map(IdleTime::score) {
        assert_eq!(IdleTime::parse(score.to_string().as_bytes()).map(IdleTime::score), Ok(score));
    }
}

/// The bytes as the answer to a greeting. A version that is read is the same when it is shown and read again.
fn redis_version(mut reply: &[u8]) {
    if let Some(version) = read_reply(&mut reply).ok().and_then(Version::parse) {
        assert_eq!(Version::parse(redis::Value::BulkString(format!("redis_version:{version}").into())), Some(version));
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::Index;

    proptest! {
        #![proptest_config(crate::seeded::seeded(300))]

        #[test]
        fn parsers_hold_for_mutated_seeds(edits in prop::collection::vec(any::<(Index, Index, Option<u8>)>(), 0..3)) {
            for (name, check) in super::PARSERS {
                for seed in std::fs::read_dir(format!("../fuzz/seeds/{name}")).unwrap() {
                    let mut bytes = std::fs::read(seed.unwrap().path()).unwrap();
                    for (to, from, new) in &edits {
                        let (to, byte) = (to.index(bytes.len()), new.unwrap_or(*from.get(&bytes)));
                        bytes[to] = byte;
                    }
                    check(&bytes);
                }
            }
        }
    }
}
