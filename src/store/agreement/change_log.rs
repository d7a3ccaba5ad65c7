//! What has been written to a board since `alter_board` began to copy it. `change_log.lua` notes it.
//!
//! The partitions are open under a mark in place of the epoch. Only a writer who has read the mark from the lease can
//! write, and so all of them log.

use redis::Value;

use crate::board::selector::Scope;
use crate::error::{Error, Result};
use crate::exec::reply;
use crate::script::call::ScriptCall;
use crate::script::kind::{Flag, ScriptKind};
use crate::script::library::TAKE_CHANGES;
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::guarded::Guarded;
use crate::store::jobs::steps::{StepCounter, lost_writes};
use crate::store::keys::Partition;
use crate::store::prefixed::take_text;
use crate::store::schema::Part;
use crate::store::state;

/// Something that was written. Only the board itself says what it is now.
pub struct Written {
    pub shard: usize,
    /// The key's name, such as `positions`.
    pub name: String,
    /// Each is empty if the key has none.
    pub period: String,
    pub scope: Scope,
    /// `None` if the whole key was removed.
    pub field: Option<Vec<u8>>,
}

impl Written {
    pub fn parse(shard: usize, mut member: &[u8]) -> Result<Written> {
        let key = take_text(&mut member).ok_or_else(|| Error::damaged("the change log cannot be read"))?;
        let mut parts = key.splitn(3, |&byte| byte == b':');
        let [name, period, scope] = [(); 3].map(|()| parts.next().unwrap_or_default());
        Ok(Written {
            shard,
            name: reply::parse(name)?,
            period: reply::parse(period)?,
            scope: scope.into(),
            field: member.get(1..).map(Vec::from),
        })
    }
}

/// Fails as outdated unless every partition was open.
pub async fn begin(ctx: &Context, board: &Board, mark: &str) -> Result<()> {
    let epoch = board.stored_epoch().ok_or_else(Error::outdated)?;
    let begin = |partition: &Partition| {
        let change = Guarded::new(partition).even_when_full().expect(state::OPEN, epoch.as_bytes());
        change.unlink(vec![partition.own(Part::CHANGED)]).set_field(state::OPEN, Some(mark.into()))
    };
    Guarded::send(ctx, board.partitions.iter().map(begin).collect()).await.map(drop)
}

/// Takes about `limit` out of the log, and says how many are left. `mark` is what the partitions now have as `OPEN`.
pub async fn take(
    ctx: &Context,
    board: &Board,
    mark: &str,
    steps: &StepCounter,
    limit: usize,
) -> Result<(Vec<Written>, u64)> {
    let take = |partition| {
        ScriptCall::on(&TAKE_CHANGES, ScriptKind::default().with(Flag::CountsSteps, true), partition).write(
            |name, out| match name {
                "epoch" => out.text(mark),
                "limit" => out.integer(limit.div_ceil(board.partitions.len())),
                "steps_field" => out.text(&steps.field),
                _ => out.unknown(name),
            },
        )
    };
    let (mut taken, mut left) = (Vec::new(), 0);
    for (shard, answer) in ctx.all(board.partitions.iter().map(take).collect()).await?.into_iter().enumerate() {
        let [count, members] = if answer == Value::Nil { return Err(lost_writes()) } else { reply::tuple(answer)? };
        steps.count(&board.partitions[shard]);
        left += reply::count(&count)?;
        for member in reply::strings(members)? {
            taken.push(Written::parse(shard, &member)?);
        }
    }
    Ok((taken, left))
}
