//! A definition's `league`: its tiers, and how its groups are filled and named.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::error::{Error, Result, quote, unknown};
use crate::limits::{self, GROUP_SIZE};
use crate::settings::Settings;

const DEFAULT_SIZE: u64 = 30;

#[derive(Clone, Debug)]
pub struct Tier {
    pub name: String,
    pub promote: u64,
    pub demote: u64,
}

#[derive(Clone, Debug)]
pub struct League {
    /// Lowest first.
    pub tiers: Vec<Tier>,
    pub size: u64,
    /// For the tiers that give none of their own.
    promote: u64,
    demote: u64,
    pub overflow: u64,
    pub idle_drop: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Zone {
    Promote,
    Stay,
    Demote,
}

impl Zone {
    pub fn word(self) -> &'static str {
        match self {
            Zone::Promote => "promote",
            Zone::Stay => "stay",
            Zone::Demote => "demote",
        }
    }
}

/// A player's place in their group. It is stored as the JSON `[rank, zone]` once it is fixed.
#[derive(Clone, Copy, Deserialize)]
pub struct GroupResult(pub u64, pub Zone);

impl GroupResult {
    pub fn parse(text: &[u8]) -> Result<GroupResult> {
        serde_json::from_slice(text).map_err(|_| Error::damaged(format!("{} is no result of a league", quote(text))))
    }
}

/// What a group's scope says: `TIER:NUMBER`.
pub struct Group<'a> {
    pub tier: &'a Tier,
    tier_index: usize,
    /// From 1, over all the tiers of a period. The shards take the numbers in turn.
    number: u64,
}

impl Group<'_> {
    pub fn shard(&self, shards: usize) -> usize {
        ((self.number - 1) % shards as u64) as usize
    }
}

impl League {
    pub fn parse(value: &Value) -> Result<League> {
        let keys = ["tiers", "size", "promote", "demote", "overflow", "idle_drop"];
        let settings = Settings::new(value, "definition.league", &keys)?;
        let mut league = League {
            tiers: Vec::new(),
            size: settings.integer("size", 2..=GROUP_SIZE)?.unwrap_or(DEFAULT_SIZE),
            promote: settings.integer("promote", 0..=GROUP_SIZE)?.unwrap_or(0),
            demote: settings.integer("demote", 0..=GROUP_SIZE)?.unwrap_or(0),
            overflow: settings.integer("overflow", 0..=GROUP_SIZE)?.unwrap_or(0),
            idle_drop: settings.integer("idle_drop", 0..=limits::TIERS as u64)?.unwrap_or(0),
        };
        league.check_places(settings.path(), league.promote, league.demote)?;
        let listed = settings.list("tiers")?.unwrap_or_default();
        if !(1..=limits::TIERS).contains(&listed.len()) {
            let example = "{ \"bronze\", \"silver\", \"gold\" }";
            return Err(settings
                .refuse("tiers", format!("must list 1 to {} tiers, lowest first, as in {example}", limits::TIERS)));
        }
        for (index, tier) in listed.iter().enumerate() {
            let tier = league.parse_tier(tier, &format!("definition.league.tiers[{}]", index + 1))?;
            league.tiers.push(tier);
        }
        Ok(league)
    }

    fn parse_tier(&self, value: &Value, path: &str) -> Result<Tier> {
        let named = if value.is_string() { &json!({ "name": value }) } else { value };
        let settings = Settings::new(named, path, &["name", "promote", "demote"])?;
        let tier = Tier {
            name: settings.required_text("name")?.into(),
            promote: settings.integer("promote", 0..=GROUP_SIZE)?.unwrap_or(self.promote),
            demote: settings.integer("demote", 0..=GROUP_SIZE)?.unwrap_or(self.demote),
        };
        if tier.name.len() > limits::FIELD_NAME_BYTES {
            return Err(settings.refuse("name", format!("must be 1 to {} bytes long", limits::FIELD_NAME_BYTES)));
        }
        if self.tiers.iter().any(|earlier| earlier.name == tier.name) {
            return Err(Error::invalid(format!("{path} repeats the name {}", quote(&tier.name))));
        }
        self.check_places(path, tier.promote, tier.demote).map(|()| tier)
    }

    fn check_places(&self, path: &str, promote: u64, demote: u64) -> Result<()> {
        if promote + demote > self.size {
            let size = self.size;
            return Err(Error::invalid(format!(
                "{path} has promote = {promote} and demote = {demote}; together they must be at most the size, {size}"
            )));
        }
        Ok(())
    }

    pub fn to_json(&self) -> Value {
        let describe = |tier: &Tier| {
            let has_own_places = (tier.promote, tier.demote) != (self.promote, self.demote);
            if has_own_places {
                json!({ "name": tier.name, "promote": tier.promote, "demote": tier.demote })
            } else {
                json!(tier.name)
            }
        };
        json!({
            "tiers": self.tiers.iter().map(describe).collect::<Value>(),
            "size": self.size,
            "promote": self.promote,
            "demote": self.demote,
            "overflow": self.overflow,
            "idle_drop": self.idle_drop,
        })
    }

    pub fn tier_names(&self) -> impl Iterator<Item = &str> {
        self.tiers.iter().map(|tier| tier.name.as_str())
    }

    /// From 0.
    pub fn tier_index(&self, name: &[u8]) -> Result<usize> {
        self.tier_names().position(|own| own.as_bytes() == name).ok_or_else(|| unknown("tier", name, self.tier_names()))
    }

    /// `None` if no group can have this scope.
    pub fn group(&self, scope: &[u8]) -> Option<Group<'_>> {
        let (tier, number) = str::from_utf8(scope).ok()?.rsplit_once(':')?;
        let tier_index = self.tier_names().position(|name| name == tier)?;
        Some(Group {
            tier: &self.tiers[tier_index],
            tier_index,
            number: number.parse().ok().filter(|&number| number > 0)?,
        })
    }

    pub fn tier_after(&self, group: &Group, zone: Zone) -> &Tier {
        let index = match zone {
            Zone::Promote => group.tier_index + 1,
            Zone::Stay => group.tier_index,
            Zone::Demote => group.tier_index.saturating_sub(1),
        };
        &self.tiers[index.min(self.tiers.len() - 1)]
    }
}
