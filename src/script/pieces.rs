//! Lua as the build hands it to the linker: text, and the places in it that depend on the kind.

use super::kind::{Question, ScriptKind};
use crate::store::schema::Part;

pub type Pieces = &'static [Piece];

pub enum Piece {
    Text(&'static str),
    /// An expression that some kinds decide, and its code for the others.
    Decidable(Test, Pieces),
    If(&'static [Branch]),
    /// `module.member`
    Use(&'static str),
    /// A call of a member whose arguments are plain names, so that its body may stand in for it.
    Call {
        member: &'static str,
        arguments: &'static [Pieces],
        is_statement: bool,
    },
    /// A statement that is one call, with no other in it.
    LoneCall {
        returns: bool,
        call: Pieces,
    },
    Parameter(usize),
    OnDemand(&'static str),
    /// `redis.call`
    Command,
    Argument(&'static str),
    Key(&'static Part),
    ChosenKey(&'static str),
    /// What follows `ranking.`
    PartOfRanking(&'static Part),
    Label(&'static str),
    FirstRanking,
    NthRanking,
    NamedRanking,
    PartNames(fn(&Part) -> bool),
    /// Each with the name of a ranking.
    Contents(Pieces),
    AllExpire(Pieces),
    /// The frame's places for a write's guard, with the usual one, and for its body.
    Guard(Pieces),
    Body,
}

pub struct Branch {
    /// Empty for `else`.
    pub condition: Pieces,
    pub body: Pieces,
}

pub enum Test {
    Kind(&'static dyn Question),
    Not(&'static Test),
    And(&'static Test, &'static Test),
    Or(&'static Test, &'static Test),
    AtRunTime,
}

pub struct Member {
    pub name: &'static str,
    /// If it is for one layout only.
    pub is_packed: Option<bool>,
    pub meaning: Meaning,
}

pub enum Meaning {
    Function { parameters: &'static [&'static str], body: Pieces },
    Variable(Pieces),
    Constant(Pieces),
}

/// A script as it is written.
pub struct Source {
    /// For a write, what comes before its declaration.
    pub code: Pieces,
    pub write: Option<WriteBody>,
}

pub struct WriteBody {
    /// The names for the guard's further results.
    pub results: &'static [&'static str],
    pub guard: Option<Pieces>,
    pub body: Pieces,
}

impl Test {
    pub fn decide(&self, kind: ScriptKind) -> Option<bool> {
        match self {
            Test::Kind(question) => Some(question.holds_for(kind)),
            Test::Not(test) => test.decide(kind).map(|holds| !holds),
            Test::And(left, right) => Some(left.decide(kind)? && right.decide(kind)?),
            Test::Or(left, right) => Some(left.decide(kind)? || right.decide(kind)?),
            Test::AtRunTime => None,
        }
    }
}

/// The branches that this kind may take. The last is marked if it is sure to be taken when no other is.
pub fn possible(branches: &'static [Branch], kind: ScriptKind) -> Vec<(&'static Branch, bool)> {
    let mut possible = Vec::new();
    for branch in branches {
        match branch.condition {
            [Piece::Decidable(test, _)] if test.decide(kind) == Some(false) => {}
            [Piece::Decidable(test, _)] if test.decide(kind).is_none() => possible.push((branch, false)),
            [] | [Piece::Decidable(..)] => {
                possible.push((branch, true));
                break;
            }
            _ => possible.push((branch, false)),
        }
    }
    possible
}

/// If the body comes to one call for this kind, whether it returns that, and the call.
pub fn lone_call(body: Pieces, kind: ScriptKind) -> Option<(bool, Pieces)> {
    let mut left = body.iter().filter(|piece| match piece {
        Piece::Text(text) => !text.trim().is_empty(),
        Piece::If(branches) => !possible(branches, kind).is_empty(),
        _ => true,
    });
    match (left.next()?, left.next()) {
        (Piece::LoneCall { returns, call }, None) => Some((*returns, call)),
        (Piece::If(branches), None) => match possible(branches, kind)[..] {
            [(branch, true)] => lone_call(branch.body, kind),
            _ => None,
        },
        _ => None,
    }
}
