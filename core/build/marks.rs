//! Marks the places in a file's code that the linker fills in, and writes the code as `Piece`s.

use std::cmp::Reverse;
use std::ops::Range;

use full_moon::ast::{
    Assignment, BinOp, Call, Expression, FunctionArgs, FunctionBody, FunctionCall, GenericFor, If, Index, LastStmt,
    LocalAssignment, LocalFunction, NumericFor, Parameter, Prefix, Stmt, Suffix, UnOp, Var,
};
use full_moon::node::Node;
use full_moon::tokenizer::{TokenKind, TokenReference};
use full_moon::visitors::{Visit, Visitor};

/// What Redis gives a script, and we use.
const GLOBALS: &str = "redis struct cmsgpack math string table ipairs next pairs tonumber type unpack";
/// Keys that are no row of the schema.
const CHOSEN_BY_WRAPPERS: [&str; 8] =
    ["root", "name", "staged", "records", "scanned", "previous_ranked", "previous_hidden", "previous_unqualified"];
/// The names under which a script may hold the keys of a ranking, so that the linker sees which it uses.
const RANKINGS: [&str; 3] = ["ranking", "source", "target"];
const NAME_THE_RANKING: &str =
    "hold these keys in a local named ranking, source or target, so that their uses are seen";

/// Each with its line.
#[derive(Default)]
pub struct Uses {
    pub members: Vec<(String, usize)>,
    pub assigned: Vec<(String, usize)>,
    pub commands: Vec<(String, usize)>,
}

/// Some code, and the piece that stands for it. Each `@` in that is the next of the ranges within.
struct Mark {
    range: Range<usize>,
    piece: String,
    within: Vec<Range<usize>>,
}

pub struct Marks<'a> {
    path: &'a str,
    text: &'a str,
    modules: Vec<String>,
    marks: Vec<Mark>,
    /// Those of the module's function that is being read.
    parameters: Vec<String>,
    /// Where the last statement that is a call begins.
    call_statement_at: usize,
    uses: Uses,
    declared: Vec<(String, usize)>,
    named: Vec<(String, usize)>,
    refusals: Vec<String>,
}

fn tokens_in_order(node: &impl Node) -> Vec<&TokenReference> {
    let mut tokens: Vec<_> = node.tokens().collect();
    tokens.sort_by_key(|token| token.token().start_position().bytes());
    tokens
}

pub fn words(node: &impl Node) -> Vec<String> {
    tokens_in_order(node).into_iter().map(|token| token.token().to_string()).collect()
}

pub fn range_of(node: &impl Node) -> Range<usize> {
    let tokens = tokens_in_order(node);
    let ends = tokens.first().zip(tokens.last());
    ends.map_or(0..0, |(first, last)| first.token().start_position().bytes()..last.token().end_position().bytes())
}

/// Those of `module.member(…)`, if nothing follows.
pub fn arguments_of(call: &FunctionCall) -> Option<Vec<&Expression>> {
    match call.suffixes().collect::<Vec<_>>()[..] {
        [Suffix::Index(Index::Dot { .. }), Suffix::Call(Call::AnonymousCall(arguments))] => match &**arguments {
            FunctionArgs::Parentheses { arguments, .. } => Some(arguments.iter().collect()),
            _ => None,
        },
        _ => None,
    }
}

/// `keys.ranking` and the like, for the first two names of an expression.
fn dotted<'n>(prefix: &'n Prefix, first: Option<&'n Suffix>) -> Option<(&'n TokenReference, &'n TokenReference)> {
    match (prefix, first) {
        (Prefix::Name(head), Some(Suffix::Index(Index::Dot { name, .. }))) => Some((head, name)),
        _ => None,
    }
}

/// It may come to stand twice, or not at all.
fn is_plain(argument: &Expression) -> bool {
    match argument {
        Expression::Var(Var::Name(_)) => true,
        Expression::Var(Var::Expression(path)) => {
            matches!(path.prefix(), Prefix::Name(_))
                && path.suffixes().all(|one| matches!(one, Suffix::Index(Index::Dot { .. })))
        }
        Expression::Symbol(word) => word.token().to_string() != "...",
        _ => false,
    }
}

