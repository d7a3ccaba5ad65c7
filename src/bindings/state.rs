//! What the library keeps for one Lua state, and does when it closes.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use mlua::{AnyUserData, Lua};

use crate::client::queue::stream::Stream;
use crate::client::registry;

static OPEN_STATES: AtomicUsize = AtomicUsize::new(0);

pub struct State(RefCell<Arc<Stream>>);

impl State {
    /// One for each Lua state, however often the module is loaded into it. The registry keeps it until `lua_close`.
    pub fn of(lua: &Lua) -> mlua::Result<Rc<State>> {
        const KEY: &str = "shield.leaderboard.state";
        if let Some(kept) = lua.named_registry_value::<Option<AnyUserData>>(KEY)? {
            return Ok(kept.borrow::<Rc<State>>()?.clone());
        }
        OPEN_STATES.fetch_add(1, SeqCst);
        let state = Rc::new(State(RefCell::new(Stream::new())));
        lua.set_named_registry_value(KEY, lua.create_any_userdata(state.clone())?)?;
        Ok(state)
    }

    pub fn stream(&self) -> Arc<Stream> {
        if self.0.borrow().pid != std::process::id() {
            // The calls that it counts, and any lock on it, stayed in the parent.
            std::mem::forget(self.0.replace(Stream::new()));
        }
        self.0.borrow().clone()
    }
}

impl Drop for State {
    fn drop(&mut self) {
        self.stream().drain();
        if OPEN_STATES.fetch_sub(1, SeqCst) == 1 {
            registry::runtimes().iter().for_each(|runtime| runtime.release());
        }
    }
}
