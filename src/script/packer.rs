//! Writes a script's arguments as MessagePack.

use rmp::encode::{self, ByteBuf};

/// Writing to a buffer cannot fail, so the results of `rmp` are dropped.
pub struct Packer(ByteBuf);

impl Packer {
    pub fn with_capacity(bytes: usize) -> Packer {
        Packer(ByteBuf::with_capacity(bytes))
    }

    pub fn bytes(&self) -> &[u8] {
        self.0.as_slice()
    }

    /// Any bytes. Redis's `cmsgpack` knows only the string type, and does not look inside.
    pub fn text(&mut self, text: impl AsRef<[u8]>) {
        encode::write_str_len(&mut self.0, text.as_ref().len() as u32).ok();
        self.0.as_mut_vec().extend_from_slice(text.as_ref());
    }

    pub fn integer(&mut self, number: impl TryInto<i64>) {
        encode::write_sint(&mut self.0, number.try_into().unwrap_or(i64::MAX)).ok();
    }

    pub fn flag(&mut self, flag: bool) {
        encode::write_bool(&mut self.0, flag).ok();
    }

    /// `None` is false, since a nil would end a Lua list.
    pub fn optional<T>(&mut self, value: Option<T>, pack: impl FnOnce(&mut Packer, T)) {
        match value {
            Some(value) => pack(self, value),
            None => self.flag(false),
        }
    }

    pub fn list<I: IntoIterator<IntoIter: ExactSizeIterator>>(
        &mut self,
        items: I,
        pack: impl Fn(&mut Packer, I::Item),
    ) {
        let items = items.into_iter();
        self.begin_list(items.len());
        for item in items {
            pack(self, item);
        }
    }

    /// That many values must follow.
    pub fn begin_list(&mut self, length: usize) {
        encode::write_array_len(&mut self.0, length as u32).ok();
    }

    /// That many names must follow, each with its value.
    pub fn begin_record(&mut self, length: usize) {
        encode::write_map_len(&mut self.0, length as u32).ok();
    }

    pub fn unknown(&mut self, name: &str) {
        unreachable!("the script reads args.{name}, which its wrapper does not give");
    }
}
