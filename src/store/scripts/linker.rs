//! Composes a script for one kind of board from the Lua modules in `modules/`.
//!
//! Redis has no `require`, and makes a script's functions anew on every call. So a script gets only the members that
//! it reaches, each as a local: `entries.move` becomes `entries_move`. A member in capitals is a constant, and is
//! written out where it is used, as is a function that is one call. Four modules come from here:
//!
//! | name | is |
//! |---|---|
//! | `kind.NAME` | true or false; see `ScriptKind` |
//! | `args.NAME` | an argument, which the wrapper is asked for by that name |
//! | `keys.NAME` | the key of that row of `schema.rs`; or any other, which the wrapper is asked for |
//! | `keys.ranking(n)` | the keys of the nth ranking, as far as the script uses them: always as `ranking.PART`. `ranking.name` is its name in the index, and `ranking.scope` its scope |
//! | `keys.ranking_named(name)` | the same, for a ranking that only the script knows. These keys are not declared |
//! | `keys.PARTS` | the names of all the parts that the board has |
//! | `keys.ATTACHMENTS` | the names of those with that role |
//! | `keys.LEFT_BY_REMOVAL` | the names of those that only erasure reaches |
//! | `keys.contents(ranking)` | the keys that keep the ranking in the index, as arguments |
//! | `keys.all_expire(ranking)` | whether the keys that this write may have created have an expiry |
//! | `linker.on_demand(module.member)` | that function. It and those that it reaches are made only if this is evaluated |

use std::collections::HashMap;

use super::branches;
use super::inlining::{inline, replace_names};
use crate::store::kind::{Flag, ScriptKind};
use crate::store::schema::{Erasure, Part, Role, Worth};

const MODULES: &[&str] = &[
    include_str!("modules/change_log.lua"),
    include_str!("modules/clock.lua"),
    include_str!("modules/conditions.lua"),
    include_str!("modules/entries.lua"),
    include_str!("modules/expiry.lua"),
    include_str!("modules/gate.lua"),
    include_str!("modules/maxmemory.lua"),
    include_str!("modules/moves.lua"),
    include_str!("modules/scan.lua"),
    include_str!("modules/idleness.lua"),
    include_str!("modules/index.lua"),
    include_str!("modules/journal.lua"),
    include_str!("modules/ladder.lua"),
    include_str!("modules/league.lua"),
    include_str!("modules/levels.lua"),
    include_str!("modules/listing.lua"),
    include_str!("modules/operators.lua"),
    include_str!("modules/overtaken.lua"),
    include_str!("modules/player_rankings.lua"),
    include_str!("modules/qualifying.lua"),
    include_str!("modules/replay.lua"),
    include_str!("modules/requests.lua"),
    include_str!("modules/row.lua"),
    include_str!("modules/rows.lua"),
    include_str!("modules/saved.lua"),
    include_str!("modules/seating.lua"),
    include_str!("modules/snapshot_copy.lua"),
    include_str!("modules/spans.lua"),
    include_str!("modules/stamps.lua"),
    include_str!("modules/standing.lua"),
    include_str!("modules/status.lua"),
    include_str!("modules/team_times.lua"),
    include_str!("modules/teams.lua"),
    include_str!("modules/upkeep.lua"),
];
const PACKED_MODULES: &[&str] =
    &[include_str!("modules/layout_packed.lua"), include_str!("modules/combine_packed.lua")];
const WIDE_MODULES: &[&str] = &[include_str!("modules/layout_wide.lua"), include_str!("modules/combine_wide.lua")];

pub struct Composed {
    pub text: String,
    /// KEYS has these, and then `parts` for each ranking.
    pub keys: Vec<ScriptKey>,
    pub parts: Vec<&'static Part>,
    /// ARGV[1] has these in MessagePack, which Redis unpacks faster than it takes separate arguments.
    pub args: Vec<String>,
}

#[derive(Debug, PartialEq)]
pub struct ScriptKey {
    pub name: String,
    /// `None` for one that the wrapper chooses.
    pub part: Option<&'static Part>,
}

