//! Wii U: micro tiles of 8x8 elements, which macro tiles spread over pipes and banks.
//!
//! A *thick* tile is 4 slices deep. Small mips fall back from thick to thin, and from macro to micro.

use crate::surface::planner::{Planner, cover};
use crate::surface::{LayoutOption, Result};
use crate::swizzle::{OffsetBits, Pattern, Z};

const MICRO: [&str; 5] = [
    "x0 x1 x2 y1 y0 y2",
    "x0 x1 x2 x3 y0 y1 y2",
    "x0 x1 x2 x3 y0 x4 y1 y2",
    "x0 x1 x2 x3 y0 x4 x5 y1 y2",
    "x0 x1 x2 x3 y0 x4 x5 x6 y1 y2",
];
const THIN_MACRO: [&str; 5] = [
    "x0 x1 x2 y1 y0 y2 x5 x6 x3^y3 x3^y5 x4^y4",
    "x0 x1 x2 x3 y0 y1 y2 x6 x4^y3 x4^y5 x5^y4",
    "x0 x1 x2 x3 y0 x4 y1 y2 x5^y3 x5^y5 x6^y4",
    "x0 x1 x2 x3 y0 x4 x5 y1 x6^y3 x6^y5 x7^y4 y2",
    "x0 x1 x2 x3 y0 x4 x5 x6 x7^y3 x7^y5 x8^y4 y1 y2",
];
const THICK_MACRO: [&str; 4] = [
    "x0 x1 x2 y1 y0 y2 z0 z1 x3^y3 x3^y5 x4^y4",
    "x0 x1 x2 x3 y0 y1 y2 z0 x4^y3 x4^y5 x5^y4 z1",
    "x0 x1 x2 x3 y0 x4 y1 y2 x5^y3 x5^y5 x6^y4 z0 z1",
    "x0 x1 x2 x3 y0 x4 x5 y1 x6^y3 x6^y5 x7^y4 y2 z0 z1",
];

#[derive(Clone, Copy, PartialEq)]
struct Mode {
    is_macro: bool,
    is_thick: bool,
}

impl Mode {
    /// The size of a macro tile, as `[bytes, rows, slices]`.
    fn macro_tile(self, element: u8) -> [u32; 3] {
        if self.is_thick { [32 << element, 16, 4] } else { [(32 << element).max(128), 16, 1] }
    }

    fn pattern(self, element: u8) -> Pattern {
        let bits = |table: &[&str]| OffsetBits::of(table[usize::from(element)], element);
        match (self.is_macro, self.is_thick) {
            (true, true) => bits(&THICK_MACRO).pattern_of(self.macro_tile(element)),
            (true, false) => bits(&THIN_MACRO).pattern_of(self.macro_tile(element)),
            (false, is_thick) => bits(&MICRO).push(Z, if is_thick { 2 } else { 0 }).pattern(),
        }
    }
}

pub(in crate::surface) fn plan(planner: &mut Planner) -> Result<u64> {
    let (desc, element) = (planner.desc, planner.element()?);
    planner
        .require_block(matches!(desc.block.shape(), [1, 1] | [4, 4]), "texels and 4x4 blocks")?;
    let number =
        desc.option(LayoutOption::TileMode).unwrap_or(if desc.is_volume() { 7 } else { 4 });
    planner
        .refuse_if(matches!(number, 3 | 7) && !desc.is_volume(), "thick modes without a volume")?;
    let first = Mode { is_macro: number >= 4, is_thick: number == 3 || number == 7 && element < 4 };
    let swizzle = desc.option(LayoutOption::Swizzle).unwrap_or(0) >> 8 & 7;

    let (mut offset, mut mode, mut pattern) = (0, first, first.pattern(element));
    for mip in 0..desc.mip_levels {
        // Layers are the slices of one image.
        let [width, height, depth] = desc.row_bytes(mip).0;
        let mut size = [width, height, depth * desc.array_size];
        if mip > 0 {
            size = size.map(u32::next_power_of_two);
            let mut next = Mode { is_thick: first.is_thick && size[2] >= 4, ..first };
            let tile = next.macro_tile(element);
            next.is_macro &= size[0] >= tile[0] && size[1] >= tile[1];
            if mode.is_macro && !next.is_macro && mip >= 2 {
                offset += u64::from(256 * swizzle);
            }
            if next != mode {
                (mode, pattern) = (next, next.pattern(element));
            }
        }
        if !mode.is_macro && !mode.is_thick {
            size[0] = size[0].next_multiple_of(32);
        }
        let (placement, bytes) = cover(&pattern, offset, size);
        let thickness = pattern.tile()[2];
        for layer in planner.layers(mip) {
            let mut band = planner.band(mip, layer, placement);
            band.origin[Z] = layer;
            // Each slab of macro tiles starts one bank further on.
            for mut slab in band.cut(Z, if mode.is_macro { thickness } else { size[2] }) {
                if mode.is_macro {
                    slab.placement.flip = 256 * ((swizzle + 2 * (slab.origin[Z] / thickness)) % 8);
                }
                planner.add(slab);
            }
        }
        offset += bytes;
    }
    Ok(offset)
}
