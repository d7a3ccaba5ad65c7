//! Many calls as one.

use crate::api::check;
use crate::api::method::{Call, Queueing};
use crate::api::request::{Action, Request};
use crate::api::value::Value;
use crate::error::{Error, Result, unknown};
use crate::limits;

/// How many entries the reads of one batch may ask for together.
const MOST_ENTRIES: usize = 1_000_000;

/// A call with wrong arguments fails by itself. Only a list that cannot be read as calls refuses the batch.
pub fn batch(call: &Call) -> Result<Action> {
    let methods = || call.methods.iter().filter(|method| method.queueing == Queueing::QueueAndBatch);
    let (mut given, mut wanted) = (0, 0);
    let read_call = |at: usize, words: Value| {
        let what = format!("call {at}");
        let words = check::table(&what, words)?;
        let name = check::text(&format!("the method of {what}"), words.item(1)?, 64)?;
        let method = methods().find(|method| method.name.as_bytes() == name);
        let method =
            method.ok_or_else(|| unknown("batch method", &name, methods().map(|method| method.name)).at(what))?;
        let arguments = [words.item(2)?, words.item(3)?, words.item(4)?, words.item(5)?, words.item(6)?];
        // Counted before they are read, since a list that is refused at its last row has cost as much.
        given += arguments[1].as_table().map_or(0, |list| list.length()).max(1);
        if given > limits::ROWS {
            return Err(too_large());
        }
        let request = method.request(&Call { arguments, ..*call });
        wanted += request.as_ref().ok().and_then(Request::read_cost).map_or(0, |cost| cost.listed);
        if wanted > MOST_ENTRIES { Err(too_large()) } else { Ok(request) }
    };
    check::list("calls", call.arguments[0], read_call).map(Action::Batch)
}

fn too_large() -> Error {
    let limit = limits::ROWS;
    Error::invalid(format!(
        "the batch is past the limit of {limit} calls, rows and ids, or asks for over {MOST_ENTRIES} entries"
    ))
}
