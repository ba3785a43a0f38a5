//! Patterns and kernels, against other implementations' output and against the notation itself.

use crate::common::{cases, number, numbers, random_bytes, sha256};
use crate::{UNTOUCHED, engines, guarded, xorshift};
use serde_json::Value;
use tilemem::swizzle::{Engine, Kernel, Surface};
use tilemem::{Error, Pattern, Pitch, Quantity, TexelBox};

fn notation(case: &Value) -> String {
    let bits = case["bits"].as_array().unwrap().iter().map(|bit| bit.as_str().unwrap());
    bits.collect::<Vec<_>>().join(" ")
}

pub fn pattern(case: &Value) -> Pattern {
    Pattern::parse(&notation(case), number(&case["element_bytes"]), Some(numbers(&case["tile"])))
        .unwrap()
}

fn check_hash(pattern: &Pattern, size: [u32; 3], case: &Value) {
    let surface = Surface::new(pattern, size).unwrap();
    let linear = xorshift(number(&case["seed"]), surface.linear_bytes());
    for engine in engines() {
        let tiled = guarded(surface.swizzled_bytes() as usize, 0, 0, |tiled| {
            engine.swizzle(&linear, Pitch::TIGHT, tiled, &surface, None).unwrap();
        });
        assert_eq!(sha256(&tiled), case["sha256"], "{pattern:?} on {:?}", engine.kernel);
        let back = guarded(linear.len(), 0, 0, |back| {
            engine.unswizzle(&tiled, back, Pitch::TIGHT, &surface, None).unwrap();
        });
        assert!(back == linear, "{pattern:?} on {:?}", engine.kernel);
    }
}

#[test]
fn the_expected_kernel_is_chosen() {
    println!("kernels: {:?}", Kernel::available().collect::<Vec<_>>());
    let expected = std::env::var("EXPECT_KERNEL").ok();
    let best = Kernel::available().last().unwrap().name();
    assert_eq!(Kernel::best().name(), expected.as_deref().unwrap_or(best));
}

#[test]
fn tiles_match_the_vendors_code() {
    for case in cases("vectors/swizzle_tiles.json") {
        let pattern = pattern(&case);
        assert_eq!(pattern.tile_bytes(), case["tile_bytes"]);
        assert_eq!(pattern.samples(), case["samples"]);
        assert_eq!(pattern.to_string(), notation(&case));
        for spot in case["spots"].as_array().unwrap() {
            let [x, y, z, sample, offset] = numbers(spot);
            assert_eq!(pattern.offset([x, y, z], sample), offset);
        }
        check_hash(&pattern, pattern.tile(), &case);
    }
}

#[test]
fn surfaces_match_the_vendors_code() {
    let tiles = cases("vectors/swizzle_tiles.json");
    for case in cases("vectors/swizzle_surfaces.json") {
        let pattern = pattern(tiles.iter().find(|tile| tile["name"] == case["pattern"]).unwrap());
        let size = numbers(&case["size"]);
        assert_eq!(Surface::new(&pattern, size).unwrap().swizzled_bytes(), case["swizzled_bytes"]);
        check_hash(&pattern, size, &case);
    }
}

#[test]
fn named_patterns_are_the_vendors_ones() {
    for case in cases("vectors/swizzle_tiles.json") {
        let (bytes, [side, height, _]) = (number(&case["element_bytes"]), numbers(&case["tile"]));
        let named = match case["name"].as_str().unwrap().rsplit_once('_').unwrap().0 {
            "std_2d" => Pattern::standard_2d(bytes),
            "std_3d" => Pattern::standard_3d(bytes),
            "intel_tilex" => Pattern::intel_tile_x(bytes),
            "intel_tiley" => Pattern::intel_tile_y(bytes),
            "intel_tile4" => Pattern::intel_tile_4(bytes),
            "intel_tile64_2d" => Pattern::intel_tile_64(bytes),
            "intel_tile64_3d" => Pattern::intel_tile_64_3d(bytes),
            "morton_2d" => Pattern::morton_2d(bytes, side),
            "morton_3d" => Pattern::morton_3d(bytes, side),
            name if name.starts_with("std_msaa") => {
                Pattern::standard_msaa(bytes, number(&case["samples"]))
            }
            name if name.starts_with("nv_block") => {
                Pattern::nvidia_block_linear(bytes, height / 8, 1)
            }
            name => {
                assert!(name.starts_with("amd"));
                continue;
            }
        };
        assert_eq!(named, Ok(pattern(&case)));
    }
}

