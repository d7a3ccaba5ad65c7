//! How far a run may rely on an earlier one, whose players are in the target and would else look like clashes.

use super::pairing::{Pairing, Source};
use super::renaming::{self, Likeness};
use super::run::{EarlierRun, Run};
use crate::error::{Result, quote};

/// Also refuses other ids than a merged board has got. Boards would else disagree on who is who, or the call would report a
/// correction that it has not made.
pub async fn assess(run: &Run<'_>, pairings: &[Pairing]) -> Result<()> {
    let mut by_source = vec![Vec::new(); run.earlier_runs.len()];
    for pairing in pairings {
        for source in &pairing.sources {
            let likeness = match &source.seal {
                Some(seal) if source.is_resumed() => renaming::compare(run, source, &seal.terms.renaming).await?,
                _ => Likeness::Unknown,
            };
            if likeness == Likeness::Other && source.taken_in.is_some() {
                let advice = "give the same map_id and map_scope (--ids and --scope-ids) as then, or undo the merge";
                let name = quote(&source.board.name);
                run.refuse(&pairing.label, format!("{name} was merged under other ids; {advice}"));
            }
            by_source[source.number].push((source, likeness));
        }
    }
    run.earlier_runs.iter().zip(by_source).for_each(|(earlier_run, boards)| earlier_run.set(of_source(&boards)));
    Ok(())
}

fn of_source(boards: &[(&Source, Likeness)]) -> EarlierRun {
    let left: Vec<&Source> = boards.iter().map(|(board, _)| *board).filter(|board| board.taken_in.is_none()).collect();
    let has = |wanted| boards.iter().any(|(_, likeness)| *likeness == wanted);
    // Any more entries are those of a straggler.
    let was_checked = |board: &&Source| {
        board.is_resumed() && board.seal.as_ref().is_some_and(|seal| seal.terms.checked >= Some(board.entries))
    };
    match left.len() {
        _ if boards.is_empty() => EarlierRun::None,
        0 => EarlierRun::Checked,
        _ if left.iter().all(was_checked) && has(Likeness::Same) && !has(Likeness::Other) => EarlierRun::Checked,
        count if count < boards.len() => EarlierRun::Unchecked,
        _ => EarlierRun::None,
    }
}
