//! What the vectors leave out of UpdateTileMappings and CopyTileMappings, and their errors.

use tilemem::Quantity as Q;
use tilemem::*;

use crate::rig::*;

/// Each layer has 4x4, 2x2 and 1 standard tiles, and a tail of one: 22 in all.
const ARRAY: ResourceDesc =
    ResourceDesc::texture_2d(RGBA8, 512, 512).with_array_size(4).with_mip_levels(10);

fn at(x: u32, y: u32, subresource: u32) -> TileCoordinate {
    TileCoordinate { x, y, z: 0, subresource }
}

/// The tile numbers of a region, in the order in which ranges consume them.
fn walk(desc: ResourceDesc, region: TileRegion) -> Vec<u32> {
    let mut tiles = Vec::new();
    with_rig(|rig| {
        let (resource, heap) = (rig.reserved(desc), rig.heap(32));
        rig.queue.update_tile_mappings(&resource, &TileUpdate::new(&[region], &heap)).unwrap();
        tiles = mapped(&resource);
    });
    tiles.sort_by_key(|&(_, heap_tile)| heap_tile);
    tiles.into_iter().map(|(number, _)| number).collect()
}

fn copy<'d>(
    rig: &Rig<'d>,
    dst: (&Resource<'d>, TileCoordinate),
    src: &Resource<'d>,
    from: TileRegion,
) -> Result {
    rig.queue.copy_tile_mappings(
        dst.0,
        dst.1,
        src,
        from.start,
        from.size,
        TileMappingFlags::NO_HAZARD,
    )
}

#[test]
fn a_box_steps_to_the_same_mip_of_the_next_layer() {
    assert_eq!(walk(ARRAY, TileRegion::boxed(at(1, 0, 11), [1, 2, 3])), [39, 41, 61, 63, 83, 85]);
}

#[test]
fn a_run_wraps_over_rows_mips_tails_and_layers() {
    assert_eq!(walk(ARRAY, TileRegion::run(at(3, 2, 0), 13)), Vec::from_iter(11..24));
}

#[test]
fn any_packed_mip_names_the_tail_of_its_layer() {
    // 8 standard tiles and a tail of 3.
    let desc = ResourceDesc::texture_2d(Format::BC1_UNORM, 4096, 256).with_mip_levels(10);
    for subresource in 11..20 {
        assert_eq!(
            walk(desc.with_array_size(3), TileRegion::run(at(1, 0, subresource), 3)),
            [20, 21, 22]
        );
    }
}

#[test]
fn tile_numbers_and_coordinates_are_inverses() {
    let layout = ResourceLayout::reserved(&ARRAY).unwrap();
    assert_eq!(
        [41, 43].map(|tile| layout.tile_coordinate(tile)),
        [Ok(at(1, 1, 11)), Ok(at(0, 0, 13))]
    );
    for tile in 0..88 {
        assert_eq!(layout.tile_number(layout.tile_coordinate(tile).unwrap()), Ok(tile));
    }
    assert_eq!(layout.tile_coordinate(88), Err(no_such(Q::Tile, 88, 88)));
}

#[test]
fn a_missing_count_is_one_tile_among_several_ranges_and_all_tiles_alone() {
    use TileRangeKind::{From, Null, Reuse, Skip};
    with_rig(|rig| {
        let (buffer, heap) = (rig.reserved_buffer(4), rig.heap(9));
        let uncounted = |kind| TileRange { kind, count: None };
        rig.map(&buffer, run(0, 4), &heap, &[uncounted(From(2))]);
        assert_eq!(mapped(&buffer), [(0, 2), (1, 3), (2, 4), (3, 5)]);
        rig.map(&buffer, run(0, 4), &heap, &[From(8), Skip, Null, Reuse(0)].map(uncounted));
        assert_eq!(mapped(&buffer), [(0, 8), (1, 3), (3, 0)]);
    });
}

#[test]
fn null_and_skip_need_no_heap_and_nothing_at_all_is_allowed() {
    with_rig(|rig| {
        let (buffer, _heap) = rig.backed(ResourceDesc::buffer(3 * TILE_SIZE));
        let ranges = [TileRange::skip(1), TileRange::null(1), TileRange::skip(1)];
        rig.queue
            .update_tile_mappings(&buffer, &TileUpdate::default().with_ranges(&ranges))
            .unwrap();
        rig.queue
            .update_tile_mappings(&buffer, &TileUpdate::unmap(Some(&[])).with_ranges(&[]))
            .unwrap();
        assert_eq!(mapped(&buffer), [(0, 0), (2, 2)]);
    });
}

