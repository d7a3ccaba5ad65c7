//! A file that gives the players, or the scopes, of some realms their new ids.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;

use foldhash::HashMap;

use super::cells;
use super::columns::fold;
use super::header::{DELIMITERS, FIRST_ROWS};
use super::records::{Records, at_line};
use crate::admin::files::io_failed;
use crate::board::name::check_length;
use crate::error::{Error, Result, quote};

/// By realm and old id. `None` leaves one out.
pub type Renamings = BTreeMap<Vec<u8>, HashMap<Vec<u8>, Option<Vec<u8>>>>;

/// `columns` name the realm, the old id and the new one.
pub fn read(path: &Path, columns: [&str; 3], longest_id: usize, sources: &[&[u8]], target: &[u8]) -> Result<Renamings> {
    let read_with = |delimiter| {
        let file = File::open(path).map_err(|cause| io_failed(path, "read", cause))?;
        let mut records = Records::new(file, encoding_rs::UTF_8, delimiter);
        let read = |records: &mut Records<File>| match find_header(records, columns)? {
            Some(places) => read_rows(records, places, delimiter != b',', longest_id, sources, target).map(Some),
            None => Ok(None),
        };
        read(&mut records).map_err(|error| error.at(format!("{path:?}")))
    };
    let no_header = || {
        at_line(1, Error::invalid(format!("no row names the columns {}", columns.join(", ")))).at(format!("{path:?}"))
    };
    DELIMITERS.into_iter().find_map(|delimiter| read_with(delimiter).transpose()).unwrap_or_else(|| Err(no_header()))
}

/// The places of the columns.
fn find_header(records: &mut Records<File>, columns: [&str; 3]) -> Result<Option<[usize; 3]>> {
    for _ in 0..FIRST_ROWS {
        if !records.advance()? {
            break;
        }
        let place = |name: &str| records.record.iter().position(|cell| fold(cell) == fold(name));
        if let [Some(realm), Some(old_id), Some(new_id)] = columns.map(place) {
            return Ok(Some([realm, old_id, new_id]));
        }
    }
    Ok(None)
}

fn read_rows(
    records: &mut Records<File>,
    places: [usize; 3],
    may_have_decimal_comma: bool,
    longest_id: usize,
    sources: &[&[u8]],
    target: &[u8],
) -> Result<Renamings> {
    let mut renamings = Renamings::new();
    while records.advance()? {
        let mut add_row = || {
            // A row that is cut short must not leave its player out.
            let [Some(realm), Some(old_id), Some(new_id)] = places.map(|at| records.record.get(at).map(str::trim))
            else {
                return Err(Error::invalid("the row has too few cells"));
            };
            let read = |cell| {
                let id = cells::read_id(cell, may_have_decimal_comma)?;
                check_length("the id", &id, longest_id).map(|()| id)
            };
            let (realm, old_id) = (realm.as_bytes(), read(old_id)?);
            let new_id = Some(new_id).filter(|cell| !cell.is_empty()).map(read).transpose()?;
            if realm == target && new_id.as_ref() != Some(&old_id) {
                return Err(Error::invalid(format!("{} is the target, whose ids stay as they are", quote(realm))));
            }
            if realm != target && !sources.contains(&realm) {
                return Err(Error::invalid(format!("realm {} is not in this merge", quote(realm))));
            }
            let earlier = renamings.entry(realm.into()).or_default().insert(old_id.clone(), new_id.clone());
            if earlier.is_some_and(|earlier| earlier != new_id) {
                return Err(Error::invalid(format!(
                    "{} of {} has another new id further up",
                    quote(old_id),
                    quote(realm)
                )));
            }
            Ok(())
        };
        add_row().map_err(|error| at_line(records.line, error))?;
    }
    Ok(renamings)
}
