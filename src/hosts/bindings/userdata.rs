//! Rust values that Lua owns.

use std::cell::RefCell;
use std::ffi::{c_int, c_void};
use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind};

use mlua::ffi::{self, lua_State};

/// `None` once it has been collected, since a finalizer can bring a userdata back.
type Owned<T> = RefCell<Option<T>>;

/// One kind of userdata. Its address is the key of its metatable in the registry, so it must be a `static`.
pub struct UserdataKind<T> {
    _takes_an_address: u8,
    _owns: PhantomData<fn(T)>,
}

impl<T> UserdataKind<T> {
    pub const fn new() -> UserdataKind<T> {
        assert!(align_of::<Owned<T>>() <= align_of::<f64>(), "Lua aligns a userdata no further");
        UserdataKind { _takes_an_address: 0, _owns: PhantomData }
    }

    /// Moves the value into a new userdata on top of the stack. If Lua raises, the value is still in `value`.
    ///
    /// # Safety
    /// `state` is in a protected call, and has room for four values.
    pub unsafe fn push(&'static self, state: *mut lua_State, value: &mut Option<T>) {
        // SAFETY: all that can raise comes before the value moves, and the block has the size and alignment for it.
        unsafe {
            let block = ffi::lua_newuserdata(state, size_of::<Owned<T>>()).cast::<Owned<T>>();
            if ffi::lua_rawgetp(state, ffi::LUA_REGISTRYINDEX, self.key()) == ffi::LUA_TNIL {
                ffi::lua_pop(state, 1);
                self.push_new_metatable(state);
            }
            block.write(RefCell::new(value.take()));
            ffi::lua_setmetatable(state, -2);
        }
    }

    /// Runs `action` on the value at this index. `None` if it is not of this kind, is in use or was collected.
    ///
    /// # Safety
    /// `state` is running a C function, and has room for two values.
    pub unsafe fn with<R>(
        &'static self,
        state: *mut lua_State,
        index: c_int,
        action: impl FnOnce(&mut T) -> R,
    ) -> Option<R> {
        // SAFETY: only `push` gives a userdata this metatable, and the stack keeps it alive.
        let owned = unsafe {
            if ffi::lua_type(state, index) != ffi::LUA_TUSERDATA || ffi::lua_getmetatable(state, index) == 0 {
                return None;
            }
            ffi::lua_rawgetp(state, ffi::LUA_REGISTRYINDEX, self.key());
            let is_ours = ffi::lua_rawequal(state, -1, -2) != 0;
            ffi::lua_pop(state, 2);
            is_ours.then(|| &*ffi::lua_touserdata(state, index).cast::<Owned<T>>())?
        };
        owned.try_borrow_mut().ok()?.as_mut().map(action)
    }

    /// # Safety
    /// As for `push`.
    unsafe fn push_new_metatable(&'static self, state: *mut lua_State) {
        // SAFETY: there is room, and this frame owns nothing that a raised error would leak.
        unsafe {
            ffi::lua_createtable(state, 0, 2);
            ffi::lua_pushcfunction(state, collect::<T>);
            ffi::lua_setfield(state, -2, c"__gc".as_ptr());
            // So that no script can get at the finalizer.
            ffi::lua_pushboolean(state, 0);
            ffi::lua_setfield(state, -2, c"__metatable".as_ptr());
            ffi::lua_pushvalue(state, -1);
            ffi::lua_rawsetp(state, ffi::LUA_REGISTRYINDEX, self.key());
        }
    }

    fn key(&'static self) -> *const c_void {
        std::ptr::from_ref(self).cast()
    }
}

/// # Safety
/// Lua calls it as the finalizer of a userdata that `push` made for a `T`.
unsafe extern "C-unwind" fn collect<T>(state: *mut lua_State) -> c_int {
    // SAFETY: as above.
    if let Some(owned) = unsafe { ffi::lua_touserdata(state, 1).cast::<Owned<T>>().as_ref() } {
        catch_unwind(AssertUnwindSafe(|| drop(owned.take()))).ok();
    }
    0
}
