//! The queue's calls that change tile mappings.
//!
//! On an idle queue they change the page table straight from the caller's arguments. Otherwise
//! they store their changes, and set aside every node that those could need.
#![allow(unsafe_code)]

use super::tile_update::{Checked, first_entry};
use super::work::{Advance, Stall};
use super::{NULL_TILE, Queue, Status, TileMappingFlags, TileUpdate, Turn, Work};
use crate::device::Resource;
use crate::device::dma::Announcer;
use crate::device::observer::{Call, Stage};
use crate::error::{Quantity, Result};
use crate::layout::{TILE_SIZE, TileCoordinate, TileRegion, TileRegionSize, TileRuns};
use crate::memory::{DeadHeaps, Heap, Link, List, Reader, Reservation, Table};
use crate::page_table::{Change, Entry, PageTable, Writer, nodes_spanned};
use crate::tuning::HAS_SCATTER_LOOP;

/// As many changes as fit the slot of a command.
type Batch = heapless::Vec<Change, 4, u8>;

/// Checked changes to the mappings of one resource.
enum Changes<'a, 'd> {
    Update {
        update: &'a TileUpdate<'a, 'd>,
        checked: Checked,
    },
    /// With no heap if every tile is unmapped.
    Scatter {
        tiles: &'a [u32],
        heap: Option<&'a Heap<'d>>,
        heap_tiles: &'a [u32],
    },
    Copy {
        src: &'a Resource<'d>,
        runs: &'a [TileRuns; 2],
    },
    Stored(&'a List<'d, Batch>),
}

/// Changes that wait in a queue.
pub(crate) struct StoredRemap<'d> {
    resource: Resource<'d>,
    changes: StoredChanges<'d>,
    nodes: Reservation<'d>,
    /// A pointer, so that firmware which maps no tiles does not link the code for that.
    pub(super) run: fn(&mut Self) -> Advance,
}

enum StoredChanges<'d> {
    /// The changes name their heap only by its id, so a handle keeps it alive until they are made.
    Batches(List<'d, Batch>, #[allow(dead_code)] Option<Heap<'d>>),
    Copy(Resource<'d>, [TileRuns; 2]),
}

impl<'d> Queue<'d> {
    /// `UpdateTileMappings`. It moves no data. A mapped tile keeps its heap alive.
    pub fn update_tile_mappings(
        &self,
        resource: &Resource<'d>,
        update: &TileUpdate<'_, 'd>,
    ) -> Result {
        self.check_owns(resource, update.heap)?;
        self.0.device.observe(
            || Call::UpdateTileMappings { queue: self, resource, update },
            || {
                self.check_mappable(resource, update.heap)?;
                let checked = update.check(resource.layout())?;
                self.remap(resource, &Changes::Update { update, checked }, update.flags)
            },
        )
    }

    /// The fast way to map many scattered tiles: the tile numbered `tiles[i]` is mapped to
    /// `heap_tiles[i]`, or unmapped if that is [`NULL_TILE`].
    pub fn map_tiles(
        &self,
        resource: &Resource<'d>,
        tiles: &[u32],
        heap: &Heap<'d>,
        heap_tiles: &[u32],
    ) -> Result {
        self.check_owns(resource, Some(heap))?;
        self.0.device.observe(
            || Call::MapTiles { queue: self, resource, tiles, heap, heap_tiles },
            || self.scatter(resource, tiles, heap, heap_tiles),
        )
    }

    fn scatter(
        &self,
        resource: &Resource<'d>,
        tiles: &[u32],
        heap: &Heap<'d>,
        heap_tiles: &[u32],
    ) -> Result {
        self.check_mappable(resource, Some(heap))?;
        Quantity::HeapTileCount.exactly(heap_tiles.len() as u64, tiles.len() as u64)?;
        let (count, heap_count) = (resource.layout().total_tiles(), heap.tile_count());
        if let Some(tile) = find_rare(tiles, |tile| tile >= count) {
            Quantity::Tile.below(tile, count)?;
        }
        // The null tile wraps round to 0, and so passes.
        if let Some(tile) = find_rare(heap_tiles, |tile| tile.wrapping_add(1) > heap_count) {
            Quantity::HeapTile.below(tile, heap_count)?;
        }
        let heap = find_rare(heap_tiles, |tile| tile != NULL_TILE).map(|_| heap);
        self.remap(
            resource,
            &Changes::Scatter { tiles, heap, heap_tiles },
            TileMappingFlags::empty(),
        )
    }

    /// `CopyTileMappings`. Each region is walked in its own resource's grid. They may overlap: all
    /// the source is read before any of the destination is written.
    pub fn copy_tile_mappings(
        &self,
        dst: &Resource<'d>,
        dst_start: TileCoordinate,
        src: &Resource<'d>,
        src_start: TileCoordinate,
        size: TileRegionSize,
        flags: TileMappingFlags,
    ) -> Result {
        self.check_owns(dst, None)?;
        self.check_owns(src, None)?;
        self.0.device.observe(
            || Call::CopyTileMappings { queue: self, dst, dst_start, src, src_start, size, flags },
            || {
                self.check_mappable(dst, None)?;
                self.check_mappable(src, None)?;
                let to = dst.layout().runs(&TileRegion { start: dst_start, size })?;
                let from = src.layout().runs(&TileRegion { start: src_start, size })?;
                self.remap(dst, &Changes::Copy { src, runs: &[to, from] }, flags)
            },
        )
    }

