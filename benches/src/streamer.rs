//! The streamer's cost for each request. `textures.py` times its loads.

use std::convert::Infallible;
use std::hint::black_box;

use tilemem::streaming::*;
use tilemem::{Format, HeapType, ResourceDesc, TILE_SIZE, TileCoordinate};
use tilemem_host::Host;

use crate::race::{Cell, Report, race};

/// Leaves the upload buffer as it is.
struct Blank;

impl Source for Blank {
    type Error = Infallible;

    fn read(&mut self, _: TextureId, _: &Part, _: &mut [u8]) -> Result<(), Infallible> {
        Ok(())
    }
}

/// Requests in random order over all the tiles of a full pool, held to a limit of 20 ns.
pub fn requests(report: &mut Report) {
    const LIMIT: f64 = 20.0;
    // Each is the side and the layers of a texture with a full chain of mips.
    for (side, layers) in [(1024, 1), (4096, 1), (16384, 3)] {
        let host = Host::new();
        let device = host.device();
        let desc = ResourceDesc::texture_2d(Format::R8G8B8A8_UNORM, side, side);
        let texture = device
            .create_reserved_resource(&desc.with_mip_levels(0).with_array_size(layers))
            .unwrap();
        let tiles = texture.layout().tiling().unwrap().total_tiles;
        let pool = device.create_heap(u64::from(tiles) * TILE_SIZE, HeapType::Default).unwrap();

        let mut pool_slots = vec![PoolSlot::EMPTY; tiles as usize];
        let mut tile_slots = vec![TileSlot::EMPTY; tiles as usize];
        let (queue, mut textures) = (device.create_queue().unwrap(), [TextureSlot::EMPTY]);
        let settings = Settings { loads_per_frame: tiles, ..Settings::DEFAULT };
        let mut streamer =
            Streamer::new(&device, &queue, &pool, settings, &mut pool_slots, &mut textures)
                .unwrap();
        let id = streamer.add(&texture, .., &mut tile_slots).unwrap();
        streamer.request_regions(id, &[streamer.region(id).unwrap()]).unwrap();
        assert_eq!(streamer.update(&mut Blank).unwrap().loaded, tiles);

        let mut random = fastrand::Rng::with_seed(1);
        let any_tile = |_| texture.layout().tile_coordinate(random.u32(..tiles)).unwrap();
        let wanted: Vec<TileCoordinate> = (0..1 << 18).map(any_tile).collect();
        let [time] = race([&mut || {
            for &tile in &wanted {
                assert_eq!(black_box(&mut streamer).request(black_box(id), tile), Ok(true));
            }
        }]);
        let cell = Cell::timed(time / wanted.len() as f64, Some(LIMIT));
        report.row(
            &format!("Request a resident tile, pool of {tiles}"),
            "20 ns",
            Some(1.0),
            &[cell],
        );
    }
}
