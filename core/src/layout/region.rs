//! Regions of tiles, and the tile numbers that they stand for.

use core::ops::Range;

use super::{Grid, Grids};
use super::{ResourceLayout, Subresource, TILE_SIZE};
use crate::error::{Quantity, Result, Rule};
use crate::units::{Tiles, volume};

/// `D3D12_TILED_RESOURCE_COORDINATE`, counted in tiles.
///
/// Any packed mip names the tail of its layer, in which `x` counts tiles and `y` and `z` are 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct TileCoordinate {
    /// The column.
    pub x: u32,
    /// The row.
    pub y: u32,
    /// The slice of a volume.
    pub z: u32,
    /// The subresource, which also picks the array layer.
    pub subresource: u32,
}

impl TileCoordinate {
    /// The first tile of the resource.
    pub const ORIGIN: Self = Self::new(0, 0);

    /// A tile of subresource 0.
    pub const fn new(x: u32, y: u32) -> Self {
        Self { x, y, z: 0, subresource: 0 }
    }

    /// The same position in another subresource.
    pub const fn in_subresource(self, subresource: u32) -> Self {
        Self { subresource, ..self }
    }
}

/// `D3D12_TILE_REGION_SIZE`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum TileRegionSize {
    /// Consecutive tile numbers, which wrap over rows, slices, mips, tails and layers.
    Run(u32),
    /// Width, height and depth within one mip level. In an array, depth steps through layers.
    Box([u32; 3]),
}

/// Some tiles of a resource, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct TileRegion {
    /// The first tile.
    pub start: TileCoordinate,
    /// The tiles from there.
    pub size: TileRegionSize,
}

impl TileRegion {
    /// `count` consecutive tiles.
    pub const fn run(start: TileCoordinate, count: u32) -> Self {
        Self { start, size: TileRegionSize::Run(count) }
    }

    /// A box of tiles.
    pub const fn boxed(start: TileCoordinate, size: [u32; 3]) -> Self {
        Self { start, size: TileRegionSize::Box(size) }
    }

    /// How many tiles it has.
    #[inline]
    pub const fn tile_count(&self) -> u64 {
        match self.size {
            TileRegionSize::Run(count) => count as u64,
            TileRegionSize::Box(size) => volume(size),
        }
    }
}

/// A region that is known to lie in its resource, as rows of consecutive tile numbers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TileRuns {
    pub(super) first: u32,
    pub(super) size: [u32; 3],
    pub(super) row_step: u32,
    pub(super) slice_step: u32,
}

impl TileRuns {
    #[inline]
    pub const fn run(first: u32, count: u32) -> Self {
        Self { first, size: [count, 1, 1], row_step: 0, slice_step: 0 }
    }

    #[inline]
    pub const fn len(&self) -> u32 {
        volume(self.size) as u32
    }

    pub const fn row_count(&self) -> u32 {
        if self.len() == 0 { 0 } else { self.size[1] * self.size[2] }
    }

    /// Tile numbers rise with the index of the row.
    pub const fn row(&self, index: u32) -> Range<u32> {
        let [width, height, _] = self.size;
        let start = self.first + index % height * self.row_step + index / height * self.slice_step;
        start..start + width
    }

    #[inline]
    pub fn rows(self) -> impl Iterator<Item = Range<u32>> {
        let first_row = self.first..self.first + self.size[0];
        // Most regions are one row, which needs no division.
        (0..self.row_count()).map(move |at| if at == 0 { first_row.clone() } else { self.row(at) })
    }

    #[inline]
    pub fn tiles(self) -> impl Iterator<Item = u32> {
        self.rows().flatten()
    }

    /// The number of its tile at `index`, counting row by row.
    #[inline]
    pub fn get(&self, index: u32) -> Option<u32> {
        match self.size[0] {
            width if index < width.min(self.len()) => Some(self.first + index),
            width => (index < self.len()).then(|| self.row(index / width).start + index % width),
        }
    }
}

impl ResourceLayout {
    /// The number of a tile in the whole resource.
    pub fn tile_number(&self, at: TileCoordinate) -> Result<u32> {
        Grid::new(self, at.subresource)?.checked_tile(at)
    }

    /// As [`tile_number`](Self::tile_number) for many tiles, and faster.
    #[inline]
    pub fn tile_numbers(
        &self,
        tiles: impl IntoIterator<Item = TileCoordinate>,
    ) -> impl Iterator<Item = Result<u32>> {
        let mut grids = Grids::new(self);
        tiles.into_iter().map(move |at| grids.of(at.subresource)?.checked_tile(at))
    }

    /// The inverse of [`tile_number`](Self::tile_number). A tail is named by its first mip.
    pub fn tile_coordinate(&self, tile: u32) -> Result<TileCoordinate> {
        self.check_tiled()?;
        let found = self.subresource_of(tile)?;
        let subresource = found.layer * self.desc().mip_levels + found.mip;
        let index = tile - (found.offset / TILE_SIZE) as u32;
        let Tiles([width, height, _]) = found.grid.unwrap_or(Tiles([u32::MAX, 1, 1]));
        let (x, y, z) = (index % width, index / width % height, index / width / height);
        Ok(TileCoordinate { x, y, z, subresource })
    }

    /// The subresource that has a tile, or for a tile of a tail, the first packed one.
    #[inline]
    pub(crate) fn subresource_of(&self, tile: u32) -> Result<Subresource> {
        Quantity::Tile.below(tile, self.total_tiles())?;
        let layer = tile / self.layer_tiles();
        let mut offset = u64::from(layer * self.layer_tiles()) * TILE_SIZE;
        let mut found = self.mip(0, 0);
        while found.grid.is_some() && offset + found.stored_bytes <= u64::from(tile) * TILE_SIZE {
            offset += found.stored_bytes;
            found = self.mip(0, found.mip + 1);
        }
        Ok(Subresource { layer, offset, ..found })
    }

    /// Checks a region for CopyTiles, and says whether it may have tiles that reach past the edge
    /// of the resource, and so leave gaps on the linear side.
    pub fn has_edge_tiles(&self, region: &TileRegion) -> Result<bool> {
        self.standard_runs(region)?;
        let mut mips = (0..self.standard_mips()).map(|mip| self.mip(0, mip));
        Ok(mips
            .any(|mip| mip.grid.is_some_and(|grid| grid.count() * TILE_SIZE != mip.packed_bytes)))
    }

    /// The tiles of a layer's tail.
    pub(crate) fn tail(&self, layer: u32) -> Range<u32> {
        let start = layer * self.layer_tiles();
        start + self.standard_tiles()..start + self.layer_tiles()
    }

    /// Checks a region.
    pub(crate) fn runs(&self, region: &TileRegion) -> Result<TileRuns> {
        Grid::new(self, region.start.subresource)?.runs(region)
    }

    /// Checks a region for CopyTiles, which cannot reach packed mips.
    pub(crate) fn standard_runs(&self, region: &TileRegion) -> Result<TileRuns> {
        let runs = self.runs(region)?;
        if let TileRegionSize::Run(count) = region.size
            && self.standard_tiles() < self.layer_tiles()
        {
            let end_in_layer = runs.first % self.layer_tiles() + count;
            Rule::CopyTilesOnPackedMips.broken_if(end_in_layer > self.standard_tiles())?;
        }
        Ok(runs)
    }
}