#[test]
fn overlapping_copies_read_all_of_the_source_first() {
    with_rig(|rig| {
        // Enough tiles for several leaves, with heaps that only the mappings keep alive.
        let desc = ResourceDesc::texture_2d(RGBA8, 40 * 128, 20 * 128);
        let (run, boxed) = (TileRegionSize::Run(600), TileRegionSize::Box([30, 15, 1]));
        for (size, a, b) in [
            (run, (1, 0), (0, 0)),
            (run, (7, 4), (39, 0)),
            (boxed, (3, 0), (0, 1)),
            (boxed, (1, 2), (0, 2)),
        ] {
            for (to, from) in [(a, b), (b, a)] {
                let texture = rig.reserved(desc);
                for first in 0..4 {
                    let tiles = Vec::from_iter((first..800).step_by(5));
                    let targets = Vec::from_iter(tiles.iter().map(|tile| tile % 3));
                    rig.queue.map_tiles(&texture, &tiles, &rig.heap(3), &targets).unwrap();
                }
                let entries = || {
                    let mappings = texture.tile_mappings().unwrap();
                    Vec::from_iter((0..800).map(|tile| mappings.get(tile)))
                };
                let (before, mut expected) = (entries(), entries());
                for k in 0..if size == run { 600 } else { 450 } {
                    let step = if size == run { k } else { k / 30 * 40 + k % 30 };
                    let number = |(x, y): (u32, u32)| (y * 40 + x + step) as usize;
                    expected[number(to)] = before[number(from)];
                }
                let region = TileRegion { start: at(from.0, from.1, 0), size };
                copy(rig, (&texture, at(to.0, to.1, 0)), &texture, region).unwrap();
                assert_same(&entries(), &expected);
            }
        }
    });
}

#[test]
fn a_copy_walks_each_resource_in_its_own_grid_and_does_not_follow_later_changes() {
    with_rig(|rig| {
        let (volume, _heap) =
            rig.backed(ResourceDesc::texture_3d(Format::R32G32B32A32_UINT, 48, 16, 32));
        let array = rig.reserved(ARRAY);
        copy(rig, (&array, at(2, 3, 10)), &volume, TileRegion::boxed(at(1, 0, 0), [2, 1, 2]))
            .unwrap();
        rig.queue.update_tile_mappings(&volume, &TileUpdate::unmap(None)).unwrap();
        assert_eq!(mapped(&array), [(36, 1), (37, 2), (58, 4), (59, 5)]);
    });
}

#[test]
fn a_region_outside_the_resource_is_refused_by_every_call() {
    with_rig(|rig| {
        let ((texture, heap), buffer) = (rig.backed(ARRAY), rig.buffer(&[1; TILE]));
        for (region, error) in [
            (TileRegion::run(at(4, 0, 0), 1), no_such(Q::TileX, 4, 4)),
            (TileRegion::run(at(0, 2, 1), 1), no_such(Q::TileY, 2, 2)),
            (TileRegion::run(TileCoordinate { z: 1, ..at(0, 0, 0) }, 1), no_such(Q::TileZ, 1, 1)),
            (TileRegion::run(at(0, 0, 40), 1), no_such(Q::Subresource, 40, 40)),
            (TileRegion::run(at(1, 0, 3), 1), no_such(Q::TileX, 1, 1)),
            (TileRegion::run(at(0, 1, 3), 1), no_such(Q::TileY, 1, 1)),
            (TileRegion::run(at(0, 0, 32), 3), too_large(Q::RunLength, 3, 2)),
            (TileRegion::run(at(1, 0, 0), u32::MAX), too_large(Q::RunLength, u32::MAX.into(), 87)),
            (TileRegion::boxed(at(3, 0, 0), [2, 1, 1]), too_large(Q::RegionWidth, 2, 1)),
            (TileRegion::boxed(at(0, 3, 0), [1, 2, 1]), too_large(Q::RegionHeight, 2, 1)),
            (TileRegion::boxed(at(0, 0, 20), [1, 1, 3]), too_large(Q::RegionDepth, 3, 2)),
            (TileRegion::boxed(at(0, 0, 3), [1, 1, 1]), Rule::BoxInTail.into()),
        ] {
            // The valid region before it must not take effect either.
            let regions = [run(0, 1), region];
            rig.rejects(error, || {
                rig.queue.update_tile_mappings(&texture, &TileUpdate::unmap(Some(&regions)))
            });
            rig.rejects(error, || copy(rig, (&texture, region.start), &texture, region));
            rig.rejects_copy(error, |list| {
                list.copy_tiles(&texture, &region, &buffer, 0, TO_TILES)
            });
        }
        rig.rejects(too_large(Q::RunLength, 3, 2), || {
            copy(rig, (&texture, at(0, 0, 0)), &texture, TileRegion::run(at(0, 0, 32), 3))
        });
        let scatter =
            |tiles: &[u32], targets: &[u32]| rig.queue.map_tiles(&texture, tiles, &heap, targets);
        rig.rejects(no_such(Q::Tile, 88, 88), || scatter(&[0, 88], &[5, 5]));
        rig.rejects(no_such(Q::HeapTile, 88, 88), || scatter(&[0, 1], &[NULL_TILE, 88]));
        rig.rejects(mismatch(Q::HeapTileCount, 1, 2), || scatter(&[0, 1], &[5]));
    });
}

