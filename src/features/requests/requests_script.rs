//! The wrapper of `forget_requests.lua`.

use crate::error::Result;
use crate::exec::reply;
use crate::script::call::ScriptCall;
use crate::script::kind::ScriptKind;
use crate::script::library::FORGET_REQUESTS;
use crate::store::context::Context;
use crate::store::keys::Partition;

const IDS_PER_SCRIPT: u64 = 2048;

/// True if there may be more.
pub async fn forget_page(ctx: &Context, partition: &Partition, lapsed_by_ms: u64) -> Result<bool> {
    let command = ScriptCall::on(&FORGET_REQUESTS, ScriptKind::default(), partition).write(|name, out| match name {
        "lapsed_by_ms" => out.integer(lapsed_by_ms),
        "most" => out.integer(IDS_PER_SCRIPT),
        _ => out.unknown(name),
    });
    Ok(reply::count(&ctx.one(command).await?)? == IDS_PER_SCRIPT)
}
