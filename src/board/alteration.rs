//! A new definition for a board, with what its caller has said about all that the stored one has.

use serde_json::{Value, json};

use super::definition::Definition;
use super::field::{Field, Number, Order};
use super::keys::KEYS;
use super::values::Named;
use crate::error::{Error, Result, quote};

#[derive(Clone, Default)]
pub struct Alteration {
    pub definition: Definition,
    /// As the caller has spelled it.
    given: Value,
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
    /// One within another key or a field is named as in `snapshots.pay`.
    Key(String),
}

impl Alteration {
    pub fn new(given: &Value) -> Result<Alteration> {
        Ok(Alteration { definition: Definition::parse(given)?, given: given.clone(), ..Alteration::default() })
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
        self.fill.iter().find(|(name, _)| *name == field.name).map(|(_, value)| *value).or(field.sum.start)
    }

    /// A new field in which 0 would put the entries that exist ahead of all later ones.
    pub fn unfilled_field(&self, stored: &Definition) -> Option<&Field> {
        let stored = self.renamed(stored);
        let is_unfilled = |field: &&Field| {
            field.order == Order::Ascending && !has_field(&stored, &field.name) && self.filling(field).is_none()
        };
        self.definition.fields.iter().find(is_unfilled).filter(|_| self.definition.format.has_scores())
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
        let [stored, new, default] = [&renamed, new, &Definition::default()].map(Definition::to_json);
        let mut keys = self.reset_keys_of_fields(&stored["fields"], &new["fields"]);
        for (key, value) in stored.as_object().into_iter().flatten() {
            if key == "fields" || *value == default[key] || self.drops(key) {
                continue;
            }
            // A key that is given as `false` is as good as left out.
            if self.given[key].is_null() || new[key].is_null() {
                keys.push(key.clone());
            } else {
                let reset =
                    reset_keys(value, &new[key], &self.given[key]).filter(|inner| !is_default(&stored, key, inner));
                keys.extend(reset.map(|inner| format!("{key}.{inner}")));
            }
        }
        left_out.extend(keys.into_iter().filter(|key| !self.drops(key)).map(LeftOut::Key));
        left_out
    }

    fn reset_keys_of_fields(&self, stored: &Value, new: &Value) -> Vec<String> {
        let mut keys = Vec::new();
        for (place, field) in new.as_array().into_iter().flatten().enumerate() {
            let Some(old) = stored.as_array().into_iter().flatten().find(|old| old["name"] == field["name"]) else {
                continue;
            };
            let (name, given) = (field["name"].as_str().unwrap_or_default(), &self.given["fields"][place]);
            let is_given_otherwise = |key: &str| match key {
                "order" => place == 0 && (!self.given["sort"].is_null() || self.drops("sort")),
                "type" | "bits" => !given["type"].is_null() || !given["bits"].is_null(),
                _ => false,
            };
            keys.extend(
                reset_keys(old, field, given).filter(|key| !is_given_otherwise(key)).map(|key| format!("{name}.{key}")),
            );
        }
        if self.drops("fields") { Vec::new() } else { keys }
    }
}

/// The keys of a table whose values change, though the caller has not given them.
fn reset_keys<'a>(stored: &'a Value, new: &'a Value, given: &'a Value) -> impl Iterator<Item = &'a String> {
    let keys = stored.as_object().into_iter().flatten();
    keys.filter(|(key, value)| new[key] != **value && given[key].is_null()).map(|(key, _)| key)
}

/// Whether the definition would be the same without this key of one of its tables.
fn is_default(definition: &Value, key: &str, inner: &str) -> bool {
    let mut table = definition[key].clone();
    table.as_object_mut().map(|keys| keys.remove(inner));
    // A league cannot be read without its period.
    let without = json!({ "period": definition["period"], key: table });
    Definition::parse(&without).is_ok_and(|parsed| parsed.to_json()[key] == definition[key])
}

fn has_field(definition: &Definition, name: &str) -> bool {
    definition.fields.iter().any(|field| field.name == name)
}
