//! The device's side of streaming: mapping updates, the upload buffer, and copies to the pool.

use core::ops::Range;
use core::slice;

use super::Part;
use crate::dma::FromDevice;
use crate::error::{Error, Quantity, Result};
use crate::units::align;
use crate::{
    CommandList, CopyLocation, Device, Footprint, Heap, HeapType, Pitch, Queue, Resource,
    ResourceDesc, TILE_SIZE, TexelBox, Texels, TileCopyFlags, TileRegion, TileUpdate,
};

/// The most tiles in an upload buffer.
pub const MAX_UPLOAD_TILES: u32 = 32;

/// Of an image in a buffer, in Direct3D.
const PLACEMENT_ALIGNMENT: u64 = 512;

pub(super) struct Uploader<'d> {
    queue: Queue<'d>,
    commands: CommandList<'d>,
    pool: Heap<'d>,
    /// The tile that is overwritten is the one used longest ago, so in a large pool it is cold.
    bypasses_cache: bool,
    buffer: Resource<'d>,
    /// The bytes at the start of the buffer that queued copies have yet to read.
    queued_bytes: u64,
    /// The first error of earlier work that the queue has reported, until an update passes it on.
    pub late_error: Option<Error>,
    /// Whether such an error came while copies were queued, and so may have been theirs.
    pub may_have_lost_copies: bool,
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
        Ok(Self {
            buffer: device.create_committed_resource(&desc, HeapType::Upload)?,
            queue: queue.clone(),
            commands: device.create_command_list(),
            pool: pool.clone(),
            bypasses_cache: pool.size() >= device.options().engine.streaming_from,
            queued_bytes: 0,
            late_error: None,
            may_have_lost_copies: false,
        })
    }

    /// The bytes of the buffer that can be filled now.
    pub fn room(&self) -> u64 {
        self.buffer.desc().width - self.queued_bytes
    }

    pub fn room_in_tiles(&self) -> u32 {
        (self.room() / TILE_SIZE) as u32
    }

    /// The pool has to be able to back the texture, and the buffer to hold a row of its tail.
    pub fn check_suits(&mut self, resource: &Resource<'d>) -> Result {
        let tiling = resource.layout().tiling()?;
        if tiling.packed_mips > 0 {
            let widest = resource.layout().subresource(tiling.standard_mips)?;
            let row_tiles = u64::from(widest.row_bytes()).div_ceil(TILE_SIZE);
            Quantity::UploadTiles.at_least(self.buffer.desc().width / TILE_SIZE, row_tiles)?;
        }
        self.map(resource, &[], &[])
    }

    /// Whether the queue has done all its work, which frees the whole buffer.
    pub fn poll(&mut self) -> Result<bool> {
        loop {
            match self.queue.poll() {
                Ok(false) => return Ok(false),
                Ok(true) => {
                    self.queued_bytes = 0;
                    return Ok(true);
                }
                Err(error) => self.keep_if_late(error)?,
            }
        }
    }

    /// Maps tiles of a resource to tiles of the pool.
    pub fn map(&mut self, resource: &Resource<'d>, tiles: &[u32], pool_tiles: &[u32]) -> Result {
        let result = self.queue.map_tiles(resource, tiles, &self.pool, pool_tiles);
        result.or_else(|error| self.keep_if_late(error))
    }

    pub fn unmap(&mut self, resource: &Resource<'d>, region: TileRegion) -> Result {
        let result = self.queue.update_tile_mappings(resource, &TileUpdate::unmap(Some(&[region])));
        result.or_else(|error| self.keep_if_late(error))
    }

    /// Lends the room for a part to `fill`. Nothing is kept unless [`copy`](Self::copy) follows.
    pub fn stage<T>(&mut self, part: &Part, fill: impl FnOnce(&mut [u8]) -> T) -> Result<T> {
        let (offset, len) = (self.queued_bytes, staged_bytes(part));
        Quantity::DataSize.at_most(len, self.room())?;
        let mapping = self.buffer.map(0)?;
        let loan = self.buffer.lend::<FromDevice>(offset..offset + len)?;
        // SAFETY: the range lies in the mapping, and heaps are initialised. Other code can find the
        // buffer among the device's resources, but the loan keeps it away from these bytes.
        #[allow(unsafe_code)]
        let bytes = unsafe {
            slice::from_raw_parts_mut(mapping.as_ptr().add(offset as usize).as_ptr(), len as usize)
        };
        let filled = fill(bytes);
        drop(loan);
        mapping.unmap(offset..offset + len).map(|()| filled)
    }

    /// Queues the copy of the part that was staged last.
    pub fn copy(&mut self, resource: &Resource<'d>, part: &Part) -> Result {
        let offset = self.queued_bytes;
        match *part {
            Part::Tiles { first, count } => {
                let mut flags = TileCopyFlags::LINEAR_BUFFER_TO_SWIZZLED_TILED_RESOURCE;
                flags.set(TileCopyFlags::BYPASS_CACHE, self.bypasses_cache);
                let region = TileRegion::run(first, count);
                self.commands.copy_tiles(resource, &region, &self.buffer, offset, flags)?;
            }
            Part::Rows { subresource, pitch: row_pitch, .. } => {
                let TexelBox { start, end } = texels_of(resource, part)?;
                let format = resource.layout().subresource(subresource)?.format;
                let texels = core::array::from_fn(|axis| end[axis] - start[axis]);
                let footprint = Footprint { offset, format, texels, row_pitch };
                let dst = CopyLocation::Subresource(resource, subresource);
                let src = CopyLocation::Footprint(&self.buffer, footprint);
                self.commands.copy_texture_region(dst, start, src, None)?;
            }
        }
        self.queued_bytes = align(offset + staged_bytes(part), PLACEMENT_ALIGNMENT);
        let executed = self.queue.execute(&self.commands).or_else(|error| self.keep_if_late(error));
        if executed.is_err() {
            // A list that the queue has refused is still open.
            let _ = self.commands.close();
        }
        self.commands.reset().and(executed)
    }

    /// Writes a part from memory on this thread. The queue must be idle, so that it is mapped.
    pub fn write(&self, resource: &Resource<'d>, part: &Part, data: &[u8], pitch: Pitch) -> Result {
        let (subresource, area) = (part.subresource(), Some(texels_of(resource, part)?));
        match self.bypasses_cache {
            true => resource.write_uncached(subresource, area, data, pitch),
            false => resource.write(subresource, area, data, pitch),
        }
    }

    /// A call that gives a late error has done its own job.
    fn keep_if_late(&mut self, error: Error) -> Result {
        if !error.is_late() {
            return Err(error);
        }
        self.late_error.get_or_insert(error);
        self.may_have_lost_copies |= self.queued_bytes > 0;
        Ok(())
    }
}

fn staged_bytes(part: &Part) -> u64 {
    match part {
        Part::Tiles { count, .. } => u64::from(*count) * TILE_SIZE,
        Part::Rows { rows, pitch, .. } => rows.len() as u64 * u64::from(*pitch),
    }
}

/// The box of a part, in whole elements. Rows must be whole slices, or lie in one.
fn texels_of(resource: &Resource, part: &Part) -> Result<TexelBox> {
    let mip = resource.layout().subresource(part.subresource())?;
    let (block, height) = (mip.format.block(), mip.elements[1]);
    let Texels(limit) = mip.elements.to_texels(block);
    Ok(match *part {
        Part::Tiles { first, count } => {
            let tile = resource.layout().tiling()?.tile_shape;
            let corner = |at: [u32; 3]| core::array::from_fn(|i| (at[i] * tile[i]).min(limit[i]));
            let end = corner([first.x + count, first.y + 1, first.z + 1]);
            TexelBox { start: corner([first.x, first.y, first.z]), end }
        }
        Part::Rows { rows: Range { start, end }, .. } => {
            let last = end - 1;
            TexelBox {
                start: [0, start % height * block[1], start / height],
                end: [limit[0], (last % height + 1) * block[1], last / height + 1],
            }
        }
    })
}