/// # Panics
/// If the script names something that does not exist. The tests compose every script.
pub fn compose(script: &str, kind: ScriptKind) -> Composed {
    let mut linker = Linker { kind, ..Linker::default() };
    for module in MODULES.iter().chain(if kind.has(Flag::Packed) { PACKED_MODULES } else { WIDE_MODULES }) {
        linker.read_module(module);
    }
    let mut lines = branches::keep_taken(script, kind);
    lines.retain(|line| !line.contains("= require("));
    let body = linker.link(&lines.join("\n"));
    let mut code = [linker.take_definitions(), body].join("\n");
    // A script that writes is given the epoch, or checks that hold it.
    if kind.has(Flag::LogsChanges) && linker.args.iter().any(|name| name == "epoch" || name == "checks") {
        let call = linker.link("change_log.call(");
        code = [linker.take_definitions(), code.replace("redis.call(", &call)].join("\n");
    }
    // Only now is it known which parts a ranking needs.
    let code = code.replace("keys_ranking(1)", &linker.ranking_table(""));
    let text = linker.prelude(&code) + &code;
    let keys = linker.keys.into_iter().map(|name| ScriptKey { part: Part::named(&name), name }).collect();
    Composed { text, keys, parts: linker.parts, args: linker.args }
}

#[derive(Default)]
struct Linker {
    kind: ScriptKind,
    modules: Vec<String>,
    /// By `module.member`: the whole of a function, or the value of anything else.
    members: HashMap<String, String>,
    linked_variables: Vec<String>,
    variables: Vec<String>,
    linked_functions: Vec<String>,
    /// Each comes after those that it uses.
    functions: Vec<String>,
    keys: Vec<String>,
    parts: Vec<&'static Part>,
    /// Which of `ranking.name` and `ranking.scope` it uses.
    names: Vec<String>,
    args: Vec<String>,
}

impl Linker {
    fn read_module(&mut self, source: &str) {
        let mut function: Option<String> = None;
        for line in branches::keep_taken(source, self.kind) {
            if let Some((name, _)) = line.strip_prefix("function ").and_then(|rest| rest.split_once('(')) {
                function = Some(name.into());
                self.members.insert(name.into(), line);
            } else if line.starts_with(' ') || line == "end" {
                let text = function.as_ref().and_then(|name| self.members.get_mut(name)).expect("a function's line");
                *text += &format!("\n{line}");
            } else if let Some(module) = line.strip_prefix("return ") {
                self.modules.push(module.into());
            } else if let Some((name, value)) = line.split_once(" = ").filter(|_| !line.starts_with("local ")) {
                self.members.insert(name.into(), value.into());
            }
        }
    }

    /// Replaces each `module.member` in the text.
    fn link(&mut self, text: &str) -> String {
        replace_names(text, |name, rest| {
            if let Some((call, after)) = self.members.get(name).and_then(|function| inline(function, rest)) {
                *rest = after;
                return Some(self.link(&call));
            }
            if name == "linker.on_demand" {
                let (function, after) = rest.strip_prefix('(')?.split_once(')')?;
                *rest = after;
                return Some(self.link_on_demand(function));
            }
            if let Some(spelled_out) = self.spell_out_parts(name) {
                *rest = rest.strip_prefix("(ranking)").expect("the argument ranking");
                return Some(self.link(&spelled_out));
            }
            let (module, member) = name.split_once('.')?;
            // An argument that this kind never has is not sent.
            if module == "kind"
                && self.kind.answer(member) == Some(false)
                && let Some(argument) = rest.strip_prefix(" and args.")
            {
                *rest = argument.trim_start_matches(|c: char| c.is_ascii_alphabetic() || c == '_');
            }
            self.resolve(module, member)
        })
    }

    /// What a function of `keys` comes to for this kind. A loop over the parts would cost every write.
    fn spell_out_parts(&self, function: &str) -> Option<String> {
        let parts = Part::of_kind(self.kind).filter(|part| part.is_of_ranking());
        match function {
            "keys.contents" => {
                let contents = parts.filter(|part| part.worth != Worth::Bookkeeping);
                Some(contents.map(|part| format!("ranking.{}", part.name)).collect::<Vec<_>>().join(", "))
            }
            "keys.all_expire" => {
                let late = parts.filter(|part| (part.may_come_late)(self.kind));
                let checks: Vec<_> =
                    late.map(|part| format!("redis.call(\"PTTL\", ranking.{}) ~= -1", part.name)).collect();
                Some(if checks.is_empty() { "true".into() } else { checks.join(" and ") })
            }
            _ => None,
        }
    }

    /// An expression that makes the function. Variables stay at the top, since the whole script shares them.
    fn link_on_demand(&mut self, function: &str) -> String {
        let (linked, defined) = (self.linked_functions.len(), self.functions.len());
        let local = self.link(function);
        self.linked_functions.truncate(linked);
        format!("(function()\n{}\nreturn {local}\nend)()", self.functions.split_off(defined).join("\n"))
    }

    fn take_definitions(&mut self) -> String {
        self.variables.drain(..).chain(self.functions.drain(..)).collect::<Vec<_>>().join("\n")
    }

