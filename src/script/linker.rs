//! Composes a script for one kind of board.

use super::kind::{Flag, ScriptKind};
use super::library::{FRAME, MEMBERS};
use super::pieces::{Branch, Meaning, Member, Piece, Pieces, Source, WriteBody, lone_call, possible};
use crate::store::schema::{Part, Worth};

pub struct Composed {
    pub text: String,
    /// KEYS has these, and then `parts` for each ranking.
    pub keys: Vec<ScriptKey>,
    pub parts: Vec<&'static Part>,
    /// ARGV[1] has these in MessagePack, which Redis unpacks faster than it takes separate arguments.
    pub args: Vec<&'static str>,
}

#[derive(Debug, PartialEq)]
pub struct ScriptKey {
    pub name: &'static str,
    /// `None` for one that the wrapper chooses.
    pub part: Option<&'static Part>,
}

pub fn compose(source: &'static Source, kind: ScriptKind) -> Composed {
    let linker = |needs| Linker { kind, write: source.write.as_ref(), needs, ..Linker::default() };
    // A ranking's table of keys can be written only once all that the script uses is known.
    let mut first = linker(Needs::default());
    first.script(source.code);
    let mut second = linker(first.needs);
    let text = second.script(source.code);
    Composed { text, keys: second.needs.keys, parts: second.needs.parts, args: second.needs.args }
}

/// What a script asks of its caller.
#[derive(Default)]
struct Needs {
    keys: Vec<ScriptKey>,
    parts: Vec<&'static Part>,
    args: Vec<&'static str>,
    /// Which of `ranking.name` and `ranking.scope` it uses.
    labels: Vec<&'static str>,
    has_nth_ranking: bool,
    has_named_ranking: bool,
}

#[derive(Default)]
struct Linker {
    kind: ScriptKind,
    write: Option<&'static WriteBody>,
    needs: Needs,
    /// Each member that is linked, with its definition. A function comes after those that it uses.
    variables: Vec<(&'static str, String)>,
    functions: Vec<(&'static str, String)>,
}

impl Linker {
    fn script(&mut self, code: Pieces) -> String {
        let body = self.link(code, &[]) + &self.link(self.write.map_or(&[], |_| FRAME.code), &[]);
        let definitions = self.variables.iter().chain(&self.functions).map(|(_, definition)| definition.clone());
        let all: Vec<String> = self.prelude().into_iter().chain(definitions).chain([body]).collect();
        let lines = all.iter().flat_map(|text| text.lines()).map(str::trim_end).filter(|line| !line.is_empty());
        lines.flat_map(|line| [line, "\n"]).collect()
    }

    /// `given` is what stands for the parameters of the function that the code is in.
    fn link(&mut self, code: Pieces, given: &[String]) -> String {
        code.iter().map(|piece| self.piece(piece, given)).collect()
    }

    fn piece(&mut self, piece: &'static Piece, given: &[String]) -> String {
        match piece {
            Piece::Text(text) => (*text).into(),
            Piece::Decidable(test, code) => {
                test.decide(self.kind).map_or_else(|| self.link(code, given), |holds| holds.to_string())
            }
            Piece::If(branches) => self.branches(branches, given),
            Piece::Use(name) => self.member(name),
            Piece::Call { member, arguments, is_statement } => {
                let arguments = arguments.iter().map(|argument| self.link(argument, given)).collect();
                self.call(member, arguments, *is_statement)
            }
            Piece::LoneCall { returns, call } => {
                [if *returns { "return " } else { "" }, &self.link(call, given)].concat()
            }
            Piece::Parameter(place) => given[*place].clone(),
            Piece::OnDemand(name) => {
                // Variables stay at the top, since the whole script shares them.
                let (defined, local) = (self.functions.len(), self.member(name));
                let made: Vec<_> = self.functions.drain(defined..).map(|(_, definition)| definition).collect();
                format!("(function()\n{}\nreturn {local}\nend)()", made.join("\n"))
            }
            Piece::Command => self.command(),
            Piece::Argument(name) => {
                place_in(&mut self.needs.args, name);
                format!("args_{name}")
            }
            Piece::Key(part) => self.key(part.name, Some(part)),
            Piece::ChosenKey(name) => self.key(name, None),
            Piece::PartOfRanking(part) => {
                self.use_parts(|other| other == *part);
                part.name.into()
            }
            Piece::Label(label) => {
                // It is read off these two keys.
                self.key(Part::STATE.name, Some(Part::STATE));
                place_in(&mut self.needs.parts, Part::HIDDEN);
                place_in(&mut self.needs.labels, label);
                (*label).into()
            }
            Piece::FirstRanking => self.ranking_table(""),
            Piece::NthRanking => {
                self.needs.has_nth_ranking = true;
                "keys_ranking".into()
            }
            Piece::NamedRanking => {
                self.needs.has_named_ranking = true;
                place_in(&mut self.needs.args, "stem");
                "keys_named".into()
            }
            Piece::PartNames(is_wanted) => {
                format!("{{ {} }}", self.list_parts(is_wanted, ", ", |name| format!("{name:?}")))
            }
            // These two are spelled out, since a loop over the parts would cost every write.
            Piece::Contents(ranking) => {
                let ranking = self.link(ranking, given);
                self.list_parts(|part| part.worth != Worth::Bookkeeping, ", ", |name| format!("{ranking}.{name}"))
            }
            Piece::AllExpire(ranking) => {
                let (ranking, kind) = (self.link(ranking, given), self.kind);
                let check = |name: &str| format!(" and redis.call(\"PTTL\", {ranking}.{name}) ~= -1");
                format!("(true{})", self.list_parts(|part| (part.may_come_late)(kind), "", check))
            }
            Piece::Guard(usual) => {
                let WriteBody { results, guard, .. } = self.write.expect("only a write has the frame");
                let names: String = results.iter().flat_map(|name| [", ", name]).collect();
                format!("{names} = {}", self.link(guard.unwrap_or(usual), &[]))
            }
            Piece::Body => self.link(self.write.expect("only a write has the frame").body, &[]) + "\n",
        }
    }

    fn branches(&mut self, branches: &'static [Branch], given: &[String]) -> String {
        let mut text = String::new();
        for (branch, is_sure) in possible(branches, self.kind) {
            text += &match (text.is_empty(), is_sure) {
                (true, true) => "do".into(),
                (false, true) => "else".into(),
                (true, false) => format!("if {} then", self.link(branch.condition, given)),
                (false, false) => format!("elseif {} then", self.link(branch.condition, given)),
            };
            text += &self.link(branch.body, given);
        }
        if text.is_empty() { text } else { text + "end" }
    }

    fn meaning(&self, name: &str) -> &'static Meaning {
        let is_packed = self.kind.has(Flag::Packed);
        let is_meant = |member: &&Member| member.name == name && member.is_packed.is_none_or(|own| own == is_packed);
        &MEMBERS.iter().find(is_meant).expect("the build has found every member").meaning
    }

    /// Redis takes about a third of a command's time to make and call a function, on every run of a script.
    fn call(&mut self, name: &'static str, arguments: Vec<String>, is_statement: bool) -> String {
        if let Meaning::Function { parameters, body } = self.meaning(name)
            && parameters.len() == arguments.len()
            && let Some((_, call)) = lone_call(body, self.kind).filter(|(returns, _)| *returns || is_statement)
        {
            let as_value =
                |text: String| if ["nil", "false", "true"].contains(&&text[..]) { format!("({text})") } else { text };
            return self.link(call, &arguments.into_iter().map(as_value).collect::<Vec<_>>());
        }
        format!("{}({})", self.member(name), arguments.join(", "))
    }

    fn member(&mut self, name: &'static str) -> String {
        let local = name.replace('.', "_");
        match self.meaning(name) {
            Meaning::Constant(value) => return format!("({})", self.link(value, &[])),
            _ if self.variables.iter().chain(&self.functions).any(|(linked, _)| *linked == name) => {}
            Meaning::Variable(value) => {
                let definition = format!("local {local} = {}", self.link(value, &[]));
                self.variables.push((name, definition));
            }
            Meaning::Function { parameters, body } => {
                let body = self.link(body, &parameters.iter().map(|&name| name.into()).collect::<Vec<_>>());
                self.functions.push((name, format!("local function {local}({}){body}end", parameters.join(", "))));
            }
        }
        local
    }

    fn command(&mut self) -> String {
        if self.write.is_some() && self.kind.has(Flag::LogsChanges) {
            self.member("change_log.call")
        } else {
            "redis.call".into()
        }
    }

    fn key(&mut self, name: &'static str, part: Option<&'static Part>) -> String {
        format!("KEYS[{}]", place_in(&mut self.needs.keys, ScriptKey { name, part }) + 1)
    }

    /// Those of a ranking's parts that this kind has.
    fn use_parts(&mut self, is_wanted: impl Fn(&Part) -> bool) -> Vec<&'static Part> {
        let parts: Vec<_> = Part::of_kind(self.kind).filter(|part| part.is_of_ranking() && is_wanted(part)).collect();
        for part in &parts {
            place_in(&mut self.needs.parts, part);
        }
        parts
    }