#[test]
fn ranges_must_match_the_regions_and_lie_in_a_heap() {
    with_rig(|rig| {
        let (buffer, _heap) = rig.backed(ResourceDesc::buffer(4 * TILE_SIZE));
        let heap = rig.device.create_heap(5 * TILE_SIZE - 1, HeapType::Default).unwrap();
        let update = |heap, range| {
            let ranges = [TileRange::null(1), range];
            rig.queue.update_tile_mappings(
                &buffer,
                &TileUpdate { heap, ranges: Some(&ranges), ..Default::default() },
            )
        };
        for (range, error) in [
            (TileRange::new(0, 2), mismatch(Q::RangeTiles, 3, 4)),
            (TileRange::skip(4), mismatch(Q::RangeTiles, 5, 4)),
            (TileRange::new(2, 3), too_large(Q::HeapRangeEnd, 5, 4)),
            (TileRange::reuse(4, 3), too_large(Q::HeapRangeEnd, 5, 4)),
            (TileRange::new(u32::MAX, 3), too_large(Q::HeapRangeEnd, (1 << 32) + 2, 4)),
        ] {
            rig.rejects(error, || update(Some(&heap), range));
        }
        rig.rejects(Rule::NoHeap, || update(None, TileRange::new(0, 3)));
        rig.rejects(Rule::NoHeap, || {
            rig.queue.update_tile_mappings(&buffer, &TileUpdate::default())
        });
    });
}

#[test]
fn only_a_reserved_resource_has_mappings() {
    with_rig(|rig| {
        let ((reserved, heap), committed) = (rig.backed(ResourceDesc::buffer(1)), rig.buffer(&[1]));
        let origin = TileCoordinate::ORIGIN;
        rig.rejects(Rule::NotReserved, || {
            rig.queue.update_tile_mappings(&committed, &TileUpdate::whole(&heap))
        });
        rig.rejects(Rule::NotReserved, || copy(rig, (&committed, origin), &reserved, run(0, 1)));
        rig.rejects(Rule::NotReserved, || copy(rig, (&reserved, origin), &committed, run(0, 1)));
        rig.rejects(Rule::NotReserved, || committed.tile_mappings());
    });
}

#[test]
fn single_tiles_of_many_subresources_take_a_range_each_or_share_one() {
    with_rig(|rig| {
        let (resource, heap) = (rig.reserved(ARRAY), rig.heap(16));
        // Subresources 0, 16 and 32 compete for one place among the grids that a batch keeps.
        let starts = [at(3, 1, 0), at(0, 0, 16), at(1, 1, 11), at(0, 0, 32), at(3, 1, 0)];
        let mut regions = starts.map(|start| TileRegion::run(start, 1));
        regions[2].size = TileRegionSize::Box([1; 3]);
        let after = |ranges: &[TileRange]| {
            let update = TileUpdate::new(&regions, &heap).with_ranges(ranges);
            rig.queue.update_tile_mappings(&resource, &update).unwrap();
            mapped(&resource)
        };
        assert_eq!(after(&[TileRange::new(2, 5)]), [(7, 6), (41, 4), (43, 3), (86, 5)]);
        let (new, reuse, null, skip) =
            (TileRange::new, TileRange::reuse, TileRange::null, TileRange::skip);
        let own = [new(9, 1), skip(1), null(1), reuse(0, 1), skip(1)];
        assert_eq!(after(&own), [(7, 9), (43, 3), (86, 0)]);
        assert_eq!(after(&[skip(1), new(10, 3), null(1)]), [(41, 11), (43, 10), (86, 12)]);
        assert_eq!(after(&[reuse(1, 5)]), [(7, 1), (41, 1), (43, 1), (86, 1)]);
        assert_eq!(after(&[null(5)]), []);
        assert_eq!(rig.device.statistics().page_table_nodes, 0);
    });
}

#[test]
fn a_tile_that_a_batch_names_twice_holds_its_heap_once() {
    with_rig(|rig| {
        let (buffer, old, new) = (rig.reserved_buffer(2), rig.heap(1), rig.heap(1));
        rig.queue.map_tiles(&buffer, &[1], &old, &[0]).unwrap();
        rig.queue.map_tiles(&buffer, &[0, 0, 1], &new, &[0; 3]).unwrap();
        assert_eq!(rig.device.statistics().heaps, 2);
        drop((old, new));
        for (tile, heaps_left) in [(0, 1), (1, 0)] {
            let regions = [run(tile, 1)];
            rig.queue.update_tile_mappings(&buffer, &TileUpdate::unmap(Some(&regions))).unwrap();
            assert_eq!(rig.device.statistics().heaps, heaps_left);
        }
    });
}

#[test]
#[cfg(target_pointer_width = "32")]
fn a_batch_may_name_more_tiles_than_a_reference_count_holds() {
    with_rig(|rig| {
        let (buffer, heap) = (rig.reserved_buffer(1 << 16), rig.heap(1));
        let regions = vec![run(0, 1 << 16); (1 << 15) + 2];
        let ranges = [TileRange { kind: TileRangeKind::Reuse(0), count: None }];
        let update = TileUpdate::new(&regions, &heap).with_ranges(&ranges);
        rig.queue.update_tile_mappings(&buffer, &update).unwrap();
        drop(heap);
        assert_eq!(rig.device.statistics().heaps, 1);
        drop(buffer);
        assert_eq!(rig.device.statistics().heaps, 0);
    });
}
