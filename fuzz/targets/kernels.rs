//! Every kernel moves any box of any pattern as the notation says, and touches nothing else.
#![no_main]

use std::array::from_fn;

use tilemem::swizzle::{Engine, Kernel, Surface};
use tilemem::{Pattern, Pitch, TexelBox};
use tilemem_fuzz::choices::Choices;
use tilemem_fuzz::{AXES, Notation};

const UNTOUCHED: u8 = 0xA5;
/// AddressSanitizer does not see streaming stores, so outputs lie between bytes that must not change.
const GUARD: usize = 128;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let choices = &mut Choices::new(input);
    let (text, bytes, tile) = choose_pattern(choices);
    if let Ok(pattern) = Pattern::parse(&text, bytes, Some(tile)) {
        check_box(choices, &pattern, &Notation::new(&text, bytes));
    }
});

/// Coordinate bits in any order, with XOR terms from inside and outside the tile.
fn choose_pattern(choices: &mut Choices) -> (String, u32, [u32; 3]) {
    let (mut words, mut bits) = (Vec::new(), [0u32; 4]);
    let run = choices.within(0..=4);
    for at in 0..choices.within(1..=17) {
        let axis = if at < run { 0 } else { choices.pick(&[0, 1, 0, 1, 0, 1, 2, 3]) };
        words.push(format!("{}{}", AXES[axis], bits[axis]));
        bits[axis] += 1;
    }
    for _ in 0..choices.pick(&[0, 0, 1, 2, 4]) {
        let [at, other] = from_fn(|_| choices.index(words.len()));
        let axis = choices.index(4);
        match choices.one_in(2) {
            true => words.swap(at, other),
            false => words[at] += &format!("^{}{}", AXES[axis], choices.within(0..=bits[axis] + 1)),
        }
    }
    let element = choices.within(0..=bits[0].min(8));
    (words.join(" "), 1 << element, [1 << (bits[0] - element), 1 << bits[1], 1 << bits[2]])
}

fn check_box(choices: &mut Choices, pattern: &Pattern, notation: &Notation) {
    let (tile, bytes, samples) = (pattern.tile(), pattern.element_bytes(), pattern.samples());
    // Small tiles are walked in groups, so a row may need very many to cross from one to the next.
    let most = [(150_000 / pattern.tile_bytes()).max(2), 2, 2];
    let size = from_fn(|axis| choices.within(1..=tile[axis] * most[axis]));
    let start = size.map(|side| choices.within(0..=side - 1) & !choices.pick(&[u32::MAX, 0, 15]));
    let limit = [2048 / bytes / samples + 1, 40, 9];
    let end = from_fn(|i| size[i].min(start[i] + choices.within(1..=limit[i])));
    let (surface, area) = (Surface::new(pattern, size).unwrap(), Some(TexelBox { start, end }));
    let [width, height, depth] = surface.measure(area).unwrap().0;
    let row = width + choices.pick(&[0, width.wrapping_neg() % 64, 1, 4, 16]);
    let slice = row * height + choices.pick(&[0, 3, 16]);
    let pitch = Pitch { row: Some(row.into()), slice: Some(slice.into()) };
    if width * height * depth > 20_000 {
        return;
    }

    let linear = choices.data((slice * (depth - 1) + row * (height - 1) + width) as usize);
    let mut tiled = vec![UNTOUCHED; surface.swizzled_bytes() as usize];
    let mut read_back = vec![UNTOUCHED; linear.len()];
    let grid: [u32; 3] = from_fn(|axis| size[axis].div_ceil(tile[axis]));
    for at in 0..width * height * depth {
        let (column, y, z) = (at % width, at / width % height, at / width / height);
        let from = (z * slice + y * row + column) as usize;
        let [x, y, z] = [start[0] + column / bytes / samples, start[1] + y, start[2] + z];
        let number = (z / tile[2] * grid[1] + y / tile[1]) * grid[0] + x / tile[0];
        let within = notation.offset([x * bytes + column % bytes, y, z, column / bytes % samples]);
        tiled[(number * pattern.tile_bytes() + within) as usize] = linear[from];
        read_back[from] = linear[from];
    }

    let kernel = Some(choices.pick(&Kernel::available().collect::<Vec<_>>()));
    let engine = Engine { kernel, workers: None, streaming_from: choices.pick(&[u64::MAX, 0]) };
    check_output(choices, &tiled, |out| engine.swizzle(&linear, pitch, out, &surface, area));
    check_output(choices, &read_back, |out| engine.unswizzle(&tiled, out, pitch, &surface, area));
}

fn check_output(
    choices: &mut Choices,
    expected: &[u8],
    write: impl FnOnce(&mut [u8]) -> tilemem::Result,
) {
    let mut memory = vec![UNTOUCHED; expected.len() + 3 * GUARD];
    let start = GUARD + memory.as_ptr().align_offset(64) + choices.pick(&[0, 1, 4, 16]);
    let (before, rest) = memory.split_at_mut(start);
    let (out, after) = rest.split_at_mut(expected.len());
    write(out).unwrap();
    assert!(out == expected);
    assert!(before.iter().chain(after.iter()).all(|&byte| byte == UNTOUCHED));
}