    fn list_parts(
        &mut self,
        is_wanted: impl Fn(&Part) -> bool,
        separator: &str,
        show: impl Fn(&str) -> String,
    ) -> String {
        self.use_parts(is_wanted).iter().map(|part| show(part.name)).collect::<Vec<_>>().join(separator)
    }

    fn prelude(&self) -> Vec<String> {
        let (needs, mut lines) = (&self.needs, Vec::new());
        if !needs.args.is_empty() {
            lines.push(format!("local args_{} = cmsgpack.unpack(ARGV[1])", needs.args.join(", args_")));
        }
        if needs.has_named_ranking {
            let key = |part: &&Part| format!("{0} = args_stem .. \"{0}:\" .. name", part.name);
            let keys: Vec<String> = needs.parts.iter().map(key).chain(self.labels("name")).collect();
            lines.push(format!("local function keys_named(name) return {{ {} }} end", keys.join(", ")));
        }
        if needs.has_nth_ranking {
            let table = self.ranking_table(&format!(" + (nth - 1) * {}", needs.parts.len()));
            lines.push(format!("local function keys_ranking(nth) return {table} end"));
        }
        lines
    }

    fn ranking_table(&self, offset: &str) -> String {
        let Needs { keys: own, parts, .. } = &self.needs;
        let key = |(part, place): (&&Part, usize)| format!("{} = KEYS[{place}{offset}]", part.name);
        let mut keys: Vec<String> = parts.iter().zip(own.len() + 1..).map(key).collect();
        let hidden = parts.iter().position(|&part| part == Part::HIDDEN);
        if let Some((hidden, state)) = hidden.zip(own.iter().position(|key| key.part == Some(Part::STATE))) {
            let (hidden, state, start) = (own.len() + hidden + 1, state + 1, "hidden:".len() - "state".len() + 1);
            keys.extend(self.labels(&format!("KEYS[{hidden}{offset}]:sub(#KEYS[{state}] + {start})")));
        }
        format!("{{ {} }}", keys.join(", "))
    }

    /// `name` is the Lua for the ranking's name.
    fn labels(&self, name: &str) -> impl Iterator<Item = String> {
        self.needs.labels.iter().map(move |&label| match label {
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
