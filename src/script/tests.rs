//! The composed scripts: some are kept for readers, and many more must be sound.

use full_moon::LuaVersion;
use full_moon::ast::{Block, FunctionBody, GenericFor, LocalAssignment, LocalFunction, NumericFor, Prefix, Var};
use full_moon::visitors::Visitor;
use proptest::prelude::*;
use serde_json::{Value, json};

use super::kind::Flag::*;
use super::kind::{Flag, ScriptKind};
use super::library::{SCRIPTS, WRITE_ONE};
use super::linker::{Composed, compose};
use crate::board::definition::Definition;
use crate::codec::Codec;
use crate::store::schema::Part;

fn kind_of(definition: &Value, flags: &[Flag]) -> ScriptKind {
    let definition = Definition::parse(definition).unwrap();
    flags.iter().fold(ScriptKind::of_board(&definition, &Codec::new(&definition)), |kind, &flag| kind.with(flag, true))
}

#[test]
fn the_scripts_in_core_composed_are_those_that_redis_gets() {
    let (plain, best) = (json!({}), json!({ "operator": "best", "tiebreak": "earliest", "profiles": true }));
    let league = json!({ "period": "week", "league": { "tiers": ["low", "high"] } });
    let (teams, nightly) = (json!({ "teams": { "top": 10 } }), json!({ "snapshots": { "every": "day" } }));
    let event = json!({ "qualifying": 1, "max_attempts": 3, "versions": true, "idle_s": 60, "journal_s": 60 });
    let span = json!({ "period": { "every": "day", "span": 7 } });
    #[rustfmt::skip]
    let examples: [(&str, &str, &Value, &[Flag]); 20] = [
        ("write_one", "set", &plain, &[Reports, Replaces]),
        ("write_one", "add", &plain, &[Reports, Combines, Adds, OnlySums]),
        ("write_one", "best", &best, &[Reports, Combines, Compares, OnlyContests]),
        ("write_one", "event", &event, &[Reports, Replaces, HasVersions, UsesAttempts, HasRequests]),
        ("write_one", "nightly", &nightly, &[Reports, Replaces]),
        ("write_one", "teams", &teams, &[Reports, Combines, Adds, Indexed]),
        ("write_one", "during_a_rebuild", &plain, &[Reports, Replaces, LogsChanges]),
        ("write_many", "set", &plain, &[Replaces]),
        ("write_many", "queued", &best, &[Reports, Combines, Compares, OnlyContests, Replayable]),
        ("write_many", "merge", &plain, &[Combines, Adds, InLoad, HasMarks, HasRequests, CountsSteps]),
        ("write_ladder", "fight", &json!({ "ladder": true }), &[Reports]),
        ("write_league", "add", &league, &[Reports, Combines, Adds, Indexed]),
        ("write_span", "add", &span, &[Reports, Combines, Adds, Indexed, Expires, ManyPeriods]),
        ("window", "plain", &plain, &[HasData]),
        ("window", "best", &best, &[HasData]),
        ("locate", "best", &best, &[]),
        ("hide", "plain", &plain, &[CountsSteps]),
        ("move_entry", "teams", &teams, &[Combines, Adds, Indexed]),
        ("correct", "event", &event, &[ManyPeriods]),
        ("copy_snapshot", "nightly", &nightly, &[]),
    ];
    for (script, example, definition, flags) in examples {
        let source = SCRIPTS.iter().find(|(name, _)| *name == script).unwrap().1;
        let Composed { text, keys, parts, .. } = compose(source, kind_of(definition, flags));
        let keys: Vec<_> = keys.iter().map(|key| key.name).chain(parts.iter().map(|part| part.name)).collect();
        let text = format!(
            "-- Composed from {script}.lua for {definition} and {flags:?}.\n-- KEYS: {}\n{text}",
            keys.join(", ")
        );
        let path = format!("composed/{script}-{example}.lua");
        if std::env::var_os("UPDATE_SCRIPTS").is_some() {
            std::fs::write(&path, &text).unwrap();
        }
        assert!(
            std::fs::read_to_string(&path).unwrap() == text,
            "{path} has changed; run `make scripts`, and read the diff"
        );
    }
}

