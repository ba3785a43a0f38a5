//! The tiles of one subresource, against which coordinates and regions are checked.

use super::{ResourceLayout, TILE_SIZE, TileCoordinate, TileRegion, TileRegionSize, TileRuns};
use crate::error::{Quantity, Result, Rule};
use crate::tuning::KEPT_GRIDS;

/// The tiles of a subresource, or of the tail that it is packed in.
#[derive(Clone, Copy)]
pub(crate) struct Grid {
    pub subresource: u32,
    pub first: u32,
    pub size: [u32; 3],
    pub is_tail: bool,
    /// How deep a box can go from slice 0: through a volume, or through the layers of an array.
    pub slices: u32,
    pub slice_step: u32,
    pub resource_tiles: u32,
}

impl Grid {
    #[inline(never)]
    pub(super) fn new(layout: &ResourceLayout, index: u32) -> Result<Self> {
        layout.check_tiled()?;
        let subresource = layout.subresource(index)?;
        let tail = layout.tail(subresource.layer);
        let (first, size) = match subresource.grid {
            Some(grid) => ((subresource.offset / TILE_SIZE) as u32, grid.0),
            None => (tail.start, [tail.end - tail.start, 1, 1]),
        };
        let (slices, slice_step) = match layout.desc().is_volume() {
            true => (size[2], size[0] * size[1]),
            false => (layout.desc().array_size() - subresource.layer, layout.layer_tiles()),
        };
        let (is_tail, resource_tiles) = (subresource.grid.is_none(), layout.total_tiles());
        Ok(Self { subresource: index, first, size, is_tail, slices, slice_step, resource_tiles })
    }

    /// The number of a tile that is known to lie in the grid.
    #[inline]
    pub fn tile(&self, TileCoordinate { x, y, z, .. }: TileCoordinate) -> u32 {
        self.first + (z * self.size[1] + y) * self.size[0] + x
    }

    #[inline]
    pub fn checked_tile(&self, at: TileCoordinate) -> Result<u32> {
        Quantity::TileX.below(at.x, self.size[0])?;
        Quantity::TileY.below(at.y, self.size[1])?;
        Quantity::TileZ.below(at.z, self.size[2])?;
        Ok(self.tile(at))
    }

    #[inline]
    pub fn runs(&self, region: &TileRegion) -> Result<TileRuns> {
        let (TileCoordinate { x, y, z, .. }, [width, height, _]) = (region.start, self.size);
        let first = self.checked_tile(region.start)?;
        match region.size {
            TileRegionSize::Run(count) => {
                Quantity::RunLength.at_most(count, self.resource_tiles - first)?;
                Ok(TileRuns::run(first, count))
            }
            TileRegionSize::Box(size) => {
                Rule::BoxInTail.broken_if(self.is_tail)?;
                Quantity::RegionWidth.at_most(size[0], width - x)?;
                Quantity::RegionHeight.at_most(size[1], height - y)?;
                Quantity::RegionDepth.at_most(size[2], self.slices - z)?;
                Ok(TileRuns { first, size, row_step: width, slice_step: self.slice_step })
            }
        }
    }
}

/// The grids that a batch has met, so that it need not work one out for each region.
pub(crate) struct Grids<'a> {
    layout: &'a ResourceLayout,
    kept: [Option<Grid>; KEPT_GRIDS],
}

impl<'a> Grids<'a> {
    #[inline]
    pub fn new(layout: &'a ResourceLayout) -> Self {
        Self { layout, kept: [None; KEPT_GRIDS] }
    }

    #[inline(always)]
    #[allow(clippy::modulo_one, reason = "firmware keeps one")]
    pub fn of(&mut self, subresource: u32) -> Result<&Grid> {
        let kept = &mut self.kept[subresource as usize % KEPT_GRIDS];
        if kept.as_ref().is_none_or(|grid| grid.subresource != subresource) {
            #[cold]
            fn rarely() {}
            rarely();
            *kept = Some(Grid::new(self.layout, subresource)?);
        }
        let Some(grid) = kept else { unreachable!() };
        Ok(grid)
    }
}
