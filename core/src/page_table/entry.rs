//! A page-table entry: one machine word.
//!
//! | Field | 64-bit targets | 32-bit targets |
//! |---|---|---|
//! | mapped | bit 0 | bit 0 |
//! | heap id | bits 1-31 | bits 1-15 |
//! | tile of the heap | bits 32-63 | bits 16-31 |
#![allow(clippy::int_plus_one, reason = "in the expansion of `bitfield!`")]

use crate::memory::HeapId;

#[cfg(target_pointer_width = "64")]
type Word = u64;
#[cfg(not(target_pointer_width = "64"))]
type Word = u32;

const HALF: usize = Word::BITS as usize / 2;

/// One tile of a heap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct HeapTile {
    /// The heap.
    pub heap: HeapId,
    /// Its offset in the heap, in tiles.
    pub tile: u32,
}

bitfield::bitfield! {
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub(crate) struct Entry(Word);
    u32;
    #[inline]
    pub is_mapped, set_mapped: 0;
    #[inline]
    pub heap, set_heap: HALF - 1, 1;
    #[inline]
    tile, set_tile: 2 * HALF - 1, HALF;
}

impl Entry {
    pub const UNMAPPED: Self = Self(0);

    #[inline]
    pub fn new(heap: HeapId, tile: u32) -> Self {
        let mut entry = Self::UNMAPPED;
        entry.set_mapped(true);
        entry.set_heap(heap.0);
        entry.set_tile(tile);
        entry
    }

    #[inline]
    pub fn target(self) -> Option<HeapTile> {
        self.is_mapped().then(|| HeapTile { heap: HeapId(self.heap()), tile: self.tile() })
    }

    /// The entry of the heap tile that is `tiles` further on.
    #[inline]
    pub fn advanced(self, tiles: u32) -> Self {
        Self(self.0.wrapping_add(Word::from(tiles) << HALF))
    }

    /// Zero if both are unmapped, or both are mapped to the same heap.
    #[inline]
    pub fn heap_difference(self, other: Self) -> Word {
        (self.0 ^ other.0) << HALF
    }
}
