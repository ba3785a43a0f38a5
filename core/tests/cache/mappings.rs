//! Map, Unmap, and the explicit operations on a live mapping.

use super::*;

#[test]
fn unmap_shows_the_written_range_to_the_bus_and_cleans_only_its_lines() {
    on_each_cache(|machine| {
        for (seed, range) in (0..).zip(machine.awkward_ranges()) {
            let buffer = machine.buffer(8 * machine.line, CACHED);
            let data = random_bytes(seed, (range.end - range.start) as usize);
            let mapping = buffer.map(0)?;
            mapping.write(range.start, &data)?;
            let touched = machine.lines_touched(|| mapping.unmap(range.clone()));
            assert_eq!(touched, [machine.lines_in(&range), 0], "{range:?}");
            assert_eq!(machine.bus_read(&buffer, range.start, data.len()), data, "{range:?}");
        }
        Ok(())
    });
}

#[test]
fn map_shows_the_read_range_to_the_cpu_and_invalidates_only_its_lines() {
    on_each_cache(|machine| {
        for (seed, range) in (0..).zip(machine.awkward_ranges()) {
            let buffer = machine.buffer(8 * machine.line, HeapType::Readback);
            let data = random_bytes(seed, (range.end - range.start) as usize);
            machine.bus_write(&buffer, range.start, &data);
            let mapping = buffer.map_readable(0, range.clone())?;
            assert_eq!(read(&mapping, range.start, data.len()), data, "{range:?}");
            let touched = machine.lines_touched(|| buffer.map_readable(0, range.clone()));
            assert_eq!(touched, [0, machine.lines_in(&range)], "{range:?}");
        }
        Ok(())
    });
}

#[test]
fn an_empty_range_does_no_cache_work() {
    on_each_cache(|machine| {
        let buffer = machine.buffer(256, CACHED);
        machine.cache.take_counts();
        for empty in [0..0, 5..5, std::ops::Range { start: 9, end: 3 }] {
            let mapping = buffer.map_readable(0, empty.clone())?;
            mapping.clean(empty.clone())?;
            mapping.invalidate(empty.clone())?;
            mapping.unmap(empty)?;
        }
        assert_eq!(machine.cache.take_counts(), CacheCounts::default());
        Ok(())
    });
}

#[test]
fn dropping_a_mapping_shows_all_of_it_to_the_bus() {
    on_each_cache(|machine| {
        for heap in [CACHED, HeapType::Upload] {
            let (buffer, data) = (machine.buffer(999, heap), random_bytes(1, 999));
            buffer.map(0)?.write(0, &data)?;
            assert_eq!(machine.bus_read(&buffer, 0, 999), data);
        }
        Ok(())
    });
}

#[test]
fn write_combined_memory_needs_a_barrier_and_no_cache_work() {
    on_each_cache(|machine| {
        let buffer = machine.buffer(256, HeapType::Upload);
        machine.cache.take_counts();
        let only_a_barrier = CacheCounts { barriers: 1, ..CacheCounts::default() };
        let mapping = buffer.map_readable(0, ..)?;
        assert_eq!(machine.cache.take_counts(), only_a_barrier);
        mapping.invalidate(..)?;
        assert_eq!(machine.cache.take_counts(), only_a_barrier);
        drop(mapping);
        assert_eq!(machine.cache.take_counts(), only_a_barrier);
        Ok(())
    });
}

#[test]
fn a_nested_map_invalidates_too_and_keeps_what_the_outer_one_wrote() {
    on_each_cache(|machine| {
        let line = machine.line;
        let buffer = machine.buffer(3 * line, CACHED);
        let outer = buffer.map_readable(0, ..)?;
        outer.write(0, b"before")?;
        outer.write(3 * line - 5, b"after")?;
        machine.bus_write(&buffer, line, b"bus");

        // The range starts and ends in the lines that the outer mapping has made dirty.
        let inner = buffer.map_readable(0, line - 1..2 * line + 1)?;
        assert_eq!(read(&inner, line, 3), b"bus");
        inner.unmap(0..0)?;
        assert_eq!(read(&outer, 0, 6), b"before");
        drop(outer);
        assert_eq!(machine.bus_read(&buffer, 0, 6), b"before");
        assert_eq!(machine.bus_read(&buffer, 3 * line - 5, 5), b"after");
        Ok(())
    });
}

#[test]
fn a_nested_unmap_cleans_without_waiting_for_the_last() {
    on_each_cache(|machine| {
        for heap in [CACHED, HeapType::Upload] {
            let buffer = machine.buffer(64, heap);
            let _outer = buffer.map(0)?;
            buffer.map(0)?.write(9, b"inner")?;
            assert_eq!(machine.bus_read(&buffer, 9, 5), b"inner");
        }
        Ok(())
    });
}

#[test]
fn mapping_a_placed_buffer_keeps_its_neighbours_dirty_bytes_in_the_same_line() {
    on_each_cache(|machine| {
        let heap = machine.device.create_heap(64, CACHED)?;
        let desc = ResourceDesc::buffer(8).with_flags(ResourceFlags::USE_TIGHT_ALIGNMENT);
        let place = |offset| machine.device.create_placed_resource(&heap, offset, &desc);
        let (first, second) = (place(0)?, place(8)?);
        let writing = first.map(0)?;
        writing.write(0, b"dirty")?;
        second.map_readable(0, ..)?.unmap(0..0)?;
        drop(writing);
        assert_eq!(machine.bus_read(&first, 0, 5), b"dirty");
        Ok(())
    });
}

#[test]
fn a_persistent_mapping_talks_to_the_bus_with_clean_and_invalidate() {
    on_each_cache(|machine| {
        for heap in [CACHED, UNCACHED] {
            let buffer = machine.buffer(1024, heap);
            let mapping = buffer.map_readable(0, 0..0)?;
            for round in 0..3 {
                let (request, reply) = (random_bytes(round, 99), random_bytes(!round, 99));
                mapping.write(7, &request)?;
                mapping.clean(7..106)?;
                assert_eq!(machine.bus_read(&buffer, 7, 99), request);
                machine.bus_write(&buffer, 70, &reply);
                mapping.invalidate(70..169)?;
                assert_eq!(read(&mapping, 70, 99), reply);
            }
        }
        Ok(())
    });
}

#[test]
fn ranges_count_from_the_start_of_the_subresource() {
    on_each_cache(|machine| {
        let desc = ResourceDesc::texture_2d(Format::R32_UINT, 128, 128)
            .with_array_size(2)
            .with_layout(TextureLayout::StandardSwizzle64Kb);
        let texture = machine.device.create_committed_resource(&desc, CACHED)?;
        machine.bus_write(&texture, TILE_SIZE, b"bus");
        let mapping = texture.map_readable(1, 0..3)?;
        assert_eq!(read(&mapping, 0, 3), b"bus");
        mapping.write(500, b"cpu")?;
        mapping.unmap(500..503)?;
        assert_eq!(machine.bus_read(&texture, TILE_SIZE + 500, 3), b"cpu");
        Ok(())
    });
}
