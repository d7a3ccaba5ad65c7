//! Reads every Lua file under `src/`, and writes it as the pieces that `script/linker.rs` composes. Lua that the linker
//! would get wrong fails the build, with its line.

mod checks;
mod library;
mod marks;
mod source;

use std::path::{Path, PathBuf};
use std::{env, fs, process};

fn find_lua(folder: &Path, found: &mut Vec<(String, String)>) {
    for path in folder.read_dir().expect("a folder of src").map(|entry| entry.expect("a file of src").path()) {
        if path.is_dir() {
            find_lua(&path, found);
        } else if path.extension().is_some_and(|extension| extension == "lua") {
            let text = fs::read_to_string(&path).expect("a Lua file in UTF-8");
            found.push((path.strip_prefix("..").unwrap_or(&path).display().to_string(), text));
        }
    }
}

fn main() {
    println!("cargo::rerun-if-changed=../src");
    let mut files = Vec::new();
    find_lua(Path::new("../src"), &mut files);
    files.sort();
    let code = library::translate(&files).unwrap_or_else(|refusals| {
        refusals.iter().for_each(|refusal| eprintln!("{refusal}"));
        process::exit(1)
    });
    let path = PathBuf::from(env::var_os("OUT_DIR").expect("cargo's OUT_DIR")).join("library.rs");
    fs::write(path, code).expect("a file in OUT_DIR");
}
