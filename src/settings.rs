//! Reads definitions and configuration out of JSON values, with errors that name the key.

use std::ops::RangeInclusive;

use serde_json::{Map, Value};

use crate::error::{Error, Result, quote, unknown};

/// What a message shows in place of a text that may hold a password.
pub const HIDDEN: &str = "<hidden, as it may hold a password>";

/// A choice that is spelled as one of a few case-insensitive words.
pub trait Word: Copy + PartialEq + 'static {
    const WORDS: &'static [(&'static str, Self)];

    fn parse(what: &str, text: &[u8]) -> Result<Self> {
        let found = Self::WORDS.iter().find(|(word, _)| word.as_bytes().eq_ignore_ascii_case(text));
        found.map(|(_, value)| *value).ok_or_else(|| unknown(what, text, Self::WORDS.iter().map(|(word, _)| *word)))
    }

    fn word(self) -> &'static str {
        Self::WORDS.iter().find(|(_, value)| *value == self).map_or("", |(word, _)| word)
    }
}

impl Word for bool {
    const WORDS: &'static [(&'static str, bool)] = &[("true", true), ("false", false)];
}

pub struct Settings<'a> {
    map: &'a Map<String, Value>,
    path: String,
}

impl<'a> Settings<'a> {
    /// Refuses any key that is not among `keys`.
    pub fn new(value: &'a Value, path: impl Into<String>, keys: &[&str]) -> Result<Settings<'a>> {
        let settings = Settings::open(value, path)?;
        match settings.map.iter().find(|(key, _)| !keys.contains(&key.as_str())) {
            Some((key, value)) => Err(settings.unknown_key(key, value, keys)),
            None => Ok(settings),
        }
    }

    /// YAML can turn a password, or a part of one, into a key.
    fn unknown_key(&self, key: &str, value: &Value, keys: &[&str]) -> Error {
        let what = format!("{} key", self.path);
        // With no space after its colon, `password:secret` is one key.
        if let Some(end) = key.find([':', '=', ' '])
            && keys.contains(&&key[..end])
        {
            return unknown(&what, &key[..=end], keys.iter().copied());
        }
        // In `{ password: abc,def }`, the comma ends the password.
        if value.is_null() {
            let path = &self.path;
            return Error::invalid(format!(
                "{path} has an unknown key with no value; if a password or a URL has a comma, put it in quotes"
            ));
        }
        unknown_unless_secret(&what, key, keys.iter().copied())
    }

    /// For a section that also holds keys of other programs.
    pub fn open(value: &'a Value, path: impl Into<String>) -> Result<Settings<'a>> {
        let path = path.into();
        match value {
            Value::Object(map) => Ok(Settings { map, path }),
            _ => Err(Error::invalid(format!("{path} must be a table of named keys, not {}", kind(value)))),
        }
    }

    /// For settings in which a key with no value is a template that was not filled in, and must not mean the default.
    pub fn refuse_empty_values(&self, keys: &[&str]) -> Result<()> {
        for (key, value) in self.map.iter().filter(|(key, _)| keys.contains(&key.as_str())) {
            match value {
                Value::Null => return Err(self.refuse(key, "has no value; give it one, or leave the key out")),
                // Such a key may be a part of a password, so it is not shown.
                Value::Object(inner) if inner.values().any(Value::is_null) => {
                    return Err(self.refuse(key, "has a key with no value; give it one, or leave it out. If a password has a comma, put it in quotes"));
                }
                _ => {}
            }
        }
        Ok(())
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    pub fn name(&self, key: &str) -> String {
        format!("{}.{key}", self.path)
    }

    pub fn keys(&self) -> impl Iterator<Item = &'a str> {
        self.map.keys().map(String::as_str)
    }

    pub fn get(&self, key: &str) -> Option<&'a Value> {
        self.map.get(key).filter(|value| !value.is_null())
    }

    pub fn refuse(&self, key: &str, reason: impl std::fmt::Display) -> Error {
        Error::invalid(format!("{} {reason}", self.name(key)))
    }

    /// The message never shows the value, which may be a password.
    pub fn text(&self, key: &str) -> Result<Option<&'a str>> {
        self.read(key, |value| value.as_str().ok_or_else(|| format!("must be a string, not {}", kind(value))))
    }