/// Nothing in it can change an argument before it is used.
fn is_lone_call(call: &FunctionCall) -> bool {
    let words = words(call);
    let calls_without_brackets = |pair: &[String]| {
        let can_be_called = pair[0].ends_with(|last: char| last.is_alphanumeric() || "_]".contains(last));
        can_be_called && !["and", "or", "not"].contains(&&pair[0][..]) && is_text_or_table(&pair[1])
    };
    arguments_of(call).is_some()
        && words.iter().filter(|word| ["(", "..."].contains(&word.as_str())).count() == 1
        && !words.windows(2).any(calls_without_brackets)
}

fn is_text_or_table(token: &str) -> bool {
    token.starts_with(['"', '\'', '{']) || token.starts_with('[') && token.len() > 1
}

/// The `Test` by which a kind may decide the expression. Only its left side can, since Lua stops there.
fn test_of(expression: &Expression) -> Option<String> {
    match expression {
        Expression::Parentheses { expression, .. } => test_of(expression),
        Expression::UnaryOperator { unop: UnOp::Not(_), expression } => {
            Some(format!("Test::Not(&{})", test_of(expression)?))
        }
        Expression::BinaryOperator { lhs, binop: operator @ (BinOp::And(_) | BinOp::Or(_)), rhs } => {
            let operator = if matches!(operator, BinOp::And(_)) { "And" } else { "Or" };
            Some(format!("Test::{operator}(&{}, &{})", test_of(lhs)?, test_of(rhs).unwrap_or("Test::AtRunTime".into())))
        }
        Expression::Var(var) => match &words(var)[..] {
            [kind, _, name] if kind == "kind" => {
                let capitalized = |word: &str| word[..1].to_uppercase() + &word[1..];
                Some(format!(
                    "Test::Kind(&{})",
                    name.split('_').filter(|word| !word.is_empty()).map(capitalized).collect::<String>()
                ))
            }
            _ => None,
        },
        _ => None,
    }
}

