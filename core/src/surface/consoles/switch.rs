//! Nintendo Switch: NVIDIA's block linear, with blocks that shrink with the mips.
//!
//! A GOB is 64 bytes by 8 rows. A block is one GOB wide, and a power of two of them high and deep.

use crate::surface::planner::{Planner, cover};
use crate::surface::{LayoutOption, Result};
use crate::swizzle::Pattern;

const GOB_WIDTH: u32 = 64;
const GOB_HEIGHT: u32 = 8;

pub(in crate::surface) fn plan(planner: &mut Planner) -> Result<u64> {
    let desc = planner.desc;
    let [_, height, depth] = desc.elements(0).0;
    // The largest power of two, up to 16, that is at most one and a half times as many.
    let fitting = |count: u32, unit: u32| 1 << ((count + count / 2) / unit).clamp(1, 16).ilog2();
    let first_height = match desc.option(LayoutOption::BlockHeight) {
        _ if desc.is_volume() => 1,
        chosen => chosen.unwrap_or_else(|| fitting(height, GOB_HEIGHT)),
    };
    let block_height = |rows: u32| rows.div_ceil(GOB_HEIGHT).next_power_of_two().min(first_height);
    let block_of = |mip: u32| {
        let [_, rows, slices] = desc.elements(mip).0;
        [block_height(rows), slices.next_power_of_two().min(fitting(depth, 1))]
    };
    let mip_bytes = |mip: u32| {
        let ([high, deep], size) = (block_of(mip), desc.row_bytes(mip));
        let block = [GOB_WIDTH, GOB_HEIGHT * high, deep];
        (0..3).map(|axis| u64::from(size[axis].next_multiple_of(block[axis]))).product::<u64>()
    };

    let mut layer_bytes: u64 = (0..desc.mip_levels).map(mip_bytes).sum();
    if desc.array_size > 1 {
        // This block height comes from the height in texels, also for a compressed format.
        let alignment = GOB_WIDTH * GOB_HEIGHT * block_height(desc.size[1]);
        layer_bytes = layer_bytes.next_multiple_of(alignment.into());
    }
    let (mut offset, mut pattern) = (0, None);
    for mip in 0..desc.mip_levels {
        if mip > 0 && block_of(mip) != block_of(mip - 1) {
            pattern = None;
        }
        if !planner.layers(mip).is_empty() {
            let [high, deep] = block_of(mip);
            let pattern =
                pattern.get_or_insert_with(|| Pattern::block_linear(0, high.ilog2(), deep.ilog2()));
            planner.add_mip(
                mip,
                cover(pattern, offset, desc.row_bytes(mip).0).0,
                layer_bytes,
                [0; 3],
            );
        }
        offset += mip_bytes(mip);
    }
    Ok(layer_bytes * u64::from(desc.array_size))
}
