//! How a request id is stored: the player, the scope, a letter that says whose id it is, and the id.

use crate::board::definition::Definition;
use crate::board::format::Format;
use crate::store::prefixed::take_text;

/// The player comes first, so that a rebuild can tell which shard the request goes to.
///
/// Among teams a caller's id goes by the player alone, so that a match which is retried after a move counts once. In a
/// league any id does, since naming the group is optional.
pub fn request_member(definition: &Definition, player: &[u8], scope: &[u8], id: &[u8]) -> Vec<u8> {
    let goes_by_player = match definition.format {
        Format::Plain | Format::Span | Format::Ladder => false,
        Format::League(_) => true,
        Format::Teams(_) => !is_of_bulk_load(id),
    };
    let scope = if goes_by_player { &[] } else { scope };
    [&(player.len() as u16).to_be_bytes(), player, &(scope.len() as u16).to_be_bytes(), scope, id].concat()
}

/// Whether the id is one that a merge or an import stored in format 1 or 2.
fn is_of_bulk_load(id: &[u8]) -> bool {
    matches!(id, [b'm' | b'i', ..])
}

/// The member as a board of this definition stores it.
pub fn convert_request(definition: &Definition, mut member: &[u8]) -> Option<Vec<u8>> {
    let (player, scope) = (take_text(&mut member)?, take_text(&mut member)?);
    Some(request_member(definition, player, scope, member))
}

/// A move may share its id with a write.
pub fn move_request_id(callers_id: &[u8]) -> Vec<u8> {
    [b"v", callers_id].concat()
}

/// `repeat` tells apart the rows for one player that share a call's id.
pub fn request_id(callers_id: &[u8], repeat: u16) -> Vec<u8> {
    if repeat == 0 { [b"r", callers_id].concat() } else { [b"n", &repeat.to_be_bytes()[..], callers_id].concat() }
}

pub fn callers_id(request_id: &[u8]) -> Option<&[u8]> {
    match request_id {
        [b'r' | b'v', id @ ..] | [b'n', _, _, id @ ..] => Some(id),
        _ => None,
    }
}
