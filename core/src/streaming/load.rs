//! The end of a frame: tails first, then the wanted tiles from coarse to fine, batch by batch.

use core::ops::Range;

use super::residency::Key;
use super::texture::MAX_MIPS;
use super::upload::Remaps;
use super::{Part, Source, Streamer};
use crate::error::Result;
use crate::{
    CommandList, CopyLocation, CopyableFootprint, Footprint, NULL_TILE, TILE_SIZE, TileRegion,
    TileUpdate,
};

/// What one [`Streamer::update`] did, counted in tiles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Update<E> {
    /// The frame that it ended.
    pub frame: u64,
    /// Tiles loaded, those of tails included.
    pub loaded: u32,
    /// Tiles that made room for them.
    pub evicted: u32,
    /// Wanted tiles that stay absent for want of time, room or a parent. Ask for them again.
    pub deferred: u32,
    /// Tiles and tails that the source could not give. They stay unmapped.
    pub failed: u32,
    /// The source's error for the first of those.
    pub error: Option<E>,
}

impl<'s, 'd> Streamer<'s, 'd> {
    /// Ends the frame, and loads what it asked for, as far as the limit and the pool allow.
    ///
    /// It never waits: while the queue has unfinished work, it loads nothing. An error here is the
    /// device's, such as a full table. The batch at hand is then dropped, and the frame still ends.
    pub fn update<S: Source>(&mut self, source: &mut S) -> Result<Update<S::Error>> {
        let frame = self.frame();
        let mut loader = Loader {
            finished_frame: self.finished_frame(),
            commands: self.uploader.device.create_command_list(),
            remaps: Remaps::new(),
            staged: 0,
            update: Update { frame, loaded: 0, evicted: 0, deferred: 0, failed: 0, error: None },
            streamer: self,
            source,
        };
        let result = loader.load_all().inspect_err(|_| loader.drop_batch());
        let mut update = loader.update;

        for mip in 0..MAX_MIPS as u32 {
            while self.residency.pop_wanted(mip).is_some() {
                update.deferred += 1;
            }
        }
        self.residency.frame += 1;
        self.counts.loads += u64::from(update.loaded);
        self.counts.evictions += u64::from(update.evicted);
        self.counts.failures += u64::from(update.failed);
        result.map(|()| update)
    }
}

/// What came of asking the source.
type Sourced<S, T = ()> = core::result::Result<T, <S as Source>::Error>;

/// Whether the frame can load any more.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Flow {
    Continue,
    Stop,
}

/// One update, and the batch that it has entered in the books but not yet given to the queue.
struct Loader<'a, 's, 'd, S: Source> {
    streamer: &'a mut Streamer<'s, 'd>,
    source: &'a mut S,
    finished_frame: u64,
    commands: CommandList<'d>,
    remaps: Remaps,
    /// Tiles in the upload buffer.
    staged: u32,
    update: Update<S::Error>,
}

