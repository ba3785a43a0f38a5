//! Heaps own their cache lines, and start with what the bus sees too.

use super::*;

#[test]
fn a_small_buffer_takes_whole_lines_and_no_more() {
    on_each_cache(|machine| {
        let free = || machine.device.statistics().free_bytes.unwrap();
        let mut buffers = Vec::new();
        for size in [1, 256, 257, 3] {
            let before = free();
            let buffer = machine.buffer(size, CACHED);
            assert_eq!(before - free(), size.next_multiple_of(machine.line));
            assert_eq!(buffer.bus_address()? % machine.line, 0);
            assert_eq!(buffer.layout().allocation_info().size, TILE_SIZE);
            buffers.push(buffer);
        }
        Ok(())
    });
}

#[test]
fn the_cpu_and_the_bus_can_write_neighbouring_heaps_at_once() {
    on_each_cache(|machine| {
        let (ours, theirs) = (machine.buffer(3, CACHED), machine.buffer(3, CACHED));
        let mapping = ours.map(0)?;
        mapping.write(0, b"cpu")?;
        machine.bus_write(&theirs, 0, b"bus");
        drop(mapping);
        assert_eq!(machine.bus_read(&ours, 0, 3), b"cpu");
        assert_eq!(read(&theirs.map_readable(0, ..)?, 0, 3), b"bus");
        Ok(())
    });
}

#[test]
fn a_new_heap_is_zero_for_the_bus_whatever_was_there() {
    on_each_cache(|machine| {
        for heap in [HeapType::Default, CACHED, UNCACHED] {
            // First what the memory started with, then what the bus wrote behind cached zeros.
            for _ in 0..2 {
                let buffer = machine.buffer(300, heap);
                assert_eq!(machine.bus_read(&buffer, 0, 300), [0; 300]);
                machine.bus_write(&buffer, 0, &[9; 300]);
            }
        }
        Ok(())
    });
}

#[test]
fn a_heap_over_the_callers_memory_shows_its_bytes_to_the_bus() {
    on_cache(32, None, |machine| {
        for ((memory, _), heap) in machine.cache.regions().zip([CACHED, UNCACHED]) {
            // SAFETY: the memory is the test's own, and then the heap's.
            let heap = unsafe {
                memory.start().write_bytes(5, 64);
                machine.device.create_raw_heap(memory, heap, None)?
            };
            assert_eq!(machine.bus_read_at(heap.bus_address(), 64), [5; 64]);
        }
        Ok(())
    });
}

#[test]
fn the_callers_memory_must_be_whole_lines() {
    on_cache(32, None, |machine| {
        let start = machine.cache.regions().next().unwrap().0.start();
        for (skip, len, what) in [(16, 64, Quantity::HeapAddress), (0, 48, Quantity::HeapSize)] {
            // SAFETY: the bytes lie in the simulated memory, which nothing else uses.
            let heap = unsafe {
                machine.device.create_raw_heap(Span::new(start.add(skip), len), CACHED, None)
            };
            assert!(matches!(heap, Err(Error::Misaligned { what: w, .. }) if w == what));
        }
        Ok(())
    });
}

#[test]
fn the_callers_memory_is_cached_unless_they_say_otherwise_whatever_the_heap_type() {
    for heap_type in [HeapType::Upload, HeapType::GpuUpload, UNCACHED, HeapType::Readback] {
        on_cache(32, None, |machine| {
            let says = [None, Some(CpuPage::WriteCombine)];
            for ((memory, _), adopted_as) in machine.cache.regions().zip(says) {
                let desc = HeapDesc { adopted_as, ..heap_type.into() };
                // SAFETY: nothing else uses the simulated memory.
                let heap = unsafe { machine.device.create_raw_heap(memory, desc, None)? };
                let buffer =
                    machine.device.create_placed_resource(&heap, 0, &ResourceDesc::buffer(64))?;
                let mapping = buffer.map(0)?;
                mapping.write(0, b"hello")?;
                let cleaned = u64::from(adopted_as.is_none());
                assert_eq!(machine.lines_touched(|| mapping.unmap(0..5)), [cleaned, 0]);
                assert_eq!(machine.bus_read(&buffer, 0, 5), b"hello");
            }
            Ok(())
        });
    }
}
