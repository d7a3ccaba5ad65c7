//! The steps by which a write combines with a stored entry, as `combine_packed.lua` and `combine_wide.lua` read them.

use smallvec::SmallVec;

use super::board::Board;
use crate::board::definition::Layout;
use crate::board::field::{Field, Kind, Number};
use crate::limits::EXACT;
use crate::script::packer::Packer;

/// `operators.lua` has the same numbers.
#[derive(Clone, Copy, PartialEq)]
pub enum FieldOperator {
    Set = 1,
    Add = 2,
    Best = 3,
    /// The fields with this one win or lose together.
    BestTogether = 4,
}

pub struct FieldStep {
    pub index: usize,
    pub operator: FieldOperator,
    pub value: Number,
    /// Where a sum stops.
    stop: Option<Number>,
}

impl FieldStep {
    pub fn new(fields: &[Field], index: usize, operator: FieldOperator, value: Number) -> FieldStep {
        let stop = fields[index].sum.stop(value).filter(|_| operator == FieldOperator::Add);
        FieldStep { index, operator, value, stop }
    }

    /// As `operators.lua` numbers it.
    fn code(&self, board: &Board) -> u8 {
        const ADD_UP_TO: u8 = 5;
        const ADD_DOWN_TO: u8 = 6;
        match self.stop {
            None => self.operator as u8,
            Some(_) if self.value.compare(Number::ZERO).is_lt() == board.codec.is_inverted(self.index) => ADD_UP_TO,
            Some(_) => ADD_DOWN_TO,
        }
    }
}

/// In the order of the fields. One without a step stays as it is.
pub struct Program(pub Vec<FieldStep>);

type Bytes = SmallVec<[u8; 128]>;

impl Program {
    pub fn adds(&self) -> bool {
        self.0.iter().any(|step| step.operator == FieldOperator::Add)
    }

    pub fn compares(&self) -> bool {
        self.0.iter().any(|step| step.operator != FieldOperator::Add)
    }

    pub fn stops(&self) -> bool {
        self.0.iter().any(|step| step.stop.is_some())
    }

    /// Whether it only adds to a packed board's integers, and changes the score by an amount that a double holds.
    pub fn is_sum(&self, board: &Board) -> bool {
        let has_integer_score = board.codec.layout == Layout::Packed && board.definition.fields[0].kind != Kind::Number;
        has_integer_score
            && !self.compares()
            && !self.stops()
            && !board.definition.carries()
            && self.total(board).abs() <= EXACT.into()
    }

    /// Whether all the fields win or lose as one.
    pub fn is_contest(&self, board: &Board) -> bool {
        self.0.len() == board.definition.fields.len()
            && self.0.iter().all(|step| step.operator == FieldOperator::BestTogether)
            && !board.definition.carries()
    }

    pub fn pack_steps(&self, board: &Board, out: &mut Packer) {
        let (codec, fields, mut bytes) = (&board.codec, &board.definition.fields, Bytes::new());
        for step @ &FieldStep { index, operator, value, stop } in &self.0 {
            bytes.extend_from_slice(&[step.code(board), index as u8 + 1]);
            match (operator, codec.layout) {
                (FieldOperator::Add, Layout::Packed) => put_numbers(&mut bytes, [stored_amount(board, step)]),
                (FieldOperator::Add, Layout::Wide) => bytes.extend_from_slice(&codec.amount(index, value)),
                _ => bytes.extend_from_slice(&codec.cell(index, value)),
            }
            match codec.layout {
                Layout::Packed => put_numbers(&mut bytes, [unit(fields, index)]),
                Layout::Wide => {
                    // `combine_wide.lua` has the same numbers.
                    let holds = if fields[index].rounds { 2 } else { u8::from(fields[index].kind != Kind::Number) };
                    bytes.extend([holds, codec.is_inverted(index).into()])
                }
            }
            match (stop, codec.layout) {
                (Some(stop), Layout::Packed) => {
                    bytes.extend_from_slice(&codec.cell(index, stop));
                    put_numbers(&mut bytes, [limit(&fields[index])]);
                }
                _ => put_numbers(&mut bytes, [min(&fields[index]), limit(&fields[index])]),
            }
            if let (Some(stop), Layout::Wide) = (stop, codec.layout) {
                bytes.extend_from_slice(&codec.cell(index, stop));
            }
        }
        out.text(bytes);
    }

    /// For one that `is_sum`. A bound is rounded only if it lies beyond every score.
    pub fn pack_sum(&self, board: &Board, out: &mut Packer) {
        let (fields, mut bytes) = (&board.definition.fields, Bytes::new());
        let range_taking = |index: usize, amount: f64| {
            [min(&fields[index]), limit(&fields[index])].map(|bound| (bound - amount) * unit(fields, index))
        };
        let first_amount = self.0.first().filter(|step| step.index == 0).map_or(0.0, |step| step.value.as_f64());
        put_numbers(&mut bytes, [self.total(board) as f64]);
        put_numbers(&mut bytes, range_taking(0, first_amount));
        for step in self.0.iter().filter(|step| step.index > 0) {
            bytes.push(step.index as u8 + 1);
            put_numbers(&mut bytes, [unit(fields, step.index - 1)]);
            put_numbers(&mut bytes, range_taking(step.index, stored_amount(board, step)));
        }
        out.text(bytes);
    }

    fn total(&self, board: &Board) -> i128 {
        let worth = |step: &FieldStep| {
            i128::from(stored_amount(board, step) as i64)
                * i128::from(unit(&board.definition.fields, step.index) as i64)
        };
        self.0.iter().map(worth).sum()
    }
}

/// What `combine.matches` takes: the values that some fields must have, each with its place.
pub fn expectation(board: &Board, values: impl Iterator<Item = (usize, Number)>) -> Vec<u8> {
    let (fields, mut bytes) = (&board.definition.fields, Bytes::from_slice(b"="));
    for (index, value) in values {
        bytes.push(index as u8 + 1);
        bytes.extend_from_slice(&board.codec.cell(index, value));
        if board.codec.layout == Layout::Packed {
            put_numbers(&mut bytes, [unit(fields, index), limit(&fields[index])]);
        }
    }
    bytes.into_vec()
}

fn put_numbers<const N: usize>(bytes: &mut Bytes, numbers: [f64; N]) {
    bytes.extend_from_slice(numbers.map(f64::to_be_bytes).as_flattened());
}

/// On a packed board, an inverted field is stored as its maximum minus its value.
fn stored_amount(board: &Board, step: &FieldStep) -> f64 {
    if board.codec.is_inverted(step.index) { -step.value.as_f64() } else { step.value.as_f64() }
}

/// What one unit of the field is worth in a packed score.
pub fn unit(fields: &[Field], index: usize) -> f64 {
    fields[index + 1..].iter().map(limit).product()
}

fn min(field: &Field) -> f64 {
    field.kind.range().0.as_f64()
}

/// The least value that is too large for the field.
fn limit(field: &Field) -> f64 {
    field.kind.integer_range().map_or(f64::INFINITY, |(_, max)| (max as u64 + 1) as f64)
}
