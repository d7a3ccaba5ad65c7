//! Lua that the linker would get wrong fails the build, with its line.

#[path = "../build/checks.rs"]
mod checks;
#[path = "../build/library.rs"]
mod library;
#[path = "../build/marks.rs"]
mod marks;
#[path = "../build/source.rs"]
mod source;

/// The module `m` has these lines from its fourth on, and the script `s` from its fourth too.
fn translate(module: &str, script: &str) -> Result<String, Vec<String>> {
    let module = format!("local kind = require(\"kind\")\n\nlocal m = {{}}\n{module}\nreturn m\n");
    let script = format!(
        "local kind = require(\"kind\")\nlocal linker = require(\"linker\")\nlocal m = require(\"m\")\n{script}\n"
    );
    library::translate(&[("src/m.lua".into(), module), ("src/s.lua".into(), script)])
}

#[test]
fn what_it_cannot_handle_is_refused_with_its_line() {
    #[rustfmt::skip]
    let cases = [
        ("local limit = 5", "", "src/m.lua:4: a module has only requires and members"),
        ("\nlocal function helper() end", "", "src/m.lua:5: a module has only requires and members"),
        ("function m.f(n) return m.f(n - 1) end", "", "src/m.lua:4: m.f reaches itself"),
        ("function m.f() m.g() end\nfunction m.g() m.f() end", "", "src/m.lua:4: m.f reaches itself"),
        ("function m.f() end\nfunction m.f() end", "", "src/m.lua:4: m.f is defined twice"),
        ("m.EMPTY = {}", "", "src/m.lua:4: a constant is written out at each use"),
        ("function m.f() end\nm.early = m.f()", "", "src/m.lua:5: the value of m.early"),
        ("function m:f() end", "", "src/m.lua:4: a module has only requires and members"),
        ("m.ONE = 1", "m.ONE = 2", "src/s.lua:4: m.ONE is no variable"),
        ("", "return m.absent", "src/s.lua:4: there is no m.absent"),
        ("", "return m[\"f\"]", "src/s.lua:4: m is no value"),
        ("", "\nreturn entries.find()", "src/s.lua:5: entries is not known"),
        ("", "for kind = 1, 2 do end", "src/s.lua:4: kind means something else"),
        ("function m.f() end", "local m_f", "src/s.lua:4: m_f means something else"),
        ("", "return redis.pcall(\"GET\")", "src/s.lua:4: write each command as redis.call"),
        ("", "linker.write()\nredis.call(\"LPUSH\")", "src/s.lua:5: the change log does not know LPUSH"),
        ("function m.f() redis.call(\"HSET\") end", "m.f()", "src/s.lua:4: this comes to HSET, so the script must declare"),
        ("", "if kind.dense then linker.write() end", "src/s.lua:4: linker.write cannot stand here"),
        ("", "return [[a\nb]]", "src/s.lua:4: a string cannot span lines"),
        ("", "if kind.dense then end;", "src/s.lua:4: leave the semicolon out"),
        ("", "return redis.call('LPUSH')", "src/s.lua:4: the change log does not know LPUSH"),
        ("m.now = redis.call(\"TIME\")", "", "src/m.lua:4: the value of m.now is made before the guard"),
        ("", "local keys = require(\"keys\")\nlocal r = keys.ranking(1)", "src/s.lua:5: hold these keys in a local"),
        ("", "local keys = require(\"keys\")\nreturn keys.ranking(1).data", "src/s.lua:5: hold these keys in a local"),
        ("", "return 1 +", "src/s.lua:4: "),
    ];
    for (module, script, expected) in cases {
        let refusals = translate(module, script).expect_err(expected);
        assert!(refusals[0].starts_with(expected), "{refusals:?} for {expected}");
    }
}

#[test]
fn a_name_inside_a_string_stays_text() {
    let code = translate("", "return \"m.f(kind.dense) -- redis.call(\" -- m.g").unwrap();
    assert!(code.contains(r#"return \"m.f(kind.dense) -- redis.call(\"")], write: None"#), "{code}");
}

#[test]
fn a_one_line_if_keeps_its_else() {
    let code = translate("", "if kind.dense then return 1 else return 2 end").unwrap();
    assert!(code.contains(r#"Branch { condition: &[], body: &[Text(" return 2 ")] }"#), "{code}");
}

#[test]
fn a_call_without_brackets_keeps_its_caller_from_being_written_out() {
    let is_lone =
        |body| translate(&format!("function m.g() end\nfunction m.f(x) {body} end"), "").unwrap().contains("LoneCall");
    assert_eq!(["m.g(x or 'y')", "m.g(m.g 'y', x)", "m.g(m.g {}, x)"].map(is_lone), [true, false, false]);
}