    fn resolve(&mut self, module: &str, member: &str) -> Option<String> {
        match (module, member) {
            ("kind", _) => Some(self.kind.answer(member).unwrap_or_else(|| panic!("no kind.{member}")).to_string()),
            ("args", _) => {
                place_in(&mut self.args, member.into());
                Some(format!("args_{member}"))
            }
            ("keys", "ranking") => Some("keys_ranking".into()),
            ("keys", "ranking_named") => {
                place_in(&mut self.args, "stem".into());
                Some("keys_named".into())
            }
            ("keys", "PARTS") => Some(self.use_parts(|_| true)),
            ("keys", "ATTACHMENTS") => Some(self.use_parts(|part| part.role == Role::Attachment)),
            ("keys", "LEFT_BY_REMOVAL") => Some(self.use_parts(|part| part.erasure == Erasure::BesideEntry)),
            ("keys", _) => Some(format!("KEYS[{}]", place_in(&mut self.keys, member.into()) + 1)),
            ("ranking", "name" | "scope") => {
                // They are read off its keys.
                place_in(&mut self.keys, "state".into());
                place_in(&mut self.parts, Part::HIDDEN);
                place_in(&mut self.names, member.into());
                None
            }
            ("ranking", _) => {
                assert!(Part::named(member).is_some_and(Part::is_of_ranking), "no ranking.{member}");
                self.use_parts(|part| part.name == member);
                None
            }
            _ if self.modules.iter().any(|known| known == module) => Some(self.use_member(module, member)),
            _ => None,
        }
    }

    fn use_member(&mut self, module: &str, member: &str) -> String {
        let (name, local) = (format!("{module}.{member}"), format!("{module}_{member}"));
        let source = self.members.get(&name).unwrap_or_else(|| panic!("no {name}")).clone();
        if member.starts_with(char::is_uppercase) {
            return format!("({})", self.link(&source));
        }
        if self.linked_functions.contains(&name) || self.linked_variables.contains(&name) {
            return local;
        }
        if let Some(rest) = source.strip_prefix(&format!("function {name}")) {
            let definition = format!("local function {local}{}", self.link(rest));
            self.linked_functions.push(name);
            self.functions.push(definition);
        } else {
            let definition = format!("local {local} = {}", self.link(&source));
            self.linked_variables.push(name);
            self.variables.push(definition);
        }
        local
    }

    /// Returns their names, as a Lua list.
    fn use_parts(&mut self, is_wanted: impl Fn(&Part) -> bool) -> String {
        let mut names = Vec::new();
        for part in Part::of_kind(self.kind).filter(|part| part.is_of_ranking() && is_wanted(part)) {
            place_in(&mut self.parts, part);
            names.push(format!("{:?}", part.name));
        }
        format!("{{ {} }}", names.join(", "))
    }

    fn prelude(&self, code: &str) -> String {
        let mut prelude = String::new();
        if !self.args.is_empty() {
            prelude += &format!("local args_{} = cmsgpack.unpack(ARGV[1])\n", self.args.join(", args_"));
        }
        if code.contains("keys_named") {
            let key = |part: &&Part| format!("{0} = args_stem .. \"{0}:\" .. name", part.name);
            let keys: Vec<String> = self.parts.iter().map(key).chain(self.name_fields("name")).collect();
            prelude += &format!("local function keys_named(name) return {{ {} }} end\n", keys.join(", "));
        }
        if code.contains("keys_ranking") {
            let table = self.ranking_table(&format!(" + (nth - 1) * {}", self.parts.len()));
            prelude += &format!("local function keys_ranking(nth) return {table} end\n");
        }
        prelude
    }

    fn ranking_table(&self, offset: &str) -> String {
        let key = |(part, place): (&&Part, usize)| format!("{} = KEYS[{place}{offset}]", part.name);
        let mut keys: Vec<String> = self.parts.iter().zip(self.keys.len() + 1..).map(key).collect();
        let hidden = self.parts.iter().position(|&part| part == Part::HIDDEN);
        if let Some((hidden, state)) = hidden.zip(self.keys.iter().position(|key| key == "state")) {
            let (hidden, state, start) = (self.keys.len() + hidden + 1, state + 1, "hidden:".len() - "state".len() + 1);
            keys.extend(self.name_fields(&format!("KEYS[{hidden}{offset}]:sub(#KEYS[{state}] + {start})")));
        }
        format!("{{ {} }}", keys.join(", "))
    }

