//! What keeps what alive.

use std::ptr::NonNull;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use tilemem::*;

use crate::rig::*;

/// The live heaps and resources.
fn alive(rig: &Rig) -> (u32, u32) {
    let statistics = rig.device.statistics();
    (statistics.heaps, statistics.resources)
}

#[test]
fn a_heap_lives_until_its_last_tile_is_unmapped() {
    with_rig(|rig| {
        let buffer = rig.reserved_buffer(2);
        rig.map(&buffer, run(0, 2), &rig.heap(1), &[TileRange::reuse(0, 2)]);
        buffer.write_bytes(0, b"kept").unwrap();
        rig.map(&buffer, run(0, 1), &rig.heap(1), &[TileRange::new(0, 1)]);
        assert_eq!((alive(rig), &contents(&buffer, 0)[TILE..][..4]), ((2, 1), &b"kept"[..]));
        rig.queue.update_tile_mappings(&buffer, &TileUpdate::unmap(Some(&[run(1, 1)]))).unwrap();
        assert_eq!(alive(rig), (1, 1));
    });
}

#[test]
fn a_mapping_keeps_its_resource_and_that_its_heap() {
    with_rig(|rig| {
        let heap = rig.device.create_heap(4, CACHED).unwrap();
        let buffer = rig.device.create_placed_resource(&heap, 0, &ResourceDesc::buffer(4)).unwrap();
        let mapping = buffer.map(0).unwrap();
        let view = mapping.view();
        drop((heap, buffer, mapping));
        view.write(0, b"kept").unwrap();
        assert_eq!((alive(rig), contents(view.resource(), 0)), ((1, 1), b"kept".into()));
    });
}

#[test]
fn queued_work_keeps_all_that_it_names_until_it_is_done() {
    with_rig(|rig| {
        let (gate, out) = (rig.fence(), rig.buffer(b"...."));
        {
            let (queue, [first, second]) =
                (rig.device.create_queue().unwrap(), [(); 2].map(|()| rig.reserved_buffer(1)));
            let (origin, one) = (TileCoordinate::ORIGIN, TileRegionSize::Run(1));
            queue.wait(&gate, 1).unwrap();
            queue.update_tile_mappings(&first, &TileUpdate::whole(&rig.heap(1))).unwrap();
            queue
                .copy_tile_mappings(&second, origin, &first, origin, one, Default::default())
                .unwrap();
            let mut list = rig.list(|list| {
                list.copy_buffer_region(&first, 0, &rig.buffer(b"kept"), 0, 4)?;
                list.copy_buffer_region(&out, 0, &second, 0, 4)
            });
            queue.execute(&list).and(queue.signal(&rig.fence(), 1)).and(list.reset()).unwrap();
        }
        assert_eq!(alive(rig), (3, 4));
        gate.signal(1);
        assert_eq!((alive(rig), contents(&out, 0)), ((1, 1), b"kept".into()));
    });
}

#[test]
fn the_owner_of_raw_memory_is_told_once_when_its_heap_is_gone() {
    static RELEASED: AtomicU32 = AtomicU32::new(0);
    let on_release =
        Some(OnRelease { call: |tag| _ = RELEASED.fetch_add(tag as u32, Relaxed), context: 7 });
    let mut memory = [0_u8; 64];
    with_rig(|rig| {
        // SAFETY: the memory outlives the device, and nothing else uses it.
        let heap = unsafe {
            rig.device.create_raw_heap(
                Span::new(NonNull::from(&mut memory).cast(), 64),
                CACHED,
                on_release,
            )
        };
        let buffer =
            rig.device.create_placed_resource(&heap.unwrap(), 0, &ResourceDesc::buffer(64));
        assert_eq!((buffer.is_ok(), RELEASED.load(Relaxed)), (true, 0));
    });
    assert_eq!(RELEASED.load(Relaxed), 7);
}

#[test]
fn long_lists_and_long_queues_do_not_overflow_the_stack() {
    with_rig(|rig| {
        let (gate, done, buffer) = (rig.fence(), rig.fence(), rig.buffer(b"a."));
        rig.queue.wait(&gate, 1).unwrap();
        let list = rig.list(|list| {
            (0..100_000).try_for_each(|_| list.copy_buffer_region(&buffer, 1, &buffer, 0, 1))
        });
        rig.queue.execute(&list).unwrap();
        (1..=100_000).try_for_each(|value| rig.queue.signal(&done, value)).unwrap();
        drop(list);
        gate.signal(1);
        assert_eq!((done.completed_value(), contents(&buffer, 0)), (100_000, b"aa".into()));
    });
}
