//! Rust's side of `benches/python.py`, which so holds Python to Rust in one run.

#[allow(dead_code)]
mod rig;

use std::ptr::NonNull;
use std::time::Instant;

use rig::{Bytes, FORMATS};
use tilemem::swizzle::{Engine, Surface};
use tilemem::*;

/// Copies `tiles` tiles, one below the other, `calls` times, and returns the seconds of one call.
/// It is `swizzle` or `unswizzle`, or with `on_device`, `write_tiles` or `read_tiles`.
///
/// # Safety
/// Both buffers hold that many tiles.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn time_copy(
    tiled: NonNull<u8>,
    linear: NonNull<u8>,
    element_bytes: u32,
    tiles: u32,
    to_tiles: bool,
    on_device: bool,
    calls: u32,
) -> f64 {
    // SAFETY: the caller's promise.
    let [tiled, linear] = [tiled, linear]
        .map(|start| unsafe { Bytes::from_raw(start, u64::from(tiles) * TILE_SIZE) });
    let (pattern, host) = (Pattern::standard_2d(element_bytes).unwrap(), tilemem_host::Host::new());
    let ([width, height, _], device) = (pattern.tile(), host.device_with(Options::DEFAULT));
    let surface = Surface::new(&pattern, [width, height * tiles, 1]).unwrap();
    let desc = ResourceDesc::texture_2d(FORMATS[element_bytes.ilog2() as usize], 16384, 16384);
    let (texture, region) = (
        device.create_reserved_resource(&desc).unwrap(),
        TileRegion::run(TileCoordinate::ORIGIN, tiles),
    );
    let queue = device.create_queue().unwrap();
    queue
        .update_tile_mappings(&texture, &TileUpdate::new(&[region], &tiled.heap(&device)))
        .unwrap();

    let start = Instant::now();
    for _ in 0..calls {
        let result = match (on_device, to_tiles) {
            (true, true) => texture.write_tiles(&region, linear),
            (true, false) => texture.read_tiles(&region, linear),
            (false, true) => Engine::DEFAULT.swizzle(linear, Pitch::TIGHT, tiled, &surface, None),
            (false, false) => {
                Engine::DEFAULT.unswizzle(tiled, linear, Pitch::TIGHT, &surface, None)
            }
        };
        result.unwrap();
    }
    start.elapsed().as_secs_f64() / f64::from(calls)
}
