//! Checks a write against the definition, and turns it into a row for the write script.

use super::change::{Change, Conditions, Expected, Update, Write};
use super::write_row::{RowAction, RowConditions, WriteRow};
use crate::board::definition::Definition;
use crate::board::field::{Field, Given, Operator, Order, Values};
use crate::board::selector::Subject;
use crate::board::values::{by_index, may_be_left_out, missing};
use crate::error::{Code, Error, Result, quote};
use crate::features::events::opening_rules::Bounds;
use crate::features::leagues::league_rules::League;
use crate::features::teams::team_rules;
use crate::limits::FIELDS;
use crate::store::board::Board;
use crate::store::program::{self, FieldOperator, FieldStep, Program};
use crate::store::rankings::request_ids::request_member;

/// For each field what the write does to it, or `None` if it stays as it is.
type Operators = [Option<FieldOperator>; FIELDS];

pub fn row<'a>(board: &Board, write: &'a Write) -> Result<WriteRow<'a>> {
    let mut row = WriteRow {
        player: &write.player,
        action: RowAction::Remove,
        key: None,
        program: None,
        stamp: None,
        request: None,
        data: None,
        loser: None,
        overtaken_among: None,
        seating: None,
        conditions: RowConditions::default(),
    };
    let request = |id: &Option<Vec<u8>>| {
        id.as_ref().map(|id| request_member(&board.definition, &write.player, &write.ranking.scope, id))
    };
    if board.definition.format.teams().is_some() {
        team_rules::check_scope(&write.ranking.scope)?;
    }
    if matches!(&write.ranking.subject, Subject::GroupOf(other) if **other != *write.player) {
        return Err(Error::invalid("a write goes to its own player's group; leave player out of the board"));
    }
    match &write.change {
        Change::Remove { version } => row.conditions.version = checked_version(board, *version)?,
        Change::Update(update) => {
            plan_update(board, update, &mut row)?;
            let mark = update.conditions.as_ref().and_then(|conditions| conditions.mark.clone());
            row.request = mark.or_else(|| request(&update.request_id));
        }
        _ if board.definition.format.has_scores() => {
            let name = quote(&board.name);
            return Err(Code::Unsupported.error(format!("board {name} is not a ladder; create it with ladder = true")));
        }
        Change::Join { data } => (row.action, row.data) = (RowAction::Join, data.as_deref()),
        Change::Swap { loser, request_id } => {
            (row.action, row.loser, row.request) = (RowAction::Swap, Some(loser), request(request_id));
        }
    }
    Ok(row)
}

fn plan_update<'a>(board: &Board, update: &'a Update, row: &mut WriteRow<'a>) -> Result<()> {
    let definition = &board.definition;
    definition.check_has_scores("take a score; use join_ladder and swap_places")?;
    let given = by_index(definition, &update.values)?;
    let operators = operators(definition, update, &given)?;
    let mut values: Values = definition.fields.iter().map(|field| field.sum.start()).collect();
    let suits_a_newcomer =
        update.values.len() == given.len() || check_left_out(definition, update, &given, &operators)?;
    for (index, field) in definition.fields.iter().enumerate() {
        let Some(given) = given[index] else { continue };
        if operators[index] == Some(FieldOperator::Add) {
            values[index] = field.accept_amount(given)?;
        } else {
            values[index] = field.accept(given)?;
        }
    }
    if !update.is_copy {
        for (index, field) in definition.fields.iter().enumerate() {
            field.check_demands(given[index].map(|_| values[index]))?;
            if operators[index] != Some(FieldOperator::Add) {
                field.check_within_bounds(values[index])?;
            }
        }
    }
    if definition.format.teams().is_some() {
        team_rules::check_points(&definition.fields[0], values[0], operators[0] == Some(FieldOperator::Add))?;
    }
    if operators[..given.len()].iter().any(|&operator| operator != Some(FieldOperator::Set)) {
        let step = |index: usize| Some(FieldStep::new(&definition.fields, index, operators[index]?, values[index]));
        row.program = Some(Program((0..values.len()).filter_map(step).collect()));
    }
    row.action = if update.with_rank { RowAction::WriteAndRank } else { RowAction::Write };
    row.key = suits_a_newcomer.then(|| newcomers_key(board, &operators, values)).flatten();
    let ranked_places = definition.max_entries.unwrap_or(u64::MAX);
    row.overtaken_among = update
        .overtaken
        .filter(|_| !board.is_sharded() || definition.format.seats_players())
        .map(|n| ranked_places.min(n.into()));
    if update.bracket.is_some() {
        board.league().map_err(|error| error.at("bracket"))?;
    }
    row.conditions.max_attempts =
        definition.max_attempts.as_ref().filter(|_| !update.is_copy).map(|attempts| attempts.most);
    if let Some(conditions) = &update.conditions {
        plan_conditions(board, conditions, &mut row.conditions)?;
        row.conditions.is_version_copied = update.is_copy;
    }
    row.stamp = update.stamp;
    row.data = update.data.as_deref();
    Ok(())
}

/// `None` if a first sum does not fit. A later one may, so that is no reason to refuse the write yet.
fn newcomers_key(board: &Board, operators: &Operators, mut values: Values) -> Option<Vec<u8>> {
    let definition = &board.definition;
    for (index, field) in
        definition.fields.iter().enumerate().filter(|(index, _)| operators[*index] == Some(FieldOperator::Add))
    {
        let Ok(sum) = field.add(field.sum.start(), values[index]) else { return definition.carries().then(Vec::new) };
        values[index] = sum;
    }
    Some(board.codec.encode(&values))
}

