//! Some composed scripts are kept for readers.

use serde_json::{Value, json};

use super::linker::{Composed, compose};
use crate::board::definition::Definition;
use crate::codec::Codec;
use crate::store::kind::{Flag, Flag::*, ScriptKind};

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
        ("write_one", "best", &best, &[Reports, Combines, Compares]),
        ("write_one", "event", &event, &[Reports, Replaces, HasVersions, UsesAttempts, HasRequests]),
        ("write_one", "nightly", &nightly, &[Reports, Replaces]),
        ("write_one", "teams", &teams, &[Reports, Combines, Adds, Indexed]),
        ("write_one", "during_a_rebuild", &plain, &[Reports, Replaces, LogsChanges]),
        ("write_many", "set", &plain, &[Replaces]),
        ("write_many", "queued", &best, &[Reports, Combines, Compares, Replayable]),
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
        let source = &std::fs::read_to_string(format!("../src/store/scripts/{script}.lua")).unwrap();
        let Composed { text, keys, parts, .. } = compose(source, kind_of(definition, flags));
        let keys: Vec<_> = keys.iter().map(|key| &key.name[..]).chain(parts.iter().map(|part| part.name)).collect();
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