/// Offset bits, each a list of `(axis, bit)` to XOR: a shuffle, with some terms from earlier bits
/// and from outside the tile.
fn random_terms(rng: &mut fastrand::Rng, element: usize) -> (Vec<Vec<(usize, usize)>>, [u32; 3]) {
    let bits = [rng.usize(element.max(1)..9), rng.usize(0..5), rng.usize(0..3), rng.usize(0..3)];
    let mut order: Vec<_> =
        (0..4).flat_map(|axis| (0..bits[axis]).map(move |bit| (axis, bit))).collect();
    let kept = rng.usize(0..=bits[0].min(4));
    rng.shuffle(&mut order[kept..]);
    if rng.bool() {
        // Each axis in rising order, as real patterns have it.
        let mut next = [0; 4];
        order
            .iter_mut()
            .for_each(|(axis, bit)| (*bit, next[*axis]) = (next[*axis], next[*axis] + 1));
    }
    let mut terms: Vec<_> = order.iter().map(|&term| vec![term]).collect();
    for _ in 0..rng.usize(0..3) {
        let (at, axis) = (rng.usize(..terms.len()), rng.usize(..3));
        let extra = if at > 0 && rng.bool() { order[rng.usize(..at)] } else { (axis, bits[axis]) };
        terms[at].push(extra);
    }
    (terms, [1 << (bits[0] - element), 1 << bits[1], 1 << bits[2]])
}

fn terms_of(notation: &str) -> Vec<Vec<(usize, usize)>> {
    let term = |term: &str| ("xyzs".find(&term[..1]).unwrap(), term[1..].parse().unwrap());
    notation.split(' ').map(|word| word.split('^').map(term).collect()).collect()
}

/// A surface of a few tiles, and any box of it.
fn small_box(rng: &mut fastrand::Rng, tile: [u32; 3]) -> [[u32; 3]; 3] {
    let size = tile.map(|side| rng.u32(1..=side * if side < 32 { 3 } else { 2 }));
    let start = size.map(|side| if rng.bool() { 0 } else { rng.u32(..side) });
    let end =
        std::array::from_fn(|i| if rng.bool() { size[i] } else { rng.u32(start[i] + 1..=size[i]) });
    [size, start, end]
}

/// A surface of many small tiles, and a box with round edges, as windows and bands need.
fn round_box(rng: &mut fastrand::Rng, _: [u32; 3]) -> [[u32; 3]; 3] {
    let unit = [256, 16, 2];
    let start = unit.map(|unit| unit * rng.u32(..2));
    let end = std::array::from_fn(|i| start[i] + unit[i] * rng.u32(1..3));
    [end, start, end]
}

/// Copies a random box both ways, and holds every byte to the notation.
fn check_random_box(
    rng: &mut fastrand::Rng,
    bits: &str,
    element_bytes: u32,
    tile: [u32; 3],
    choose_box: fn(&mut fastrand::Rng, [u32; 3]) -> [[u32; 3]; 3],
) {
    let pattern = Pattern::parse(bits, element_bytes, Some(tile)).unwrap();
    let [size, start, end] = choose_box(rng, tile);
    let surface = Surface::new(&pattern, size).unwrap();
    let area = Some(TexelBox { start, end });
    let [width, height, depth] = surface.measure(area).unwrap().map(|n| n as usize);
    let row = width + [0, 1, width.wrapping_neg() % 16, 64][rng.usize(..4)];
    let slice = row * height + [0, 3, 16][rng.usize(..3)];
    let pitch = Pitch { row: Some(row as u64), slice: Some(slice as u64) };
    let linear_len = slice * (depth - 1) + row * (height - 1) + width;

    let linear = random_bytes(rng.u64(..), linear_len);
    let mut expected_tiled = vec![UNTOUCHED; surface.swizzled_bytes() as usize];
    let mut expected_linear = vec![UNTOUCHED; linear_len];
    let (terms, bytes, samples) =
        (terms_of(bits), element_bytes as usize, pattern.samples() as usize);
    let grid: [usize; 3] = std::array::from_fn(|i| size[i].div_ceil(tile[i]) as usize);
    for at in (0..linear_len).filter(|at| at % slice < row * height && at % slice % row < width) {
        let (column, in_box) =
            (at % slice % row, [at % slice % row / bytes / samples, at % slice / row, at / slice]);
        let [x, y, z] = std::array::from_fn(|i| start[i] as usize + in_box[i]);
        let point = [x * bytes + column % bytes, y, z, column / bytes % samples];
        let bit = |terms: &Vec<(usize, usize)>| {
            terms.iter().fold(0, |sum, &(axis, bit)| sum ^ point[axis] >> bit & 1)
        };
        let within = terms.iter().rev().fold(0, |offset, terms| offset << 1 | bit(terms));
        let number = (z / tile[2] as usize * grid[1] + y / tile[1] as usize) * grid[0]
            + x / tile[0] as usize;
        let address = number << terms.len() | within;
        (expected_tiled[address], expected_linear[at]) = (linear[at], linear[at]);
        if at == 0 {
            assert_eq!(surface.address(start, 0), Ok(address as u64));
        }
    }

    for engine in engines() {
        let context = format!("{pattern:?} {size:?} {area:?} {pitch:?} on {:?}", engine.kernel);
        let misalignment = [0, 1, 4, 16][rng.usize(..4)];
        let tiled = guarded(expected_tiled.len(), misalignment, UNTOUCHED, |tiled| {
            engine.swizzle(&linear, pitch, tiled, &surface, area).unwrap();
        });
        assert!(tiled == expected_tiled, "swizzle of {context}");
        let back = guarded(linear_len, misalignment, UNTOUCHED, |back| {
            engine.unswizzle(&tiled, back, pitch, &surface, area).unwrap();
        });
        assert!(back == expected_linear, "unswizzle of {context}");
    }
}

