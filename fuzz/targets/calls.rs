//! Any sequence of calls gives what the model of the property test gives.
#![no_main]

#[path = "../../core/tests/model/mod.rs"]
mod model;

use tilemem::Options;
use tilemem::debug::Report;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    // The simulated cache and the debug layer are slow, so each gets one input in eight.
    let Some((first, calls)) = input.split_first() else { return };
    let debug = (first % 8 == 6).then_some(&(|_: &_| ()) as Report);
    model::run(
        calls,
        first % 8 != 7,
        Options { debug, ..Options::DEFAULT },
        &mut model::Tally::new(),
    );
});
