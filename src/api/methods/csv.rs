//! One ranking to a CSV file and back.

use std::sync::Arc;

use encoding_rs::Encoding;

use crate::admin::csv::columns::{MOST_COLUMNS, Naming};
use crate::admin::csv::export::{Export, export};
use crate::admin::csv::header::Dialect;
use crate::admin::csv::import::{Import, import};
use crate::api::check::{self, optional};
use crate::api::method::Call;
use crate::api::request::Action;
use crate::api::value::Value;
use crate::board::selector::{Selector, Subject};
use crate::error::{Error, Result, quote};
use crate::exec::response::Response;
use crate::limits::ID_BYTES;

pub fn export_csv(call: &Call) -> Result<Action> {
    let [board, path, options, ..] = call.arguments;
    let [scopes, on_progress] = check::options(options, ["scopes", "on_progress"])?;
    let from = call.selector_or_sources(board)?;
    let plan = Export {
        has_scopes: read_scopes(scopes, &from)?.unwrap_or(false),
        from,
        path: check::path("the path", path)?,
        reports: check::has_function("on_progress", on_progress)?,
    };
    Ok(Action::other(async move |ctx| export(ctx, &plan).await.map(Response::count)))
}

pub fn import_csv(call: &Call) -> Result<Action> {
    let [board, path, options, ..] = call.arguments;
    let [operator, import_id, id_column, columns, scopes, delimiter, decimal, encoding, on_progress] = check::options(
        options,
        ["operator", "import_id", "id_column", "columns", "scopes", "delimiter", "decimal", "encoding", "on_progress"],
    )?;
    let to = call.selector(board)?;
    let naming = Naming {
        id_column: optional(id_column, |name| column_name("id_column", name))?,
        renamed: optional(columns, read_columns)?.unwrap_or_default(),
        has_scopes: read_scopes(scopes, &to)?,
    };
    let plan = Arc::new(Import {
        to,
        path: check::path("the path", path)?,
        dialect: Dialect {
            delimiter: optional(delimiter, read_delimiter)?,
            decimal: optional(decimal, |decimal| check::word("decimal", decimal))?,
            encoding: optional(encoding, read_encoding)?.unwrap_or(encoding_rs::UTF_8),
            naming,
        },
        operator: optional(operator, |operator| check::word("operator", operator))?,
        import_id: optional(import_id, |id| check::id("import_id", id, ID_BYTES))?,
        reports: check::has_function("on_progress", on_progress)?,
    });
    Ok(Action::other(async move |ctx| import(ctx, plan.clone()).await))
}

fn read_scopes(scopes: Option<Value>, selector: &Selector) -> Result<Option<bool>> {
    let has_scopes = optional(scopes, |scopes| check::flag("scopes", scopes))?;
    let picks_rankings = !selector.scope.is_empty() || selector.subject != Subject::Scope || selector.sources.is_some();
    if has_scopes == Some(true) && picks_rankings {
        return Err(Error::invalid(
            "the option scopes takes every scope of one board; give only its name and the period",
        ));
    }
    Ok(has_scopes)
}

fn column_name(what: &str, name: Value) -> Result<String> {
    String::from_utf8(check::text(what, name, ID_BYTES)?)
        .map_err(|_| Error::invalid(format!("{what} must be UTF-8 text")))
}

/// In order, since Lua has none.
fn read_columns(columns: Value) -> Result<Vec<(String, Option<String>)>> {
    let mut renamed = Vec::new();
    check::table("columns", columns)?.each(|in_file, meant| {
        if renamed.len() == MOST_COLUMNS {
            return Err(Error::invalid(format!("columns has more than the limit of {MOST_COLUMNS} names")));
        }
        let meant = Some(meant).filter(|meant| !matches!(meant, Value::Boolean(false)));
        let meant = optional(meant, |name| column_name("each value of columns", name))?;
        renamed.push((column_name("each key of columns", in_file)?, meant));
        Ok(())
    })?;
    renamed.sort_unstable();
    Ok(renamed)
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
