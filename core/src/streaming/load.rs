//! A streamer's update: it carries out the plan, one run of tiles at a time.
//!
//! A run is read *before* anything is evicted for it, so one that fails costs no other tile its
//! place. It enters the residency map when the queue has copied it, which is usually at once.

use core::ops::Range;

use super::plan::{Allowance, Planner, Run};
use super::pool::Phase;
use super::{Action, Fetch, MAX_UPLOAD_TILES, Part, Source, Streamer, TextureId};
use crate::error::{Result, Rule};
use crate::{NULL_TILE, TileCoordinate, TileRegion};

const BATCH: usize = MAX_UPLOAD_TILES as usize;

/// What one [`Streamer::update`] did, counted in tiles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Update<E> {
    /// The frame that it ended.
    pub frame: u64,
    /// Tiles loaded, those of tails included.
    pub loaded: u32,
    /// Tiles that made room for others.
    pub evicted: u32,
    /// Wanted tiles that stay absent for want of time, room or a parent. Ask for them again.
    pub deferred: u32,
    /// Tiles and tails that the source could not give. They stay unmapped.
    pub failed: u32,
    /// The source's error for the first of those.
    pub error: Option<E>,
}

/// What a busy queue leaves for a later update.
#[derive(Default)]
pub(super) struct Unfinished {
    /// Runs that have all their copies on the queue.
    queued: heapless::Vec<Run, BATCH, u8>,
    /// A tail that has only some.
    tail: Option<TailProgress>,
}

#[derive(Clone)]
struct TailProgress {
    run: Run,
    /// The next to copy.
    subresource: u32,
    row: u32,
}

impl Streamer<'_, '_> {
    /// Ends the frame, and loads what it asked for, as far as the limit and the pool allow.
    ///
    /// It never waits: while the queue has unfinished work, it loads nothing. An error here is the
    /// device's, such as a full table. The run at hand is then dropped, and the frame still ends.
    pub fn update<S: Source>(&mut self, source: &mut S) -> Result<Update<S::Error>> {
        self.update_with(source, &mut |_| {})
    }

    /// The same, and tells `report` of each tile that it loads or evicts.
    pub fn update_with<S: Source>(
        &mut self,
        source: &mut S,
        report: &mut dyn FnMut(Action),
    ) -> Result<Update<S::Error>> {
        let frame = self.frame();
        let mut loader = Loader {
            planner: Planner::new(
                &self.books,
                self.finished_frame(),
                self.settings.loads_per_frame,
            ),
            update: Update { frame, loaded: 0, evicted: 0, deferred: 0, failed: 0, error: None },
            stages_runs: false,
            streamer: self,
            report,
        };
        let result = loader.load_all(source);
        let Loader { planner, update, .. } = loader;
        let deferred = planner.finish(&mut self.books);
        result?;
        self.uploader.late_error.take().map_or(Ok(Update { deferred, ..update }), Err)
    }
}

/// What came of asking the source.
type Sourced<E> = core::result::Result<(), E>;

struct Loader<'a, 's, 'd, E> {
    streamer: &'a mut Streamer<'s, 'd>,
    planner: Planner,
    report: &'a mut dyn FnMut(Action),
    update: Update<E>,
    /// Whether the last run went through the upload buffer, so that the next is cut to fit it.
    stages_runs: bool,
}

