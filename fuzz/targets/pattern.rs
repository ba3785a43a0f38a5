//! Any text is either refused, or is a pattern that means what it says and is one-to-one.
#![no_main]

use std::collections::HashSet;

use tilemem::Pattern;
use tilemem_fuzz::Notation;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&[element, width, height, depth], text)) = input.split_first_chunk() else { return };
    // Mostly powers of two, and sometimes not.
    let number = |byte: u8| if byte < 224 { 1 << (byte % 32) } else { u32::from(byte - 224) };
    let (bytes, text) = (number(element), String::from_utf8_lossy(text));
    for tile in [None, Some([width, height, depth].map(number))] {
        match Pattern::parse(&text, bytes, tile) {
            Ok(pattern) => check(&pattern, &text, tile),
            Err(error) => assert!(!error.to_string().is_empty()),
        }
    }
});

fn check(pattern: &Pattern, text: &str, stated_tile: Option<[u32; 3]>) {
    let (tile, bytes, samples) = (pattern.tile(), pattern.element_bytes(), pattern.samples());
    assert_eq!(tile, stated_tile.unwrap_or(tile));
    assert_eq!(tile.iter().product::<u32>() * bytes * samples, pattern.tile_bytes());
    assert_eq!(Pattern::parse(&pattern.to_string(), bytes, Some(tile)).as_ref(), Ok(pattern));

    // Both are linear, so they agree everywhere if they agree on each bit.
    let notation = Notation::new(text, bytes);
    for bit in (0..20).map(|bit| 1 << bit) {
        for [x, y, z, sample] in [[bit, 0, 0, 0], [0, bit, 0, 0], [0, 0, bit, 0], [0, 0, 0, bit]] {
            let expected = notation.offset([x * bytes, y, z, sample]);
            assert_eq!(pattern.offset([x, y, z], sample), expected);
        }
    }
    if pattern.tile_bytes() <= 512 {
        let [width, height, depth] = [tile[0] * bytes, tile[1], tile[2]];
        let point = |at: u32| {
            let row = at / width;
            [at % width, row % height, row / height % depth, row / height / depth]
        };
        let offsets: HashSet<_> =
            (0..pattern.tile_bytes()).map(|at| notation.offset(point(at))).collect();
        assert_eq!(offsets.len() as u32, pattern.tile_bytes());
    }
}
