//! A board's definition: parsing it, choosing its layout, and describing it.

use std::sync::Arc;

use serde_json::{Value, json};

use super::bands::{self, Band, Bands, Rule};
use super::calendar::Calendar;
use super::field::{Demands, Field, Kind, Number, Operator, Order};
use super::field_list::{SHIELD_BITS, packed_kinds, parse_fields};
use super::league::League;
use super::snapshots::SnapshotRules;
use super::teams::{self, Teams};
use super::write_rules::WriteRules;
use crate::error::{Code, Result, unknown};
use crate::limits;
use crate::settings::{Settings, Word};

#[rustfmt::skip]
pub const KEYS: &[&str] = &[
    "fields", "sort", "operator", "tiebreak", "ranking", "period", "shards", "max_entries", "spare_factor",
    "cache_ms", "request_ttl_s", "ladder", "bands", "snapshots", "teams", "league", "opens_at", "closes_at",
    "qualifying", "max_attempts", "versions", "idle_s", "profiles", "journal_s", "revision",
];
/// The keys that say how scores are kept and ordered. A ladder has no scores.
const SCORE_KEYS: [&str; 5] = ["fields", "sort", "operator", "tiebreak", "ranking"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    Packed,
    Wide,
}

impl Word for Layout {
    const WORDS: &'static [(&'static str, Layout)] = &[("packed", Layout::Packed), ("wide", Layout::Wide)];
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tiebreak {
    PlayerId,
    Earliest,
    Latest,
}

impl Word for Tiebreak {
    const WORDS: &'static [(&'static str, Tiebreak)] =
        &[("player_id", Tiebreak::PlayerId), ("earliest", Tiebreak::Earliest), ("latest", Tiebreak::Latest)];
}

/// How equal entries are numbered.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Numbering {
    Ordinal,
    Competition,
    Dense,
}

impl Word for Numbering {
    const WORDS: &'static [(&'static str, Numbering)] =
        &[("ordinal", Numbering::Ordinal), ("competition", Numbering::Competition), ("dense", Numbering::Dense)];
}

#[derive(Clone, Debug)]
pub struct Definition {
    pub fields: Arc<[Field]>,
    pub layout: Layout,
    pub operator: Operator,
    pub tiebreak: Tiebreak,
    pub numbering: Numbering,
    pub calendar: Option<Calendar>,
    pub shards: u16,
    pub max_entries: Option<u64>,
    pub spare_factor: f64,
    pub cache_ms: u64,
    pub request_ttl_s: u64,
    /// Its one field is the place that a player took on joining or by a win. Callers never see it.
    pub is_ladder: bool,
    pub bands: Vec<Band>,
    pub snapshots: Option<SnapshotRules>,
    pub teams: Option<Teams>,
    pub league: Option<Arc<League>>,
    pub rules: WriteRules,
    pub has_profiles: bool,
    /// How long changes are remembered.
    pub journal_s: Option<i64>,
    /// Of two that `create_board` is given, the one with the higher stands.
    pub revision: u64,
}

impl Default for Definition {
    fn default() -> Definition {
        Definition {
            fields: [Field::plain("score", Order::Descending)].into(),
            layout: Layout::Packed,
            operator: Operator::Set,
            tiebreak: Tiebreak::PlayerId,
            numbering: Numbering::Ordinal,
            calendar: None,
            shards: 1,
            max_entries: None,
            spare_factor: 2.5,
            cache_ms: 300_000,
            request_ttl_s: 3600,
            is_ladder: false,
            bands: Vec::new(),
            snapshots: None,
            teams: None,
            league: None,
            rules: WriteRules::default(),
            has_profiles: false,
            journal_s: None,
            revision: 0,
        }
    }
}

impl Definition {
    pub fn parse(value: &Value) -> Result<Definition> {
        let settings = Settings::new(value, "definition", KEYS)?;
        let default = Definition::default();
        let mut fields = parse_fields(&settings)?.unwrap_or_else(|| default.fields.to_vec());
        fields[0].order = settings.word("sort")?.unwrap_or(fields[0].order);
        let is_ladder = settings.flag("ladder")?.unwrap_or(false);
        if is_ladder {
            if let Some(key) = SCORE_KEYS.into_iter().find(|key| settings.get(key).is_some()) {
                return Err(Code::Unsupported.error(format!("a ladder has places and no scores, so it takes no {key}")));
            }
            fields = vec![Field::plain("place", Order::Ascending)];
        }
        let tiebreak = settings.word("tiebreak")?.unwrap_or(default.tiebreak);
        let shards = settings.integer("shards", 1..=limits::SHARDS.into())?.unwrap_or(default.shards);

        let packed = packed_kinds(&fields).filter(|_| tiebreak == Tiebreak::PlayerId && shards == 1);
        for (index, field) in fields.iter_mut().enumerate() {
            field.kind = packed.as_ref().map_or(field.declared.unwrap_or(Kind::Number), |kinds| kinds[index]);
        }
        let definition = Definition {
            bands: bands::parse(&settings, &fields[0])?,
            rules: WriteRules::parse(&settings, &fields[0])?,
            has_profiles: settings.flag("profiles")?.unwrap_or(false),
            journal_s: settings.integer("journal_s", 1..=limits::YEAR_S)?,
            revision: settings.integer("revision", 0..=limits::EXACT as u64)?.unwrap_or(0),
            fields: fields.into(),
            layout: if packed.is_some() { Layout::Packed } else { Layout::Wide },
            operator: settings.word("operator")?.unwrap_or(default.operator),
            tiebreak,
            numbering: settings.word("ranking")?.unwrap_or(default.numbering),
            calendar: settings.get("period").map(Calendar::parse).transpose()?.flatten(),
            shards,
            max_entries: settings.integer("max_entries", 1..=u32::MAX.into())?,
            spare_factor: settings.number("spare_factor", 2.0..=1000.0)?.unwrap_or(default.spare_factor),
            cache_ms: settings.integer("cache_ms", 0..=limits::YEAR_S * 1000)?.unwrap_or(default.cache_ms),
            request_ttl_s: settings.integer("request_ttl_s", 1..=limits::YEAR_S)?.unwrap_or(default.request_ttl_s),
            is_ladder,
            league: settings.get("league").map(League::parse).transpose()?.map(Arc::new),
            teams: settings.get("teams").map(Teams::parse).transpose()?.flatten(),
            snapshots: settings.get("snapshots").map(SnapshotRules::parse).transpose()?.flatten(),
        };
        definition.check_combinations()?;
        Ok(definition)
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
        if self.is_ladder {
            return Err(Code::Unsupported.error(format!("a ladder has places and no scores, so it cannot {what}")));
        }
        Ok(())
    }