impl<S: Source> Loader<'_, '_, '_, S> {
    fn load_all(&mut self) -> Result {
        if self.submit()? == Flow::Stop || self.load_tails()? == Flow::Stop {
            return Ok(());
        }
        for mip in (0..MAX_MIPS as u32).rev() {
            if self.load_mip(mip)? == Flow::Stop {
                break;
            }
        }
        self.submit().map(drop)
    }

    fn load_mip(&mut self, mip: u32) -> Result<Flow> {
        // After a run has failed, this many tiles are asked for singly.
        let mut suspects = 0;
        loop {
            let Streamer { residency, settings, uploader, .. } = &mut *self.streamer;
            let allowed = settings.loads_per_frame.saturating_sub(self.update.loaded + self.staged);
            let limit = allowed.min(uploader.tiles() - self.staged);
            if limit == 0 {
                if allowed == 0 || self.submit()? == Flow::Stop {
                    return Ok(Flow::Stop);
                }
                continue;
            }
            let Some((first, count)) = residency.wanted_run(mip, limit) else {
                return Ok(Flow::Continue);
            };
            if count == 0 {
                residency.pop_wanted(mip);
                self.update.deferred += 1;
                continue;
            }

            let longest = self.source.longest_run(residency.id(first.texture));
            let count = if suspects > 0 { 1 } else { count.min(longest.max(1)) };
            let batch_len = self.remaps.len();
            let count = self.make_room(mip, count);
            if count == 0 {
                return Ok(Flow::Stop);
            }
            suspects = u32::saturating_sub(suspects, 1);
            if let Err(error) = self.stage(mip, first, count)? {
                self.restore_evicted(batch_len);
                if count > 1 {
                    suspects = count;
                } else {
                    self.streamer.residency.pop_wanted(mip);
                    self.note_failure(error);
                }
            }
        }
    }

    /// Evicts until `count` tiles are free, and returns how many of them are.
    fn make_room(&mut self, mip: u32, count: u32) -> u32 {
        let books = &mut self.streamer.residency;
        while books.pool.free() < count
            && let Some(evicted) = books.evict(mip, self.finished_frame)
        {
            self.remaps.extend([(evicted, NULL_TILE)]);
            self.update.evicted += 1;
        }
        books.pool.free().min(count)
    }

    /// The tiles that were evicted since the batch had this length are still mapped and intact.
    fn restore_evicted(&mut self, batch_len: usize) {
        for (key, _) in self.remaps.drain(batch_len..).rev() {
            self.streamer.residency.admit(key);
            self.update.evicted -= 1;
        }
    }

    /// Reads the first `count` wanted tiles of a mip into the upload buffer, and adds them to the batch.
    fn stage(&mut self, mip: u32, key: Key, count: u32) -> Result<Sourced<S>> {
        let Streamer { residency, uploader, .. } = &mut *self.streamer;
        let (id, texture) = (residency.id(key.texture), residency.texture(key.texture));
        let first = texture.coordinate(key.tile);
        let [offset, len] = [self.staged, count].map(|tiles| u64::from(tiles) * TILE_SIZE);
        let read = |out: &mut [u8]| self.source.read(id, &Part::Tiles { first, count }, out);
        if let Err(error) = uploader.fill(offset, len, read)? {
            return Ok(Err(error));
        }

        let (region, flags) = (TileRegion::run(first, count), uploader.copy_flags);
        self.commands.copy_tiles(&texture.resource, &region, &uploader.buffer, offset, flags)?;
        for key in (key.tile..key.tile + count).map(|tile| key.with_tile(tile)) {
            residency.pop_wanted(mip);
            self.remaps.extend([(key, residency.admit(key))]);
        }
        self.staged += count;
        Ok(Ok(()))
    }

    /// Gives the batch to the queue. Once that is idle, the upload buffer can be filled again.
    fn submit(&mut self) -> Result<Flow> {
        let Streamer { residency, uploader, .. } = &*self.streamer;
        uploader.remap(residency, &self.remaps)?;
        if !self.commands.is_empty() {
            uploader.queue.execute(&self.commands)?;
            self.commands.reset()?;
        }
        self.remaps.clear();
        self.update.loaded += core::mem::take(&mut self.staged);
        Ok(if uploader.queue.poll()? { Flow::Continue } else { Flow::Stop })
    }

    /// Leaves every tile of the batch absent and unmapped.
    fn drop_batch(&mut self) {
        let Streamer { residency, uploader, .. } = &mut *self.streamer;
        for (key, heap_tile) in self.remaps.iter_mut().rev() {
            if core::mem::replace(heap_tile, NULL_TILE) != NULL_TILE {
                residency.forget(key.texture, key.tile..key.tile + 1);
            }
        }
        // Unmapping needs no room in any table, and the error that counts is the one at hand.
        let _ = uploader.remap(residency, &self.remaps);
        self.remaps.clear();
    }

    fn note_failure(&mut self, error: S::Error) {
        self.update.failed += 1;
        self.update.error.get_or_insert(error);
    }

    fn load_tails(&mut self) -> Result<Flow> {
        let mut from = 0;
        while let Some(index) = self.streamer.residency.next_with_missing_tails(from) {
            for layer in self.streamer.residency.texture(index).layers.clone() {
                let texture = self.streamer.residency.texture(index);
                let tail = texture.tail(layer);
                if !texture.is_resident(tail.start)
                    && self.load_tail(index, layer, tail)? == Flow::Stop
                {
                    return Ok(Flow::Stop);
                }
            }
            from = index + 1;
        }
        Ok(Flow::Continue)
    }

    /// A tail is resident whole or not at all.
    fn load_tail(&mut self, index: u32, layer: u32, tail: Range<u32>) -> Result<Flow> {
        let (loaded, len) = (self.update.loaded, tail.len() as u32);
        if loaded > 0 && loaded + len > self.streamer.settings.loads_per_frame {
            return Ok(Flow::Stop);
        }
        let flow = match self.fill_tail(index, layer, tail.clone()) {
            Ok(Ok(Flow::Continue)) => {
                self.streamer.residency.texture_mut(index).missing_tails -= 1;
                self.update.loaded += len;
                return Ok(Flow::Continue);
            }
            Ok(Ok(Flow::Stop)) => Ok(Flow::Stop),
            Ok(Err(error)) => {
                self.note_failure(error);
                Ok(Flow::Continue)
            }
            Err(error) => Err(error),
        };

        self.drop_batch();
        let Streamer { residency, uploader, .. } = &mut *self.streamer;
        residency.forget(index, tail.clone());
        let texture = residency.texture(index);
        let regions = [TileRegion::run(texture.coordinate(tail.start), len)];
        uploader
            .queue
            .update_tile_mappings(&texture.resource, &TileUpdate::unmap(Some(&regions)))?;
        flow
    }

    fn fill_tail(&mut self, index: u32, layer: u32, tail: Range<u32>) -> Result<Sourced<S, Flow>> {
        for key in tail.map(|tile| Key { texture: index, tile }) {
            let is_full = self.remaps.len() + 2 > self.remaps.capacity();
            if is_full && self.submit()? == Flow::Stop || self.make_room(u32::MAX, 1) == 0 {
                return Ok(Ok(Flow::Stop));
            }
            self.remaps.extend([(key, self.streamer.residency.admit(key))]);
        }

        let texture = self.streamer.residency.texture(index);
        let (desc, tiling) = (*texture.resource.desc(), texture.tiling);
        let first = layer * desc.mip_levels + tiling.standard_mips;
        let footprints = desc.copyable_footprints(first, Some(tiling.packed_mips), 0)?;
        for (mip, subresource) in footprints.zip(first..) {
            let fitting =
                (self.streamer.uploader.size() / u64::from(mip.footprint.row_pitch)) as u32;
            for rows in bands(mip.num_rows, mip.footprint.texels[2], fitting) {
                if let Err(error) = self.stage_rows(index, subresource, &mip, rows)? {
                    return Ok(Err(error));
                }
                if self.submit()? == Flow::Stop {
                    return Ok(Ok(Flow::Stop));
                }
            }
        }
        Ok(Ok(Flow::Continue))
    }

    /// Reads a band of a packed mip into the upload buffer, and adds its copy to the batch.
    fn stage_rows(
        &mut self,
        index: u32,
        subresource: u32,
        &CopyableFootprint { footprint, num_rows, .. }: &CopyableFootprint,
        rows: Range<u32>,
    ) -> Result<Sourced<S>> {
        let Streamer { residency, uploader, .. } = &*self.streamer;
        let (count, pitch) = (rows.len() as u32, footprint.row_pitch);
        let block_height = footprint.format.block()[1];
        let corner = [0, rows.start % num_rows * block_height, rows.start / num_rows];
        let texels =
            [footprint.texels[0], count.min(num_rows) * block_height, count.div_ceil(num_rows)];

        let part = Part::Rows { subresource, rows, pitch };
        let read = |out: &mut [u8]| self.source.read(residency.id(index), &part, out);
        if let Err(error) = uploader.fill(0, u64::from(count * pitch), read)? {
            return Ok(Err(error));
        }
        let dst = CopyLocation::Subresource(&residency.texture(index).resource, subresource);
        let src =
            CopyLocation::Footprint(&uploader.buffer, Footprint { offset: 0, texels, ..footprint });
        self.commands.copy_texture_region(dst, corner, src, None).map(Ok)
    }
}

/// Cuts the rows of a volume into boxes of at most `limit` rows: whole slices, or parts of one.
fn bands(height: u32, depth: u32, limit: u32) -> impl Iterator<Item = Range<u32>> {
    let mut next = 0;
    core::iter::from_fn(move || {
        let len = if limit >= height {
            limit - limit % height
        } else {
            limit.min(height - next % height)
        };
        let band = next..(next + len).min(height * depth);
        next = band.end;
        (!band.is_empty()).then_some(band)
    })
}
