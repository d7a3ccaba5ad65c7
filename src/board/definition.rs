//! A board's definition: parsing it, choosing its layout, and describing it.

use std::sync::Arc;

use serde_json::{Value, json};

use super::calendar::Calendar;
use super::field::{Demands, Field, Kind, Number, Operator, Order};
use super::field_list::{SHIELD_BITS, packed_kinds, parse_fields};
use super::format::Format;
pub use super::keys::Definition;
use super::keys::KEYS;
pub use super::ordering::{Layout, Numbering, Tiebreak};
use crate::error::{Code, Result, unknown};
use crate::features::bands::band_rules::Bands;
use crate::features::events::attempt_rules::Attempts;
use crate::features::profiles::profile_rules::Profiles;
use crate::features::teams::team_rules;
use crate::settings::{Settings, Word};

/// The keys that say how scores are kept and ordered. A ladder has no scores.
const SCORE_KEYS: [&str; 5] = ["fields", "sort", "operator", "tiebreak", "ranking"];

const REALM_DEPTH: &str = "realm_depth";

impl Definition {
    pub fn parse(value: &Value) -> Result<Definition> {
        let (settings, mut definition) = (Settings::new(value, "definition", KEYS)?, Definition::default());
        definition.read_keys(&settings, false)?;
        definition.format = Format::parse(&settings, definition.calendar.as_ref())?;
        definition.read_fields(&settings)?;
        definition.read_keys(&settings, true)?;
        if definition.opens_at.zip(definition.closes_at).is_some_and(|(opens_at, closes_at)| closes_at <= opens_at) {
            return Err(settings.refuse("closes_at", "must be after opens_at"));
        }
        definition.check_combinations()?;
        // The carry needs the period before, also for a write that is one period late.
        if definition.carries()
            && let Some(calendar) = &mut definition.calendar
        {
            calendar.keep = calendar.keep.map(|keep| keep.max(2));
        }
        Ok(definition)
    }

    /// With them the layout, which also goes by the tiebreak and the shards.
    fn read_fields(&mut self, settings: &Settings) -> Result<()> {
        let mut fields = parse_fields(settings)?.unwrap_or_else(|| self.fields.to_vec());
        fields[0].order = settings.word("sort")?.unwrap_or(fields[0].order);
        if !self.format.has_scores() {
            if let Some(key) = SCORE_KEYS.into_iter().find(|key| settings.get(key).is_some()) {
                return Err(Code::Unsupported.error(format!("a ladder has places and no scores, so it takes no {key}")));
            }
            fields = vec![Field::plain("place", Order::Ascending)];
        }
        let packed = packed_kinds(&fields).filter(|_| self.tiebreak == Tiebreak::PlayerId && self.shards == 1);
        for (index, field) in fields.iter_mut().enumerate() {
            field.kind = packed.as_ref().map_or(field.declared.unwrap_or(Kind::Number), |kinds| kinds[index]);
        }
        (self.fields, self.layout) = (fields.into(), if packed.is_some() { Layout::Packed } else { Layout::Wide });
        Ok(())
    }

    pub fn check_operator(&self, operator: Operator) -> Result<()> {
        if operator == Operator::Add && self.max_entries.is_some() {
            return Err(Code::Unsupported.error(
                "a board with max_entries forgets trimmed players, so it cannot \"add\"; write totals, or drop the cap",
            ));
        }
        Ok(())
    }

    /// What a write that gives every field does to each. `chosen` is the call's own.
    pub fn operators(&self, chosen: Option<Operator>) -> impl Iterator<Item = Operator> {
        self.fields.iter().map(move |field| chosen.or(field.operator).unwrap_or(self.operator))
    }

    /// Refuses `what` on a ladder.
    pub fn check_has_scores(&self, what: &str) -> Result<()> {
        if !self.format.has_scores() {
            return Err(Code::Unsupported.error(format!("a ladder has places and no scores, so it cannot {what}")));
        }
        Ok(())
    }

    /// Whether a team can hold this entry. A board without teams takes any.
    pub fn check_team_member(&self, scope: &[u8], values: &[Number]) -> Result<()> {
        if self.format.teams().is_none() {
            return Ok(());
        }
        team_rules::check_scope(scope).and_then(|()| team_rules::check_points(&self.fields[0], values[0], false))
    }

    /// That of the teams' ranking. Its one field is a team's total.
    pub fn of_teams(&self, has_times: bool) -> Definition {
        let total = Field {
            declared: Some(Kind::INT64),
            kind: Kind::INT64,
            ..Field::plain(&self.fields[0].name, Order::Descending)
        };
        Definition {
            fields: [total].into(),
            layout: Layout::Wide,
            tiebreak: if has_times { self.tiebreak } else { Tiebreak::PlayerId },
            format: Format::Plain,
            qualifying: None,
            max_attempts: None,
            has_versions: false,
            idle_s: None,
            profiles: Profiles::None,
            journal_s: None,
            ..self.clone()
        }
    }

    pub fn renews_attempts(&self) -> bool {
        self.max_attempts.as_ref().is_some_and(Attempts::come_back)
    }

