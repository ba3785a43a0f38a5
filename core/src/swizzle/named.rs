//! The patterns that have names.
//!
//! None has an XOR term, so each is spelled as the axis that supplies each offset bit, bit 0 first.

use super::notation::{PatternError, element_bits};
use super::pattern::{AXIS_BITS, MAX_TILE_BITS, Pattern};
use super::standard::standard;

type Result = core::result::Result<Pattern, PatternError>;
/// Indexed by the logarithm of the element size.
type BySize = [&'static [u8; 16]; 5];

const STANDARD_2D: BySize = [
    b"xxxxyyyyyxyxyxyx",
    b"xxxxyyyxyxyxyxyx",
    b"xxxxyyyxyxyxyxyx",
    b"xxxxyyxxyxyxyxyx",
    b"xxxxyyxxyxyxyxyx",
];
const STANDARD_3D: BySize = [
    b"xxxxyyzzzyzyxzyx",
    b"xxxxyyzzzyzyxzyx",
    b"xxxxyyzzyxzyxzyx",
    b"xxxxyyzzxxzyxzyx",
    b"xxxxyyzzxxzyxzyx",
];
const TILE_64_2D: BySize = [
    b"xxxxyyxxyxyyxyyy",
    b"xxxxyyxxyxyyxxyy",
    b"xxxxyyxxyxyyxxyy",
    b"xxxxyyxxyxyyxxxy",
    b"xxxxyyxxyxyyxxxy",
];
const TILE_64_3D: BySize = [
    b"xxxxyyxzyzyyxzzz",
    b"xxxxyyxzyzxyyzzz",
    b"xxxxyyxzyzxyxyzz",
    b"xxxxyyxzyzxxxyzz",
    b"xxxxyyxzyzxxxyzz",
];
const NVIDIA_GOB: &[u8] = b"xxxxyxyyx";

impl Pattern {
    /// Direct3D's 64 KB standard swizzle for 2D textures.
    pub fn standard_2d(element_bytes: u32) -> Result {
        Self::standard_msaa(element_bytes, 1)
    }

    /// Direct3D's 64 KB standard swizzle for volumes.
    pub fn standard_3d(element_bytes: u32) -> Result {
        Ok(*standard(sized(element_bytes)?, 0, true))
    }

    /// The vendors' extension of the standard swizzle to 2, 4, 8 or 16 samples.
    pub fn standard_msaa(element_bytes: u32, samples: u32) -> Result {
        Ok(*standard(sized(element_bytes)?, parameter(samples, 16)? as u8, false))
    }

    /// Intel TileX: 4 KB, 512 bytes by 8 rows.
    pub fn intel_tile_x(element_bytes: u32) -> Result {
        Ok(spelled(b"xxxxxxxxxyyy", sized(element_bytes)?))
    }

    /// Intel TileY: 4 KB, 128 bytes by 32 rows.
    pub fn intel_tile_y(element_bytes: u32) -> Result {
        Ok(spelled(b"xxxxyyyyyxxx", sized(element_bytes)?))
    }

    /// Intel Tile4: 4 KB, 128 bytes by 32 rows.
    pub fn intel_tile_4(element_bytes: u32) -> Result {
        Ok(spelled(b"xxxxyyxxyxyy", sized(element_bytes)?))
    }

    /// Intel Tile64 for 2D textures.
    pub fn intel_tile_64(element_bytes: u32) -> Result {
        sized(element_bytes).map(|element| spelled(TILE_64_2D[usize::from(element)], element))
    }

    /// Intel Tile64 for volumes.
    pub fn intel_tile_64_3d(element_bytes: u32) -> Result {
        sized(element_bytes).map(|element| spelled(TILE_64_3D[usize::from(element)], element))
    }

    /// NVIDIA block linear, with blocks of 1 to 32 GOBs in height and in depth.
    pub fn nvidia_block_linear(element_bytes: u32, block_height: u32, block_depth: u32) -> Result {
        let rows = core::iter::repeat_n(b'y', parameter(block_height, 32)?);
        let slices = core::iter::repeat_n(b'z', parameter(block_depth, 32)?);
        collected(NVIDIA_GOB.iter().copied().chain(rows).chain(slices), sized(element_bytes)?)
    }

    /// Morton order in a square of `side` elements.
    pub fn morton_2d(element_bytes: u32, side: u32) -> Result {
        morton(b"xy", element_bytes, side)
    }

    /// Morton order in a cube of `side` elements.
    pub fn morton_3d(element_bytes: u32, side: u32) -> Result {
        morton(b"xyz", element_bytes, side)
    }

    /// Whether a device can use the pattern in place of a standard one: its tile has the same
    /// shape, and all its tiles are arranged alike, so that any can be mapped anywhere.
    pub fn suits_a_device(&self) -> bool {
        let (element, samples, volume) =
            (self.element_bits, self.sample_bits, self.tile_bits[2] > 0);
        let has_twin = element <= 4 && samples <= if volume { 0 } else { 4 };
        has_twin
            && standard(element, samples, volume).tile_bits == self.tile_bits
            && self.repeats_each_tile()
    }
}

/// A standard pattern, by the logarithms of its element size and sample count.
pub(super) const fn build_standard(element: u8, samples: u8, volume: bool) -> Pattern {
    let mut axes = *if volume { STANDARD_3D } else { STANDARD_2D }[element as usize];
    let mut bit = axes.len() - samples as usize;
    while bit < axes.len() {
        axes[bit] = b's';
        bit += 1;
    }
    spelled(&axes, element)
}

fn morton(axes: &[u8], element_bytes: u32, side: u32) -> Result {
    let element = sized(element_bytes)?;
    let interleaved = axes.iter().copied().cycle().take(axes.len() * parameter(side, 1 << 15)?);
    collected(core::iter::repeat_n(b'x', element.into()).chain(interleaved), element)
}

fn collected(axes: impl Iterator<Item = u8>, element: u8) -> Result {
    let mut spelling = heapless::Vec::<u8, MAX_TILE_BITS>::new();
    for axis in axes {
        spelling.push(axis).map_err(|_| PatternError::Length)?;
    }
    if spelling.is_empty() { Err(PatternError::Length) } else { Ok(spelled(&spelling, element)) }
}

const fn spelled(axes: &[u8], element: u8) -> Pattern {
    let (mut columns, mut used) = ([[0; AXIS_BITS]; 4], [0u8; 4]);
    let mut bit = 0;
    while bit < axes.len() {
        let axis = if axes[bit] == b's' { 3 } else { (axes[bit] - b'x') as usize };
        columns[axis][used[axis] as usize] = 1 << bit;
        used[axis] += 1;
        bit += 1;
    }
    Pattern::from_columns(&columns, used, element)
}

const fn sized(element_bytes: u32) -> core::result::Result<u8, PatternError> {
    element_bits(element_bytes, 16)
}

/// The logarithm of `value`.
const fn parameter(value: u32, limit: u32) -> core::result::Result<usize, PatternError> {
    if value.is_power_of_two() && value <= limit {
        Ok(value.ilog2() as usize)
    } else {
        Err(PatternError::Parameter(value, limit))
    }
}
