//! The standard patterns, worked out at compile time for the copies of a device.
//!
//! A host keeps them whole. Firmware keeps a tenth of that in flash, and unpacks one for each copy.

use super::named::build_standard;
use super::pattern::Pattern;

#[cfg(target_os = "none")]
type Stored = packed::Packed;
#[cfg(not(target_os = "none"))]
type Stored = Pattern;

/// For each element size: 1 to 16 samples, then the volume.
static TABLE: [Stored; 30] = {
    const fn entry(at: u8) -> Stored {
        let pattern = build_standard(at / 6, at % 6 % 5, at % 6 == 5);
        #[cfg(target_os = "none")]
        let pattern = packed::Packed::new(&pattern);
        pattern
    }
    let (mut table, mut at) = ([entry(0); 30], 0);
    while at < table.len() {
        table[at] = entry(at as u8);
        at += 1;
    }
    table
};

/// By the logarithms of the element size and of the sample count.
#[inline]
fn stored(element: u8, samples: u8, volume: bool) -> &'static Stored {
    &TABLE[usize::from(element * 6 + if volume { 5 } else { samples })]
}

pub(super) fn standard_tile_bits(element: u8, samples: u8, volume: bool) -> [u8; 3] {
    stored(element, samples, volume).tile_bits
}

/// Where a standard pattern is unpacked. On a host it is empty.
pub(crate) struct Room(#[cfg(target_os = "none")] Option<Pattern>);

impl Room {
    #[inline]
    pub const fn new() -> Self {
        Self(
            #[cfg(target_os = "none")]
            None,
        )
    }

    #[inline]
    pub fn standard(&mut self, element: u8, samples: u8, volume: bool) -> &Pattern {
        let pattern = stored(element, samples, volume);
        #[cfg(target_os = "none")]
        let pattern = pattern.unpack(&mut self.0);
        pattern
    }
}

#[cfg(any(target_os = "none", test))]
mod packed {
    use crate::layout::TILE_SIZE;
    use crate::swizzle::pattern::{AXIS_BITS, Blocks, Pattern};

    /// A pattern with 64 KB tiles and no XOR terms.
    #[derive(Clone, Copy)]
    pub(super) struct Packed {
        /// For each axis, the offset bits that its coordinate bits become, lowest first.
        offset_bits: [u8; 16],
        pub tile_bits: [u8; 3],
        element_bits: u8,
        sample_bits: u8,
        run_bits: u8,
        blocks: Blocks,
    }

    impl Packed {
        pub const fn new(pattern: &Pattern) -> Self {
            let Pattern { tile_bits, element_bits, sample_bits, run_bits, blocks, .. } = *pattern;
            let (mut offset_bits, mut at, mut axis, mut bit) = ([0; 16], 0, 0, 0);
            while at < offset_bits.len() {
                if bit == tile_bits[axis] as usize {
                    (axis, bit) = (axis + 1, 0);
                }
                offset_bits[at] = pattern.column(axis, bit).ilog2() as u8;
                (at, bit) = (at + 1, bit + 1);
            }
            Self { offset_bits, tile_bits, element_bits, sample_bits, run_bits, blocks }
        }

        pub fn unpack<'a>(&self, room: &'a mut Option<Pattern>) -> &'a Pattern {
            let Self { tile_bits, element_bits, sample_bits, run_bits, blocks, .. } = *self;
            let carries = [[0; AXIS_BITS + 1]; 3];
            let pattern = room.insert(Pattern {
                carries,
                tile_bits,
                element_bits,
                sample_bits,
                run_bits,
                blocks,
            });
            let mut at = 0;
            for (axis, inside) in tile_bits.into_iter().enumerate() {
                // Past the tile, x goes on into its neighbours.
                let (mut carry, mut beyond) = (0, if axis == 0 { TILE_SIZE as u32 } else { 0 });
                for bit in 0..AXIS_BITS {
                    if bit < inside.into() {
                        (carry, at) = (carry ^ 1 << self.offset_bits[at], at + 1);
                    } else {
                        (carry, beyond) = (carry ^ beyond, beyond << 1);
                    }
                    pattern.carries[axis][bit + 1] = carry;
                }
            }
            pattern
        }
    }

    #[test]
    fn unpacking_gives_back_every_standard_pattern() {
        for pattern in &super::TABLE {
            assert!(Packed::new(pattern).unpack(&mut None) == pattern);
        }
    }
}
