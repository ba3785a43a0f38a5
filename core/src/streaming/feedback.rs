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
//!
//! Below a coarser mip, all that matters of an entry of mip 0 is whether it is 0. So only the rows
//! near a 0 are stored, which spares most of the memory traffic.

use core::ops::Range;

use super::tree::TileTree;
use crate::Bytes;

/// In a min-mip feedback map, the entry for a place that no pixel sampled.
pub const NOT_SAMPLED: u8 = u8::MAX;

/// Empties a layer's pyramid, as far as [`add`] does not overwrite it.
pub(super) fn clear(tree: &TileTree, pyramid: &mut [u8]) {
    let (finest, coarser) = pyramid.split_at_mut(tree.map_size().count() as usize);
    if tree.standard_mips() < 2 {
        return finest.fill(NOT_SAMPLED);
    }
    for_each_row_pair(tree, 1, |rows, row| {
        if has_zero(&coarser[row]) {
            finest[rows].fill(NOT_SAMPLED);
        }
    });
    coarser[..tree.level(1).tile_count()].fill(NOT_SAMPLED);
}

/// Lowers a layer's pyramid to a feedback map, which has the size of its mip 0.
pub(super) fn add(tree: &TileTree, pyramid: &mut [u8], min_mips: Bytes) {
    let (finest, coarser) = pyramid.split_at_mut(min_mips.0.len());
    if tree.standard_mips() < 2 {
        return lower(finest, min_mips);
    }
    let across = tree.level(0).grid[0] as usize;
    for_each_row_pair(tree, 1, |rows, row| {
        let (entries, row) = (Bytes(min_mips.0.slice(rows.clone())), &mut coarser[row]);
        fold_rows(row, entries, across);
        if has_zero(row) {
            lower(&mut finest[rows], entries);
        }
    });

    for mip in 2..tree.standard_mips() {
        let (finer, coarser) = pyramid.split_at_mut(tree.level(mip).first as usize);
        let finer = &finer[tree.level(mip - 1).first as usize..];
        let across = tree.level(mip - 1).grid[0] as usize;
        coarser[..tree.level(mip).tile_count()].fill(NOT_SAMPLED);
        for_each_row_pair(tree, mip, |rows, row| {
            fold_rows(&mut coarser[row], Bytes::from(&finer[rows]), across);
        });
    }
}

/// Visits the entries of `mip - 1` two rows at a time, or one at an odd end, with the row of `mip`
/// that covers them. Each range counts from the start of its own mip.
#[inline(always)]
fn for_each_row_pair(tree: &TileTree, mip: u32, mut visit: impl FnMut(Range<usize>, Range<usize>)) {
    let [finer_across, finer_down, finer_deep] = tree.level(mip - 1).grid.map(|side| side as usize);
    let [across, down, deep] = tree.level(mip).grid.map(|side| side as usize);
    for z in 0..finer_deep {
        for y in 0..finer_down.div_ceil(2) {
            let start_of = |y: usize| (z * finer_down + y.min(finer_down)) * finer_across;
            let row = (z / 2).min(deep - 1) * down + y.min(down - 1);
            visit(start_of(2 * y)..start_of(2 * y + 2), row * across..(row + 1) * across);
        }
    }
}

/// Lowers each entry of `row` to the least of those that it covers in one or two finer rows.
#[inline(always)]
fn fold_rows(row: &mut [u8], finer: Bytes, across: usize) {
    let second = finer.0.len() - across;
    // Blocks of a fixed size, which compilers turn into a few vector instructions.
    let mut done = 0;
    for out in row.as_chunks_mut::<16>().0.iter_mut().take(across / 32) {
        let columns: [u8; 32] = least(read(finer, done), read(finer, second + done));
        let pairs = columns.as_chunks().0;
        let of_pair = |pair: u16| (pair as u8).min((pair >> 8) as u8);
        *out = least(*out, core::array::from_fn(|x| of_pair(u16::from_le_bytes(pairs[x]))));
        done += 32;
    }
    let last = row.len() - 1;
    for x in done..across {
        let (out, [column]) =
            (&mut row[(x / 2).min(last)], least(read(finer, x), read(finer, second + x)));
        *out = column.min(*out);
    }
}

/// Lowers each of `out` to the entry in the same place.
fn lower(out: &mut [u8], entries: Bytes) {
    let (blocks, rest) = out.as_chunks_mut::<32>();
    for (at, block) in blocks.iter_mut().enumerate() {
        *block = least(*block, read(entries, 32 * at));
    }
    for (at, entry) in (32 * blocks.len()..).zip(rest) {
        [*entry] = least([*entry], read(entries, at));
    }
}

#[inline(always)]
fn has_zero(row: &[u8]) -> bool {
    row.iter().fold(NOT_SAMPLED, |least, &entry| least.min(entry)) == 0
}

#[inline(always)]
fn least<const N: usize>(a: [u8; N], b: [u8; N]) -> [u8; N] {
    core::array::from_fn(|at| a[at].min(b[at]))
}

#[inline(always)]
#[allow(unsafe_code)]
fn read<const N: usize>(bytes: Bytes, at: usize) -> [u8; N] {
    // SAFETY: `Bytes` may be read, and `slice` checks the range.
    unsafe { bytes.0.slice(at..at + N).start().cast().read() }
}
