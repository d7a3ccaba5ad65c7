//! One ranking to a CSV file and back.

use std::sync::Arc;

use encoding_rs::Encoding;

use crate::admin::csv::export::export;
use crate::admin::csv::import::{Import, import};
use crate::admin::csv::reader::Dialect;
use crate::api::check::{self, optional};
use crate::api::method::Call;
use crate::api::request::Action;
use crate::api::value::Value;
use crate::error::{Error, Result, quote};
use crate::exec::response::Response;
use crate::limits::ID_BYTES;

pub fn export_csv(call: &Call) -> Result<Action> {
    let [board, path, options, ..] = call.arguments;
    let (ranking, path) = (call.selector_or_sources(board)?, check::path("the path", path)?);
    let reports = check::reports_progress(options)?;
    Ok(Action::other(async move |ctx| export(ctx, &ranking, &path, reports).await.map(Response::count)))
}

pub fn import_csv(call: &Call) -> Result<Action> {
    let [board, path, options, ..] = call.arguments;
    let [operator, import_id, id_column, delimiter, encoding, on_progress] =
        check::options(options, ["operator", "import_id", "id_column", "delimiter", "encoding", "on_progress"])?;
    let (default, id_column) =
        (Dialect::default(), optional(id_column, |name| check::text("id_column", name, ID_BYTES))?);
    let plan = Arc::new(Import {
        to: call.selector(board)?,
        path: check::path("the path", path)?,
        dialect: Dialect {
            delimiter: optional(delimiter, read_delimiter)?.unwrap_or(default.delimiter),
            encoding: optional(encoding, read_encoding)?.unwrap_or(default.encoding),
            id_column: id_column.map_or(default.id_column, |name| String::from_utf8_lossy(&name).into()),
        },
        operator: optional(operator, |operator| check::word("operator", operator))?,
        import_id: optional(import_id, |id| check::id("import_id", id, ID_BYTES))?,
        reports: check::has_function("on_progress", on_progress)?,
    });
    Ok(Action::other(async move |ctx| import(ctx, plan.clone()).await))
}

fn read_delimiter(value: Value) -> Result<u8> {
    match check::string("delimiter", value)? {
        &[byte] if byte == b'\t' || byte == b' ' || byte.is_ascii_punctuation() && byte != b'"' => Ok(byte),
        b"tab" | b"\\t" => Ok(b'\t'),
        other => {
            Err(Error::invalid(format!("delimiter must be one mark such as \";\", or \"tab\", not {}", quote(other))))
        }
    }
}

fn read_encoding(value: Value) -> Result<&'static Encoding> {
    let label = check::string("encoding", value)?;
    Encoding::for_label_no_replacement(label).ok_or_else(|| {
        let examples = "\"utf-8\", \"gbk\", \"big5\", \"shift_jis\", \"windows-1252\" or \"utf-16le\"";
        Error::invalid(format!("unknown encoding {}; use a name such as {examples}", quote(label)))
    })
}
