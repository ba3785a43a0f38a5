//! The standard patterns, worked out at compile time, for resources to refer to.

use super::named::build_standard;
use super::pattern::Pattern;

/// Elements have 1, 2, 4, 8 or 16 bytes, and texels as many samples.
const SIZES: usize = 5;

const fn for_each_element_size(sample_bits: u8, is_volume: bool) -> [Pattern; SIZES] {
    let mut patterns = [build_standard(0, sample_bits, is_volume); SIZES];
    let mut element_bits = 1;
    while element_bits < SIZES {
        patterns[element_bits] = build_standard(element_bits as u8, sample_bits, is_volume);
        element_bits += 1;
    }
    patterns
}

// Three tables, so that firmware with only plain 2D textures links 1.3 KB of them and not 8 KB.
static PLAIN: [Pattern; SIZES] = for_each_element_size(0, false);
static VOLUMES: [Pattern; SIZES] = for_each_element_size(0, true);
static MULTISAMPLED: [[Pattern; SIZES]; SIZES - 1] = [
    for_each_element_size(1, false),
    for_each_element_size(2, false),
    for_each_element_size(3, false),
    for_each_element_size(4, false),
];

/// The standard pattern for elements of `2^element_bits` bytes with `2^sample_bits` samples.
#[inline(always)]
pub(crate) const fn standard(
    element_bits: u8,
    sample_bits: u8,
    is_volume: bool,
) -> &'static Pattern {
    let by_size = match (is_volume, sample_bits) {
        (true, _) => &VOLUMES,
        (false, 0) => &PLAIN,
        (false, _) => &MULTISAMPLED[sample_bits as usize - 1],
    };
    &by_size[element_bits as usize]
}
