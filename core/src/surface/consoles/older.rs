//! Consoles of which only single images are covered.

use super::MORTON_8X8;
use crate::surface::planner::Planner;
use crate::surface::{Block, Result};
use crate::swizzle::{OffsetBits, X, Y};

pub(in crate::surface) fn ps3(planner: &mut Planner) -> Result<u64> {
    morton(planner, &[X, Y])
}

pub(in crate::surface) fn vita(planner: &mut Planner) -> Result<u64> {
    morton(planner, &[Y, X])
}

/// Morton order over a whole image is a row or a column of squares as large as its shorter side.
fn morton(planner: &mut Planner, axes: &[usize]) -> Result<u64> {
    let (element, [width, height, _]) = (planner.element()?, planner.desc.elements(0).0);
    let has_odd_side = !width.is_power_of_two() || !height.is_power_of_two();
    planner.refuse_if(has_odd_side, "sides that are not powers of two")?;
    let len = u32::from(element) + 2 * width.min(height).ilog2();
    planner.refuse_if(len > 30, "squares of more than 1 GiB")?;
    planner
        .add_grid(&OffsetBits::new(element).push(X, element.into()).interleave(axes, len).pattern())
}

pub(in crate::surface) fn psp(planner: &mut Planner) -> Result<u64> {
    planner.add_grid(const { &OffsetBits::of("x0 x1 x2 x3 y0 y1 y2", 0).pattern() })
}

pub(in crate::surface) fn nintendo_3ds(planner: &mut Planner) -> Result<u64> {
    planner.require_block(planner.desc.block.shape() == [1, 1], "single texels")?;
    planner.add_grid(&OffsetBits::of(MORTON_8X8, planner.element()?).pattern())
}

pub(in crate::surface) fn gamecube(planner: &mut Planner) -> Result<u64> {
    let text = match planner.desc.block {
        Block { bytes: 1, width: 2, height: 1 } => "x0 x1 y0 y1 y2",
        Block { bytes: 1 | 2, width: 1, height: 1 } => "x0 x1 x2 y0 y1",
        // A tile has the first two bytes of its 16 texels, and then their last two.
        Block { bytes: 4, width: 1, height: 1 } => "x0 x2 x3 y0 y1 x1",
        _ => "",
    };
    planner.require_block(
        !text.is_empty(),
        "texels of 1, 2 or 4 bytes, and 2x1 in a byte; not CMPR",
    )?;
    planner.add_grid(&OffsetBits::of(text, 0).pattern())
}
