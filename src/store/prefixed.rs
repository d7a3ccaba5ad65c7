//! Texts within a stored value. Each comes after its length in two bytes.

pub fn put_text(bytes: &mut Vec<u8>, text: &[u8]) {
    bytes.extend((text.len() as u16).to_be_bytes());
    bytes.extend(text);
}

pub fn take_text<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = u16::from_be_bytes(bytes.split_off(..2)?.try_into().ok()?);
    bytes.split_off(..usize::from(length))
}