    pub fn required_text(&self, key: &str) -> Result<&'a str> {
        self.text(key)?.filter(|text| !text.is_empty()).ok_or_else(|| self.refuse(key, "is missing"))
    }

    pub fn word<W: Word>(&self, key: &str) -> Result<Option<W>> {
        let Some(text) = self.text(key)? else { return Ok(None) };
        let (what, words) = (self.name(key), W::WORDS.iter().map(|(word, _)| *word));
        W::parse(&what, text.as_bytes()).map(Some).map_err(|_| unknown_unless_secret(&what, text, words))
    }

    pub fn flag(&self, key: &str) -> Result<Option<bool>> {
        match self.get(key) {
            Some(Value::Bool(flag)) => Ok(Some(*flag)),
            Some(value) if !value.is_string() => Err(self.refuse(key, "must be true or false")),
            _ => self.word(key),
        }
    }

    pub fn number(&self, key: &str, range: RangeInclusive<f64>) -> Result<Option<f64>> {
        self.read(key, |value| {
            number(value).filter(|number| range.contains(number)).ok_or_else(|| {
                format!("must be a number from {} to {}, not {}", range.start(), range.end(), show(value))
            })
        })
    }

    pub fn integer<T: TryFrom<u64>>(&self, key: &str, range: RangeInclusive<u64>) -> Result<Option<T>> {
        let (min, max) = range.into_inner();
        self.read(key, |value| {
            number(value)
                .filter(|number| number.fract() == 0.0 && (min as f64..=max as f64).contains(number))
                .and_then(|number| T::try_from(number as u64).ok())
                .ok_or_else(|| format!("must be a whole number from {min} to {max}, not {}", show(value)))
        })
    }

    pub fn list(&self, key: &str) -> Result<Option<&'a [Value]>> {
        self.read(key, |value| match value {
            Value::Array(items) => Ok(items.as_slice()),
            // Lua has one empty table for both.
            Value::Object(map) if map.is_empty() => Ok(&[]),
            Value::Object(_) => Err("must be a list, and has named keys; put each item in a table of its own".into()),
            _ => Err(format!("must be a list, not {}", kind(value))),
        })
    }

    fn read<T>(&self, key: &str, read: impl FnOnce(&'a Value) -> Result<T, String>) -> Result<Option<T>> {
        self.get(key).map(read).transpose().map_err(|reason| self.refuse(key, reason))
    }
}

/// Whether this is more than a plain name. It may then be a URL, or have swallowed the next line of a file.
pub fn may_hold_password(text: &str) -> bool {
    !text.chars().all(|c| c.is_alphanumeric() || "._-".contains(c))
}

/// A name from a configuration, as a message may show it.
pub fn quote_unless_secret(text: impl AsRef<str>) -> String {
    let text = text.as_ref();
    if may_hold_password(text) { HIDDEN.to_owned() } else { quote(text) }
}

/// A path as a message may show it. One with these marks may be a URL, a part of one, or a key's own text.
pub fn unless_secret(text: &str) -> &str {
    let has_drive = matches!(text.as_bytes(), [letter, b':', b'\\' | b'/', ..] if letter.is_ascii_alphabetic());
    let rest = if has_drive { &text[2..] } else { text };
    if rest.contains([':', '@', '=', '\n']) || rest.contains("-----") { HIDDEN } else { text }
}

fn unknown_unless_secret<'a>(what: &str, text: &str, valid: impl Iterator<Item = &'a str>) -> Error {
    let valid: Vec<_> = valid.collect();
    Error::invalid(format!("unknown {what} {}; use one of: {}", quote_unless_secret(text), valid.join(", ")))
}

/// People quote numbers in configuration files.
fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.trim().parse().ok())
}

fn show(value: &Value) -> String {
    match value {
        Value::Number(number) => number.to_string(),
        // Longer text may have swallowed the next line of a file, password and all.
        Value::String(text) if text.chars().all(|c| c.is_alphanumeric() || ".,-".contains(c)) => quote(text),
        _ => kind(value).to_owned(),
    }
}

fn kind(value: &Value) -> &'static str {
    match value {
        Value::Null => "nothing",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "a table",
    }
}
