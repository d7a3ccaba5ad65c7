//! Builds the command that runs a script, with just the keys and arguments that its composition uses.

use std::sync::LazyLock;

use arc_swap::ArcSwap;
use foldhash::HashMap;
use smallvec::SmallVec;

use super::kind::ScriptKind;
pub use super::linker::ScriptKey;
use super::linker::{self, Composed};
use super::packer::Packer;
use super::pieces::Source;
use crate::command::{Command, Script};
use crate::store::keys::{Partition, RedisKey};
use crate::store::schema::Part;

struct Linked {
    script: Script,
    composed: Composed,
}

/// By the address of the source, and the kind. It is read without a lock, which a fork could leave held.
static LINKED: LazyLock<ArcSwap<HashMap<(usize, ScriptKind), &'static Linked>>> = LazyLock::new(ArcSwap::default);

impl Source {
    fn linked(&'static self, kind: ScriptKind) -> &'static Linked {
        let (known, key) = (LINKED.load(), (std::ptr::from_ref(self).addr(), kind));
        if let Some(linked) = known.get(&key) {
            return linked;
        }
        let composed = linker::compose(self, kind);
        // Kinds that differ only in what this script does not ask share one, so that Redis loads it once.
        let same = known.values().copied().find(|other| {
            let other = &other.composed;
            other.text == composed.text && other.keys == composed.keys
        });
        let linked = same
            .unwrap_or_else(|| Box::leak(Box::new(Linked { script: Script::new(composed.text.clone()), composed })));
        LINKED.rcu(|known| {
            known.iter().map(|(key, linked)| (*key, *linked)).chain([(key, linked)]).collect::<HashMap<_, _>>()
        });
        linked
    }
}

pub struct ScriptCall {
    linked: &'static Linked,
    slot: u16,
    keys: SmallVec<[RedisKey; 4]>,
    expected_bytes: usize,
}

impl ScriptCall {
    /// `key` gives what the script calls `keys.NAME`.
    pub fn new(
        source: &'static Source,
        kind: ScriptKind,
        slot: u16,
        key: impl Fn(&ScriptKey) -> RedisKey,
    ) -> ScriptCall {
        let linked = source.linked(kind);
        let keys = linked.composed.keys.iter().map(key).collect();
        ScriptCall { linked, slot, keys, expected_bytes: 128 }
    }

    /// For a script that names no key of a period.
    pub fn on(source: &'static Source, kind: ScriptKind, partition: &Partition) -> ScriptCall {
        ScriptCall::in_period(source, kind, partition, "")
    }

    /// A key that is no row of the schema must then be given by `with_key`.
    pub fn in_period(source: &'static Source, kind: ScriptKind, partition: &Partition, period: &str) -> ScriptCall {
        let key = |key: &ScriptKey| key.part.map(|part| partition.of_period(part, period)).unwrap_or_default();
        ScriptCall::new(source, kind, partition.slot, key)
    }

    /// Sets what the script calls `keys.NAME`, if it uses that.
    pub fn with_key(mut self, name: &str, key: RedisKey) -> ScriptCall {
        if let Some(place) = self.linked.composed.keys.iter().position(|used| used.name == name) {
            self.keys[place] = key;
        }
        self
    }

    /// Adds the keys of the next ranking.
    pub fn ranking(mut self, key: impl Fn(&Part) -> RedisKey) -> ScriptCall {
        self.keys.extend(self.linked.composed.parts.iter().map(|part| key(part)));
        self
    }

    /// Adds keys that the script does not name, but that Redis must know of. They come last.
    pub fn declare(mut self, keys: impl IntoIterator<Item = RedisKey>) -> ScriptCall {
        self.keys.extend(keys);
        self
    }

    /// Makes room for about this many bytes of arguments.
    pub fn expecting(self, expected_bytes: usize) -> ScriptCall {
        ScriptCall { expected_bytes, ..self }
    }

    /// `argument` packs what the script calls `args.NAME`.
    pub fn read(self, argument: impl Fn(&str, &mut Packer)) -> Command {
        let mut packer = Packer::with_capacity(self.expected_bytes);
        for name in &self.linked.composed.args {
            argument(name, &mut packer);
        }
        Command::script(self.slot, &self.linked.script, &self.keys, packer.bytes())
    }

    pub fn write(self, argument: impl Fn(&str, &mut Packer)) -> Command {
        Command { writes: true, ..self.read(argument) }
    }
}
