//! The standard swizzle as its published masks.

use std::array::from_fn;

/// The offset bits that x (in bytes), y, z and the sample are dealt into.
#[derive(Clone, Copy)]
pub struct Masks(pub [u32; 4]);

impl Masks {
    pub fn new(bytes: u32, samples: u32, is_volume: bool) -> Self {
        let [x, y, z] = match (is_volume, bytes) {
            (false, 1) => [0xAA0F, 0x55F0, 0],
            (false, 2 | 4) => [0xAA8F, 0x5570, 0],
            (false, _) => [0xAACF, 0x5530, 0],
            (true, 1 | 2) => [0x900F, 0x4A30, 0x25C0],
            (true, 4) => [0x920F, 0x4930, 0x24C0],
            (true, _) => [0x930F, 0x4830, 0x24C0],
        };
        let kept = 0xFFFF / samples;
        Self([x & kept, y & kept, z, 0xFFFF ^ kept])
    }

    /// The shape of a tile in elements of `bytes`.
    pub fn tile(self, bytes: u32) -> [u32; 3] {
        from_fn(|axis| (1 << self.0[axis].count_ones()) / [bytes, 1, 1][axis])
    }

    /// The offset of `[byte column, y, z, sample]` in its tile.
    pub fn offset(self, point: [u32; 4]) -> u32 {
        let mut offset = 0;
        for (mut mask, mut value) in self.0.into_iter().zip(point) {
            while mask != 0 && value != 0 {
                offset |= (value & 1) << mask.trailing_zeros();
                (mask, value) = (mask & (mask - 1), value >> 1);
            }
        }
        offset
    }
}
