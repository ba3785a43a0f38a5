//! The arguments of `UpdateTileMappings`, and the changes that they come to.

use crate::error::{Quantity, Result, Rule};
use crate::layout::{Grids, ResourceLayout, TileRegion, TileRegionSize, TileRuns};
use crate::memory::Heap;
use crate::page_table::{Change, Entry};
use crate::tuning::HAS_SCATTER_LOOP;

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
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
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

impl TileRangeKind {
    /// The entry of a range's tile `index`, and whether the next gets the next tile of the heap.
    #[inline]
    fn entry(self, heap: Entry, index: u32) -> Option<(Entry, bool)> {
        match self {
            Self::From(offset) => Some((heap.advanced(offset + index), true)),
            Self::Reuse(offset) => Some((heap.advanced(offset), false)),
            Self::Null => Some((Entry::UNMAPPED, false)),
            Self::Skip => None,
        }
    }
}

/// What the next tiles of the regions are mapped to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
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

/// What checking an update found.
#[derive(Clone, Copy)]
pub(super) struct Checked {
    /// In its regions.
    pub tiles: u64,
    /// Each region is one tile, with a range of its own unless one range is for all.
    pub is_scattered: bool,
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

    pub(super) fn check(&self, layout: &ResourceLayout) -> Result<Checked> {
        let (mut region_tiles, mut range_tiles, mut are_single) = (0, 0u64, true);
        let mut grids = Grids::new(layout);
        for region in self.regions.unwrap_or(&[]) {
            let grid = grids.of(region.start.subresource)?;
            if HAS_SCATTER_LOOP && matches!(region.size, TileRegionSize::Run(1)) {
                grid.checked_tile(region.start)?;
                region_tiles += 1;
            } else {
                let tiles = grid.runs(region)?.len();
                (region_tiles, are_single) =
                    (region_tiles + u64::from(tiles), are_single && tiles == 1);
            }
        }
        if self.regions.is_none() {
            (region_tiles, are_single) = (layout.total_tiles().into(), false);
        }

        let (heap_tiles, mut are_paired) = (self.heap.map(Heap::tile_count), true);
        for (kind, count) in self.counted_ranges(region_tiles) {
            are_paired &= count == 1;
            range_tiles = range_tiles.saturating_add(count);
            let end = match kind {
                TileRangeKind::From(offset) => u64::from(offset).saturating_add(count),
                TileRangeKind::Reuse(offset) => u64::from(offset) + 1,
                TileRangeKind::Null | TileRangeKind::Skip => continue,
            };
            Quantity::HeapRangeEnd.at_most(end, heap_tiles.ok_or(Rule::NoHeap)?)?;
        }
        Quantity::RangeTiles.exactly(range_tiles, region_tiles)?;
        let is_scattered = are_single && (are_paired || self.ranges().len() == 1);
        Ok(Checked { tiles: region_tiles, is_scattered })
    }

    /// The tiles and entries of an update that was checked, and found to be scattered.
    #[inline]
    pub(super) fn scattered(&self, layout: &ResourceLayout) -> impl Iterator<Item = (u32, Entry)> {
        let (mut grids, ranges, heap) = (Grids::new(layout), self.ranges(), first_entry(self.heap));
        self.regions.unwrap_or(&[]).iter().enumerate().filter_map(
            #[inline(always)]
            move |(index, region)| {
                let (range, within) =
                    ranges.get(index).map_or((&ranges[0], index), |range| (range, 0));
                let (entry, _) = range.kind.entry(heap, within as u32)?;
                Some((grids.of(region.start.subresource).ok()?.tile(region.start), entry))
            },
        )
    }

    /// The changes of an update that was checked, and found to have `tiles`.
    #[inline]
    pub(super) fn for_each_change(
        &self,
        layout: &ResourceLayout,
        tiles: u64,
        mut visit: impl FnMut(Change),
    ) {
        let heap = first_entry(self.heap);
        let mut ranges = self.counted_ranges(tiles);
        let (mut kind, mut len, mut used) = (TileRangeKind::Skip, 0, 0);
        let mut grids = Grids::new(layout);
        let whole = self.regions.is_none().then(|| TileRuns::run(0, layout.total_tiles()));
        let runs = |region: &TileRegion| grids.of(region.start.subresource).ok()?.runs(region).ok();
        for runs in self.regions.unwrap_or(&[]).iter().filter_map(runs).chain(whole) {
            for mut row in runs.rows() {
                while !row.is_empty() {
                    if used == len {
                        let Some(next) = ranges.next() else { return };
                        ((kind, len), used) = (next, 0);
                    }
                    let (first, count) = (row.start, (len - used).min(row.len() as u64) as u32);
                    if let Some((entry, advances)) = kind.entry(heap, used as u32) {
                        visit(Change { first, count, entry, advances });
                    }
                    (row.start, used) = (first + count, used + u64::from(count));
                }
            }
        }
    }

    #[inline]
    fn ranges(&self) -> &'a [TileRange] {
        self.ranges.unwrap_or(&[TileRange { kind: TileRangeKind::From(0), count: None }])
    }

    #[inline]
    fn counted_ranges(&self, tiles: u64) -> impl Iterator<Item = (TileRangeKind, u64)> {
        let ranges = self.ranges();
        let default = if ranges.len() == 1 { tiles } else { 1 };
        ranges.iter().map(move |range| (range.kind, range.count.map_or(default, u64::from)))
    }
}

#[inline]
pub(super) fn first_entry(heap: Option<&Heap>) -> Entry {
    heap.map_or(Entry::UNMAPPED, |heap| Entry::new(heap.id(), 0))
}