fn plan_conditions(board: &Board, wanted: &Conditions, planned: &mut RowConditions) -> Result<()> {
    planned.version = checked_version(board, wanted.version)?;
    if wanted.max_attempts.is_some() {
        planned.max_attempts.ok_or_else(|| board.lacks("max_attempts", "the option overrides it"))?;
        planned.max_attempts = wanted.max_attempts;
    }
    planned.expect = match &wanted.expect {
        None => None,
        Some(Expected::NoEntry) => Some(Vec::new()),
        Some(Expected::Fields(named)) => {
            let accept = |(name, given): &(_, Given)| {
                let index = board.definition.field_index(AsRef::<[u8]>::as_ref(name))?;
                Ok((index, board.definition.fields[index].accept(*given)?))
            };
            let values: Vec<_> = named.iter().map(accept).collect::<Result<_>>().map_err(|error| error.at("expect"))?;
            Some(program::expectation(board, values.into_iter()))
        }
    };
    Ok(())
}

fn checked_version(board: &Board, version: Option<i64>) -> Result<Option<i64>> {
    if version.is_some() && !board.definition.has_versions {
        return Err(board.lacks("versions = true", "a write cannot have a version without it"));
    }
    Ok(version)
}

/// For a board with `versions`, on which a write without one would win however late it came.
pub fn check_has_version(board: &Board, row: &WriteRow) -> Result<()> {
    if row.action == RowAction::Remove || row.conditions.version.is_some() {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "board {} has versions, so each write needs the option version; to set an entry without one, use correct_entry",
        quote(&board.name)
    )))
}

/// Where a write would seat its player in this period of a league.
pub fn seating<'a>(league: &League, bounds: Bounds, write: &'a Write) -> Option<(&'a [u8], u64)> {
    let Change::Update(update) = &write.change else { return None };
    let (starts_at, ends_at) = bounds.starts_at.zip(bounds.ends_at)?;
    let is_last_quarter = 4 * (ends_at - write.ranking.called_at_s) <= ends_at - starts_at;
    Some((
        update.bracket.as_deref().unwrap_or_default(),
        league.size + if is_last_quarter { league.overflow } else { 0 },
    ))
}

/// Refuses a write that would store a 0 which nobody meant. False if only a player's first write would.
fn check_left_out(
    definition: &Definition,
    update: &Update,
    given: &[Option<Given>],
    operators: &Operators,
) -> Result<bool> {
    let mut suits_a_newcomer = true;
    for (index, field) in definition.fields.iter().enumerate().filter(|(index, _)| given[*index].is_none()) {
        match operators[index] {
            Some(_) if field.order == Order::Ascending => return Err(missing(field)),
            Some(FieldOperator::Set) if update.values.is_empty() => {
                let name = quote(&field.name);
                return Err(Error::invalid(format!(
                    "fields is empty, so the entry would become 0; is a value nil? If you mean 0, write {{ [{name}] = 0 }}"
                )));
            }
            Some(_) => {}
            None => suits_a_newcomer &= may_be_left_out(definition, field, update.operator),
        }
    }
    Ok(suits_a_newcomer)
}

/// Why a write cannot be a player's first.
pub fn refusal_for_newcomer(definition: &Definition, update: &Update) -> Option<Error> {
    let refusal = |(field, given): (&Field, Option<Given>)| match given {
        Some(given) if update.operator.or(field.operator).unwrap_or(definition.operator) == Operator::Add => {
            field.add(field.sum.start(), given.number()).err()
        }
        Some(given) => field.accept(given).err(),
        None => (!may_be_left_out(definition, field, update.operator)).then(|| missing(field)),
    };
    definition.fields.iter().zip(by_index(definition, &update.values).ok()?).find_map(refusal)
}

fn operators(definition: &Definition, update: &Update, given: &[Option<Given>]) -> Result<Operators> {
    let operator = update.operator.unwrap_or(definition.operator);
    // A call's operator overrides the fields' own as well.
    let own = |index: usize| definition.fields[index].operator.filter(|_| update.operator.is_none());
    let per_field = (0..given.len()).any(|index| own(index).is_some());
    let competes = !per_field || (0..given.len()).any(|index| own(index).is_none() && given[index].is_some());
    if update.operator.is_some() {
        definition.check_operator(operator)?;
    }
    if update.operator == Some(Operator::Best) && definition.carries() {
        return Err(Code::Unsupported.error("a board with carry takes no \"best\"; use \"add\" or \"set\""));
    }
    let step = |index: usize| match (own(index), operator, given[index]) {
        (None, Operator::Best, _) if competes => Some(FieldOperator::BestTogether),
        (None, Operator::Set, _) if !per_field => Some(FieldOperator::Set),
        (_, _, None) => None,
        (Some(Operator::Best), ..) => Some(FieldOperator::Best),
        (Some(Operator::Add), ..) | (None, Operator::Add, _) => Some(FieldOperator::Add),
        _ => Some(FieldOperator::Set),
    };
    let mut operators = [None; FIELDS];
    for (index, operator) in operators[..given.len()].iter_mut().enumerate() {
        *operator = step(index);
    }
    Ok(operators)
}
