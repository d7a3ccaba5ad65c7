//! Every script and every member of a module, as the build has read them. `write_one.lua` is `WRITE_ONE`.

use super::kind::{Flag::*, Inferred::*};
use super::pieces::{Branch, Meaning, Member, Piece::*, Source, Test, WriteBody};
use crate::store::schema::{Erasure, Part, Role};

const PARTS: fn(&Part) -> bool = |_| true;
const ATTACHMENTS: fn(&Part) -> bool = |part| part.role == Role::Attachment;
const LEFT_BY_REMOVAL: fn(&Part) -> bool = |part| part.erasure == Erasure::BesideEntry;

include!(concat!(env!("OUT_DIR"), "/library.rs"));
