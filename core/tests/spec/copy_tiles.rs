//! CopyTiles: the order of bytes on the linear side, holes, and tiles that share memory.

use std::num::NonZero;

use tilemem::swizzle::{Engine, Workers};
use tilemem::*;

use crate::common::random_bytes;
use crate::masks::Masks;
use crate::rig::*;

#[test]
fn without_a_direction_the_copy_is_to_the_buffer() {
    with_rig(|rig| {
        let (texture, _heap) = rig.backed(ResourceDesc::texture_2d(RGBA8, 128, 128));
        let texels = fill(&texture, 0);
        for flags in [0, 1, 4, 5].map(TileCopyFlags::from_bits_retain) {
            let buffer = rig.buffer(&[0; TILE]);
            rig.copy(|list| list.copy_tiles(&texture, &run(0, 1), &buffer, 0, flags));
            assert_same(&contents(&buffer, 0), &texels);
        }
    });
}

#[test]
fn samples_are_adjacent_in_the_buffer_and_apart_in_the_tile() {
    use Format::{R8_UINT, R16_UINT, R32_UINT, R32G32_UINT, R32G32B32A32_UINT};
    with_rig(|rig| {
        for format in [R8_UINT, R16_UINT, R32_UINT, R32G32_UINT, R32G32B32A32_UINT] {
            for samples in [2, 4, 8, 16] {
                let bytes = format.bytes_per_block().unwrap();
                let masks = Masks::new(bytes, samples, false);
                let [width, height, _] = masks.tile(bytes);
                let (texture, heap) = rig.backed(
                    ResourceDesc::texture_2d(format, width, height).with_sample_count(samples),
                );
                let linear = random_bytes(samples.into(), TILE);
                rig.copy(|list| {
                    list.copy_tiles(&texture, &run(0, 1), &rig.buffer(&linear), 0, TO_TILES)
                });

                let mut expected = vec![0; TILE];
                for (at, sample) in (0..).zip(linear.chunks(bytes as usize)) {
                    let point =
                        [at / samples % width * bytes, at / samples / width, 0, at % samples];
                    expected[masks.offset(point) as usize..][..sample.len()]
                        .copy_from_slice(sample);
                }
                assert_same(&bytes_of(&heap), &expected);
                let mut back = vec![0; TILE];
                texture.read_tiles(&run(0, 1), &mut back).unwrap();
                assert_same(&back, &linear);
            }
        }
    });
}

#[test]
fn a_box_is_stored_tile_after_tile_and_the_gaps_of_edge_tiles_are_untouched() {
    with_rig(|rig| {
        let (volume, _heap) = rig.backed(ResourceDesc::texture_3d(Format::R8_UINT, 70, 33, 35));
        let (texels, mut expected) = (fill(&volume, 0), vec![0xCD; 3 + 8 * TILE + 5]);
        let buffer = rig.buffer(&expected);
        let region = TileRegion::boxed(TileCoordinate::ORIGIN, [2, 2, 2]);
        rig.copy(|list| list.copy_tiles(&volume, &region, &buffer, 3, FROM_TILES));
        for (at, &texel) in texels.iter().enumerate() {
            let [x, y, z] = [at % 70, at / 70 % 33, at / 70 / 33];
            let tile = (z / 32 * 2 + y / 32) * 2 + x / 64;
            expected[3 + tile * TILE + (z % 32 * 32 + y % 32) * 64 + x % 64] = texel;
        }
        assert_same(&contents(&buffer, 0), &expected);
    });
}

#[test]
fn the_unused_end_of_a_buffers_last_tile_is_neither_read_nor_written() {
    with_rig(|rig| {
        let (buffer, heap) = rig.backed(ResourceDesc::buffer(10));
        buffer.write_tiles(&run(0, 1), &[7; TILE]).unwrap();
        assert_same(&bytes_of(&heap), &[&[7; 10][..], &[0; TILE - 10]].concat());
        let mut seen = [1; TILE];
        buffer.read_tiles(&run(0, 1), &mut seen).unwrap();
        assert_same(&seen, &[&[7; 10][..], &[1; TILE - 10]].concat());
    });
}

#[test]
fn the_linear_side_can_be_a_reserved_buffer_with_holes_at_any_offset() {
    with_rig(|rig| {
        let (texture, _heap) = rig.backed(ResourceDesc::texture_2d(RGBA8, 128, 256));
        let (buffer, heap) = (rig.reserved_buffer(3), rig.heap(2));
        rig.queue.map_tiles(&buffer, &[0, 2], &heap, &[1, 0]).unwrap();
        // The texture is one tile wide, so its texels are in the order of its tiles.
        let (mut texels, offset) = (fill(&texture, 0), 1001);
        rig.copy(|list| list.copy_tiles(&texture, &run(0, 2), &buffer, offset as u64, FROM_TILES));
        let linear = [&vec![0; offset][..], &texels, &vec![0; TILE - offset]].concat();
        assert_same(&bytes_of(&heap), &[&linear[2 * TILE..], &linear[..TILE]].concat());

        texture.write_tiles(&run(0, 2), &[1; 2 * TILE]).unwrap();
        rig.copy(|list| list.copy_tiles(&texture, &run(0, 2), &buffer, offset as u64, TO_TILES));
        texels[TILE - offset..][..TILE].fill(0);
        assert_same(&contents(&texture, 0), &texels);
    });
}