    fn check_owns(&self, resource: &Resource<'d>, heap: Option<&Heap<'d>>) -> Result {
        self.0.device.check_owns(&resource.0)?;
        heap.map_or(Ok(()), |heap| self.0.device.check_owns(&heap.0))
    }

    fn check_mappable(&self, resource: &Resource<'d>, heap: Option<&Heap<'d>>) -> Result {
        resource.page_table()?;
        let Some(heap) = heap else { return Ok(()) };
        if self.0.device.options.page_table_sink.is_some() {
            // An MMU would drop the low bits of the address, and so reach other memory.
            Quantity::HeapAddress.aligned(heap.dma_address()?, TILE_SIZE as u32)?;
        }
        heap.desc().check_allows(resource.layout())
    }

    fn remap(
        &self,
        resource: &Resource<'d>,
        changes: &Changes<'_, 'd>,
        flags: TileMappingFlags,
    ) -> Result {
        let device = self.0.device;
        if flags.contains(TileMappingFlags::NO_HAZARD) {
            device.reach_stage(Stage::RemapWithoutHazard(resource, &|visit| {
                changes.for_each(resource, |change| visit(change.tiles()));
            }));
        }
        let store = || self.item(Work::Remap(changes.store(resource)?));
        let mut state = self.state();
        if state.status != Status::Idle {
            drop(state);
            return self.submit(store()?);
        }
        state.status = Status::Active;
        let earlier = state.error.take();
        drop(state);

        let mut turn = Turn { queue: self, item: None };
        let result = changes.apply(resource, &mut device.arena.pools.reservation(Table::PageNodes));
        let result = result.unwrap_or_else(|| {
            let stored = store().map(|item| turn.item = Some(item));
            if stored.is_err() && resource.gate().is_some_and(|gate| gate.give_up_writing()) {
                device.unblock();
            }
            stored
        });
        // An error of this call comes first, and leaves the earlier one to the next.
        earlier.filter(|_| result.is_err()).inspect(|&earlier| self.fail(earlier));
        turn.drain();
        device.run_released_work();
        result.and(earlier.map_or(Ok(()), Err))
    }
}

impl StoredRemap<'_> {
    /// It cannot fail, as it has set its nodes aside.
    fn run(&mut self) -> Advance {
        let changes = match &self.changes {
            StoredChanges::Batches(batches, _) => Changes::Stored(batches),
            StoredChanges::Copy(src, runs) => Changes::Copy { src, runs },
        };
        changes.apply(&self.resource, &mut self.nodes).map(drop).ok_or(Stall::Blocked)
    }
}

/// Has entered the page table of a resource, as a reader or as the writer, until it is dropped.
struct Entered<'a, 'd>(&'a Resource<'d>, Option<Reader>);

impl<'a, 'd> Entered<'a, 'd> {
    /// A reader passes a writer that waits, which could be waiting for this one's other table.
    fn new(
        resource: &'a Resource<'d>,
        reader: Option<Reader>,
    ) -> Option<(Self, *mut PageTable<'d>)> {
        let gate = resource.gate()?;
        let has_entered = reader.map_or_else(|| gate.try_write(), |it| gate.try_read(it, true));
        has_entered.then(|| (Self(resource, reader), gate.get()))
    }
}

impl Drop for Entered<'_, '_> {
    fn drop(&mut self) {
        // SAFETY: it has entered as such, and the table's address is not used after the guard.
        if self.0.gate().is_some_and(|gate| unsafe { gate.leave(self.1) }) {
            self.0.0.device.unblock();
        }
    }
}

