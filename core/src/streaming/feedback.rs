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
use crate::{Bytes, BytesMut};

/// In a min-mip feedback map, the entry for a place that no pixel sampled.
pub const NOT_SAMPLED: u8 = u8::MAX;

/// Copies a feedback map over mip 0 of a pyramid, which has its length.
#[allow(unsafe_code)]
pub(super) fn copy(out: &mut [u8], Bytes(min_mips): Bytes) {
    // SAFETY: `Bytes` may be read, and `out` is exclusive, so it is none of them.
    unsafe { BytesMut::from(out).0.copy_from(min_mips) }
}

/// Lowers mip 0 of a pyramid to a second feedback map.
pub(super) fn merge(out: &mut [u8], Bytes(min_mips): Bytes) {
    let mut buffer = [0; 256];
    for (start, out) in (0..).step_by(buffer.len()).zip(out.chunks_mut(buffer.len())) {
        let part = &mut buffer[..out.len()];
        copy(part, Bytes(min_mips.slice(start..start + out.len())));
        out.iter_mut().zip(part).for_each(|(old, new)| *old = (*new).min(*old));
    }
}

/// Works out the coarser mips of a layer's pyramid from its mip 0.
pub(super) fn reduce(tree: &TileTree, pyramid: &mut [u8]) {
    for mip in 1..tree.standard_mips() {
        let (finer, coarser) = pyramid.split_at_mut(tree.level(mip).first as usize);
        let finer = &finer[tree.level(mip - 1).first as usize..];
        let [finer_across, finer_down, _] = tree.level(mip - 1).grid.map(|side| side as usize);
        let [across, down, deep] = tree.level(mip).grid.map(|side| side as usize);
        coarser[..across * down * deep].fill(NOT_SAMPLED);

        for (z, slice) in finer.chunks_exact(finer_across * finer_down).enumerate() {
            // An odd row at the end is paired with itself.
            for (y, rows) in slice.chunks(2 * finer_across).enumerate() {
                let row = (z / 2).min(deep - 1) * down + y.min(down - 1);
                let (upper, lower) = (&rows[..finer_across], &rows[rows.len() - finer_across..]);
                fold_rows(&mut coarser[row * across..][..across], upper, lower);
            }
        }
    }
}

/// Lowers each entry of `row` to the least of the entries that it covers in two finer rows.
#[inline]
fn fold_rows(row: &mut [u8], upper: &[u8], lower: &[u8]) {
    // Blocks of a fixed size, which compilers turn into a few vector instructions.
    let blocks = upper.as_chunks::<32>().0.iter().zip(lower.as_chunks::<32>().0);
    let mut done = 0;
    for (out, (upper, lower)) in row.as_chunks_mut::<16>().0.iter_mut().zip(blocks) {
        let columns: [u8; 32] = core::array::from_fn(|x| upper[x].min(lower[x]));
        let pairs = columns.as_chunks().0;
        let least = |pair: u16| (pair as u8).min((pair >> 8) as u8);
        *out = core::array::from_fn(|x| out[x].min(least(u16::from_le_bytes(pairs[x]))));
        done += 32;
    }
    let last = row.len() - 1;
    for x in done..upper.len() {
        let out = &mut row[(x / 2).min(last)];
        *out = upper[x].min(lower[x]).min(*out);
    }
}
