//! From all the Lua files to the Rust that holds them.

use super::checks;
use super::source::{self, Content, File};

/// Takes each file's path and text. A refusal starts with a path and a line.
pub fn translate(texts: &[(String, String)]) -> Result<String, Vec<String>> {
    let mut files: Vec<File> = texts.iter().map(|(path, text)| source::read(path, text)).collect();
    let mut refusals: Vec<String> = files.iter_mut().flat_map(|file| std::mem::take(&mut file.refusals)).collect();
    if refusals.is_empty() {
        refusals = checks::across(&files);
    }
    if !refusals.is_empty() {
        return Err(refusals);
    }
    let (mut scripts, mut members, mut names) = (String::new(), String::new(), Vec::new());
    for file in &files {
        match &file.content {
            Content::Module(own) => own.iter().for_each(|member| members += &format!("{},\n", member.rust)),
            Content::Script { rust, .. } => {
                let name = file.stem.to_uppercase();
                scripts += &format!("pub static {name}: Source = {rust};\n");
                names.push(format!("({:?}, &{name})", file.stem));
            }
        }
    }
    let names = names.join(", ");
    Ok(format!(
        "{scripts}pub static MEMBERS: &[Member] = &[\n{members}];\n\
         #[cfg(test)]\npub static SCRIPTS: &[(&str, &Source)] = &[{names}];\n"
    ))
}