    /// `name` is the Lua for the ranking's name.
    fn name_fields(&self, name: &str) -> impl Iterator<Item = String> {
        self.names.iter().map(move |field| match field.as_str() {
            "scope" => format!("scope = {name}:match(\":(.*)\")"),
            _ => format!("name = {name}"),
        })
    }
}

/// Adds the item unless it is there.
fn place_in<T: PartialEq>(list: &mut Vec<T>, item: T) -> usize {
    list.iter().position(|known| *known == item).unwrap_or_else(|| {
        list.push(item);
        list.len() - 1
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::settings::Word;

    const SCRIPTS: &str = "../src/store/scripts";
    const CHOSEN_BY_WRAPPERS: [&str; 5] = ["root", "name", "staged", "records", "scanned"];

    fn kind_of(flags: &[Flag]) -> ScriptKind {
        flags.iter().fold(ScriptKind::default(), |kind, &flag| kind.with(flag, true))
    }

    #[test]
    fn a_plain_write_gets_nothing_of_other_boards() {
        let kind = kind_of(&[Flag::Packed, Flag::Reports, Flag::Replaces]);
        let composed = compose(include_str!("write_one.lua"), kind);
        assert_eq!(composed.keys, [ScriptKey { name: "state".into(), part: Some(Part::STATE) }]);
        assert_eq!(composed.parts, [Part::RANKS]);
        assert_eq!(composed.args, ["epoch", "closed_field", "id", "key"]);
        assert!(compose(include_str!("write_one.lua"), kind.with(Flag::Dense, true)).parts.contains(&Part::LEVELS));
    }

    #[test]
    fn a_function_on_demand_is_made_in_place_and_shares_the_variables() {
        let text = compose("early = linker.on_demand(clock.now_us)\nlate = clock.now_us", ScriptKind::default()).text;
        let (top, rest) = text.split_once("early = (function()").unwrap();
        for (definition, in_place) in [("local function clock_now_us(", 1), ("local clock_reading_us =", 0)] {
            assert_eq!([top, rest].map(|part| part.matches(definition).count()), [1, in_place], "{text}");
        }
    }

    #[test]
    fn the_change_log_knows_every_command_of_a_script() {
        // They read, or they write what a copy does not take over: expiries, `saving`, the root, and whatever has lapsed.
        const UNNOTED: &str = "EXISTS GET HEXISTS HGET HKEYS HLEN HMGET HRANDFIELD PTTL SCARD TIME TYPE ZCARD ZCOUNT \
            ZLEXCOUNT ZMSCORE ZRANGE ZRANGEBYSCORE ZRANK ZREVRANGE ZREVRANGEBYLEX ZSCORE \
            PEXPIRE PERSIST SPOP SET DEL RENAME ZREMRANGEBYRANK";
        let log = include_str!("modules/change_log.lua");
        let files = [SCRIPTS, &format!("{SCRIPTS}/modules")].map(|folder| std::fs::read_dir(folder).unwrap());
        for path in files.into_iter().flatten().map(|file| file.unwrap().path()) {
            let is_script = path.extension().is_some_and(|extension| extension == "lua");
            let text = if is_script { std::fs::read_to_string(&path).unwrap() } else { continue };
            assert_eq!(
                text.matches("redis.").count() - text.matches("redis.sha1hex(").count(),
                text.matches("redis.call(").count(),
                "in {path:?}"
            );
            for (command, _) in text.split("redis.call(\"").skip(1).filter_map(|rest| rest.split_once('"')) {
                let is_known = UNNOTED.split(' ').any(|name| name == command) || log.contains(&format!("{command:?}"));
                assert!(is_known, "{command} in {path:?}");
            }
        }
    }

    proptest! {
        #![proptest_config(crate::seeded::seeded(60))]

        #[test]
        fn every_name_in_every_script_is_found(chosen in prop::sample::subsequence(Flag::WORDS, 0..Flag::WORDS.len())) {
            let kind = kind_of(&chosen.iter().map(|(_, flag)| *flag).collect::<Vec<_>>());
            for path in std::fs::read_dir(SCRIPTS).unwrap().map(|file| file.unwrap().path()) {
                if path.extension().is_some_and(|extension| extension == "lua") {
                    let Composed { text, keys, .. } = compose(&std::fs::read_to_string(&path).unwrap(), kind);
                    for key in keys.iter().filter(|key| key.part.is_none_or(Part::is_of_ranking)) {
                        prop_assert!(CHOSEN_BY_WRAPPERS.contains(&key.name.as_str()), "schema.rs has no keys.{}", key.name);
                    }
                    prop_assert!(!text.contains("require") && !text.contains("kind."), "{text}");
                }
            }
        }
    }
}
