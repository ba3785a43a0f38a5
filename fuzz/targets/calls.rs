//! Any sequence of calls gives what the model of the property test gives.
#![no_main]

#[path = "../../core/tests/model/mod.rs"]
mod model;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    // The simulated cache is slow, so it gets one input in eight.
    let Some((first, calls)) = input.split_first() else { return };
    model::run(calls, first % 8 != 7, &mut model::Tally::new());
});
