//! Feeds libFuzzer's inputs to the parser that the variable PARSER names.
#![no_main]

use std::sync::LazyLock;

use leaderboard::fuzzing::PARSERS;

static CHECK: LazyLock<fn(&[u8])> = LazyLock::new(|| {
    let wanted = std::env::var("PARSER").expect("PARSER names a folder of fuzz/seeds");
    PARSERS.into_iter().find(|(name, _)| *name == wanted).expect("PARSER names a folder of fuzz/seeds").1
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| CHECK(bytes));