#[test]
fn boxes_of_known_patterns_follow_the_notation() {
    let rng = &mut fastrand::Rng::with_seed(1);
    for case in cases("vectors/swizzle_tiles.json") {
        for _ in 0..4 {
            check_random_box(
                rng,
                &notation(&case),
                number(&case["element_bytes"]),
                numbers(&case["tile"]),
                small_box,
            );
        }
    }
}

#[test]
fn boxes_of_random_patterns_follow_the_notation() {
    let rng = &mut fastrand::Rng::with_seed(2);
    for round in 0..1600 {
        let element = rng.usize(0..5);
        let (terms, tile) = random_terms(rng, element);
        let word = |terms: &Vec<(usize, usize)>| {
            terms
                .iter()
                .map(|&(axis, bit)| format!("{}{bit}", &"xyzs"[axis..=axis]))
                .collect::<Vec<_>>()
                .join("^")
        };
        check_random_box(
            rng,
            &terms.iter().map(word).collect::<Vec<_>>().join(" "),
            1 << element,
            tile,
            if round % 16 == 0 { round_box } else { small_box },
        );
    }
}

#[test]
fn threads_give_the_same_bytes() {
    let threads = tilemem_host::Threads { limit: std::num::NonZero::new(3) };
    let engine = Engine { workers: Some(&threads), ..Engine::DEFAULT };
    let pattern = Pattern::standard_2d(4).unwrap();
    let surface = Surface::new(&pattern, [2101, 1603, 1]).unwrap();
    let linear = random_bytes(3, surface.linear_bytes() as usize);
    let [mut alone, mut shared] = [0; 2].map(|_| vec![0; surface.swizzled_bytes() as usize]);
    tilemem::swizzle::swizzle(&linear, &mut alone, &surface).unwrap();
    engine.swizzle(&linear, Pitch::TIGHT, &mut shared, &surface, None).unwrap();
    assert!(alone == shared);
    let mut back = vec![0; linear.len()];
    engine.unswizzle(&shared, &mut back, Pitch::TIGHT, &surface, None).unwrap();
    assert!(back == linear);
}

#[test]
fn a_short_buffer_is_refused_and_nothing_is_written() {
    let pattern = Pattern::intel_tile_y(4).unwrap();
    let surface = Surface::new(&pattern, [33, 2, 1]).unwrap();
    let mut tiled = vec![UNTOUCHED; 8192];
    let error = tilemem::swizzle::swizzle(&[0; 263], &mut tiled, &surface);
    assert_eq!(error, Err(Error::Mismatch { what: Quantity::DataSize, value: 263, expected: 264 }));
    let error = tilemem::swizzle::swizzle(&[0; 264], &mut tiled[1..], &surface);
    assert_eq!(
        error,
        Err(Error::TooSmall { what: Quantity::SwizzledSize, value: 8191, limit: 8192 })
    );
    assert!(tiled.iter().all(|&byte| byte == UNTOUCHED));
}

#[test]
fn slices_of_one_row_take_any_row_pitch() {
    let pattern = Pattern::standard_2d(4).unwrap();
    let surface = Surface::new(&pattern, [40, 4, 2]).unwrap();
    let (area, linear) = (Some(TexelBox { start: [0, 3, 0], end: [40, 4, 2] }), xorshift(1, 320));
    for engine in engines() {
        let [tight, empty, huge] = [160, 0, u64::MAX].map(|row| {
            guarded(surface.swizzled_bytes() as usize, 0, UNTOUCHED, |tiled| {
                let pitch = Pitch { row: Some(row), slice: Some(160) };
                engine.swizzle(&linear, pitch, tiled, &surface, area).unwrap();
            })
        });
        assert!(empty == tight && huge == tight, "on {:?}", engine.kernel);
    }
}