impl<E> Loader<'_, '_, '_, E> {
    fn load_all(&mut self, source: &mut impl Source<Error = E>) -> Result {
        if !self.poll()? {
            return Ok(());
        }
        self.streamer.unmap_removed(self.planner.finished_frame)?;
        self.evict_until(u32::MAX)?;
        self.continue_tail(source)?;
        while self.poll()?
            && self.streamer.unfinished.tail.is_none()
            && let Some(fetch) = source.finished()
        {
            self.deliver(source, fetch)?;
        }

        // After a run has failed, this many tiles are asked for singly.
        let mut suspects = 0u32;
        while let Some(mut run) = self.next_run(source, suspects > 0)? {
            suspects = suspects.saturating_sub(1);
            if source.is_slow(run.texture) {
                self.admit(&run)?;
                source.start(Fetch {
                    texture: run.texture,
                    first: self.first(&run),
                    count: run.count,
                });
            } else if run.is_tail {
                self.admit(&run)?;
                self.start_tail(source, run)?;
            } else if let Err(error) = self.load_tiles(source, &mut run)? {
                if run.count > 1 {
                    suspects = run.count;
                } else {
                    self.planner.skip(&mut self.streamer.books, &run);
                    self.note_failure(&run, error);
                }
            }
        }
        Ok(())
    }

    fn next_run(&mut self, source: &impl Source, is_single: bool) -> Result<Option<Run>> {
        self.poll()?;
        let Streamer { books, uploader, unfinished, .. } = &mut *self.streamer;
        let room = uploader.room_in_tiles();
        if room == 0 || unfinished.queued.is_full() || unfinished.tail.is_some() {
            return Ok(None);
        }
        let queued: u32 = unfinished.queued.iter().map(|run| run.count).sum();
        let (pending, loaded) = (books.pool.loading(), self.update.loaded + queued);
        Ok(self.planner.next_run(books, |id| {
            let is_slow = source.is_slow(id);
            let longest = if is_slow || self.stages_runs { room } else { u32::MAX };
            Allowance {
                spent: if is_slow { pending } else { loaded },
                longest_run: if is_single { 1 } else { source.longest_run(id).clamp(1, longest) },
            }
        }))
    }

    /// Loads a run that the planner has offered, or as much of it as fits the upload buffer. If the
    /// source fails, it is still on offer.
    fn load_tiles(
        &mut self,
        source: &mut impl Source<Error = E>,
        run: &mut Run,
    ) -> Result<Sourced<E>> {
        let first = self.first(run);
        let mut part = Part::Tiles { first, count: run.count };
        let is_staged = source.in_memory(run.texture, &part).is_none();
        self.stages_runs = is_staged;
        if is_staged {
            run.count = run.count.min(self.streamer.uploader.room_in_tiles());
            run.tiles.end = run.tiles.start + run.count;
            part = Part::Tiles { first, count: run.count };
            let read = |out: &mut [u8]| source.read(run.texture, &part, out);
            if let Err(error) = self.streamer.uploader.stage(&part, read)? {
                return Ok(Err(error));
            }
        }
        self.admit(run)?;
        // Polling would move the place in the upload buffer that has just been filled.
        let is_idle = self
            .map(run)
            .and_then(|()| Ok(!is_staged && self.poll()?))
            .inspect_err(|_| self.abandon(run))?;
        let copied = if is_staged {
            self.copy_staged(run.texture, &part).map(Ok)
        } else if is_idle || run.count <= self.streamer.uploader.room_in_tiles() {
            self.transfer(source, run.texture, &part, is_idle)
        } else {
            // Other work holds the queue, and the run is too long to wait in the upload buffer.
            self.abandon(run);
            self.streamer.books.deferred += run.count;
            self.stages_runs = true;
            return Ok(Ok(()));
        };
        self.conclude(run, copied).map(Ok)
    }

    /// Loads what a slow source has fetched.
    fn deliver(&mut self, source: &mut impl Source<Error = E>, fetch: Fetch) -> Result {
        let (Fetch { texture: id, first, count }, books) = (fetch, &self.streamer.books);
        let Ok(texture) = books.textures.find(id) else { return Ok(()) };
        let node = texture.tree.find(first)?;
        let is_tail = texture.tree.is_in_tail(node);
        let rest_of_row = texture.tree.level(node.mip).grid[0] - node.position[0];
        Rule::NotLoading.broken_if(!is_tail && !(1..=rest_of_row).contains(&count))?;
        let tiles =
            if is_tail { texture.tree.tail(node.layer) } else { node.tile..node.tile + count };
        let is_loading = |tile| books.phase(texture, tile) == Phase::Loading;
        Rule::NotLoading.broken_if(!tiles.clone().all(is_loading))?;

        let run = Run { texture: id, count: tiles.len() as u32, tiles, is_tail };
        if is_tail {
            return self.start_tail(source, run);
        }
        let part = Part::Tiles { first, count };
        let copied = self
            .map(&run)
            .and_then(|()| self.poll())
            .and_then(|is_idle| self.transfer(source, id, &part, is_idle));
        self.conclude(&run, copied)
    }

    fn start_tail(&mut self, source: &mut impl Source<Error = E>, run: Run) -> Result {
        self.map(&run).inspect_err(|_| self.abandon(&run))?;
        let subresource = self.first(&run).subresource;
        self.streamer.unfinished.tail = Some(TailProgress { run, subresource, row: 0 });
        self.continue_tail(source)
    }

    /// Copies the packed mips of the tail at hand, band by band, while the upload buffer has room.
    fn continue_tail(&mut self, source: &mut impl Source<Error = E>) -> Result {
        loop {
            let is_idle = self.poll()?;
            let Streamer { books, uploader, unfinished, .. } = &mut *self.streamer;
            let Some(TailProgress { run, subresource, row }) = unfinished.tail.take() else {
                return Ok(());
            };
            if books.textures.find(run.texture).is_err() {
                return Ok(());
            }
            let desc = *books.textures.occupant(run.texture.index).attachment.desc();
            let Some(mip) = desc.copyable_footprints(subresource, Some(1), 0)?.next() else {
                unreachable!()
            };
            let (pitch, end) = (mip.footprint.row_pitch, mip.num_rows * mip.footprint.texels[2]);
            let whole = Part::Rows { subresource, rows: 0..end, pitch };
            let fitting = (uploader.room() / u64::from(pitch)) as u32;
            let rows = band(row..end, mip.num_rows, fitting);
            if rows.is_empty() {
                unfinished.tail = Some(TailProgress { run, subresource, row });
                return Ok(());
            }

            let written = match row == 0 && is_idle {
                true => self.write_from_memory(source, run.texture, &whole),
                false => Ok(false),
            };
            let next_row = if written == Ok(true) { end } else { rows.end };
            let copied = written.and_then(|is_written| match is_written {
                true => Ok(Ok(())),
                false => self.read_and_copy(
                    source,
                    run.texture,
                    &Part::Rows { subresource, rows, pitch },
                ),
            });
            let is_last = next_row == end && (subresource + 1).is_multiple_of(desc.mip_levels);
            if is_last || !matches!(copied, Ok(Ok(()))) {
                return self.conclude(&run, copied);
            }
            let (subresource, row) = (subresource + next_row / end, next_row % end);
            self.streamer.unfinished.tail = Some(TailProgress { run, subresource, row });
        }
    }

    /// Moves a part whose tiles have been mapped: straight from memory if it can.
    fn transfer(
        &mut self,
        source: &mut impl Source<Error = E>,
        id: TextureId,
        part: &Part,
        is_idle: bool,
    ) -> Result<Sourced<E>> {
        if is_idle && self.write_from_memory(source, id, part)? {
            return Ok(Ok(()));
        }
        self.read_and_copy(source, id, part)
    }

    /// Says whether the source had the part in memory. The queue must be idle.
    fn write_from_memory(
        &self,
        source: &mut impl Source,
        id: TextureId,
        part: &Part,
    ) -> Result<bool> {
        let Some((data, pitch)) = source.in_memory(id, part) else { return Ok(false) };
        let resource = &self.streamer.books.textures.occupant(id.index).attachment;
        self.streamer.uploader.write(resource, part, data, pitch).map(|()| true)
    }

    fn read_and_copy(
        &mut self,
        source: &mut impl Source<Error = E>,
        id: TextureId,
        part: &Part,
    ) -> Result<Sourced<E>> {
        match self.streamer.uploader.stage(part, |out| source.read(id, part, out))? {
            Ok(()) => self.copy_staged(id, part).map(Ok),
            failure => Ok(failure),
        }
    }

    fn copy_staged(&mut self, id: TextureId, part: &Part) -> Result {
        let Streamer { books, uploader, .. } = &mut *self.streamer;
        uploader.copy(&books.textures.occupant(id.index).attachment, part)
    }

    /// Leaves a run to the queue if all its copies were made, and otherwise takes it back.
    fn conclude(&mut self, run: &Run, copied: Result<Sourced<E>>) -> Result {
        if matches!(copied, Ok(Ok(()))) {
            self.streamer.unfinished.queued.extend([run.clone()]);
        } else {
            self.abandon(run);
        }
        copied?.unwrap_or_else(|error| self.note_failure(run, error));
        Ok(())
    }

    /// Says whether the queue is idle, and if so confirms the runs that it has copied.
    fn poll(&mut self) -> Result<bool> {
        if !self.streamer.uploader.poll()? {
            return Ok(false);
        }
        let are_lost = core::mem::take(&mut self.streamer.uploader.may_have_lost_copies);
        if let Some(tail) = self.streamer.unfinished.tail.take_if(|_| are_lost) {
            self.abandon(&tail.run);
        }
        for at in 0..self.streamer.unfinished.queued.len() {
            let run = self.streamer.unfinished.queued[at].clone();
            if are_lost { self.abandon(&run) } else { self.confirm(&run) }
        }
        self.streamer.unfinished.queued.clear();
        // Abandoning a run gives the queue more work.
        Ok(!are_lost)
    }

    fn confirm(&mut self, run: &Run) {
        let books = &mut self.streamer.books;
        for tile in run.tiles.clone() {
            let texture = books.textures.find(run.texture).ok();
            let Some(pool_tile) = texture.and_then(|it| it.pool_tile(tile)) else { return };
            books.arrive(pool_tile);
            books.counts.loads += 1;
            self.update.loaded += 1;
            (self.report)(Action::Load(books.describe(pool_tile)));
        }
    }

    /// Leaves a run that was admitted absent and unmapped.
    fn abandon(&mut self, run: &Run) {
        if self.streamer.books.textures.find(run.texture).is_err() {
            return;
        }
        let (region, index) = (TileRegion::run(self.first(run), run.count), run.texture.index);
        let Streamer { books, uploader, .. } = &mut *self.streamer;
        // The error that counts is the one that led here.
        let _ = uploader.unmap(&books.textures.occupant(index).attachment, region);
        for tile in run.tiles.clone() {
            books.textures[index].pool_tile(tile).into_iter().for_each(|tile| books.forget(tile));
        }
    }

    fn note_failure(&mut self, run: &Run, error: E) {
        let count = if run.is_tail { 1 } else { run.count };
        self.streamer.books.counts.failures += u64::from(count);
        self.update.failed += count;
        self.update.error.get_or_insert(error);
    }

    fn admit(&mut self, run: &Run) -> Result {
        self.evict_until(run.count)?;
        self.planner.admit(&mut self.streamer.books, run, |_, _| {});
        Ok(())
    }

    /// Unmaps and evicts retired tiles until `count` are free, or none is left.
    fn evict_until(&mut self, count: u32) -> Result {
        let Streamer { books, uploader, .. } = &mut *self.streamer;
        let finished = self.planner.finished_frame;
        while books.pool.free().len() < count {
            let Some(first) = books.pool.retired(finished).next() else { break };
            if books.pool[first].phase == Phase::Removed {
                books.evict(first);
                continue;
            }
            // One mapping update takes the next tiles of the same texture.
            let id = books.pool[first].texture;
            let batch: heapless::Vec<u32, BATCH, u8> = (books.pool.retired(finished))
                .take_while(|&pool_tile| books.pool[pool_tile].texture == id)
                .take(BATCH.min((count - books.pool.free().len()) as usize))
                .collect();
            let occupant = books.textures.occupant(id.index);
            let number = |&at: &u32| occupant.texture.tree.number_in_resource(books.pool[at].tile);
            let tiles: heapless::Vec<u32, BATCH, u8> = batch.iter().map(number).collect();
            uploader.map(&occupant.attachment, &tiles, &[NULL_TILE; BATCH][..tiles.len()])?;
            for evicted in batch.iter().filter_map(|&pool_tile| books.evict(pool_tile)) {
                self.update.evicted += 1;
                (self.report)(Action::Evict(evicted));
            }
        }
        Ok(())
    }

    /// Maps a run that has been admitted.
    fn map(&mut self, run: &Run) -> Result {
        let Streamer { books, uploader, .. } = &mut *self.streamer;
        let occupant = books.textures.occupant(run.texture.index);
        for start in run.tiles.clone().step_by(BATCH) {
            let (mut tiles, mut pool_tiles) = ([0; BATCH], [0; BATCH]);
            let len = BATCH.min((run.tiles.end - start) as usize);
            for (at, tile) in (0..len).zip(start..) {
                tiles[at] = occupant.texture.tree.number_in_resource(tile);
                pool_tiles[at] = occupant.texture.pool_tile(tile).unwrap_or(NULL_TILE);
            }
            uploader.map(&occupant.attachment, &tiles[..len], &pool_tiles[..len])?;
        }
        Ok(())
    }

    fn first(&self, run: &Run) -> TileCoordinate {
        let tree = &self.streamer.books.textures[run.texture.index].tree;
        tree.coordinate(tree.node(run.tiles.start))
    }
}

/// The first box of at most `limit` of some rows of a volume: whole slices, or part of one.
fn band(rows: Range<u32>, height: u32, limit: u32) -> Range<u32> {
    let len = match rows.start % height {
        0 if limit >= height => limit - limit % height,
        done => limit.min(height - done),
    };
    rows.start..rows.end.min(rows.start + len)
}
