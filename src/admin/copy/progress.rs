//! What a caller's `on_progress` is told.

use crate::error::Result;
use crate::exec::callback::Callback;
use crate::exec::response::Response;
use crate::store::context::Context;

pub struct Progress {
    pub reports: bool,
    pub done: u64,
    pub total: u64,
}

impl Progress {
    pub fn new(reports: bool) -> Progress {
        Progress { reports, done: 0, total: 0 }
    }

    pub fn silent() -> Progress {
        Progress::new(false)
    }

    pub async fn advance(&mut self, ctx: &Context, entries: usize) -> Result<()> {
        self.done += entries as u64;
        if self.reports && entries > 0 {
            ctx.ask(Callback::OnProgress, [self.done, self.total.max(self.done)].map(Response::count).into()).await?;
        }
        Ok(())
    }
}
