//! What `carry.lua` needs of a write's wrapper.

use crate::board::definition::Layout;
use crate::board::field::Kind;
use crate::error::Result;
use crate::features::ratings::rating_rules::Fraction;
use crate::script::call::ScriptCall;
use crate::script::packer::Packer;
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::program;
use crate::store::rankings::ranking::Ranking;
use crate::store::schema::Part;

pub fn with_previous_keys(ctx: &Context, call: ScriptCall, ranking: &Ranking, shard: usize) -> Result<ScriptCall> {
    let Some(previous) = ranking.before(ctx)? else { return Ok(call) };
    Ok(call
        .with_key("previous_ranked", previous.key(shard, Part::ranked_by_id(ranking.board.kind)))
        .with_key("previous_hidden", previous.key(shard, Part::HIDDEN))
        .with_key("previous_unqualified", previous.key(shard, Part::UNQUALIFIED)))
}

/// A step for each field, as `carried_packed.lua` and `carried_wide.lua` read them.
pub fn pack_steps(board: &Board, out: &mut Packer) {
    let (codec, fields, mut bytes) = (&board.codec, &board.definition.fields, Vec::new());
    for (index, field) in fields.iter().enumerate() {
        let (start, Fraction { numerator, denominator }) =
            (field.sum.start(), field.sum.carry.unwrap_or(Fraction::ZERO));
        bytes.extend(codec.cell(index, start));
        bytes.extend([numerator, denominator].map(u32::to_be_bytes).as_flattened());
        bytes.push(codec.is_inverted(index).into());
        match codec.layout {
            Layout::Packed => bytes.extend(program::unit(fields, index).to_be_bytes()),
            Layout::Wide => {
                bytes.extend(start.as_f64().to_be_bytes().into_iter().chain([u8::from(field.kind != Kind::Number)]))
            }
        }
    }
    out.text(bytes);
}