#[test]
fn a_hole_is_an_error_on_tier_1_and_zero_above() {
    for tier in [Tier::One, Tier::Two] {
        with_tier(tier, |rig| {
            let (texture, heap) =
                (rig.reserved(ResourceDesc::texture_2d(RGBA8, 256, 128)), rig.heap(1));
            rig.map(&texture, run(0, 1), &heap, &[TileRange::new(0, 1)]);
            let buffer = rig.buffer(&[7; 2 * TILE]);
            let copy = |flags| {
                rig.try_copy(|list| list.copy_tiles(&texture, &run(0, 2), &buffer, 0, flags))
            };
            let write =
                |x| texture.write(0, Some(TexelBox::rect(x, 0, 2, 1)), &[7; 8], Pitch::TIGHT);
            write(126).unwrap();
            if tier == Tier::One {
                assert_eq!(Error::UnmappedTile(1).hresult(), 0x887A_0001);
                rig.refuses(Error::UnmappedTile(1), || copy(TO_TILES));
                rig.refuses(Error::UnmappedTile(1), || copy(FROM_TILES));
                rig.refuses(Error::UnmappedTile(1), || write(127));
            } else {
                copy(TO_TILES).and(copy(FROM_TILES)).unwrap();
                assert_same(&contents(&buffer, 0), &[[7; TILE], [0; TILE]].concat());
            }
        });
    }
}

#[test]
fn of_tiles_on_one_heap_tile_the_later_wins_with_threads_too() {
    const TILES: usize = 256;
    const HEAP_TILES: usize = 47;
    let threads = tilemem_host::Threads { limit: NonZero::new(4) };
    let engine = Engine { workers: Some(&threads), ..Engine::DEFAULT };
    let data = random_bytes(1, TILES * TILE);
    let last_on = |tile: usize| (tile..TILES).step_by(HEAP_TILES).next_back().unwrap();
    let expected =
        Vec::from_iter((0..TILES).map(|tile| &data[last_on(tile) * TILE..][..TILE])).concat();
    with_options(Options { engine, ..Options::DEFAULT }, |rig| {
        // One tile wide, so that its texels are in the order of its tiles.
        let column = ResourceDesc::texture_2d(Format::R32G32B32A32_UINT, 64, 64 * TILES as u32);
        for desc in [column, ResourceDesc::buffer(data.len() as u64)] {
            let (source, _source_heap) = rig.backed(desc);
            let (linear, all) = (rig.buffer(&data), run(0, TILES as u32));
            source.write_tiles(&all, &data).unwrap();
            for is_by_tiles in [true, false] {
                let (target, heap) = (rig.reserved(desc), rig.heap(HEAP_TILES as u32));
                let tiles = Vec::from_iter(0..TILES as u32);
                let targets = Vec::from_iter(tiles.iter().map(|tile| tile % HEAP_TILES as u32));
                rig.queue.map_tiles(&target, &tiles, &heap, &targets).unwrap();
                rig.copy(|list| match is_by_tiles {
                    true => list.copy_tiles(&target, &all, &linear, 0, TO_TILES),
                    false => list.copy_resource(&target, &source),
                });
                assert_same(&contents(&target, 0), &expected);
            }
        }
    });
}

/// Shares every copy out, and runs the shares in turn, so that a bad split fails every time.
struct InTurn;

impl Workers for InTurn {
    fn threads_for(&self, _: u64) -> usize {
        4
    }

    fn run(&self, _: usize, job: &(dyn Fn() + Sync)) {
        job();
    }
}

#[test]
fn the_later_tile_wins_when_a_shared_copy_starts_in_the_middle_of_one() {
    // Some megabytes that are not aligned to tiles, so that tiles straddle the shares.
    let (host, mut memory) = (tilemem_host::Host::new(), vec![0; 50 * TILE]);
    let start = memory.as_ptr().align_offset(TILE) + TILE / 2;
    let engine = Engine { workers: Some(&InTurn), ..Engine::DEFAULT };
    let device = host.device_with(Options { engine, ..Options::DEFAULT });
    let heap = device.create_heap_over(&mut memory[start..], HeapType::Default).unwrap();
    let (buffer, data) = (ResourceDesc::buffer(2 * TILE_SIZE), random_bytes(1, 16 + TILE));
    Rig::run(&device, |rig| {
        let buffer = rig.reserved(buffer);
        for tile in 0..heap.tile_count() {
            rig.map(&buffer, run(0, 2), &heap, &[TileRange::reuse(tile, 2)]);
            buffer.write_bytes(TILE_SIZE - 16, &data).unwrap();
            assert_same(&contents(&buffer, 0)[..TILE], &data[16..]);
        }
    });
}