impl<'a> Marks<'a> {
    pub fn new(path: &'a str, text: &'a str, modules: Vec<String>) -> Marks<'a> {
        Marks {
            path,
            text,
            modules,
            marks: Vec::new(),
            parameters: Vec::new(),
            call_statement_at: usize::MAX,
            uses: Uses::default(),
            declared: Vec::new(),
            named: Vec::new(),
            refusals: Vec::new(),
        }
    }

    pub fn read(&mut self, node: &impl Visit) {
        node.visit(self);
    }

    /// Leaves the comments out, and refuses what the linker's handling of lines and statements would break.
    pub fn read_tokens(&mut self, node: &impl Node) {
        for token in node.tokens() {
            for trivia in token.leading_trivia().chain(token.trailing_trivia()) {
                if trivia.token_kind() != TokenKind::Whitespace {
                    self.leave_out(trivia.start_position().bytes()..trivia.end_position().bytes());
                }
            }
            match token.token().to_string() {
                word if word == ";" => self.refuse(token, "leave the semicolon out"),
                word if word.contains('\n') => self.refuse(token, "a string cannot span lines"),
                _ => {}
            }
        }
    }

    pub fn read_function(&mut self, body: &FunctionBody, parameters: &[String]) {
        self.parameters = parameters.to_vec();
        self.read(body);
        self.parameters.clear();
    }

    pub fn take_uses(&mut self) -> Uses {
        std::mem::take(&mut self.uses)
    }

    /// The names that it declares, and the refusals.
    pub fn finish(mut self) -> (Vec<(String, usize)>, Vec<String>) {
        for (name, line) in &self.named {
            if !GLOBALS.split(' ').any(|global| global == name) && self.declared.iter().all(|(own, _)| own != name) {
                self.refusals.push(format!("{}:{line}: {name} is not known; is its require missing?", self.path));
            }
        }
        (self.declared, self.refusals)
    }

    pub fn line_of(&self, node: &impl Node) -> usize {
        self.text[..range_of(node).start].matches('\n').count() + 1
    }

    pub fn refuse(&mut self, node: &impl Node, reason: &str) {
        self.refusals.push(format!("{}:{}: {reason}", self.path, self.line_of(node)));
    }

    pub fn declare(&mut self, token: &TokenReference) {
        let name = token.token().to_string();
        let is_the_linkers =
            name.starts_with("args_") || name.starts_with("keys_") || ["KEYS", "ARGV"].contains(&&name[..]);
        if is_the_linkers || self.modules.contains(&name) || GLOBALS.split(' ').any(|global| global == name) {
            self.refuse(token, &format!("{name} means something else to the linker; give the local another name"));
        }
        self.declared.push((name, self.line_of(token)));
    }

    pub fn leave_out(&mut self, range: Range<usize>) {
        self.mark(range, "", Vec::new());
    }

    /// The code in this range, as a slice of pieces.
    pub fn rust(&mut self, range: Range<usize>) -> String {
        // Whatever holds a mark then comes before it.
        self.marks.sort_by_key(|mark| (mark.range.start, Reverse(mark.range.end)));
        self.pieces(range, 0)
    }

    fn pieces(&self, range: Range<usize>, first_mark: usize) -> String {
        let (mut pieces, mut text, mut at) = (Vec::new(), String::new(), range.start);
        for (number, mark) in self.marks.iter().enumerate().skip(first_mark) {
            if mark.range.start < at || mark.range.end > range.end {
                continue;
            }
            text += &self.text[at..mark.range.start];
            at = mark.range.end;
            if !mark.piece.is_empty() {
                pieces.extend((!text.is_empty()).then(|| format!("Text({:?})", std::mem::take(&mut text))));
                let mut within = mark.within.iter().map(|inner| self.pieces(inner.clone(), number + 1));
                pieces.push(
                    mark.piece.split('@').map(|part| part.to_owned() + &within.next().unwrap_or_default()).collect(),
                );
            }
        }
        text += &self.text[at..range.end];
        pieces.extend((!text.is_empty()).then(|| format!("Text({text:?})")));
        format!("&[{}]", pieces.join(", "))
    }

    fn mark(&mut self, range: Range<usize>, piece: impl Into<String>, within: Vec<Range<usize>>) {
        self.marks.push(Mark { range, piece: piece.into(), within });
    }

    /// Rust checks a name that `piece` has. Its error then shows where the name stands in the Lua.
    fn with_place(&self, node: &impl Node, piece: String) -> String {
        format!("\n{piece} /* {}:{} */\n", self.path, self.line_of(node))
    }

    fn read_name(&mut self, token: &TokenReference) {
        let name = token.token().to_string();
        if let Some(place) = self.parameters.iter().position(|parameter| *parameter == name) {
            self.mark(range_of(token), format!("Parameter({place})"), Vec::new());
        } else if self.modules.contains(&name) || name == "redis" {
            self.refuse(token, &format!("{name} is no value in a linked script; write {name}.NAME"));
        } else {
            self.named.push((name, self.line_of(token)));
        }
    }

    /// Whatever starts with a name and a dot. `call` is the whole, if that is a call.
    fn read_path(&mut self, prefix: &Prefix, suffixes: Vec<&Suffix>, call: Option<&FunctionCall>) {
        let Some((head, field)) = dotted(prefix, suffixes.first().copied()) else {
            return if let Prefix::Name(name) = prefix {
                self.read_name(name)
            };
        };
        let (module, member) = (head.token().to_string(), field.token().to_string());
        let both = range_of(head).start..range_of(field).end;
        if module == "redis" {
            self.read_command(both, &member, field, suffixes.get(1).copied());
        } else if module == "keys" && member.starts_with("ranking") && suffixes.len() > 2 {
            self.refuse(field, NAME_THE_RANKING);
        } else if self.modules.contains(&module) {
            self.read_member(both, (&module, &member), field, call);
        } else {
            self.read_name(head);
            if RANKINGS.contains(&&module[..]) {
                let piece = match &member[..] {
                    "name" | "scope" => format!("Label({member:?})"),
                    part => self.with_place(field, format!("PartOfRanking(Part::{})", part.to_uppercase())),
                };
                self.mark(range_of(field), piece, Vec::new());
            }
        }
    }

    fn read_command(&mut self, range: Range<usize>, function: &str, field: &TokenReference, next: Option<&Suffix>) {
        let words = next.map(words).filter(|words| words[0] == "(").unwrap_or_default();
        match (function, words.get(1)) {
            ("sha1hex", Some(_)) => {}
            // The change log sends the commands that it is given.
            ("call", Some(_)) if self.path.ends_with("change_log.lua") => {}
            ("call", Some(first)) => {
                self.mark(range, "Command", Vec::new());
                let command = is_text_or_table(first).then(|| first.trim_matches(['"', '\'']).to_owned());
                self.uses.commands.extend(command.map(|command| (command, self.line_of(field))));
            }
            _ => self.refuse(field, "write each command as redis.call(…), so that the change log can note it"),
        }
    }

    fn read_member(
        &mut self,
        both: Range<usize>,
        (module, member): (&str, &str),
        field: &TokenReference,
        call: Option<&FunctionCall>,
    ) {
        let (whole, arguments) = (call.map_or(0..0, range_of), call.and_then(arguments_of));
        let ranges = || arguments.iter().flatten().map(|argument| range_of(*argument)).collect::<Vec<_>>();
        let (name, line) = (format!("{module}.{member}"), self.line_of(field));
        let only: Vec<String> = if let Some([only]) = arguments.as_deref() { words(*only) } else { Vec::new() };
        let is_in_frame = self.path.ends_with("frame.lua");
        let (range, piece, within) = match (module, member, &only[..]) {
            // `visit_expression` has marked it.
            ("kind", ..) if self.marks.iter().any(|mark| mark.range == both) => return,
            ("args", ..) => (both, format!("Argument({member:?})"), Vec::new()),
            ("keys", "ranking", [one]) if one == "1" => (whole, "FirstRanking".into(), Vec::new()),
            ("keys", "ranking", _) => (both, "NthRanking".into(), Vec::new()),
            ("keys", "ranking_named", _) => (both, "NamedRanking".into(), Vec::new()),
            ("keys", "contents", [_]) => (whole, "Contents(@)".into(), ranges()),
            ("keys", "all_expire", [_]) => (whole, "AllExpire(@)".into(), ranges()),
            ("keys", ..) if member.starts_with(char::is_uppercase) => {
                (both, self.with_place(field, format!("PartNames({member})")), Vec::new())
            }
            ("keys", ..) if CHOSEN_BY_WRAPPERS.contains(&member) => {
                (both, format!("ChosenKey({member:?})"), Vec::new())
            }
            ("keys", ..) => (both, self.with_place(field, format!("Key(Part::{})", member.to_uppercase())), Vec::new()),
            ("linker", "on_demand", [module, _, _]) if self.modules.contains(module) => {
                (whole, format!("OnDemand({:?})", only.concat()), Vec::new())
            }
            ("linker", "body", _) if is_in_frame => (whole, "Body".into(), Vec::new()),
            ("linker", "guard", _) if is_in_frame => {
                // The names of the guard's further results go before the equals sign.
                (self.text[..whole.start].rfind(" =").unwrap_or(whole.start)..whole.end, "Guard(@)".into(), ranges())
            }
            ("kind" | "linker", ..) => {
                return self.refuse(field, &format!("{name} cannot stand here; see script/mod.rs"));
            }
            _ => {
                self.uses.members.push((name.clone(), line));
                match &arguments {
                    Some(all) if all.iter().all(|argument| is_plain(argument)) => {
                        let (holes, is_statement) =
                            (vec!["@"; all.len()].join(", "), whole.start == self.call_statement_at);
                        (
                            whole,
                            format!("Call {{ member: {name:?}, arguments: &[{holes}], is_statement: {is_statement} }}"),
                            ranges(),
                        )
                    }
                    _ => (both, format!("Use({name:?})"), Vec::new()),
                }
            }
        };
        self.mark(range, piece, within);
    }
}

