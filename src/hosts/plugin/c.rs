//! What every C entry point needs: checked pointers, strings that C can free, and no panic past the boundary.

use std::ffi::{CStr, c_char, c_int};
use std::panic::{AssertUnwindSafe, catch_unwind};

use leaderboard::error::{Code, Error, Result};

pub type Str = *const c_char;

pub const VERSION: Str = concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast();

pub fn guard<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|_| Err(Code::QueryFailed.error("internal error")))
}

pub fn required<T>(what: &str, pointer: Option<T>) -> Result<T> {
    pointer.ok_or_else(|| Error::invalid(format!("{what} is NULL")))
}

/// # Safety
/// `text` is NULL, or a C string that outlives `'a`.
pub unsafe fn bytes<'a>(text: Str) -> Option<&'a [u8]> {
    // SAFETY: as above.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_bytes())
}

/// `None` for NULL and for the empty string.
///
/// # Safety
/// As for `bytes`.
pub unsafe fn text<'a>(what: &str, text: Str) -> Result<Option<&'a str>> {
    // SAFETY: as above.
    let bytes = unsafe { bytes(text) }.filter(|bytes| !bytes.is_empty());
    bytes.map(str::from_utf8).transpose().map_err(|_| Error::invalid(format!("{what} is not UTF-8")))
}

/// # Safety
/// `items` is NULL, or points to `count` items that outlive `'a`.
pub unsafe fn slice<'a, T>(what: &str, items: *const T, count: c_int) -> Result<&'a [T]> {
    match usize::try_from(count) {
        Ok(0) => Ok(&[]),
        Ok(_) if items.is_null() => required(what, None),
        // SAFETY: as above.
        Ok(count) => Ok(unsafe { std::slice::from_raw_parts(items, count) }),
        Err(_) => Err(Error::invalid(format!("the count of {what} is negative"))),
    }
}

/// # Safety
/// `buffer` is NULL, or has room for `size` bytes.
pub unsafe fn report(error: &Error, buffer: *mut c_char, size: c_int) {
    let Some(room) = usize::try_from(size).ok().and_then(|size| size.checked_sub(1)).filter(|_| !buffer.is_null())
    else {
        return;
    };
    let message = error.to_string();
    let length = (0..=room.min(message.len())).rfind(|&at| message.is_char_boundary(at)).unwrap_or(0);
    // SAFETY: `length` is less than `size`, which leaves room for the NUL.
    unsafe {
        buffer.copy_from_nonoverlapping(message.as_ptr().cast(), length);
        buffer.add(length).write(0);
    }
}

/// An array from `malloc`, which is what the interface promises. NULL if it is empty.
pub fn array<T>(items: Vec<T>) -> *mut T {
    if items.is_empty() {
        return std::ptr::null_mut();
    }
    // SAFETY: the block is checked, has room for every item, and `malloc` aligns it for any C type.
    unsafe {
        let block = libc::malloc(size_of_val(&items[..])).cast::<T>();
        assert!(!block.is_null(), "out of memory");
        items.into_iter().enumerate().for_each(|(at, item)| block.add(at).write(item));
        block
    }
}

pub fn string(text: impl AsRef<[u8]>) -> Str {
    array([text.as_ref(), b"\0"].concat()).cast()
}

/// # Safety
/// `block` is NULL, or came from `array` or `string`.
pub unsafe fn free<T>(block: *const T) {
    // SAFETY: as above; both allocate with `malloc`.
    unsafe { libc::free(block.cast_mut().cast()) }
}
