//! PlayStation 4 and 5, which have AMD's Sea Islands and GFX10 layouts.

use super::MORTON_8X8;
use crate::surface::planner::{Planner, cover};
use crate::surface::{LayoutOption, Result};
use crate::swizzle::{OffsetBits, Pattern, X, Y, standard_bits};

/// GFX10's 64 KB tiles for volumes, which are not Direct3D's. Each letter is the next bit of an axis.
const GFX10_VOLUME: [&[u8; 16]; 5] = [
    b"xxzyzyxzyxzyxzyx",
    b"xxzyzyxzyxzyxzyx",
    b"xxxyzyxzyxzyxzyx",
    b"xxxxzyxzyxzyxzyx",
    b"xxxxzyxzyxzyxzyx",
];

/// Where the mips of a tail lie in its tile, in boxes of 256 bytes. A tail with room for fewer mips
/// has the last of these places.
const TAIL_PLACES: [[u8; 2]; 12] = [
    [8, 0],
    [0, 8],
    [4, 0],
    [0, 4],
    [2, 0],
    [1, 2],
    [0, 3],
    [0, 2],
    [1, 1],
    [1, 0],
    [0, 1],
    [0, 0],
];

pub(in crate::surface) fn ps4(planner: &mut Planner) -> Result<u64> {
    let pattern = &OffsetBits::of(MORTON_8X8, planner.element()?).pattern();
    match planner.desc.option(LayoutOption::Gpu) {
        Some(1) => Ok(ps4_in_memory(planner, pattern)),
        _ => Ok(planner.add_layer_by_layer(pattern)),
    }
}

/// Mip by mip, each with its layers. A chain of mips is padded to powers of two.
fn ps4_in_memory(planner: &mut Planner, pattern: &Pattern) -> u64 {
    let (desc, bytes) = (planner.desc, planner.desc.block.bytes);
    let padded = |count: u32| if desc.mip_levels > 1 { count.next_power_of_two() } else { count };
    let (mut offset, mut first_pitch) = (0, 0);
    for mip in 0..desc.mip_levels {
        let [width, height, depth] = desc.elements(mip).0;
        let rows = padded(height).next_multiple_of(8);
        let mut pitch =
            if mip == 0 { padded(width) } else { (first_pitch >> mip).max(1) }.next_multiple_of(8);
        while !(u64::from(pitch * bytes) * u64::from(rows)).is_multiple_of(256) {
            pitch += 8;
        }
        if mip == 0 {
            first_pitch = pitch;
        }
        let (placement, image_bytes) = cover(pattern, offset, [pitch * bytes, rows, 1]);
        planner.add_mip(mip, placement, image_bytes, [0; 3]);
        offset += image_bytes * u64::from(padded(depth * desc.array_size));
    }
    offset
}

/// A surface is a row of *chains*: one for each layer, or for each slab of tiles of a volume. A chain
/// has a tile with the small mips, its *tail*, and then the others from the smallest to the largest.
pub(in crate::surface) fn ps5(planner: &mut Planner) -> Result<u64> {
    let (desc, element) = (planner.desc, planner.element()?);
    let is_small = desc.option(LayoutOption::TileBytes) == Some(4096);
    let len = if is_small { 12 } else { 16 };
    let mut bits = OffsetBits::new(element);
    match desc.is_volume() {
        true => _ = bits.spell(&GFX10_VOLUME[usize::from(element)][..len]),
        false => bits = standard_bits(element, false, len as u32),
    }
    let pattern = &bits.pattern();
    let [tile_width, tile_height, tile_depth] = pattern.tile();
    bits.truncate(8);
    let place_size = [1 << bits.named(X), 1 << bits.named(Y)];

    // Room is reckoned from mip 0's elements and rounded up, so it can be more than a mip needs.
    let [width, height, depth] = desc.elements(0).0;
    let room = |mip: u32| [width.div_ceil(1 << mip), height.div_ceil(1 << mip)];
    let (places, half_tile) = match (desc.is_volume(), is_small) {
        (false, false) => (12, [tile_width / 2, tile_height]),
        (false, true) => (8, [tile_width / 2, tile_height]),
        (true, false) => (10, [tile_width / 2, tile_height]),
        (true, true) => (5, [tile_width, tile_height / 2]),
    };
    let fits = |&mip: &u32| room(mip)[0] <= half_tile[0] && room(mip)[1] <= half_tile[1];
    let mips = desc.mip_levels;
    let tail = (mips.saturating_sub(places)..mips).find(fits).filter(|_| mips > 1).unwrap_or(mips);

    let image =
        |mip: u32, offset: u64| cover(pattern, offset, [room(mip)[0] << element, room(mip)[1], 1]);
    let tail_bytes = if tail < mips { pattern.tile_bytes().into() } else { 0 };
    let chain_bytes = tail_bytes + (0..tail).map(|mip| image(mip, 0).1).sum::<u64>();
    let mut offset = tail_bytes;
    for mip in (0..mips).rev() {
        let (mut placement, bytes) = image(mip, offset);
        placement.steps[2] = chain_bytes as i64;
        let mut origin = [0; 3];
        if mip >= tail {
            let [i, j] = TAIL_PLACES[(12 - places + mip - tail) as usize].map(u32::from);
            (placement.offset, origin) = (0, [i * place_size[0], j * place_size[1], 0]);
        } else {
            offset += bytes;
        }
        planner.add_mip(mip, placement, chain_bytes, origin);
    }
    Ok(chain_bytes * u64::from(desc.array_size * depth.div_ceil(tile_depth)))
}
