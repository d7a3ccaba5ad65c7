//! What the library keeps for one Lua state, and does when it closes.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use mlua::{AnyUserData, Lua};

use leaderboard::client::queue::caller::Caller;
use leaderboard::client::registry::User;
use leaderboard::process_id::process_id;

pub struct State {
    caller: RefCell<Arc<Caller>>,
    _user: User,
}

impl State {
    /// One for each Lua state, however often the module is loaded into it. The registry keeps it until `lua_close`.
    pub fn of(lua: &Lua) -> mlua::Result<Rc<State>> {
        const KEY: &str = "shield.leaderboard.state";
        if let Some(kept) = lua.named_registry_value::<Option<AnyUserData>>(KEY)? {
            return Ok(kept.borrow::<Rc<State>>()?.clone());
        }
        let state = Rc::new(State { caller: RefCell::new(Caller::new()), _user: User::arrive() });
        lua.set_named_registry_value(KEY, lua.create_any_userdata(state.clone())?)?;
        Ok(state)
    }

    pub fn caller(&self) -> Arc<Caller> {
        if self.caller.borrow().pid != process_id() {
            // The calls that it counts, and any lock on it, stayed in the parent.
            std::mem::forget(self.caller.replace(Caller::new()));
        }
        self.caller.borrow().clone()
    }
}

impl Drop for State {
    fn drop(&mut self) {
        self.caller().drain();
    }
}
