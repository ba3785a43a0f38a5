//! The cache duties of the copy engine.

use super::*;

#[test]
fn a_copy_carries_what_the_bus_wrote_back_to_the_bus() {
    on_each_cache(|machine| {
        let kinds = [HeapType::Default, CACHED, UNCACHED];
        for (to, from) in kinds.into_iter().flat_map(|to| kinds.map(|from| (to, from))) {
            let (dst, src) = (machine.buffer(1000, to), machine.buffer(1000, from));
            let (mut expected, data) = (random_bytes(1, 1000), random_bytes(2, 1000));
            machine.bus_write(&dst, 0, &expected);
            machine.bus_write(&src, 0, &data);
            machine.run(|commands| commands.copy_buffer_region(&dst, 133, &src, 7, 500))?;
            // The bytes around the copy share its first and last line, and are still the bus's.
            expected[133..633].copy_from_slice(&data[7..507]);
            assert!(machine.bus_read(&dst, 0, 1000) == expected, "{from:?} to {to:?}");
        }
        Ok(())
    });
}

#[test]
fn a_copy_touches_only_the_lines_of_its_ranges() {
    on_each_cache(|machine| {
        let (dst, src) = (machine.buffer(4096, CACHED), machine.buffer(4096, CACHED));
        for range in machine.awkward_ranges() {
            let len = range.end - range.start;
            let touched = machine.lines_touched(|| {
                machine.run(|commands| commands.copy_buffer_region(&dst, range.start, &src, 0, len))
            });
            let (written, read) = (machine.lines_in(&range), machine.lines_in(&(0..len)));
            assert_eq!(touched, [written, written + read], "{range:?}");
        }
        assert_eq!(machine.lines_touched(|| dst.write_bytes(5, &[])), [0, 0]);
        Ok(())
    });
}

#[test]
fn persistent_mappings_need_no_calls_around_the_devices_own_copies() {
    on_each_cache(|machine| {
        for heap in [CACHED, HeapType::Upload] {
            let (dst, src) = (machine.buffer(600, HeapType::Readback), machine.buffer(600, heap));
            let (output, input) = (dst.map_readable(0, ..)?, src.map(0)?);
            for round in 0..3 {
                let data = random_bytes(round, 500);
                input.write(3, &data)?;
                output.write(0, &[round as u8 + 1])?;
                machine.run(|commands| commands.copy_buffer_region(&dst, 1, &src, 3, 500))?;
                assert_eq!(read(&output, 0, 501), [&[round as u8 + 1], &data[..]].concat());
            }
        }
        Ok(())
    });
}

#[test]
fn tiles_reach_the_bus_and_come_back_from_it_through_a_page_table() {
    on_each_cache(|machine| {
        let (device, pattern) = (machine.device, Pattern::standard_2d(4)?);
        let desc = ResourceDesc::texture_2d(Format::R32_UINT, 512, 128);
        let (texture, queue) = (device.create_reserved_resource(&desc)?, device.create_queue()?);
        let heap = device.create_heap(2 * TILE_SIZE, HeapType::Default)?;
        queue.map_tiles(&texture, &[1, 2], &heap, &[1, 0])?;
        drop(queue);
        let (buffer, region) =
            (machine.buffer(TILE_SIZE, CACHED), TileRegion::run(TileCoordinate::new(1, 0), 1));
        let is_swizzled = |linear: &[u8], tiled: &[u8]| {
            (0..).zip(linear.chunks(4)).all(|(index, texel)| {
                let offset = pattern.offset([index % 128, index / 128, 0], 0) as usize;
                tiled[offset..][..4] == *texel
            })
        };

        let (linear, tile_address) = (random_bytes(1, TILE), heap.bus_address() + TILE_SIZE);
        machine.bus_write(&buffer, 0, &linear);
        machine.run(|commands| commands.copy_tiles(&texture, &region, &buffer, 0, TO_TILES))?;
        assert!(is_swizzled(&linear, &machine.bus_read_at(tile_address, TILE)));

        let (tiled, to_buffer) = (random_bytes(2, TILE), TileCopyFlags::empty());
        machine.cache.bus_write(tile_address, &tiled)?;
        machine.run(|commands| commands.copy_tiles(&texture, &region, &buffer, 0, to_buffer))?;
        assert!(is_swizzled(&machine.bus_read(&buffer, 0, TILE), &tiled));
        Ok(())
    });
}

#[test]
fn a_box_changes_only_its_own_texels_of_what_the_bus_wrote() {
    on_each_cache(|machine| {
        let pattern = Pattern::standard_2d(4)?;
        let tiled = |x, y| pattern.offset([x, y, 0], 0) as usize;
        let row_major = |x, y| (y * 50 + x) as usize * 4;
        let layouts = [(128u32, &tiled as &dyn Fn(u32, u32) -> usize), (50, &row_major)];
        for ((side, offset), heap) in layouts.iter().flat_map(|l| [(l, CACHED), (l, UNCACHED)]) {
            let desc = ResourceDesc::texture_2d(Format::R32_UINT, *side, *side);
            let texture = machine.device.create_committed_resource(&desc, heap)?;
            let mut expected = random_bytes(1, (4 * side * side) as usize);
            machine.bus_write(&texture, 0, &expected);

            let (area, mut back) = (Some(TexelBox::rect(3, 5, 30, 7)), vec![0; 4 * 30 * 7]);
            let places = || (5..12).flat_map(|y| (3..33).map(move |x| offset(x, y)));
            texture.read_from_subresource(0, area, &mut back, Pitch::TIGHT)?;
            assert!(places().zip(back.chunks(4)).all(|(at, texel)| expected[at..][..4] == *texel));

            expected = random_bytes(2, expected.len());
            machine.bus_write(&texture, 0, &expected);
            let data = random_bytes(3, back.len());
            texture.write_to_subresource(0, area, &data, Pitch::TIGHT)?;
            for (at, texel) in places().zip(data.chunks(4)) {
                expected[at..][..4].copy_from_slice(texel);
            }
            assert!(machine.bus_read(&texture, 0, expected.len()) == expected, "{side} {heap:?}");
        }
        Ok(())
    });
}

#[test]
fn the_unused_byte_of_24_bit_depth_is_zero_for_the_bus_too() {
    on_each_cache(|machine| {
        for heap in [CACHED, UNCACHED] {
            let desc = ResourceDesc::texture_2d(Format::D24_UNORM_S8_UINT, 2, 1);
            let texture = machine.device.create_committed_resource(&desc, heap)?;
            texture.write(0, None, &[1, 2, 3, 4, 5, 6, 7, 8], Pitch::TIGHT)?;
            assert_eq!(machine.bus_read(&texture, 0, 8), [1, 2, 3, 0, 5, 6, 7, 0]);
        }
        Ok(())
    });
}

#[test]
fn one_texel_costs_one_line_of_its_tile() {
    on_each_cache(|machine| {
        let desc = ResourceDesc::texture_2d(Format::R8G8B8A8_UNORM, 128, 128);
        let texture = machine.device.create_committed_resource(&desc, CACHED)?;
        let area = Some(TexelBox::rect(77, 33, 1, 1));
        assert_eq!(machine.lines_touched(|| texture.write(0, area, b"rgba", Pitch::TIGHT)), [1, 1]);
        let offset = Pattern::standard_2d(4)?.offset([77, 33, 0], 0);
        assert_eq!(machine.bus_read(&texture, offset.into(), 4), b"rgba");
        Ok(())
    });
}
