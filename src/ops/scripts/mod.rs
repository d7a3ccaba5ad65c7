//! The scripts that run inside Redis. Those that handle entries are assembled once for each layout.

use std::sync::LazyLock;

use crate::board::definition::Layout;
use crate::command::Script;

pub struct ByLayout(LazyLock<[Script; 2]>);

impl ByLayout {
    pub fn get(&'static self, layout: Layout) -> &'static Script {
        &self.0[layout as usize]
    }
}

const SHAPE: &str = include_str!("shape.lua");
const LAYOUT: [&str; 2] = [include_str!("packed.lua"), include_str!("wide.lua")];
const CELLS: [&str; 2] = [include_str!("packed_cells.lua"), include_str!("wide_cells.lua")];
const STANDING: &str = include_str!("standing.lua");
const PLACING: &str = include_str!("placing.lua");

fn assemble(body: &[&str]) -> [Script; 2] {
    LAYOUT.map(|layout| Script::new(&[SHAPE, layout, &body.concat()]))
}

pub static WRITE: ByLayout = ByLayout(LazyLock::new(|| {
    let (combine, write) = (include_str!("combine.lua"), include_str!("write.lua"));
    [0, 1].map(|layout| Script::new(&[SHAPE, LAYOUT[layout], STANDING, PLACING, CELLS[layout], combine, write]))
}));
pub static LOCATE: ByLayout = ByLayout(LazyLock::new(|| assemble(&[STANDING, include_str!("locate.lua")])));
pub static WINDOW: ByLayout = ByLayout(LazyLock::new(|| assemble(&[STANDING, include_str!("window.lua")])));
pub static AMEND: ByLayout = ByLayout(LazyLock::new(|| assemble(&[PLACING, include_str!("amend.lua")])));

pub static GUARDED: LazyLock<Script> = LazyLock::new(|| Script::new(&[include_str!("guarded.lua")]));
pub static ROOT: LazyLock<Script> = LazyLock::new(|| Script::new(&[include_str!("root.lua")]));
pub static CLAIM: LazyLock<Script> = LazyLock::new(|| Script::new(&[include_str!("claim.lua")]));
