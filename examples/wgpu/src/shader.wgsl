// Draws a plane in perspective, out of a tile atlas, and notes which mips it would have liked.

const SIDE = 4096u;
const TILE_SIDE = 128u;
const TILES_ACROSS = SIDE / TILE_SIDE;
const MIPS = 13u;
const STANDARD_MIPS = 6u;

@group(0) @binding(0) var atlas: texture_2d<f32>;
@group(0) @binding(1) var residency_map: texture_2d<u32>;
// For each tile, numbered as in Direct3D, its cell of the atlas.
@group(0) @binding(2) var<storage, read> page_table: array<u32>;
// For each tile of mip 0, the finest mip that was wanted there, subtracted from 255.
@group(0) @binding(3) var<storage, read_write> feedback: array<atomic<u32>>;
// How far the camera has flown, from 0 to 1.
@group(0) @binding(4) var<uniform> progress: f32;

struct Corner {
    @builtin(position) position: vec4f,
    @location(0) screen: vec2f,
}

// One triangle that covers the screen.
@vertex
fn vertex(@builtin(vertex_index) index: u32) -> Corner {
    let screen = vec2f(vec2u(index & 1u, index >> 1u)) * 4.0 - 1.0;
    return Corner(vec4f(screen, 0.0, 1.0), screen);
}

fn sample_atlas(mip: u32, texel: vec2u) -> vec4f {
    var tile = 0u;
    for (var finer = 0u; finer < min(mip, STANDARD_MIPS); finer++) {
        tile += (TILES_ACROSS * TILES_ACROSS) >> (2u * finer);
    }
    var within = texel % TILE_SIDE;
    if mip < STANDARD_MIPS {
        tile += texel.y / TILE_SIDE * (TILES_ACROSS >> mip) + texel.x / TILE_SIDE;
    } else {
        within.x += TILE_SIDE - (TILE_SIDE >> (mip - STANDARD_MIPS));
    }
    let cell = page_table[tile];
    let across = textureDimensions(atlas).x / TILE_SIDE;
    if cell >= across * across {
        return vec4f(1.0, 0.0, 1.0, 1.0);
    }
    return textureLoad(atlas, vec2u(cell % across, cell / across) * TILE_SIDE + within, 0);
}

// The pixel says which texel it took, so that the CPU can check it.
@fragment
fn fragment(corner: Corner) -> @location(0) vec4u {
    let distance = 0.03 / (1.02 - corner.screen.y);
    let heading = 2.0 * progress;
    let ahead = vec2f(cos(heading), sin(heading));
    let eye = 0.5 + 0.35 * vec2f(ahead.y, -ahead.x);
    let ground = eye + distance * (ahead + 0.8 * corner.screen.x * vec2f(-ahead.y, ahead.x));

    let footprint = max(length(dpdx(ground)), length(dpdy(ground))) * f32(SIDE);
    let wanted = min(u32(log2(max(footprint, 1.0))), MIPS - 1u);
    let finest = vec2u(fract(ground) * f32(SIDE)) % SIDE;
    let entry = finest / TILE_SIDE;
    atomicMax(&feedback[entry.y * TILES_ACROSS + entry.x], 255u - wanted);

    let mip = max(wanted, textureLoad(residency_map, entry, 0).r);
    let texel = finest >> vec2u(mip);
    let colour = pack4x8unorm(sample_atlas(mip, texel));
    return vec4u(texel.x | (texel.y << 16u), mip, wanted, colour);
}