impl Visitor for Marks<'_> {
    fn visit_stmt(&mut self, statement: &Stmt) {
        let range = range_of(statement);
        match statement {
            // After a statement that is left out, it would continue the one before.
            _ if self.text[range.clone()].starts_with('(') => {
                self.refuse(statement, "a statement cannot start with a bracket")
            }
            Stmt::FunctionCall(call) => {
                self.call_statement_at = range.start;
                if is_lone_call(call) {
                    self.mark(range.clone(), "LoneCall { returns: false, call: @ }", vec![range]);
                }
            }
            Stmt::FunctionDeclaration(_) => {
                self.refuse(statement, "write `local function`, or put it at the top of a module")
            }
            _ => {}
        }
    }

    fn visit_last_stmt(&mut self, last: &LastStmt) {
        if let LastStmt::Return(statement) = last
            && let [Expression::FunctionCall(call)] = statement.returns().iter().collect::<Vec<_>>()[..]
            && is_lone_call(call)
        {
            self.mark(range_of(last), "LoneCall { returns: true, call: @ }", vec![range_of(call)]);
        }
    }

    fn visit_if(&mut self, node: &If) {
        let further =
            node.else_if().into_iter().flatten().map(|one| (one.else_if_token(), one.condition(), one.then_token()));
        let heads: Vec<_> =
            [(node.if_token(), node.condition(), node.then_token())].into_iter().chain(further).collect();
        let keywords = heads.iter().skip(1).map(|head| head.0).chain(node.else_token()).chain([node.end_token()]);
        let (mut branches, mut within) = (Vec::new(), Vec::new());
        for ((_, condition, then), next) in heads.iter().zip(keywords) {
            branches.push("Branch { condition: @, body: @ }");
            within.extend([range_of(*condition), range_of(*then).end..range_of(next).start]);
        }
        if let Some(otherwise) = node.else_token() {
            branches.push("Branch { condition: &[], body: @ }");
            within.push(range_of(otherwise).end..range_of(node.end_token()).start);
        }
        self.mark(range_of(node), format!("If(&[{}])", branches.join(", ")), within);
    }

    fn visit_expression(&mut self, expression: &Expression) {
        if let Some(test) = test_of(expression).filter(|_| self.modules.iter().any(|module| module == "kind")) {
            let range = range_of(expression);
            self.mark(range.clone(), format!("Decidable({}, @)", self.with_place(expression, test)), vec![range]);
        }
    }

    fn visit_function_call(&mut self, call: &FunctionCall) {
        self.read_path(call.prefix(), call.suffixes().collect(), Some(call));
    }

    fn visit_var(&mut self, var: &Var) {
        match var {
            Var::Name(name) => self.read_name(name),
            Var::Expression(path) => self.read_path(path.prefix(), path.suffixes().collect(), None),
            _ => self.refuse(var, "the linker does not know this"),
        }
    }

    fn visit_assignment(&mut self, assignment: &Assignment) {
        for target in assignment.variables() {
            if let [module, _, _] = &words(target)[..]
                && self.modules.contains(module)
            {
                self.uses.assigned.push((words(target).concat(), self.line_of(target)));
            }
        }
    }

    fn visit_local_assignment(&mut self, local: &LocalAssignment) {
        local.names().iter().for_each(|name| self.declare(name));
        for (name, value) in local.names().iter().zip(local.expressions()) {
            let is_a_ranking = words(value).concat().starts_with("keys.ranking");
            if is_a_ranking && !RANKINGS.contains(&&name.token().to_string()[..]) {
                self.refuse(name, NAME_THE_RANKING);
            }
        }
    }

    fn visit_local_function(&mut self, function: &LocalFunction) {
        self.declare(function.name());
    }

    fn visit_parameter(&mut self, parameter: &Parameter) {
        if let Parameter::Name(name) = parameter {
            self.declare(name);
        }
    }

    fn visit_generic_for(&mut self, node: &GenericFor) {
        node.names().iter().for_each(|name| self.declare(name));
    }

    fn visit_numeric_for(&mut self, node: &NumericFor) {
        self.declare(node.index_variable());
    }
}
