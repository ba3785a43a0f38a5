//! Turns a min-mip map into a pyramid, which has for each tile the least entry that it covers.
//!
//! ```text
//! mip 0:  0   1   2   2 255 255 255 255
//! mip 1:    0       2     255     255
//! mip 2:        0             255
//! ```
//!
//! A tile is needed if its entry is at most its mip: here one in each mip. So the needed tiles are
//! found from the top down, and the search can stop at any tile that is absent. However much the
//! feedback asks for, it costs one pass over its bytes and a visit to the tiles that are resident.

use super::tree::TileTree;

/// In a min-mip feedback map, the entry for a place that no pixel sampled.
pub const NOT_SAMPLED: u8 = u8::MAX;

/// Works out the coarser mips of a layer's pyramid from its mip 0.
pub(super) fn reduce(tree: &TileTree, pyramid: &mut [u8]) {
    for mip in 1..tree.standard_mips() {
        let (finer_level, level) = (tree.level(mip - 1), tree.level(mip));
        let (finer, coarser) = pyramid.split_at_mut(level.first as usize);
        let finer_row =
            |y, z| &finer[finer_level.tile([0, y, z]) as usize..][..finer_level.grid[0] as usize];
        let [across, down, deep] = level.grid;
        let coarser = &mut coarser[..(across * down * deep) as usize];
        coarser.fill(NOT_SAMPLED);

        for (z, slice) in (0..).zip(coarser.chunks_exact_mut((across * down) as usize)) {
            for finer_z in tree.finer(mip, 2, z..z + 1) {
                for (y, row) in (0..).zip(slice.chunks_exact_mut(across as usize)) {
                    let mut ys = tree.finer(mip, 1, y..y + 1);
                    while let Some(upper) = ys.next() {
                        let lower = ys.next().unwrap_or(upper);
                        fold_rows(row, finer_row(upper, finer_z), finer_row(lower, finer_z));
                    }
                }
            }
        }
    }
}

/// Lowers each entry of `row` to the least of the 2x2 entries that it covers in two finer rows.
#[inline]
fn fold_rows(row: &mut [u8], upper: &[u8], lower: &[u8]) {
    // Blocks of a fixed size, which compilers turn into a few vector instructions.
    let blocks = upper.as_chunks::<32>().0.iter().zip(lower.as_chunks::<32>().0);
    let mut done = 0;
    for (out, (upper, lower)) in row.as_chunks_mut::<16>().0.iter_mut().zip(blocks) {
        let columns: [u8; 32] = core::array::from_fn(|x| upper[x].min(lower[x]));
        *out = core::array::from_fn(|x| out[x].min(columns[2 * x]).min(columns[2 * x + 1]));
        done += 32;
    }
    let last = row.len() - 1;
    for x in done..upper.len() {
        let out = &mut row[(x / 2).min(last)];
        *out = upper[x].min(lower[x]).min(*out);
    }
}
