//! Tails: their size, their contents, and what can reach them.

use tilemem::*;

use crate::rig::*;

/// Each layer has 8 standard tiles and a tail of 3.
const LONG: ResourceDesc =
    ResourceDesc::texture_2d(Format::BC1_UNORM, 4096, 256).with_mip_levels(10);

fn tiling(desc: ResourceDesc) -> [u32; 5] {
    let found = ResourceLayout::reserved(&desc).unwrap().tiling().unwrap();
    [found.total_tiles, found.standard_mips, found.packed_mips, found.tail_tiles, found.tail_start]
}

#[test]
fn tails_are_counted_and_placed_for_each_layer() {
    let array = ResourceDesc::texture_2d(RGBA8, 512, 512).with_array_size(4).with_mip_levels(10);
    assert_eq!(tiling(array), [88, 3, 7, 1, 21]);
    assert_eq!(tiling(LONG), [11, 1, 9, 3, 8]);
    assert_eq!(tiling(array.with_mip_levels(3)), [84, 3, 0, 0, 0]);
    assert_eq!(tiling(ResourceDesc::texture_2d(RGBA8, 127, 300)), [3, 0, 1, 3, 0]);
    assert_eq!(tiling(ResourceDesc::buffer(65537)), [2, 0, 0, 0, 0]);

    let layout = ResourceLayout::reserved(&array).unwrap();
    assert_eq!(
        layout.subresource_tiling(10),
        Ok(Some(SubresourceTiling { grid: Tiles([4, 4, 1]), first_tile: 22 }))
    );
    assert_eq!(layout.subresource_tiling(13), Ok(None));
    let committed = ResourceLayout::new(&array.with_layout(TextureLayout::UndefinedSwizzle64Kb));
    assert_eq!(committed.unwrap().tiling(), layout.tiling());
}

#[test]
fn a_tail_scattered_over_heaps_holds_its_mips_one_after_another() {
    with_rig(|rig| {
        let (texture, heaps) = (rig.reserved(LONG.with_array_size(2)), [rig.heap(2), rig.heap(1)]);
        let homes = [(0, 1), (1, 0), (0, 0)];
        for (tile, (heap, target)) in (19..).zip(homes) {
            rig.queue.map_tiles(&texture, &[tile], &heaps[heap], &[target]).unwrap();
        }
        let source = rig.texture(LONG);
        let mut expected: Vec<u8> = (1..10).flat_map(|mip| fill(&source, mip)).collect();
        for mip in 1..10 {
            let (to, from) = (
                CopyLocation::Subresource(&texture, 10 + mip),
                CopyLocation::Subresource(&source, mip),
            );
            rig.copy(|list| list.copy_texture_region(to, [0; 3], from, None));
            assert_same(&contents(&texture, 10 + mip), &contents(&source, mip));
            assert!(contents(&texture, mip).iter().all(|&byte| byte == 0), "layer 0 has no tail");
        }
        expected.resize(3 * TILE, 0);
        let tiles = homes
            .map(|(heap, tile)| bytes_of(&heaps[heap])[tile as usize * TILE..][..TILE].to_vec());
        assert_same(&tiles.concat(), &expected);
    });
}

#[test]
fn resources_of_one_description_see_the_same_data_in_a_shared_tail() {
    with_rig(|rig| {
        let ((first, heap), second) = (rig.backed(LONG), rig.reserved(LONG));
        rig.map(
            &second,
            TileRegion::run(TileCoordinate::ORIGIN.in_subresource(9), 3),
            &heap,
            &[TileRange::new(8, 3)],
        );
        for mip in 1..10 {
            let written = fill(&first, mip);
            assert_same(&contents(&second, mip), &written);
        }
    });
}

#[test]
fn copy_tiles_cannot_start_in_a_tail_or_run_into_one() {
    with_rig(|rig| {
        let ((texture, _heap), buffer) =
            (rig.backed(LONG.with_array_size(2)), rig.buffer(&[1; 2 * TILE]));
        let from = |x, subresource, count| {
            TileRegion::run(TileCoordinate::new(x, 0).in_subresource(subresource), count)
        };
        for region in [from(0, 1, 1), from(2, 9, 2), from(7, 0, 2), from(7, 10, 2)] {
            rig.rejects_copy(Rule::CopyTilesOnPackedMips, |list| {
                list.copy_tiles(&texture, &region, &buffer, 0, TO_TILES)
            });
            rig.rejects(Rule::CopyTilesOnPackedMips, || {
                texture.read_tiles(&region, &mut [0; 2 * TILE])
            });
        }
        rig.copy(|list| list.copy_tiles(&texture, &from(6, 10, 2), &buffer, 0, TO_TILES));
    });
}

#[test]
fn any_access_to_a_partly_mapped_tail_fails_and_changes_nothing() {
    with_rig(|rig| {
        let ((texture, _heap), other) = (rig.backed(LONG), rig.texture(LONG));
        (0..10).for_each(|mip| drop((fill(&texture, mip), fill(&other, mip))));
        rig.queue
            .update_tile_mappings(
                &texture,
                &TileUpdate::unmap(Some(&[TileRegion::run(
                    TileCoordinate::ORIGIN.in_subresource(1),
                    1,
                )])),
            )
            .unwrap();

        // The last mip lies in a tile that is mapped.
        let error = Error::PartlyMappedTail(8);
        rig.refuses(error, || texture.write(9, None, &[1; 16], Pitch::TIGHT));
        rig.refuses(error, || texture.read(9, None, &mut [1; 16], Pitch::TIGHT));
        rig.refuses(error, || rig.try_copy(|list| list.copy_resource(&texture, &other)));
        rig.refuses(error, || rig.try_copy(|list| list.copy_resource(&other, &texture)));
        let written = fill(&texture, 0);
        assert_same(&contents(&texture, 0), &written);
    });
}