impl<'d> Changes<'_, 'd> {
    /// `None` if someone else has one of the page tables.
    fn apply(&self, resource: &Resource<'d>, nodes: &mut Reservation<'d>) -> Option<Result> {
        // Declared first, so that they go after the tables have been left.
        let mut dead = DeadHeaps::NONE;
        let other = match self {
            Self::Copy { src, .. } if *src != resource => {
                Some(Entered::new(src, Some(Reader::Copy))?)
            }
            _ => None,
        };
        let (_writing, table) = Entered::new(resource, None)?;
        // SAFETY: both tables are entered until this returns, and they are not the same.
        let (table, other) = unsafe { (&mut *table, other.as_ref().map(|other| &*other.1)) };
        let write = |writer: &mut Writer<'_, 'd>| match *self {
            Self::Copy { runs, .. } => copy_entries(writer, other, runs),
            Self::Scatter { tiles, heap, heap_tiles } if HAS_SCATTER_LOOP => {
                writer.set_each(first_entry(heap), scattered(tiles, heap, heap_tiles))
            }
            Self::Update { update, checked } if HAS_SCATTER_LOOP && checked.is_scattered => {
                writer.set_each(first_entry(update.heap), update.scattered(resource.layout()))
            }
            _ => self.for_each(resource, |change| writer.set(change)),
        };
        let announcer = Announcer::new(resource.0.device, resource.id());
        // SAFETY: the changes were checked against their resource and their heap. That is kept
        // alive by the caller's handle or by the stored one, or for a copy, by the source's entries.
        Some(unsafe {
            table.rewrite(nodes, &mut dead, announcer.as_ref().map(Announcer::listener), &write)
        })
    }

    /// For a copy, which depends on the source when it runs, only the tiles are meaningful.
    #[inline]
    fn for_each(&self, resource: &Resource<'d>, mut visit: impl FnMut(Change)) {
        let change = |first, count, entry| Change { first, count, entry, advances: false };
        match *self {
            Self::Update { update, checked } => {
                update.for_each_change(resource.layout(), checked.tiles, visit)
            }
            Self::Scatter { tiles, heap, heap_tiles } => {
                scattered(tiles, heap, heap_tiles)
                    .for_each(|(tile, entry)| visit(change(tile, 1, entry)));
            }
            Self::Copy { runs: [to, _], .. } => {
                to.rows()
                    .for_each(|row| visit(change(row.start, row.len() as u32, Entry::UNMAPPED)));
            }
            Self::Stored(batches) => batches.iter().flatten().copied().for_each(visit),
        }
    }

    #[cold]
    fn store(&self, resource: &Resource<'d>) -> Result<StoredRemap<'d>> {
        let (pools, total) = (resource.0.pools(), resource.layout().total_tiles());
        let is_copy = matches!(self, Self::Copy { .. });
        let (mut nodes, mut batches, mut batch, mut result) =
            (0u32, List::new(), Batch::new(), Ok(()));
        let mut flush = |batch: &mut Batch| {
            let full = Link::new(core::mem::take(batch));
            result = result.and_then(|()| pools.own(full)).map(|link| batches.push_back(link));
        };
        self.for_each(resource, |change| {
            if is_copy || change.entry.is_mapped() {
                nodes = nodes.saturating_add(nodes_spanned(change.tiles(), total));
            }
            if !is_copy && batch.push(change).is_ok() && batch.is_full() {
                flush(&mut batch);
            }
        });
        if !batch.is_empty() {
            flush(&mut batch);
        }
        result?;

        let changes = match *self {
            Self::Copy { src, runs } => StoredChanges::Copy(src.clone(), *runs),
            Self::Update { update, .. } => StoredChanges::Batches(batches, update.heap.cloned()),
            Self::Scatter { heap, .. } => StoredChanges::Batches(batches, heap.cloned()),
            Self::Stored(_) => unreachable!(),
        };
        let nodes = pools.reserve(Table::PageNodes, nodes.min(nodes_spanned(0..total, total)))?;
        Ok(StoredRemap { resource: resource.clone(), changes, nodes, run: StoredRemap::run })
    }
}

/// `find`, testing many values at a time without branches, so that it vectorises.
#[inline(always)]
fn find_rare(values: &[u32], test: impl Fn(u32) -> bool) -> Option<u32> {
    let has_one =
        |some: &&[u32]| some.iter().fold(0, |any, &value| any | -i32::from(test(value))) != 0;
    values.chunks(512).find(has_one)?.iter().copied().find(|&value| test(value))
}

#[inline]
fn scattered(
    tiles: &[u32],
    heap: Option<&Heap>,
    heap_tiles: &[u32],
) -> impl Iterator<Item = (u32, Entry)> {
    let first = first_entry(heap);
    let entry =
        move |&tile: &u32| if tile == NULL_TILE { Entry::UNMAPPED } else { first.advanced(tile) };
    tiles.iter().copied().zip(heap_tiles.iter().map(entry))
}

/// Copies from `other`, or within the writer's own table.
///
/// Regions of one table that overlap have the same grid, so they are a fixed number of tiles apart.
/// Going against that direction reads every entry before it is written, as `memmove` does.
fn copy_entries<'d>(
    writer: &mut Writer<'_, 'd>,
    other: Option<&PageTable<'d>>,
    [to, from]: &[TileRuns; 2],
) {
    let rows = to.row_count();
    let backward = rows > 0 && to.row(0).start > from.row(0).start;
    for index in (0..rows).map(|index| if backward { rows - 1 - index } else { index }) {
        let mut rest = from.row(index);
        let shift = to.row(index).start.wrapping_sub(rest.start);
        while !rest.is_empty() {
            let stretch = other.unwrap_or(writer.table()).stretch(rest.clone(), backward);
            match backward {
                true => rest.end -= stretch.count,
                false => rest.start += stretch.count,
            }
            writer.set(Change { first: stretch.first.wrapping_add(shift), ..stretch });
        }
    }
}