#[test]
fn a_plain_write_gets_nothing_of_other_boards() {
    let kind = kind_of(&json!({}), &[Reports, Replaces]);
    let Composed { keys, parts, args, .. } = compose(&WRITE_ONE, kind);
    assert!(keys.iter().map(|key| key.name).eq(["state"]));
    assert_eq!((parts, args), (vec![Part::RANKS], vec!["epoch", "closed_field", "id", "key"]));
    assert!(compose(&WRITE_ONE, kind.with(Dense, true)).parts.contains(&Part::LEVELS));
}

/// The names that a script uses where no local has them. The innermost scope is last.
struct Globals {
    scopes: Vec<Vec<String>>,
    /// Those of a function or a loop, for its block.
    next_scope: Vec<String>,
    found: Vec<String>,
}

impl Globals {
    fn of(script: &str) -> Vec<String> {
        let mut globals = Globals { scopes: Vec::new(), next_scope: Vec::new(), found: Vec::new() };
        globals.visit_ast(&full_moon::parse_fallible(script, LuaVersion::lua51()).into_result().expect(script));
        globals.found
    }

    fn look_up(&mut self, name: String) {
        self.found.extend((!self.scopes.iter().flatten().any(|local| *local == name)).then_some(name));
    }
}

impl Visitor for Globals {
    fn visit_block(&mut self, _: &Block) {
        self.scopes.push(std::mem::take(&mut self.next_scope));
    }

    fn visit_block_end(&mut self, _: &Block) {
        self.scopes.pop();
    }

    fn visit_local_assignment_end(&mut self, local: &LocalAssignment) {
        self.scopes.last_mut().unwrap().extend(local.names().iter().map(|name| name.token().to_string()));
    }

    fn visit_local_function(&mut self, function: &LocalFunction) {
        self.scopes.last_mut().unwrap().push(function.name().token().to_string());
    }

    fn visit_function_body(&mut self, body: &FunctionBody) {
        self.next_scope = body.parameters().iter().map(|name| name.to_string().trim().into()).collect();
    }

    fn visit_generic_for(&mut self, node: &GenericFor) {
        self.next_scope = node.names().iter().map(|name| name.token().to_string()).collect();
    }

    fn visit_numeric_for(&mut self, node: &NumericFor) {
        self.next_scope = vec![node.index_variable().token().to_string()];
    }

    fn visit_prefix(&mut self, prefix: &Prefix) {
        if let Prefix::Name(name) = prefix {
            self.look_up(name.token().to_string());
        }
    }

    fn visit_var(&mut self, var: &Var) {
        if let Var::Name(name) = var {
            self.look_up(name.token().to_string());
        }
    }
}

#[test]
fn a_name_outside_its_scope_is_a_global() {
    assert_eq!(Globals::of("do local a = b end local function f(c) return a, c, f end"), ["b", "a"]);
}

proptest! {
    #![proptest_config(crate::seeded::seeded(40))]

    #[test]
    fn every_script_is_lua_with_no_unknown_global(flags: u128) {
        const KNOWN: &str = "KEYS ARGV redis struct cmsgpack math string table ipairs next pairs tonumber type unpack";
        for (name, source) in SCRIPTS.iter().filter(|(name, _)| *name != "frame") {
            let Composed { text, keys, .. } = compose(source, ScriptKind::from_bits(flags));
            for global in Globals::of(&text) {
                prop_assert!(KNOWN.split(' ').any(|known| known == global), "{global} in {name}:\n{text}");
            }
            prop_assert!(keys.iter().all(|key| !key.part.is_some_and(Part::is_of_ranking)), "{name} needs a ranking");
        }
    }
}
