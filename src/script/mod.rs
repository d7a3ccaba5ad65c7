//! The Lua that runs inside Redis, and how it is composed for one kind of board.
//!
//! Each `.lua` file under `src/` is a script, or a module if it returns the table of its own name. Redis has no
//! `require`, and makes a script's functions anew on every call. So a script gets only the members that it reaches, each
//! as a local: `entries.move` becomes `entries_move`. A member in capitals is a constant, and is written out where it is
//! used, as is a function that comes to one call. The linker itself supplies four modules:
//!
//! | name | is |
//! |---|---|
//! | `kind.NAME` | true or false, as `kind.rs` says. Code that it rules out is left out |
//! | `args.NAME` | an argument, which the wrapper is asked for by that name |
//! | `keys.NAME` | the key of that row of `schema.rs`; or one of a few others, which the wrapper is asked for |
//! | `keys.ranking(n)` | the keys of the nth ranking, as far as the script uses them: as `ranking.PART`, `source.PART` or `target.PART`. `ranking.name` is its name in the index, and `ranking.scope` its scope |
//! | `keys.ranking_named(name)` | the same, for a ranking that only the script knows. These keys are not declared |
//! | `keys.PARTS` | the names of all the parts that the board has |
//! | `keys.ATTACHMENTS` | the names of those with that role |
//! | `keys.LEFT_BY_REMOVAL` | the names of those that only erasure reaches |
//! | `keys.contents(ranking)` | the keys that keep the ranking in the index, as arguments |
//! | `keys.all_expire(ranking)` | whether the keys that this write may have created have an expiry |
//! | `linker.on_demand(module.member)` | that function. It and those that it reaches are made only if this is evaluated |
//! | `linker.write(guard?)` | at the top level of a script, it makes what follows the body of `frame.lua`. It gives the guard's further results |

pub mod call;
pub mod kind;
pub mod library;
mod linker;
pub mod packer;
pub mod pieces;
#[cfg(test)]
mod tests;
