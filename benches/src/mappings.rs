//! Changing and reading page tables, in nanoseconds for a tile.

use std::hint::black_box;

use tilemem::*;
use tilemem_host::Host;

use crate::peers::page_tables::{Multiarch, PageTable, X86};
use crate::race::{Cell, Report, race};

/// Those of a 4 GiB texture, of which a batch maps some.
const TILES: u32 = 65536;
const BATCH: u32 = 10_000;
const PEER: &str = "faster crate";

pub fn page_tables(report: &mut Report) {
    let host = Host::new();
    let device = host.device();
    let queue = device.create_queue().unwrap();
    let desc = ResourceDesc::texture_2d(Format::R32G32B32A32_UINT, 16384, 16384);
    let texture = device.create_reserved_resource(&desc).unwrap();
    let heap = device.create_heap(u64::from(BATCH + 1) * TILE_SIZE, HeapType::Default).unwrap();
    let (mut multiarch, mut x86) = (Multiarch::try_new().unwrap(), X86::new());
    let per_tile = |[ours, a, b]: [f64; 3], calls: f64| {
        let tiles = calls * f64::from(BATCH);
        [Cell::timed(ours / tiles, Some(a.min(b) / tiles))]
    };

    // Each turn maps the tiles and unmaps them again. tilemem also frees its nodes every time.
    let (pages, frames): (Vec<_>, Vec<_>) = (300..).zip(1..=BATCH).unzip();
    let (run, ranges) =
        ([TileRegion::run(TileCoordinate::new(44, 1), BATCH)], [TileRange::new(1, BATCH)]);
    let range_turn = |table: &mut dyn PageTable| {
        table.map_range(&pages, &frames);
        table.unmap_range(&pages);
    };
    let times = race([
        &mut || {
            queue
                .update_tile_mappings(&texture, &TileUpdate::new(&run, &heap).with_ranges(&ranges))
                .unwrap();
            queue.update_tile_mappings(&texture, &TileUpdate::unmap(Some(&run))).unwrap();
        },
        &mut || range_turn(&mut multiarch),
        &mut || range_turn(&mut x86),
    ]);
    report.row("UpdateTileMappings, a range", PEER, Some(5.0), &per_tile(times, 2.0));

    let (mut pages, mut frames, mut random) =
        (Vec::from_iter(0..TILES), frames, fastrand::Rng::with_seed(1));
    random.shuffle(&mut pages);
    random.shuffle(&mut frames);
    pages.truncate(BATCH as usize);
    let nulls = vec![NULL_TILE; pages.len()];
    let regions: Vec<_> = pages
        .iter()
        .map(|page| TileRegion::run(TileCoordinate::new(page % 256, page / 256), 1))
        .collect();
    let ranges: Vec<_> = frames.iter().map(|&frame| TileRange::new(frame, 1)).collect();
    let turn = |table: &mut dyn PageTable| {
        table.map(&pages, &frames);
        table.unmap(&pages);
    };
    let [as_numbers, as_regions, a, b] = race([
        &mut || {
            queue.map_tiles(&texture, &pages, &heap, &frames).unwrap();
            queue.map_tiles(&texture, &pages, &heap, &nulls).unwrap();
        },
        &mut || {
            queue
                .update_tile_mappings(
                    &texture,
                    &TileUpdate::new(&regions, &heap).with_ranges(&ranges),
                )
                .unwrap();
            queue.update_tile_mappings(&texture, &TileUpdate::unmap(Some(&regions))).unwrap();
        },
        &mut || turn(&mut multiarch),
        &mut || turn(&mut x86),
    ]);
    report.row("Scattered batch, map_tiles", PEER, Some(1.5), &per_tile([as_numbers, a, b], 2.0));
    report.row(
        "Scattered batch, as regions and ranges",
        PEER,
        Some(1.5),
        &per_tile([as_regions, a, b], 2.0),
    );

    queue.map_tiles(&texture, &pages, &heap, &frames).unwrap();
    multiarch.map(&pages, &frames);
    x86.map(&pages, &frames);
    let expected: u32 = frames.iter().sum();
    let look_up =
        |translate: &dyn Fn(&[u32]) -> u32| assert_eq!(translate(black_box(&pages)), expected);
    let base = texture.gpu_address().0;
    let by_address =
        |page: &u32| device.translate(GpuAddress(base + u64::from(*page) * TILE_SIZE)).unwrap();
    let [held, single, a, b] = race([
        &mut || {
            let table = texture.tile_mappings().unwrap();
            look_up(&|pages| {
                pages.iter().filter_map(|&page| table.get(page)).map(|found| found.tile).sum()
            });
        },
        &mut || {
            look_up(&|pages| {
                pages.iter().filter_map(by_address).map(|found| (found.1 / TILE_SIZE) as u32).sum()
            })
        },
        &mut || look_up(&|pages| pages.iter().filter_map(|&page| multiarch.translate(page)).sum()),
        &mut || look_up(&|pages| pages.iter().filter_map(|&page| x86.translate(page)).sum()),
    ]);
    report.row("Translate, with the table held", PEER, Some(1.5), &per_tile([held, a, b], 1.0));
    report.row("Translate, one thread-safe call each", PEER, None, &per_tile([single, a, b], 1.0));
}
