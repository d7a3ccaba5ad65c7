//! Takes one file apart: a module into its members, and a script at the place where it declares itself a write.

use std::ops::Range;

use full_moon::LuaVersion;
use full_moon::ast::{Ast, Expression, LastStmt, Stmt};

use super::marks::{Marks, Uses, arguments_of, range_of, words};

pub struct File {
    pub path: String,
    pub stem: String,
    /// `Some("packed")` or `Some("wide")` for a module that has one file for each layout.
    pub layout: Option<&'static str>,
    pub content: Content,
    /// Every local and parameter, with its line.
    pub declared: Vec<(String, usize)>,
    pub refusals: Vec<String>,
}

pub enum Content {
    Module(Vec<Member>),
    Script { rust: String, is_write: bool, uses: Uses },
}

pub struct Member {
    /// As in `entries.move`.
    pub name: String,
    pub role: Role,
    pub line: usize,
    pub uses: Uses,
    pub rust: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Function,
    Variable,
    Constant,
}

pub fn read(path: &str, text: &str) -> File {
    let stem = path.rsplit('/').next().unwrap_or(path).trim_end_matches(".lua").to_owned();
    let layout = ["packed", "wide"].into_iter().find(|layout| stem.ends_with(&format!("_{layout}")));
    let name = layout.map_or(&stem[..], |layout| &stem[..stem.len() - layout.len() - 1]);
    let (content, declared, refusals) = match full_moon::parse_fallible(text, LuaVersion::lua51()).into_result() {
        Ok(ast) => {
            let is_module =
                matches!(ast.nodes().last_stmt(), Some(last @ LastStmt::Return(_)) if words(last) == ["return", name]);
            let mut modules: Vec<String> = ast.nodes().stmts().filter_map(required_by).collect();
            modules.extend(is_module.then(|| name.to_owned()));
            let mut marks = Marks::new(path, text, modules);
            marks.read_tokens(ast.nodes());
            let content =
                if is_module { read_module(&ast, name, layout, &mut marks) } else { read_script(&ast, &mut marks) };
            let (declared, refusals) = marks.finish();
            (content, declared, refusals)
        }
        Err(errors) => {
            let show =
                |error: &full_moon::Error| format!("{path}:{}: {}", error.range().0.line(), error.error_message());
            (Content::Module(Vec::new()), Vec::new(), errors.iter().map(show).collect())
        }
    };
    File { path: path.into(), stem, layout, content, declared, refusals }
}

/// The name in `local NAME = require("NAME")`.
fn required_by(statement: &Stmt) -> Option<String> {
    match &words(statement)[..] {
        [local, name, rest @ ..] if local == "local" && rest.concat() == format!("=require(\"{name}\")") => {
            Some(name.clone())
        }
        _ => None,
    }
}

fn read_module(ast: &Ast, module: &str, layout: Option<&str>, marks: &mut Marks) -> Content {
    let mut members = Vec::new();
    for statement in ast.nodes().stmts().filter(|statement| required_by(statement).is_none()) {
        let (role, name, definition) = match (
            statement,
            &words(statement).iter().map(String::as_str).collect::<Vec<_>>()[..],
        ) {
            (_, ["local", own, "=", "{", "}"]) if *own == module => continue,
            (Stmt::FunctionDeclaration(function), ["function", own, ".", name, "(", ..]) if *own == module => {
                let body = function.body();
                let parameters: Vec<String> = body.parameters().iter().map(|one| words(one).concat()).collect();
                marks.read_function(body, &parameters);
                let code = marks.rust(range_of(body.parameters_parentheses()).end..range_of(body.end_token()).start);
                (
                    Role::Function,
                    (*name).to_owned(),
                    format!("Function {{ parameters: &{parameters:?}, body: {code} }}"),
                )
            }
            (Stmt::Assignment(assignment), [own, ".", name, "=", ..])
                if *own == module && assignment.expressions().len() == 1 =>
            {
                let value = assignment.expressions().iter().next().expect("one value");
                let is_constant = name.starts_with(char::is_uppercase);
                if is_constant && !can_be_repeated(value) {
                    marks.refuse(
                        value,
                        "a constant is written out at each use, so it cannot make a table or call anything",
                    );
                }
                marks.read(value);
                let (role, variant) =
                    if is_constant { (Role::Constant, "Constant") } else { (Role::Variable, "Variable") };
                (role, (*name).to_owned(), format!("{variant}({})", marks.rust(range_of(value))))
            }
            _ => {
                marks.refuse(statement, &format!("a module has only requires and members; write `{module}.NAME = …` or `function {module}.NAME(…)`"));
                continue;
            }
        };
        let (name, is_packed) = (format!("{module}.{name}"), layout.map(|layout| layout == "packed"));
        let rust = format!("Member {{ name: {name:?}, is_packed: {is_packed:?}, meaning: Meaning::{definition} }}");
        members.push(Member { name, role, line: marks.line_of(statement), uses: marks.take_uses(), rust });
    }
    Content::Module(members)
}

fn can_be_repeated(value: &Expression) -> bool {
    match value {
        Expression::BinaryOperator { lhs, rhs, .. } => can_be_repeated(lhs) && can_be_repeated(rhs),
        Expression::UnaryOperator { expression, .. } | Expression::Parentheses { expression, .. } => {
            can_be_repeated(expression)
        }
        Expression::FunctionCall(_) | Expression::Function(_) | Expression::TableConstructor(_) => false,
        _ => true,
    }
}

fn read_script(ast: &Ast, marks: &mut Marks) -> Content {
    let mut declaration: Option<(Range<usize>, String)> = None;
    for statement in ast.nodes().stmts() {
        let all_words = words(statement);
        let at = all_words
            .iter()
            .position(|word| word == "linker")
            .filter(|&at| all_words[at..].concat().starts_with("linker.write("));
        let call = match statement {
            Stmt::FunctionCall(call) if at == Some(0) => Some(call),
            Stmt::LocalAssignment(local)
                if at == Some(2 * local.names().len() + 1) && local.expressions().len() == 1 =>
            {
                local
                    .expressions()
                    .iter()
                    .find_map(|value| if let Expression::FunctionCall(call) = value { Some(call) } else { None })
            }
            _ => None,
        };
        match call.filter(|_| declaration.is_none()).and_then(arguments_of).filter(|given| given.len() <= 1) {
            Some(given) => {
                let mut results = Vec::new();
                if let Stmt::LocalAssignment(local) = statement {
                    local.names().iter().for_each(|name| marks.declare(name));
                    results.extend(local.names().iter().map(|name| name.token().to_string()));
                }
                given.iter().for_each(|guard| marks.read(*guard));
                let guard =
                    given.first().map_or("None".into(), |guard| format!("Some({})", marks.rust(range_of(*guard))));
                declaration = Some((range_of(statement), format!("results: &{results:?}, guard: {guard}")));
            }
            None if required_by(statement).is_some() => marks.leave_out(range_of(statement)),
            None => marks.read(statement),
        }
    }
    ast.nodes().last_stmt().into_iter().for_each(|last| marks.read(last));
    let whole = range_of(ast.nodes());
    let rust = match &declaration {
        Some((place, head)) => {
            let (code, body) = (marks.rust(whole.start..place.start), marks.rust(place.end..whole.end));
            format!("Source {{ code: {code}, write: Some(WriteBody {{ {head}, body: {body} }}) }}")
        }
        None => format!("Source {{ code: {}, write: None }}", marks.rust(whole)),
    };
    Content::Script { rust, is_write: declaration.is_some(), uses: marks.take_uses() }
}
