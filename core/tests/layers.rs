//! Imports point down the layers, and no files import each other in a circle.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// Lowest first. The files directly under `src/`, and `system`, are below them all.
const LAYERS: &[&str] = &[
    "board",
    "codec",
    "transport",
    "exec",
    "script",
    "store",
    "ranking",
    "features",
    "admin",
    "api",
    "client",
    "fuzzing",
];

/// A file is in the layer of its folder, unless its role says otherwise.
fn layer(module: &Module) -> Option<usize> {
    let name = match module.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        // The linker goes by the table of keys.
        ["store", "schema" | "keys"] => "script",
        ["features", _, file] if file.ends_with("_rules") => "board",
        ["features", _, file] if file.starts_with("stored_") => "store",
        ["features", _, file] if file.ends_with("_script") => "ranking",
        ["features", _, file] if file.ends_with("_methods") => "api",
        _ => &module[0],
    };
    LAYERS.iter().position(|layer| *layer == name)
}

type Module = Vec<String>;

/// Each module's code, without its comments and tests.
fn read_modules(folder: &Path, parent: &Module, found: &mut BTreeMap<Module, String>) {
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_stem().unwrap().to_str().unwrap();
        let module = if name == "mod" { parent.clone() } else { [&parent[..], &[name.to_owned()]].concat() };
        if ["bin", "hosts", "lib", "tests"].contains(&name) {
            continue;
        }
        if path.is_dir() {
            read_modules(&path, &module, found);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let source = std::fs::read_to_string(&path).unwrap();
            let lines = source.lines().take_while(|line| *line != "#[cfg(test)]");
            found.insert(
                module,
                lines.filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n"),
            );
        }
    }
}

/// Every path in the code, with the braces of `use` spelled out.
fn paths(code: &str) -> Vec<String> {
    let (mut found, mut prefixes, mut path) = (Vec::new(), Vec::new(), String::new());
    for c in code.chars() {
        if c.is_alphanumeric() || c == '_' || c == ':' {
            path.push(c);
            continue;
        }
        let word = std::mem::take(&mut path);
        if c == '{' && word.ends_with("::") {
            prefixes.push(word);
            continue;
        }
        found.push(prefixes.concat() + &word);
        if c == '}' {
            prefixes.pop();
        }
    }
    found
}

fn imports(modules: &BTreeMap<Module, String>, own: &Module) -> BTreeSet<Module> {
    let mut imported = BTreeSet::new();
    for path in paths(&modules[own]).iter().filter(|path| path.contains("::")) {
        let mut module = own.clone();
        for segment in path.split("::") {
            match segment {
                "crate" => module.clear(),
                "super" => drop(module.pop()),
                "self" => {}
                name => module.push(name.to_owned()),
            }
        }
        while !module.is_empty() && !modules.contains_key(&module) {
            module.pop();
        }
        if !module.is_empty() && module != *own {
            imported.insert(module);
        }
    }
    imported
}

fn graph() -> BTreeMap<Module, BTreeSet<Module>> {
    let mut modules = BTreeMap::new();
    read_modules(Path::new("../src"), &Module::new(), &mut modules);
    modules.keys().map(|module| (module.clone(), imports(&modules, module))).collect()
}

#[test]
fn imports_are_found() {
    let module = |path: &str| path.split("::").map(str::to_owned).collect::<Module>();
    let imported = &graph()[&module("store::agreement::current_board")];
    assert!(imported.contains(&module("store::agreement::recovery")) && imported.contains(&module("error")));
}

#[test]
fn imports_point_down() {
    let mut upward = Vec::new();
    for (module, imported) in graph() {
        assert!(module.len() == 1 || module[0] == "system" || layer(&module).is_some(), "{module:?} is in no layer");
        let above = imported.iter().filter(|other| layer(other) > layer(&module));
        upward.extend(above.map(|other| format!("{} imports {}", module.join("::"), other.join("::"))));
    }
    assert!(upward.is_empty(), "these point up: {upward:#?}");
}

#[test]
fn no_files_import_each_other() {
    let mut left = graph();
    while let Some(lowest) =
        left.keys().find(|module| left[*module].iter().all(|other| !left.contains_key(other))).cloned()
    {
        left.remove(&lowest);
    }
    // What remains is in a circle, or imports one. Leave out the latter.
    while let Some(highest) =
        left.keys().find(|module| left.values().all(|imported| !imported.contains(*module))).cloned()
    {
        left.remove(&highest);
    }
    assert!(left.is_empty(), "these form a circle: {:?}", left.keys());
}
