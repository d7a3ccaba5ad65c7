//! Puts what is read from a board into its next generation.

use super::conversion::Conversion;
use super::item::Item;
use super::load::load;
use super::stored::{self, Pages};
use crate::admin::copy::sources::Holdings;
use crate::error::Result;
use crate::store::agreement::transition::Transition;
use crate::store::context::Context;

pub struct Copier<'a, 't> {
    pub ctx: &'a Context,
    pub transition: &'a mut Transition<'t>,
    pub conversion: Conversion<'a>,
    pub holdings: Holdings,
}

impl Copier<'_, '_> {
    pub async fn put(&mut self, item: Item) -> Result<()> {
        if let Some(item) = self.conversion.item(item)? {
            load(self.ctx, self.conversion.new, self.transition.steps, item, self.conversion.tie_stamp).await?;
        }
        self.transition.keep_alive(self.ctx).await
    }

    pub async fn put_entries(&mut self, pages: Pages) -> Result<()> {
        self.put(Item::Entries(stored::decode(&self.conversion.old.codec, pages)?)).await
    }
}
