//! Redis Cluster's hash slots.

use std::sync::LazyLock;

pub const SLOTS: u16 = 16384;

/// The slot in which Redis Cluster keeps `key`.
pub fn slot_of(key: &[u8]) -> u16 {
    let tag = key.iter().position(|&byte| byte == b'{').and_then(|open| {
        let inside = &key[open + 1..];
        inside.iter().position(|&byte| byte == b'}').filter(|&length| length > 0).map(|length| &inside[..length])
    });
    crc16::State::<crc16::XMODEM>::calculate(tag.unwrap_or(key)) % SLOTS
}

/// The smallest number whose decimal digits hash to `slot`.
pub fn tag_of(slot: u16) -> u32 {
    static TAGS: LazyLock<Vec<u32>> = LazyLock::new(|| {
        const LARGEST_TAG: u32 = 109_757;
        let mut tags = vec![0; usize::from(SLOTS)];
        for tag in (0..=LARGEST_TAG).rev() {
            tags[usize::from(slot_of(tag.to_string().as_bytes()))] = tag;
        }
        tags
    });
    TAGS[usize::from(slot)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slots_are_those_of_redis() {
        assert_eq!(slot_of(b"foo"), 12182);
        assert_eq!(slot_of(b"a{foo}b{bar}"), 12182);
        assert_eq!(slot_of(b"x{{foo}}"), slot_of(b"{foo"));
        assert_ne!(slot_of(b"{}{foo}"), 12182);
    }

    #[test]
    fn every_slot_has_a_tag() {
        for slot in 0..SLOTS {
            assert_eq!(slot_of(format!("key{{{}}}", tag_of(slot)).as_bytes()), slot);
        }
    }
}
