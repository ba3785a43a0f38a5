//! The model itself. If it were coherent, every other test would pass for nothing.

use super::*;

#[test]
fn stores_stay_hidden_from_the_bus_and_its_writes_from_the_cpu() {
    on_cache(32, None, |machine| {
        let (cache, (cached, _)) = (machine.cache, machine.cache.regions().next().unwrap());
        let (cpu, address) = (cached.start(), cache.bus_address(cached.start()));
        // SAFETY: both bytes lie in the simulated memory.
        unsafe {
            cpu.write(1);
            cache.bus_write(address + 32, &[2])?;
            cache.store_barrier();
            assert_eq!((machine.bus_read_at(address, 1)[0], cpu.add(32).read()), (0xEE, 0xEE));
            cache.clean(cached);
            assert!(cache.is_cleaning());
            cache.store_barrier();
            assert_eq!((machine.bus_read_at(address, 1)[0], cpu.add(32).read()), (1, 0xEE));
            cache.clean_and_invalidate(cached);
            assert_eq!((cpu.read(), cpu.add(32).read()), (1, 2));
        }
        Ok(())
    });
}

#[test]
fn write_combined_stores_wait_for_a_barrier() {
    on_each_cache(|machine| {
        let buffer = machine.buffer(16, HeapType::Upload);
        let mapping = buffer.map(0)?;
        mapping.write(0, &[7])?;
        assert_eq!(machine.bus_read(&buffer, 0, 1), [0]);
        machine.cache.store_barrier();
        assert_eq!(machine.bus_read(&buffer, 0, 1), [7]);
        Ok(())
    });
}

#[test]
fn a_dirty_line_overwrites_what_the_bus_wrote_beside_it() {
    on_each_cache(|machine| {
        let buffer = machine.buffer(16, CACHED);
        let mapping = buffer.map(0)?;
        mapping.write(0, &[1])?;
        machine.bus_write(&buffer, 1, &[2]);
        drop(mapping);
        assert_eq!(machine.bus_read(&buffer, 0, 2), [1, 0]);
        Ok(())
    });
}

#[test]
fn the_seed_decides_which_lines_are_evicted() {
    let evicted = |seed| {
        let mut ram = Vec::new();
        on_cache(64, seed, |machine| {
            let (cached, _) = machine.cache.regions().next().unwrap();
            // SAFETY: this is the simulated memory.
            unsafe { cached.start().write_bytes(1, cached.len()) };
            (0..20).for_each(|_| machine.cache.store_barrier());
            ram = machine.bus_read_at(machine.cache.bus_address(cached.start()), cached.len());
            Ok(())
        });
        ram
    };
    assert!(!evicted(None).contains(&1) && evicted(Some(1)).contains(&1));
    assert!(evicted(Some(1)) == evicted(Some(1)) && evicted(Some(1)) != evicted(Some(2)));
}

#[test]
fn the_bus_reaches_only_the_simulated_memory() {
    on_cache(32, None, |Machine { cache, .. }| {
        let start = cache.bus_address(cache.regions().next().unwrap().0.start());
        let end = start + 8 * TILE_SIZE;
        cache.bus_write(end - 2, &[0; 2])?;
        for address in [0, start - 1, end - 1, u64::MAX] {
            assert!(cache.bus_write(address, &[0; 2]).is_err());
            assert!(cache.bus_read(address, &mut [0; 2]).is_err());
        }
        Ok(())
    });
}

#[test]
fn an_empty_span_touches_no_line() {
    let start = std::ptr::NonNull::dangling();
    // SAFETY: the span has no bytes.
    assert_eq!(lines(unsafe { Span::new(start, 0) }, 32).count(), 0);
}
