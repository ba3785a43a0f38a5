//! What is known of one texture: where each tile stands, its residency maps, and its feedback.

use super::feedback;
use super::tree::{Node, TileTree};
use crate::Bytes;
use crate::error::{Quantity, Result};

/// Storage for one tile of a texture, whether or not that is resident.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct TileSlot([u8; SLOT_BYTES]);

impl TileSlot {
    /// A slot to fill an array with.
    pub const EMPTY: Self = Self([0; SLOT_BYTES]);
}

/// The slots of a texture are used as four arrays, so that whole rows of a map can be worked on
/// at once. No array has more entries than there are tiles.
///
/// | Array | An entry for each | Bytes |
/// |---|---|---|
/// | [`Standing`] | tile | 8 |
/// | the finest mip that feedback asked for under it | tile | 1 |
/// | the residency map | tile of mip 0 | 1 |
/// | whether it has had feedback in `feedback_frame` | layer | 1 |
const SLOT_BYTES: usize = 11;
const FEEDBACK: usize = 8;
const MAPS: usize = 9;
const HAS_FEEDBACK: usize = 10;

/// A tile of the texture that has this place in the table.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Key {
    pub texture: u32,
    pub tile: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Standing {
    Absent,
    /// It has this tile of the pool, whose slot says the rest.
    Held(u32),
    /// It is in this frame's list of missing tiles for its mip.
    Wanted {
        next: Option<Key>,
    },
}

pub(super) struct Texture<'s> {
    pub tree: TileTree,
    pub last_requested: u64,
    pub absent_tail_tiles: u32,
    feedback_frame: u64,
    slots: &'s mut [TileSlot],
}

impl<'s> Texture<'s> {
    /// `slots` has at least one for each tile.
    pub fn new(tree: TileTree, slots: &'s mut [TileSlot]) -> Self {
        let (absent_tail_tiles, nothing) = (tree.pinned_tiles(), tree.mip_levels() as u8);
        let texture = Self { tree, last_requested: 0, absent_tail_tiles, feedback_frame: 0, slots };
        let (maps, bytes) = (texture.start_of(MAPS), texture.tree.tile_count() as usize);
        texture.slots[..bytes].fill(TileSlot::EMPTY);
        bytes_mut(texture.slots)[maps..][..bytes].fill(nothing);
        texture
    }

    /// Gives the slots back. Only the tree can be used afterwards.
    pub fn take_slots(&mut self) -> &'s mut [TileSlot] {
        core::mem::take(&mut self.slots)
    }

    #[inline]
    pub fn standing(&self, tile: u32) -> Standing {
        let word = u64::from_ne_bytes(bytes(self.slots).as_chunks().0[tile as usize]);
        match ((word >> 32) as u32, word as u32) {
            (0, _) => Standing::Absent,
            (1, pool_tile) => Standing::Held(pool_tile),
            (2, _) => Standing::Wanted { next: None },
            (tag, tile) => Standing::Wanted { next: Some(Key { texture: tag - 3, tile }) },
        }
    }

    #[inline]
    pub fn set_standing(&mut self, tile: u32, standing: Standing) {
        let (tag, value) = match standing {
            Standing::Absent => (0, 0),
            Standing::Held(pool_tile) => (1, pool_tile),
            Standing::Wanted { next: None } => (2, 0),
            Standing::Wanted { next: Some(Key { texture, tile }) } => (texture + 3, tile),
        };
        let word = u64::from(tag) << 32 | u64::from(value);
        bytes_mut(self.slots).as_chunks_mut().0[tile as usize] = word.to_ne_bytes();
    }

    #[inline]
    pub fn pool_tile(&self, tile: u32) -> Option<u32> {
        if let Standing::Held(pool_tile) = self.standing(tile) { Some(pool_tile) } else { None }
    }

    pub fn residency_map(&self, layer: u32) -> &[u8] {
        let len = self.tree.map_size().count() as usize;
        &bytes(self.slots)[self.start_of(MAPS) + layer as usize * len..][..len]
    }

    /// Sets the residency map to `mip` wherever a tile covers it.
    pub fn paint(&mut self, node: Node, mip: u32) {
        let ([xs, ys, zs], size) = (self.tree.footprint(node), self.tree.map_size());
        let start = self.start_of(MAPS) + node.layer as usize * size.count() as usize;
        let map = &mut bytes_mut(self.slots)[start..];
        for z in zs {
            for y in ys.clone() {
                let row = &mut map[((z * size[1] + y) * size[0]) as usize..];
                row[xs.start as usize..xs.end as usize].fill(mip as u8);
            }
        }
    }

    /// Adds a min-mip map to what the frame asks of a layer.
    pub fn add_feedback(&mut self, frame: u64, layer: u32, min_mips: Bytes) -> Result {
        Quantity::DataSize.exactly(min_mips.0.len() as u64, self.tree.map_size().count())?;
        let (pyramids, flags) = (self.start_of(FEEDBACK), self.start_of(HAS_FEEDBACK));
        let (bytes, layer_tiles) = (bytes_mut(self.slots), self.tree.layer_tiles() as usize);
        let has_feedback = &mut bytes[flags..][..self.tree.layer_count() as usize];
        if core::mem::replace(&mut self.feedback_frame, frame) != frame {
            has_feedback.fill(0);
        }
        let is_first = core::mem::replace(&mut has_feedback[layer as usize], 1) == 0;

        let pyramid = &mut bytes[pyramids + layer as usize * layer_tiles..][..layer_tiles];
        if is_first {
            feedback::clear(&self.tree, pyramid);
        }
        feedback::add(&self.tree, pyramid, min_mips);
        Ok(())
    }

    pub fn has_feedback(&self, frame: u64, layer: u32) -> bool {
        self.feedback_frame == frame
            && bytes(self.slots)[self.start_of(HAS_FEEDBACK) + layer as usize] != 0
    }

    /// The finest mip that feedback asked for under a standard tile, if its layer has had any.
    /// See [`feedback`] for how exact that is in mip 0.
    #[inline]
    pub fn finest_sampled(&self, tile: u32) -> u8 {
        bytes(self.slots)[self.start_of(FEEDBACK) + tile as usize]
    }

    #[inline]
    fn start_of(&self, array: usize) -> usize {
        array * self.tree.tile_count() as usize
    }
}

#[inline]
#[allow(unsafe_code)]
fn bytes(slots: &[TileSlot]) -> &[u8] {
    // SAFETY: a slot is a transparent array of bytes.
    unsafe { core::slice::from_raw_parts(slots.as_ptr().cast(), size_of_val(slots)) }
}

#[inline]
#[allow(unsafe_code)]
fn bytes_mut(slots: &mut [TileSlot]) -> &mut [u8] {
    // SAFETY: a slot is a transparent array of bytes, and any bytes are a slot.
    unsafe { core::slice::from_raw_parts_mut(slots.as_mut_ptr().cast(), size_of_val(slots)) }
}