    /// Whether a team can hold this entry. A board without teams takes any.
    pub fn check_team_member(&self, scope: &[u8], values: &[Number]) -> Result<()> {
        if self.teams.is_none() {
            return Ok(());
        }
        teams::check_scope(scope).and_then(|()| teams::check_points(&self.fields[0], values[0], false))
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
            teams: None,
            rules: WriteRules {
                opens_at: self.rules.opens_at,
                closes_at: self.rules.closes_at,
                ..WriteRules::default()
            },
            has_profiles: false,
            journal_s: None,
            ..self.clone()
        }
    }

    pub fn has_keep(&self) -> bool {
        self.calendar.as_ref().is_some_and(|calendar| calendar.keep.is_some())
    }

    /// Whether a period may be needed after `keep` has let it go, for a snapshot or for its groups' results. Redis must
    /// then not expire its keys by itself.
    pub fn can_outlast_keep(&self) -> bool {
        self.snapshots.is_some() || self.league.is_some()
    }

    pub fn qualifies(&self, first_field: Number) -> bool {
        self.rules.qualifying.is_none_or(|least| self.bands_among(0).is_as_good(first_field, least))
    }

    pub fn schedule(&self) -> Option<&Calendar> {
        self.snapshots.as_ref()?.schedule.as_ref()
    }

    pub fn has_percent_bands(&self) -> bool {
        self.bands.iter().any(|band| matches!(band.rule, Rule::Percent { .. }))
    }

    /// The bands, on a ranking of this many entries.
    pub fn bands_among(&self, count: u64) -> Bands<'_> {
        Bands { list: &self.bands, first_field: &self.fields[0], count }
    }

    /// The fields that callers see.
    pub fn shown_fields(&self) -> Arc<[Field]> {
        if self.is_ladder { Arc::default() } else { self.fields.clone() }
    }

    /// The definition with every default spelled out. `parse` takes it back.
    pub fn to_json(&self) -> Value {
        self.describe(|field| field.declared)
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
            for (key, value) in [("min", min), ("max", max), ("required", required), ("rounds", rounds)] {
                if let Some(value) = value {
                    described[key] = value;
                }
            }
            described
        };
        let mut described = json!({
            "fields": self.fields.iter().map(describe_field).collect::<Value>(),
            "operator": self.operator.word(),
            "tiebreak": self.tiebreak.word(),
            "ranking": self.numbering.word(),
            "shards": self.shards,
            "spare_factor": self.spare_factor,
            "cache_ms": self.cache_ms,
            "request_ttl_s": self.request_ttl_s,
        });
        if let Some(calendar) = &self.calendar {
            described["period"] = calendar.to_json();
        }
        if let Some(max_entries) = self.max_entries {
            described["max_entries"] = max_entries.into();
        }
        if let Some(journal_s) = self.journal_s {
            described["journal_s"] = journal_s.into();
        }
        if self.revision > 0 {
            described["revision"] = self.revision.into();
        }
        if let Some(snapshots) = &self.snapshots {
            described["snapshots"] = snapshots.to_json();
        }
        for (key, value) in self.rules.describe().chain(self.has_profiles.then_some(("profiles", true.into()))) {
            described[key] = value;
        }
        if let Some(league) = &self.league {
            described["league"] = league.to_json();
        }
        if let Some(teams) = self.teams {
            described["teams"] = teams.to_json();
        }
        if !self.bands.is_empty() {
            described["bands"] = self.bands.iter().map(Band::to_json).collect();
        }
        if self.is_ladder
            && let Some(keys) = described.as_object_mut()
        {
            keys.retain(|key, _| !SCORE_KEYS.contains(&key.as_str()));
            keys.insert("ladder".into(), true.into());
        }
        described
    }

    /// Whether the board keeps a ZSET at its own name, as Shield does.
    pub fn lives_at_its_name(&self) -> bool {
        self.layout == Layout::Packed && self.calendar.is_none() && !self.is_ladder && self.teams.is_none()
    }

    /// Whether Shield would have stored these fields as the same scores.
    pub fn can_adopt(&self) -> bool {
        let like_shield =
            |field: &Field| field.kind == Kind::Unsigned(SHIELD_BITS) && field.order == self.fields[0].order;
        let needs_more_keys =
            self.rules.qualifying.is_some() || self.rules.idle_s.is_some() || self.journal_s.is_some();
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
