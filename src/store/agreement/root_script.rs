//! The wrapper of `root.lua`.

use crate::board::name::Name;
use crate::command::Command;
use crate::script::call::ScriptCall;
use crate::script::kind::{Flag, ScriptKind};
use crate::script::library::ROOT;
use crate::slot::slot_of;
use crate::store::keys::{self, Partition, RedisKey};

/// No root is the empty text.
#[derive(Default)]
pub struct Swap<'a> {
    pub expected: &'a [u8],
    pub new: &'a [u8],
    pub refuses_zset: bool,
    pub drops_zset_of: Option<&'a Partition>,
    pub moves_to_name: Option<RedisKey>,
}

pub fn read(name: &Name) -> Command {
    Swap::default().call(name, ScriptKind::default()).read(|name, out| out.unknown(name))
}

impl Swap<'_> {
    pub fn command(&self, name: &Name) -> Command {
        let kind = ScriptKind::default()
            .with(Flag::Swaps, true)
            .with(Flag::DropsZset, self.drops_zset_of.is_some())
            .with(Flag::MovesZset, self.moves_to_name.is_some());
        self.call(name, kind).declare(self.drops_zset_of.map(Partition::never_stored)).write(|name, out| match name {
            "expected" => out.text(self.expected),
            "new" => out.text(self.new),
            "refuses_zset" => out.flag(self.refuses_zset),
            _ => out.unknown(name),
        })
    }

    fn call(&self, name: &Name, kind: ScriptKind) -> ScriptCall {
        ScriptCall::new(&ROOT, kind, slot_of(name.as_ref()), |key| {
            match (key.name, self.drops_zset_of, &self.moves_to_name) {
                ("root", ..) => keys::root(name),
                ("name", ..) => name.as_ref().to_vec(),
                ("state", Some(partition), _) => partition.state.clone(),
                ("staged", _, Some(staged)) => staged.clone(),
                _ => unreachable!("the script reads keys.{}, which this swap does not have", key.name),
            }
        })
    }
}
