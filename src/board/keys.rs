//! Every key of a definition, declared once: its place in `Definition`, its default, how it is read and shown, and
//! whether a change of it needs a copy of the board. Only the fields and the format have files of their own.

use std::sync::Arc;

use serde_json::{Map, Value};

use super::calendar::{Calendar, LATEST_TIME_S};
use super::field::{Field, Number, Operator, Order};
use super::format::Format;
use super::ordering::{Layout, Numbering, Tiebreak};
use crate::error::{Result, quote};
use crate::features::bands::band_rules::{self, Band};
use crate::features::events::attempt_rules::Attempts;
use crate::features::profiles::profile_rules::Profiles;
use crate::features::snapshots::snapshot_rules::SnapshotRules;
use crate::limits::{self, EXACT, YEAR_S};
use crate::settings::{Settings, Word};

/// Makes `Definition` from rows of the form `member: Type = default => key;`.
macro_rules! definition {
    ($($(#[$about:meta])* $member:ident: $type:ty = $default:expr => $key:expr;)*) => {
        #[derive(Clone, Debug)]
        pub struct Definition {
            pub fields: Arc<[Field]>,
            pub layout: Layout,
            pub format: Format,
            $($(#[$about])* pub $member: $type,)*
        }

        impl Default for Definition {
            fn default() -> Definition {
                let fields = [Field::plain("score", Order::Descending)].into();
                Definition { fields, layout: Layout::Packed, format: Format::Plain, $($member: $default,)* }
            }
        }

        pub const KEYS: &[&str] = &["fields", "sort", $({ const KEY: DefinitionKey<$type> = $key; KEY.name },)* "ladder", "teams", "league"];

        impl Definition {
            /// Either those that need the fields, or the others.
            pub(super) fn read_keys(&mut self, settings: &Settings, need_fields: bool) -> Result<()> {
                $({
                    const KEY: DefinitionKey<$type> = $key;
                    if KEY.needs_fields == need_fields && let Some(value) = (KEY.read)(settings, KEY.name, self)? {
                        self.$member = value;
                    }
                })*
                Ok(())
            }

            pub(super) fn show_keys(&self) -> Map<String, Value> {
                let shown = [$({ const KEY: DefinitionKey<$type> = $key; (KEY.name, (KEY.show)(&self.$member)) },)*];
                shown.into_iter().filter(|(_, value)| !value.is_null()).map(|(name, value)| (name.into(), value)).collect()
            }

            pub(super) fn has_key_that_needs_a_copy(&self, new: &Definition) -> bool {
                $(({ const KEY: DefinitionKey<$type> = $key; (KEY.needs_copy)(&self.$member, &new.$member) }))||*
            }
        }
    };
}

definition! {
    operator: Operator = Operator::Set => DefinitionKey::word("operator");
    tiebreak: Tiebreak = Tiebreak::PlayerId => DefinitionKey::word("tiebreak").copied_if(differs);
    numbering: Numbering = Numbering::Ordinal
        => DefinitionKey::word("ranking").copied_if(|old, new| (*old == Numbering::Dense) != (*new == Numbering::Dense));
    calendar: Option<Calendar> = None
        => DefinitionKey::<Option<Calendar>>::new("period", |given, key, _| given.get(key).map(Calendar::parse).transpose(), |one| one.as_ref().map(Calendar::to_json).into())
            .copied_if(differs);
    shards: u16 = 1 => DefinitionKey::plain("shards", |given, key, _| given.integer(key, 1..=limits::SHARDS.into())).copied_if(differs);
    max_entries: Option<u64> = None => DefinitionKey::plain("max_entries", |given, key, _| some(given.integer(key, 1..=u32::MAX.into())));
    spare_factor: f64 = 2.5 => DefinitionKey::plain("spare_factor", |given, key, _| given.number(key, 2.0..=1000.0));
    cache_ms: u64 = 300_000 => DefinitionKey::plain("cache_ms", |given, key, _| given.integer(key, 0..=YEAR_S * 1000));
    request_ttl_s: u64 = 3600 => DefinitionKey::plain("request_ttl_s", |given, key, _| given.integer(key, 1..=YEAR_S));
    bands: Vec<Band> = Vec::new()
        => DefinitionKey::new("bands", |given, _, _| band_rules::parse(given).map(Some), show_bands);
    snapshots: Option<SnapshotRules> = None
        => DefinitionKey::<Option<SnapshotRules>>::new("snapshots", |given, key, _| given.get(key).map(SnapshotRules::parse).transpose(), |one| one.as_ref().map(SnapshotRules::to_json).into())
            .copied_if(comes_or_goes);
    opens_at: Option<i64> = None => DefinitionKey::plain("opens_at", |given, key, _| some(given.integer(key, 0..=LATEST_TIME_S as u64)));
    closes_at: Option<i64> = None => DefinitionKey::plain("closes_at", |given, key, _| some(given.integer(key, 0..=LATEST_TIME_S as u64)));
    /// The worst first field that is ranked, as the field holds it.
    qualifying: Option<Number> = None
        => DefinitionKey::<Option<Number>>::new("qualifying", read_qualifying, |least| least.map(Number::to_json).into()).after_fields().copied_if(differs);
    // The next three start empty, so only taking one away needs a copy, which leaves it behind.
    max_attempts: Option<Attempts> = None
        => DefinitionKey::<Option<Attempts>>::new("max_attempts", |given, key, board| some(Attempts::parse(given, key, board.calendar.as_ref())), |one| one.as_ref().map(Attempts::to_json).into())
            .copied_if(|old, new| !Attempts::count_under(old, new));
    has_versions: bool = false => DefinitionKey::flag("versions").copied_if(|had, has| *had && !has);
    profiles: Profiles = Profiles::None
        => DefinitionKey::<Profiles>::new("profiles", |given, key, _| Profiles::parse(given, key), |kept| kept.to_json())
            .copied_if(|old, new| *old != Profiles::None && *new == Profiles::None);
    idle_s: Option<i64> = None => DefinitionKey::plain("idle_s", |given, key, _| some(given.integer(key, 1..=10 * YEAR_S))).copied_if(comes_or_goes);
    /// How long changes are remembered.
    journal_s: Option<i64> = None => DefinitionKey::plain("journal_s", |given, key, _| some(given.integer(key, 1..=YEAR_S))).copied_if(comes_or_goes);
    /// Of two that `create_board` is given, the one with the higher stands.
    revision: u64 = 0
        => DefinitionKey::new("revision", |given, key, _| given.integer(key, 0..=EXACT as u64), |number| (*number > 0).then_some(*number).into());
}

/// It takes what was given, the key's name, and the definition so far. `None` leaves the default.
type Read<T> = fn(&Settings, &str, &Definition) -> Result<Option<T>>;

struct DefinitionKey<T> {
    name: &'static str,
    read: Read<T>,
    /// Null leaves the key out.
    show: fn(&T) -> Value,
    needs_copy: fn(&T, &T) -> bool,
    needs_fields: bool,
}

impl<T> DefinitionKey<T> {
    const fn new(name: &'static str, read: Read<T>, show: fn(&T) -> Value) -> DefinitionKey<T> {
        DefinitionKey { name, read, show, needs_copy: |_, _| false, needs_fields: false }
    }

    /// One that JSON has as it is.
    const fn plain(name: &'static str, read: Read<T>) -> DefinitionKey<T>
    where
        T: Copy + Into<Value>,
    {
        DefinitionKey::new(name, read, |value| (*value).into())
    }

    const fn word(name: &'static str) -> DefinitionKey<T>
    where
        T: Word,
    {
        DefinitionKey::new(name, |given, key, _| given.word(key), |value| value.word().into())
    }

    const fn copied_if(self, needs_copy: fn(&T, &T) -> bool) -> DefinitionKey<T> {
        DefinitionKey { needs_copy, ..self }
    }

    const fn after_fields(self) -> DefinitionKey<T> {
        DefinitionKey { needs_fields: true, ..self }
    }
}

impl DefinitionKey<bool> {
    const fn flag(name: &'static str) -> DefinitionKey<bool> {
        DefinitionKey::new(name, |given, key, _| given.flag(key), |is_set| is_set.then_some(true).into())
    }
}

fn some<T>(read: Result<Option<T>>) -> Result<Option<Option<T>>> {
    read.map(Some)
}

fn differs<T: PartialEq>(old: &T, new: &T) -> bool {
    old != new
}

fn comes_or_goes<T>(old: &Option<T>, new: &Option<T>) -> bool {
    old.is_some() != new.is_some()
}

fn show_bands(bands: &impl AsRef<[Band]>) -> Value {
    if bands.as_ref().is_empty() { Value::Null } else { bands.as_ref().iter().map(Band::to_json).collect() }
}

fn read_qualifying(given: &Settings, key: &str, board: &Definition) -> Result<Option<Option<Number>>> {
    let field = &board.fields[0];

    let refusal = || given.refuse(key, format!("must be a value that field {} can reach", quote(&field.name)));
    some(Number::read(given, key)?.map(|value| field.worst_that_reaches(value).ok_or_else(refusal)).transpose())
}
