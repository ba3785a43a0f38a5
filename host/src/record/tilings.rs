//! Recorded answers of `GetResourceTiling`, checked as far as Direct3D fixes them.
#![allow(non_snake_case)]

use serde::Deserialize;

use super::recording::{Fault, expect};
use super::structures::{Bool, Desc};
use crate::device::Device;

/// `D3D12_PACKED_TILE`.
const PACKED_TILE: u32 = u32::MAX;

#[derive(Deserialize)]
pub struct Case {
    pDesc: Desc,
    FirstSubresourceTilingToGet: u32,
    NumSubresourceTilingsIn: u32,
    guaranteed_standard_mips: u32,
    /// Which mips smaller than a tile are packed, and in how many tiles, is each vendor's choice.
    vendor_choice: Bool,
    pNumTilesForEntireResource: u32,
    pPackedMipDesc: PackedMips,
    pStandardTileShapeForNonPackedMips: TileShape,
    NumSubresourceTilingsOut: usize,
    pSubresourceTilingsForNonPackedMips: Option<Vec<Grid>>,
}

#[derive(Deserialize)]
struct PackedMips {
    NumStandardMips: u32,
    NumPackedMips: u32,
    NumTilesForPackedMips: u32,
    StartTileIndexInOverallResource: u32,
}

#[derive(Deserialize)]
struct TileShape {
    WidthInTexels: u32,
    HeightInTexels: u32,
    DepthInTexels: u32,
}

#[derive(Deserialize)]
struct Grid {
    WidthInTiles: u32,
    HeightInTiles: u32,
    DepthInTiles: u32,
    StartTileIndexInOverallResource: u32,
}

impl Case {
    pub fn check(&self, device: &Device) -> Result<(), Fault> {
        let resource = device.create_reserved_resource(&(&self.pDesc).into())?;
        let (layout, mips) = (resource.layout(), resource.desc().mip_levels);
        let tiling = layout.tiling()?;
        let indices = (self.FirstSubresourceTilingToGet..layout.subresource_count())
            .take(self.NumSubresourceTilingsIn as usize);

        let shape = &self.pStandardTileShapeForNonPackedMips;
        let shape = [shape.WidthInTexels, shape.HeightInTexels, shape.DepthInTexels];
        expect("the tile shape", tiling.tile_shape.0, Some(shape))?;
        expect("the subresource count", indices.len(), Some(self.NumSubresourceTilingsOut))?;
        if !self.vendor_choice.0 {
            let packed = &self.pPackedMipDesc;
            expect(
                "the packed mip description",
                [tiling.standard_mips, tiling.packed_mips, tiling.tail_tiles, tiling.tail_start],
                Some([
                    packed.NumStandardMips,
                    packed.NumPackedMips,
                    packed.NumTilesForPackedMips,
                    packed.StartTileIndexInOverallResource,
                ]),
            )?;
            expect(
                "the number of tiles",
                tiling.total_tiles,
                Some(self.pNumTilesForEntireResource),
            )?;
        }

        let grids = indices.zip(self.pSubresourceTilingsForNonPackedMips.iter().flatten());
        for (index, grid) in grids.filter(|(index, _)| index % mips < self.guaranteed_standard_mips)
        {
            let found = layout.subresource_tiling(index)?;
            let (tiles, first) =
                found.map_or(([0; 3], PACKED_TILE), |it| (it.grid.0, it.first_tile));
            let recorded = [grid.WidthInTiles, grid.HeightInTiles, grid.DepthInTiles];
            expect(&format!("the tiling of subresource {index}"), tiles, Some(recorded))?;
            // Where a later layer starts depends on the size of the tails before it.
            let is_fixed = !self.vendor_choice.0 || index < mips;
            let recorded = is_fixed.then_some(grid.StartTileIndexInOverallResource);
            expect(&format!("the first tile of subresource {index}"), first, recorded)?;
        }
        Ok(())
    }
}
