//! The patterns that have names.
//!
//! None has an XOR term, so each is spelled as the axis that supplies each offset bit, bit 0 first.

use super::bits::{OffsetBits, SAMPLE, X, Y, Z};
use super::notation::{PatternError, attempt, element_bits};
use super::pattern::{MAX_TILE_BITS, Pattern};
use super::standard::standard;
use crate::Format;
use crate::layout::{Dimension, tile_shape};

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
    pub const fn standard_2d(element_bytes: u32) -> Result {
        Ok(*standard(attempt!(sized(element_bytes)), 0, false))
    }

    /// Direct3D's 64 KB standard swizzle for volumes.
    pub const fn standard_3d(element_bytes: u32) -> Result {
        Ok(*standard(attempt!(sized(element_bytes)), 0, true))
    }

    /// The vendors' extension of the standard swizzle to 2, 4, 8 or 16 samples.
    pub const fn standard_msaa(element_bytes: u32, samples: u32) -> Result {
        let samples = attempt!(parameter(samples, 16, PatternError::Samples(samples)));
        Ok(*standard(attempt!(sized(element_bytes)), samples as u8, false))
    }

    /// Intel TileX: 4 KB, 512 bytes by 8 rows.
    pub const fn intel_tile_x(element_bytes: u32) -> Result {
        Ok(spelled(b"xxxxxxxxxyyy", attempt!(sized(element_bytes))))
    }

    /// Intel TileY: 4 KB, 128 bytes by 32 rows.
    pub const fn intel_tile_y(element_bytes: u32) -> Result {
        Ok(spelled(b"xxxxyyyyyxxx", attempt!(sized(element_bytes))))
    }

    /// Intel Tile4: 4 KB, 128 bytes by 32 rows.
    pub const fn intel_tile_4(element_bytes: u32) -> Result {
        Ok(spelled(b"xxxxyyxxyxyy", attempt!(sized(element_bytes))))
    }

    /// Intel Tile64 for 2D textures.
    pub const fn intel_tile_64(element_bytes: u32) -> Result {
        let element = attempt!(sized(element_bytes));
        Ok(spelled(TILE_64_2D[element as usize], element))
    }

    /// Intel Tile64 for volumes.
    pub const fn intel_tile_64_3d(element_bytes: u32) -> Result {
        let element = attempt!(sized(element_bytes));
        Ok(spelled(TILE_64_3D[element as usize], element))
    }

    /// NVIDIA block linear, with blocks of 1 to 32 GOBs in height and in depth.
    pub const fn nvidia_block_linear(
        element_bytes: u32,
        block_height: u32,
        block_depth: u32,
    ) -> Result {
        let height = attempt!(parameter(block_height, 32, PatternError::BlockHeight(block_height)));
        let depth = attempt!(parameter(block_depth, 32, PatternError::BlockDepth(block_depth)));
        Ok(Self::block_linear(attempt!(sized(element_bytes)), height, depth))
    }

    /// The same, by the logarithms of its arguments.
    pub(crate) const fn block_linear(element: u8, height: u32, depth: u32) -> Self {
        OffsetBits::new(element).spell(NVIDIA_GOB).push(Y, height).push(Z, depth).pattern()
    }

    /// Morton order in a square of `side` elements.
    pub const fn morton_2d(element_bytes: u32, side: u32) -> Result {
        morton(&[X, Y], element_bytes, side)
    }

    /// Morton order in a cube of `side` elements.
    pub const fn morton_3d(element_bytes: u32, side: u32) -> Result {
        morton(&[X, Y, Z], element_bytes, side)
    }

    /// Whether a device can use the pattern in place of a standard one: its tile has the same
    /// shape, and all its tiles are arranged alike, so that any can be mapped anywhere.
    pub fn suits_a_device(&self) -> bool {
        use Format::{R8_UINT, R16_UINT, R32_UINT, R32G32_UINT, R32G32B32A32_UINT};
        let formats = [R8_UINT, R16_UINT, R32_UINT, R32G32_UINT, R32G32B32A32_UINT];
        let dimension = match (self.tile_bits[2], self.sample_bits) {
            (0, _) => Dimension::Texture2D,
            (_, 0) => Dimension::Texture3D,
            _ => return false,
        };
        let format = formats.get(usize::from(self.element_bits));
        let standard = format.and_then(|&format| tile_shape(format, dimension, self.samples()));
        standard.is_some_and(|tile| tile == self.tile()) && self.repeats_each_tile()
    }
}

/// The first `len` bits of a standard pattern, for elements of `2^element` bytes.
pub(crate) const fn standard_bits(element: u8, is_volume: bool, len: u32) -> OffsetBits {
    let axes = if is_volume { STANDARD_3D } else { STANDARD_2D }[element as usize];
    let mut bits = OffsetBits::new(element);
    bits.spell(axes.split_at(len as usize).0);
    bits
}

/// A standard pattern. The `2^samples` samples take the place of its highest bits.
pub(super) const fn build_standard(element: u8, samples: u8, is_volume: bool) -> Pattern {
    standard_bits(element, is_volume, 16 - samples as u32).push(SAMPLE, samples as u32).pattern()
}

const fn morton(axes: &[usize], element_bytes: u32, side: u32) -> Result {
    let element = attempt!(sized(element_bytes));
    let len = element as u32
        + axes.len() as u32 * attempt!(parameter(side, 1 << 15, PatternError::Side(side)));
    if len == 0 || len > MAX_TILE_BITS as u32 {
        return Err(PatternError::Length);
    }
    Ok(OffsetBits::new(element).push(X, element as u32).interleave(axes, len).pattern())
}

const fn spelled(axes: &[u8], element: u8) -> Pattern {
    OffsetBits::new(element).spell(axes).pattern()
}

const fn sized(element_bytes: u32) -> core::result::Result<u8, PatternError> {
    element_bits(element_bytes, 16)
}

/// The logarithm of `value`, which must be a power of two up to `limit`.
const fn parameter(
    value: u32,
    limit: u32,
    error: PatternError,
) -> core::result::Result<u32, PatternError> {
    if value.is_power_of_two() && value <= limit { Ok(value.ilog2()) } else { Err(error) }
}
