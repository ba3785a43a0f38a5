//! The arguments of `UpdateTileMappings`, and the changes that they come to.

use crate::error::{Quantity, Result, Rule};
use crate::layout::{ResourceLayout, TileRegion, TileRuns};
use crate::memory::{Heap, HeapId};
use crate::page_table::{Change, Entry};

/// In [`Queue::map_tiles`](crate::Queue::map_tiles), the heap tile that means "unmapped".
pub const NULL_TILE: u32 = u32::MAX;

bitflags::bitflags! {
    /// `D3D12_TILE_MAPPING_FLAGS`.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct TileMappingFlags: u8 {
        /// A promise that no unfinished work uses these tiles. It changes no result.
        const NO_HAZARD = 1;
    }
}

/// `D3D12_TILE_RANGE_FLAGS`, with the heap offset in tiles where one applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TileRangeKind {
    /// Consecutive tiles of the heap, from this one.
    From(u32),
    /// This one tile of the heap, for all.
    Reuse(u32),
    /// Unmapped.
    Null,
    /// Left as they are.
    Skip,
}

/// What the next tiles of the regions are mapped to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TileRange {
    /// The new mapping.
    pub kind: TileRangeKind,
    /// How many tiles. `None` is all of them if this is the only range, and otherwise one.
    pub count: Option<u32>,
}

impl TileRange {
    /// `count` consecutive tiles of the heap, from its tile `offset`.
    pub const fn new(offset: u32, count: u32) -> Self {
        Self { kind: TileRangeKind::From(offset), count: Some(count) }
    }

    /// The heap's tile `offset`, `count` times.
    pub const fn reuse(offset: u32, count: u32) -> Self {
        Self { kind: TileRangeKind::Reuse(offset), count: Some(count) }
    }

    /// `count` tiles that become unmapped.
    pub const fn null(count: u32) -> Self {
        Self { kind: TileRangeKind::Null, count: Some(count) }
    }

    /// `count` tiles that keep their mappings.
    pub const fn skip(count: u32) -> Self {
        Self { kind: TileRangeKind::Skip, count: Some(count) }
    }
}

/// The arguments of `UpdateTileMappings`.
///
/// The regions, in order, make one list of tiles, and the ranges consume it. Both must have the
/// same number of tiles. A tile that is named twice keeps the later mapping.
#[derive(Clone, Copy, Debug, Default)]
pub struct TileUpdate<'a, 'd> {
    /// `None` is the whole resource.
    pub regions: Option<&'a [TileRegion]>,
    /// Needed unless every range is null or skipped.
    pub heap: Option<&'a Heap<'d>>,
    /// `None` runs on from the heap's first tile.
    pub ranges: Option<&'a [TileRange]>,
    /// Promises.
    pub flags: TileMappingFlags,
}

impl<'a, 'd> TileUpdate<'a, 'd> {
    /// Maps `regions` to the first tiles of `heap`.
    pub fn new(regions: &'a [TileRegion], heap: &'a Heap<'d>) -> Self {
        Self { regions: Some(regions), ..Self::whole(heap) }
    }

    /// Maps the whole resource to the first tiles of `heap`.
    pub fn whole(heap: &'a Heap<'d>) -> Self {
        Self { heap: Some(heap), ..Self::default() }
    }

    /// Unmaps `regions`; `None` is the whole resource.
    pub fn unmap(regions: Option<&'a [TileRegion]>) -> Self {
        let all_null = &[TileRange { kind: TileRangeKind::Null, count: None }];
        Self { regions, ranges: Some(all_null), ..Self::default() }
    }

    /// The same with these ranges.
    pub fn with_ranges(self, ranges: &'a [TileRange]) -> Self {
        Self { ranges: Some(ranges), ..self }
    }

    /// Checks the update against a resource, and returns the number of tiles in its regions.
    pub(super) fn check(&self, layout: &ResourceLayout) -> Result<u64> {
        let mut region_tiles = 0;
        self.for_each_runs(layout, |runs| region_tiles += u64::from(runs.len()))?;
        let mut range_tiles = 0u64;
        for (kind, count) in self.ranges(region_tiles) {
            range_tiles = range_tiles.saturating_add(count);
            let end = match kind {
                TileRangeKind::From(offset) => u64::from(offset).saturating_add(count),
                TileRangeKind::Reuse(offset) => u64::from(offset) + 1,
                TileRangeKind::Null | TileRangeKind::Skip => continue,
            };
            Quantity::HeapRangeEnd.at_most(end, self.heap.ok_or(Rule::NoHeap)?.tile_count())?;
        }
        Quantity::RangeTiles.exactly(range_tiles, region_tiles).map(|()| region_tiles)
    }

    /// The changes of an update that was checked, and found to have `tiles`.
    #[inline]
    pub(super) fn for_each_change(
        &self,
        layout: &ResourceLayout,
        tiles: u64,
        mut visit: impl FnMut(Change),
    ) {
        let heap = self.heap.map_or(HeapId(0), Heap::id);
        let mut ranges = self.ranges(tiles);
        let (mut kind, mut left) = (TileRangeKind::Skip, 0);
        let _ = self.for_each_runs(layout, |runs| {
            runs.for_each_row(|mut row| {
                while !row.is_empty() {
                    if left == 0 {
                        let Some(next) = ranges.next() else { return };
                        (kind, left) = next;
                    }
                    let (first, count) = (row.start, left.min(row.len() as u64) as u32);
                    (row.start, left) = (first + count, left - u64::from(count));
                    let (entry, advances) = match kind {
                        TileRangeKind::From(offset) => {
                            kind = TileRangeKind::From(offset + count);
                            (Entry::new(heap, offset), true)
                        }
                        TileRangeKind::Reuse(offset) => (Entry::new(heap, offset), false),
                        TileRangeKind::Null => (Entry::UNMAPPED, false),
                        TileRangeKind::Skip => continue,
                    };
                    visit(Change { first, count, entry, advances });
                }
            });
        });
    }

    #[inline]
    fn for_each_runs(&self, layout: &ResourceLayout, mut visit: impl FnMut(TileRuns)) -> Result {
        match self.regions {
            Some(regions) => layout.for_each_runs(regions, visit),
            None => {
                visit(TileRuns::run(0, layout.total_tiles()));
                Ok(())
            }
        }
    }

    #[inline]
    fn ranges(&self, tiles: u64) -> impl Iterator<Item = (TileRangeKind, u64)> {
        let ranges =
            self.ranges.unwrap_or(&[TileRange { kind: TileRangeKind::From(0), count: None }]);
        let default = if ranges.len() == 1 { tiles } else { 1 };
        ranges.iter().map(move |range| (range.kind, range.count.map_or(default, u64::from)))
    }
}
