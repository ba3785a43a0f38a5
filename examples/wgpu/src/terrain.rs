//! The texture that is streamed. Its texels are a hash of their place, so a wrong one shows.

use tilemem::{Format, ResourceDesc, ResourceLayout, TileCoordinate};

/// The shader has these numbers too.
const SIDE: u32 = 4096;
pub const TILE_SIDE: u32 = 128;
pub const MIPS: u32 = SIDE.ilog2() + 1;
pub const TILES_ACROSS: u32 = SIDE / TILE_SIDE;
const STANDARD_MIPS: u32 = TILES_ACROSS.ilog2() + 1;

pub fn layout() -> tilemem::Result<ResourceLayout> {
    let desc = ResourceDesc::texture_2d(Format::R8G8B8A8_UNORM, SIDE, SIDE);
    ResourceLayout::reserved(&desc.with_mip_levels(MIPS))
}

pub fn texel(mip: u32, x: u32, y: u32) -> u32 {
    (mip << 24 | y << 12 | x).wrapping_mul(0x9E37_79B1)
}

/// A cell of the atlas. The tail's has the packed mips side by side: 64 texels wide, then 32, ...
pub fn tile(at: TileCoordinate) -> Vec<u8> {
    let texel_at = |x: u32, y: u32| {
        if at.subresource < STANDARD_MIPS {
            return texel(at.subresource, at.x * TILE_SIDE + x, at.y * TILE_SIDE + y);
        }
        let width = (TILE_SIDE - x).next_power_of_two();
        texel(STANDARD_MIPS + (TILE_SIDE / width).ilog2(), x - (TILE_SIDE - width), y)
    };
    let places = (0..TILE_SIDE).flat_map(|y| (0..TILE_SIDE).map(move |x| (x, y)));
    places.flat_map(|(x, y)| texel_at(x, y).to_le_bytes()).collect()
}
