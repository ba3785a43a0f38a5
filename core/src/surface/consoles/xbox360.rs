//! Xbox 360: tiles of 32x32 elements, or 32x16x4 in a volume, in images of whole 4 KB pages.
//!
//! Tiles of less than a page are interleaved with those that follow them, also from the end of one
//! row of tiles into the next. Their patterns here span a page, as if all tiles were in one long row.

use crate::surface::planner::{Band, Planner};
use crate::surface::{LayoutOption, Result, SurfaceDesc};
use crate::swizzle::{OffsetBits, Placement, Y, Z};

const PAGE: u32 = 4096;

const FLAT: [&str; 5] = [
    "x0 x1 x2 y1 y0 y2 x3 x4^y3 y3 x5 x6 y4",
    "x0 x1 x2 x3 y0 y1 x4 x5^y3 y2 y3 x6 y4",
    "x0 x1 x2 x3 y0 x4 x5 x6^y3 y1 y2 y3 y4",
    "x0 x1 x2 x3 y0 x4 x6 x7^y3 x5 y1 y2 y4 y3",
    "x0 x1 x2 x3 y0 x4 x7 x8^y3 x5 x6 y1 y4 y2 y3",
];
const VOLUME: [&str; 5] = [
    "x0 x1 x2 y1 y0 y2 x3 x4^y3^z2 z0 z1 x5 y3^z2",
    "x0 x1 x2 x3 y0 y1 x4 x5^y3^z2 y2 z0 z1 y3^z2",
    "x0 x1 x2 x3 y0 x4 x5 x6^y3^z2 y1 y2 z0 y3^z2 z1",
    "x0 x1 x2 x3 y0 x4 x6 x7^y3^z2 x5 y1 y2 y3^z2 z0 z1",
    "x0 x1 x2 x3 y0 x4 x7 x8^y3^z2 x5 x6 y1 y3^z2 y2 z0 z1",
];

pub(in crate::surface) fn plan(planner: &mut Planner) -> Result<u64> {
    let (desc, element) = (planner.desc, planner.element()?);
    planner
        .require_block(matches!(desc.block.shape(), [1, 1] | [4, 4]), "texels and 4x4 blocks")?;
    planner.refuse_if(desc.is_volume() && desc.mip_levels > 1, "volumes with mips")?;
    let (table, [tile_height, tile_depth]) =
        if desc.is_volume() { (VOLUME, [16, 4]) } else { (FLAT, [32, 1]) };
    let (tile_width, tile_bytes) = (32 << element, (32 << element) * tile_height * tile_depth);
    let interleaved = PAGE.div_ceil(tile_bytes);
    let bits = OffsetBits::of(table[usize::from(element)], element);
    let pattern = &bits.pattern_of([tile_width * interleaved, tile_height, tile_depth]);
    let flip = desc.option(LayoutOption::Endian).map_or(0, |group| group - 1);

    let packed = first_packed_mip(desc);
    let mut offset = 0;
    for mip in 0..desc.mip_levels {
        let [width, height, depth] = match mip {
            0 => desc.elements(0).0,
            _ => {
                let padded = crate::Texels(desc.size.map(u32::next_power_of_two));
                padded.mip(mip.min(packed)).to_elements(desc.block.shape()).0
            }
        };
        let [across, down] = [width.div_ceil(32), height.next_multiple_of(32) / tile_height];
        let tiles = u64::from(across * down) * u64::from(depth.div_ceil(tile_depth));
        let image_bytes = (tiles * u64::from(tile_bytes)).next_multiple_of(PAGE.into());
        let origin = if mip >= packed { packed_place(desc, mip - packed) } else { [0; 3] };

        for layer in planner.layers(mip) {
            let start = offset + image_bytes * u64::from(layer);
            let placement = Placement::in_grid(pattern, start, [across / interleaved, down]);
            let band = Band { origin, ..planner.band(mip, layer, Placement { flip, ..placement }) };
            if across.is_multiple_of(interleaved) {
                planner.add(band);
                continue;
            }
            for mut row in band.cut(Z, tile_depth).flat_map(|slab| slab.cut(Y, tile_height)) {
                let number = row.origin[Z] / tile_depth * down + row.origin[Y] / tile_height;
                let first_tile = u64::from(number) * u64::from(across);
                row.placement.offset += first_tile / u64::from(interleaved) * u64::from(PAGE);
                row.placement.steps = [PAGE.into(), 0, 0];
                row.origin[0] += first_tile as u32 % interleaved * tile_width;
                planner.add(row);
            }
        }
        // Packed mips share their images, but mip 0 always has its own.
        if mip < packed || mip == 0 || mip + 1 == desc.mip_levels {
            offset += image_bytes * u64::from(desc.array_size);
        }
    }
    Ok(offset)
}

/// Mips are packed from the first whose shorter side, padded to a power of two, is at most 16 texels.
fn first_packed_mip(desc: &SurfaceDesc) -> u32 {
    match desc.mip_levels {
        1 => u32::MAX,
        _ => desc.size[0].min(desc.size[1]).next_power_of_two().ilog2().saturating_sub(4),
    }
}

/// Where the `index`-th packed mip starts in its image. The first three step along the shorter side,
/// and the others along the longer.
fn packed_place(desc: &SurfaceDesc, index: u32) -> [u32; 3] {
    let [width, height, _] = desc.size.map(u32::next_power_of_two);
    let [along_shorter, along_longer] = match index {
        0..3 => [16 >> index, 0],
        _ => [0, width.max(height) >> first_packed_mip(desc) >> (index - 2)],
    };
    let [x, y] =
        if width > height { [along_longer, along_shorter] } else { [along_shorter, along_longer] };
    [x / desc.block.width * desc.block.bytes, y / desc.block.height, 0]
}
