//! A file that gives the players, or the scopes, of some realms their new ids.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use foldhash::HashMap;

use super::cells;
use super::records::Records;
use crate::admin::files::io_failed;
use crate::error::{Error, Result, quote};

/// By realm and old id. `None` leaves one out.
pub type Renamings = BTreeMap<Vec<u8>, HashMap<Vec<u8>, Option<Vec<u8>>>>;

/// `columns` name the realm, the old id and the new one.
pub fn read(path: &Path, columns: [&str; 3], sources: &[&[u8]], target: &[u8]) -> Result<Renamings> {
    let file = File::open(path).map_err(|cause| io_failed(path, "read", cause))?;
    let mut records = Records::new(BufReader::new(file), encoding_rs::UTF_8, b',');
    read_rows(&mut records, columns, sources, target).map_err(|error| records.locate(error).at(format!("{path:?}")))
}

fn read_rows(
    records: &mut Records<BufReader<File>>,
    columns: [&str; 3],
    sources: &[&[u8]],
    target: &[u8],
) -> Result<Renamings> {
    records.advance()?;
    let place = |name: &str| records.record.iter().position(|cell| cell.trim().eq_ignore_ascii_case(name));
    let [Some(realm_at), Some(old_at), Some(new_at)] = columns.map(place) else {
        return Err(Error::invalid(format!("the first line must name the columns {}", columns.join(", "))));
    };
    let mut renamings = Renamings::new();
    while records.advance()? {
        // A row that is cut short must not leave its player out.
        let cell = |at: usize| {
            records.record.get(at).map(str::trim).ok_or_else(|| Error::invalid("the row has too few cells"))
        };
        let (realm, old_id) = (cell(realm_at)?.as_bytes(), cells::read_id(cell(old_at)?)?);
        let new_id = Some(cell(new_at)?).filter(|cell| !cell.is_empty()).map(cells::read_id).transpose()?;
        if realm == target && new_id.as_ref() != Some(&old_id) {
            return Err(Error::invalid(format!("{} is the target, whose ids stay as they are", quote(realm))));
        }
        if realm != target && !sources.contains(&realm) {
            return Err(Error::invalid(format!("realm {} is not in this merge", quote(realm))));
        }
        if renamings
            .entry(realm.into())
            .or_default()
            .insert(old_id.clone(), new_id.clone())
            .is_some_and(|earlier| earlier != new_id)
        {
            return Err(Error::invalid(format!("{} of {} has another new id further up", quote(old_id), quote(realm))));
        }
    }
    Ok(renamings)
}