    pub fn keeps_attempts_of(&self, old: &Definition) -> bool {
        Attempts::count_under(&old.max_attempts, &self.max_attempts)
    }

    pub fn carries(&self) -> bool {
        self.fields.iter().any(|field| field.sum.carry.is_some())
    }

    pub fn has_keep(&self) -> bool {
        self.calendar.as_ref().is_some_and(|calendar| calendar.keep.is_some())
    }

    /// Whether a period may be needed after `keep` has let it go, for a snapshot or for its groups' results. Redis must
    /// then not expire its keys by itself.
    pub fn can_outlast_keep(&self) -> bool {
        self.snapshots.is_some() || self.format.seats_players()
    }

    pub fn qualifies(&self, first_field: Number) -> bool {
        self.qualifying.is_none_or(|least| self.bands_among(0).is_as_good(first_field, least))
    }

    pub fn schedule(&self) -> Option<&Calendar> {
        self.snapshots.as_ref()?.schedule.as_ref()
    }

    /// The bands, on a ranking of this many entries.
    pub fn bands_among(&self, count: u64) -> Bands<'_> {
        Bands { list: &self.bands, first_field: &self.fields[0], count }
    }

    /// The fields that callers see.
    pub fn shown_fields(&self) -> Arc<[Field]> {
        if !self.format.has_scores() { Arc::default() } else { self.fields.clone() }
    }

    /// The definition with every default spelled out. `parse` takes it back.
    pub fn to_json(&self) -> Value {
        self.describe(|field| field.declared)
    }

    /// For a root or a backup, which must also say whose profiles the board shares.
    pub fn to_stored_json(&self) -> Value {
        let mut stored = self.to_json();
        if let Profiles::Shared { depth } = self.profiles {
            stored[REALM_DEPTH] = depth.into();
        }
        stored
    }

    pub fn parse_stored(stored: &Value) -> Result<Definition> {
        let Some(depth) = stored[REALM_DEPTH].as_u64() else { return Definition::parse(stored) };
        let mut given = stored.clone();
        given.as_object_mut().map(|keys| keys.remove(REALM_DEPTH));
        let definition = Definition::parse(&given)?;
        Ok(Definition { profiles: definition.profiles.within(depth as usize), ..definition })
    }

    pub fn has_profiles(&self) -> bool {
        self.profiles != Profiles::None
    }

    pub(super) fn describe(&self, kind_of: impl Fn(&Field) -> Option<Kind>) -> Value {
        let describe_field = |field: &Field| {
            let mut described = json!({ "name": field.name, "order": field.order.word() });
            match kind_of(field) {
                Some(kind @ (Kind::Number | Kind::INT64)) => described["type"] = kind.word().into(),
                Some(Kind::Unsigned(bits)) => described["bits"] = bits.into(),
                Some(Kind::Signed(_)) | None => {}
            }
            if let Some(operator) = field.operator {
                described["operator"] = operator.word().into();
            }
            let Demands { min, max, is_required } = field.demands;
            let [min, max] = [min, max].map(|bound| bound.map(Number::to_json));
            let [required, rounds] = [is_required, field.rounds].map(|flag| flag.then_some(Value::Bool(true)));
            for (key, value) in [("min", min), ("max", max), ("required", required), ("rounds", rounds)]
                .into_iter()
                .chain(field.sum.show())
            {
                if let Some(value) = value {
                    described[key] = value;
                }
            }
            described
        };
        let mut keys = self.show_keys();
        keys.insert("fields".into(), self.fields.iter().map(describe_field).collect());
        keys.extend(self.format.show().map(|(key, value)| (key.into(), value)));
        keys.retain(|key, _| self.format.has_scores() || !SCORE_KEYS.contains(&key.as_str()));
        keys.into()
    }

    /// Whether the board keeps a ZSET at its own name, as Shield does.
    pub fn lives_at_its_name(&self) -> bool {
        self.layout == Layout::Packed && self.calendar.is_none() && matches!(self.format, Format::Plain)
    }

    /// Whether Shield would have stored these fields as the same scores.
    pub fn can_adopt(&self) -> bool {
        let like_shield =
            |field: &Field| field.kind == Kind::Unsigned(SHIELD_BITS) && field.order == self.fields[0].order;
        let needs_more_keys = self.qualifying.is_some() || self.idle_s.is_some() || self.journal_s.is_some();
        self.lives_at_its_name() && !needs_more_keys && self.fields[1..].iter().all(like_shield)
    }

    /// How many entries one shard of a capped board stores.
    pub fn shard_capacity(&self) -> Option<u64> {
        self.max_entries.map(|max| self.with_spares(max))
    }

    /// How many entries to store so that this many are left after bans and removals.
    pub fn with_spares(&self, ranked: u64) -> u64 {
        (ranked as f64 * self.spare_factor).ceil() as u64
    }

    pub fn field_index(&self, name: &[u8]) -> Result<usize> {
        let found = self.fields.iter().position(|field| field.name.as_bytes() == name);
        found.ok_or_else(|| unknown("field", name, self.fields.iter().map(|field| field.name.as_str())))
    }
}
