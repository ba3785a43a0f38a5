//! Random calls against the model. `TILEMEM_SEEDS=100..5000` runs other seeds, and more of them.

use std::ops::Range;

use tilemem::Options;

use crate::model::{self, Tally};

/// Enough choices for about 150 calls.
const BYTES_PER_RUN: usize = 3000;

fn seeds(quick: Range<u64>) -> Range<u64> {
    std::env::var("TILEMEM_SEEDS").map_or(quick, |text| {
        let (first, end) = text.split_once("..").expect("TILEMEM_SEEDS is FIRST..END");
        first.parse().unwrap()..end.parse().unwrap()
    })
}

fn run(seeds: Range<u64>, is_coherent: bool, options: Options) -> Tally {
    let mut tally = Tally::new();
    for seed in seeds {
        println!("seed {seed}");
        let mut bytes = vec![0; BYTES_PER_RUN];
        fastrand::Rng::with_seed(seed).fill(&mut bytes);
        model::run(&bytes, is_coherent, options, &mut tally);
    }
    println!("[refused, accepted]: {tally:?}");
    tally
}

#[test]
fn the_device_follows_the_model() {
    let tally = run(seeds(0..150), true, Options::DEFAULT);
    assert_eq!(tally.len(), 16, "some kind of call was never made");
    for (call, [refused, accepted]) in tally {
        let is_never_refused = ["create_heap", "a piece for the engine"].contains(&call);
        assert!(accepted > 0 && (refused > 0 || is_never_refused), "{call} went only one way");
    }
}

#[test]
fn the_bus_sees_what_the_model_has_on_a_cache_that_is_not_coherent() {
    run(seeds(1000..1050), false, Options::DEFAULT);
}

#[test]
#[cfg(feature = "debug")]
fn the_debug_layer_changes_no_result() {
    run(seeds(2000..2050), true, Options { debug: Some(&|_| ()), ..Options::DEFAULT });
}
