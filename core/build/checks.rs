//! What no single file shows: whether members exist, whether they reach themselves, and who writes.

use std::collections::BTreeSet;

use super::marks::Uses;
use super::source::{Content, File, Member, Role};

const READS: &str = "EXISTS GET HEXISTS HGET HKEYS HLEN HMGET HRANDFIELD PTTL SCARD TIME TYPE ZCARD ZCOUNT ZLEXCOUNT \
    ZMSCORE ZRANGE ZRANGEBYLEX ZRANGEBYSCORE ZRANK ZREVRANGE ZREVRANGEBYLEX ZSCORE";
/// `change_log.call` notes these.
const NOTED: &str = "HSET HSETNX HINCRBY HDEL ZADD ZREM ZREMRANGEBYLEX UNLINK";
/// They write what a copy does not take over: expiries, `saving`, the root, and whatever has lapsed.
const UNNOTED: &str = "PEXPIRE PERSIST SADD SPOP SET DEL RENAME ZREMRANGEBYRANK";
/// The frame's own local.
const RESERVED: &str = "is_let_through";

fn is_among(list: &str, command: &str) -> bool {
    list.split_whitespace().any(|name| name == command)
}

struct Checker<'a> {
    members: Vec<(&'a File, &'a Member)>,
    refusals: Vec<String>,
}

pub fn across(files: &[File]) -> Vec<String> {
    let members_of = |file| if let Content::Module(members) = &(file as &File).content { &members[..] } else { &[] };
    let members = files.iter().flat_map(|file| members_of(file).iter().map(move |member| (file, member))).collect();
    let mut checker = Checker { members, refusals: Vec::new() };
    for (place, file) in files.iter().enumerate() {
        if let Some(other) = files[..place].iter().find(|other| other.stem == file.stem) {
            checker.refuse(file, 1, format!("{} has the same name", other.path));
        }
        checker.check_locals(file);
        members_of(file).iter().for_each(|member| checker.check_member(file, member));
        if let Content::Script { is_write, uses, .. } = &file.content {
            checker.check_uses(file, uses);
            if !is_write && file.stem != "frame" {
                checker.check_only_reads(file, uses);
            }
        }
    }
    checker.refusals
}

impl<'a> Checker<'a> {
    fn refuse(&mut self, file: &File, line: usize, reason: String) {
        self.refusals.push(format!("{}:{line}: {reason}", file.path));
    }

    fn named(&self, name: &str) -> Vec<(&'a File, &'a Member)> {
        self.members.iter().copied().filter(|(_, member)| member.name == name).collect()
    }

    fn has_role(&self, name: &str, role: Role) -> bool {
        self.named(name).iter().any(|(_, member)| member.role == role)
    }

    fn reached(&self, uses: &Uses) -> Vec<&'a Member> {
        let (mut reached, mut seen, mut left) = (Vec::new(), BTreeSet::new(), uses.members.clone());
        while let Some((name, _)) = left.pop() {
            for (_, member) in if seen.insert(name.clone()) { self.named(&name) } else { Vec::new() } {
                left.extend(member.uses.members.iter().cloned());
                reached.push(member);
            }
        }
        reached
    }

    fn check_locals(&mut self, file: &File) {
        for (name, line) in &file.declared {
            let is_a_member = self.members.iter().any(|(_, member)| member.name.replace('.', "_") == *name);
            if is_a_member || name == RESERVED && file.stem != "frame" {
                self.refuse(
                    file,
                    *line,
                    format!("{name} means something else to the linker; give the local another name"),
                );
            }
        }
    }

    fn check_member(&mut self, file: &File, member: &Member) {
        let (name, line) = (&member.name, member.line);
        self.check_uses(file, &member.uses);
        let is_twin = |(other, twin): &&(&File, &Member)| {
            twin.name.replace('.', "_") == name.replace('.', "_") && other.layout == file.layout
        };
        if self.members.iter().filter(is_twin).count() > 1 {
            self.refuse(file, line, format!("{name} is defined twice"));
        }
        if self.reached(&member.uses).iter().any(|other| other.name == *name) {
            self.refuse(file, line, format!("{name} reaches itself, and the linker cannot order that; use a loop"));
        }
        // A script has its variables first, and then its functions.
        let needs = |role| member.uses.members.iter().any(|(used, _)| self.has_role(used, role));
        if member.role != Role::Function && (needs(Role::Function) || needs(Role::Variable)) {
            self.refuse(file, line, format!("the value of {name} can use no member but a constant"));
        }
        if member.role != Role::Function && !member.uses.commands.is_empty() {
            self.refuse(file, line, format!("the value of {name} is made before the guard, so it can run no command"));
        }
    }

    fn check_uses(&mut self, file: &File, uses: &Uses) {
        for (name, line) in &uses.members {
            let is_in = |layout| self.named(name).iter().any(|(home, _)| home.layout.is_none_or(|own| own == layout));
            if !["packed", "wide"].into_iter().filter(|layout| file.layout.is_none_or(|own| own == *layout)).all(is_in)
            {
                self.refuse(file, *line, format!("there is no {name}, or not for each layout"));
            }
        }
        for (name, line) in &uses.assigned {
            if !self.has_role(name, Role::Variable) {
                self.refuse(file, *line, format!("{name} is no variable of a module, so it cannot be assigned"));
            }
        }
        for (command, line) in &uses.commands {
            if ![READS, NOTED, UNNOTED].iter().any(|list| is_among(list, command)) {
                self.refuse(file, *line, format!("the change log does not know {command}; see core/build/checks.rs"));
            }
        }
    }

    fn check_only_reads(&mut self, file: &File, uses: &Uses) {
        let write_in = |uses: &Uses| uses.commands.iter().find(|(command, _)| !is_among(READS, command)).cloned();
        let through = |(name, line): &(String, usize)| {
            let reached = self.reached(&Uses { members: vec![(name.clone(), *line)], ..Uses::default() });
            reached.iter().find_map(|member| write_in(&member.uses)).map(|(command, _)| (command, *line))
        };
        if let Some((command, line)) = write_in(uses).or_else(|| uses.members.iter().find_map(through)) {
            self.refuse(file, line, format!("this comes to {command}, so the script must declare linker.write(…)"));
        }
    }
}
