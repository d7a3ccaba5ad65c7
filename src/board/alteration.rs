//! A new definition for a board, with what its caller has said about all that the stored one has.

use serde_json::Value;

use super::definition::{Definition, KEYS};
use super::field::{Field, Number, Order};
use super::values::Named;
use crate::error::{Error, Result, quote};

#[derive(Clone, Default)]
pub struct Alteration {
    pub definition: Definition,
    /// The keys that the caller has spelled out.
    given_keys: Vec<String>,
    /// Fields and keys that are meant to go.
    drop: Vec<String>,
    pub drops_unpaid: bool,
    /// Each old name with the new. No name is on both sides, so applying it twice does what once does.
    rename: Vec<(String, String)>,
    fill: Vec<(String, Number)>,
}

/// Something of the stored definition that the new one does not have.
#[derive(PartialEq)]
pub enum LeftOut {
    Field(String),
    Key(String),
}

impl Alteration {
    pub fn new(given: &Value) -> Result<Alteration> {
        let keys = given.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
        let given_keys = keys.map(|(key, _)| key.clone()).collect();
        Ok(Alteration { definition: Definition::parse(given)?, given_keys, ..Alteration::default() })
    }

    pub fn with_options(
        mut self,
        drop: Vec<String>,
        rename: Vec<(String, String)>,
        fill: &Named,
    ) -> Result<Alteration> {
        let definition = &self.definition;
        for (at, (old, new)) in rename.iter().enumerate() {
            definition.field_index(new.as_bytes()).map_err(|error| error.at("rename"))?;
            if has_field(definition, old) {
                let old = quote(old);
                return Err(Error::invalid(format!(
                    "rename: the new definition still has field {old}; to use that name again, alter the board twice"
                )));
            }
            if rename[..at].iter().any(|(_, other)| other == new) {
                return Err(Error::invalid(format!("rename gives two fields the name {}", quote(new))));
            }
        }
        let stays = |name: &&String| {
            has_field(definition, name) && !KEYS.contains(&name.as_str()) && rename.iter().all(|(_, new)| new != *name)
        };
        if let Some(name) = drop.iter().find(stays) {
            return Err(Error::invalid(format!(
                "drop names field {}, which the new definition still has",
                quote(name)
            )));
        }
        for (name, given) in fill {
            let accept =
                |index: usize| Ok((definition.fields[index].name.clone(), definition.fields[index].accept(*given)?));
            self.fill.push(definition.field_index(name).and_then(accept).map_err(|error| error.at("fill"))?);
        }
        Ok(Alteration { drop, rename, ..self })
    }

    /// The stored definition with its fields under their new names, so that the two can be compared by name.
    pub fn renamed(&self, stored: &Definition) -> Definition {
        let rename = |field: &Field| {
            let new_name = self.rename.iter().find(|(old, _)| *old == field.name).map(|(_, new)| new.clone());
            let gives_way = self.rename.iter().any(|(old, new)| *new == field.name && has_field(stored, old));
            // No field can have an empty name.
            let name = new_name.unwrap_or_else(|| if gives_way { String::new() } else { field.name.clone() });
            Field { name, ..field.clone() }
        };
        Definition { fields: stored.fields.iter().map(rename).collect(), ..stored.clone() }
    }

    /// What the entries that exist get in a new field.
    pub fn filling(&self, field: &Field) -> Option<Number> {
        self.fill.iter().find(|(name, _)| *name == field.name).map(|(_, value)| *value)
    }

    /// A new field in which 0 would put the entries that exist ahead of all later ones.
    pub fn unfilled_field(&self, stored: &Definition) -> Option<&Field> {
        let stored = self.renamed(stored);
        let is_unfilled = |field: &&Field| {
            field.order == Order::Ascending && !has_field(&stored, &field.name) && self.filling(field).is_none()
        };
        self.definition.fields.iter().find(is_unfilled).filter(|_| !self.definition.is_ladder)
    }

    /// Refuses an option that would do nothing.
    pub fn check_applies_to(&self, stored: &Definition) -> Result<()> {
        for (old, _) in &self.rename {
            stored.field_index(old.as_bytes()).map_err(|error| error.at("rename"))?;
        }
        let stored = self.renamed(stored);
        match self.fill.iter().find(|(name, _)| has_field(&stored, name)) {
            Some((name, _)) => Err(Error::invalid(format!(
                "fill is for new fields, and the entries have field {} already",
                quote(name)
            ))),
            None => Ok(()),
        }
    }

    pub fn drops(&self, name: &str) -> bool {
        self.drop.iter().any(|dropped| dropped == name)
    }

    /// All that is left out, and is not named in `drop`.
    pub fn left_out(&self, stored: &Definition) -> Vec<LeftOut> {
        let (renamed, new) = (self.renamed(stored), &self.definition);
        let mut left_out = Vec::new();
        for (field, as_renamed) in stored.shown_fields().iter().zip(renamed.fields.iter()) {
            if !has_field(new, &as_renamed.name) && !self.drops(&field.name) {
                left_out.push(LeftOut::Field(field.name.clone()));
            }
        }
        if self.resets_default_field(&renamed) && !self.drops("fields") && !self.drops("sort") {
            left_out.push(LeftOut::Key("fields".into()));
        }
        let [stored, new, default] = [stored, new, &Definition::default()].map(Definition::to_json);
        for (key, value) in stored.as_object().into_iter().flatten().filter(|(key, _)| *key != "fields") {
            // A key that is given as `false` is as good as left out.
            let is_repeated = self.gives(key) && new.get(key).is_some();
            if *value != default[key] && !is_repeated && !self.drops(key) {
                left_out.push(LeftOut::Key(key.clone()));
            }
        }
        left_out
    }

    /// Whether `fields` is left out, and the field that the board then has was stored with other keys.
    fn resets_default_field(&self, stored: &Definition) -> bool {
        let new = &self.definition.fields[0];
        let is_other = |old: &Field| {
            let order = if self.gives("sort") { new.order } else { old.order };
            old.name == new.name && Field { order, kind: new.kind, ..old.clone() } != *new
        };
        !self.gives("fields") && stored.fields.iter().any(is_other)
    }

    fn gives(&self, key: &str) -> bool {
        self.given_keys.iter().any(|given| given == key)
    }
}

fn has_field(definition: &Definition, name: &str) -> bool {
    definition.fields.iter().any(|field| field.name == name)
}
