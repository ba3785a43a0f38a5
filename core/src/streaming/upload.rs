//! The device's side of streaming: the upload buffer, and batches of mapping updates.

use core::slice;

use super::residency::{Key, Residency};
use super::texture::Texture;
use crate::error::{Quantity, Result};
use crate::{Device, Heap, HeapType, Queue, Resource, ResourceDesc, TILE_SIZE, TileCopyFlags};

/// The most tiles in an upload buffer. A batch is kept on the stack, in 64 bytes for each of these.
pub const MAX_UPLOAD_TILES: u32 = 32;

/// Each load may evict one tile.
const MAX_REMAPS: usize = 2 * MAX_UPLOAD_TILES as usize;

/// Tiles, each with the heap tile that it is to have.
pub(super) type Remaps = heapless::Vec<(Key, u32), MAX_REMAPS, u8>;

pub(super) struct Uploader<'d> {
    pub device: &'d Device<'d>,
    pub queue: Queue<'d>,
    pub buffer: Resource<'d>,
    pub copy_flags: TileCopyFlags,
    pool: Heap<'d>,
}

impl<'d> Uploader<'d> {
    pub fn new(
        device: &'d Device<'d>,
        queue: &Queue<'d>,
        pool: &Heap<'d>,
        tiles: Option<u32>,
    ) -> Result<Self> {
        // Four tiles hold the longest row that a packed mip can have.
        let tiles = tiles.unwrap_or((pool.tile_count() / 8).clamp(4, MAX_UPLOAD_TILES));
        Quantity::UploadTiles.within(tiles, 1, MAX_UPLOAD_TILES.into())?;
        let desc = ResourceDesc::buffer(u64::from(tiles) * TILE_SIZE);
        let buffer = device.create_committed_resource(&desc, HeapType::Upload)?;
        let mut copy_flags = TileCopyFlags::LINEAR_BUFFER_TO_SWIZZLED_TILED_RESOURCE;
        // The tile that is overwritten is the one used longest ago, so in a large pool it is cold.
        let is_large = pool.size() >= device.options().engine.streaming_from;
        copy_flags.set(TileCopyFlags::BYPASS_CACHE, is_large);
        Ok(Self { device, queue: queue.clone(), buffer, copy_flags, pool: pool.clone() })
    }

    pub fn size(&self) -> u64 {
        self.buffer.desc().width
    }

    pub fn tiles(&self) -> u32 {
        (self.size() / TILE_SIZE) as u32
    }

    /// The pool has to be able to back the texture, and the buffer to hold a row of its tail.
    pub fn check_suits(&self, texture: &Texture<'_, 'd>) -> Result {
        if texture.tiling.packed_mips > 0 {
            let widest = texture.resource.layout().subresource(texture.tiling.standard_mips)?;
            let row_tiles = u64::from(widest.row_bytes()).div_ceil(TILE_SIZE);
            Quantity::UploadTiles.at_least(self.tiles(), row_tiles)?;
        }
        self.queue.map_tiles(&texture.resource, &[], &self.pool, &[])
    }

    /// Maps the buffer, has `fill` write `len` bytes at `offset`, and unmaps it.
    pub fn fill<T>(&self, offset: u64, len: u64, fill: impl FnOnce(&mut [u8]) -> T) -> Result<T> {
        let mapping = self.buffer.map(0)?;
        Quantity::RangeEnd.at_most(offset + len, self.size())?;
        // SAFETY: the range lies in the mapping, and heaps are initialised. Only the streamer has
        // this buffer, and it fills it only while no copy from it is queued.
        #[allow(unsafe_code)]
        let bytes = unsafe {
            slice::from_raw_parts_mut(mapping.as_ptr().add(offset as usize).as_ptr(), len as usize)
        };
        let filled = fill(bytes);
        mapping.unmap(offset..offset + len).map(|()| filled)
    }

    /// Makes one mapping update for each texture.
    pub fn remap(&self, books: &Residency<'_, 'd>, remaps: &[(Key, u32)]) -> Result {
        let textures = remaps.iter().map(|(key, _)| key.texture);
        let mut next = textures.clone().min();
        while let Some(index) = next {
            let texture = books.texture(index);
            let (mut tiles, mut heap_tiles, mut len) = ([0; MAX_REMAPS], [0; MAX_REMAPS], 0);
            for &(key, heap_tile) in remaps.iter().filter(|(key, _)| key.texture == index) {
                (tiles[len], heap_tiles[len]) = (texture.tile_number(key.tile), heap_tile);
                len += 1;
            }
            self.queue.map_tiles(
                &texture.resource,
                &tiles[..len],
                &self.pool,
                &heap_tiles[..len],
            )?;
            next = textures.clone().filter(|&other| other > index).min();
        }
        Ok(())
    }
}
