//! Command lists, queues, fences, and the errors that come late.

use tilemem::*;

use crate::rig::*;

#[test]
fn a_list_is_closed_once_and_reset_only_when_closed() {
    with_rig(|rig| {
        let (dst, src) = (rig.buffer(b"."), rig.buffer(b"a"));
        let mut list = rig.list(|list| list.copy_resource(&dst, &src));
        assert_eq!(
            [Error::ListOpen, Error::ListClosed].map(|error| error.hresult()),
            [0x8000_4005; 2]
        );
        rig.refuses(Error::ListOpen, || list.reset());
        list.close().unwrap();
        rig.refuses(Error::ListClosed, || list.close());
        rig.refuses(Error::ListClosed, || list.copy_resource(&src, &dst));
        list.reset().unwrap();
        rig.queue.execute(&list).unwrap();
        assert_eq!(contents(&dst, 0), b".");
        rig.refuses(Error::ListClosed, || list.close());
    });
}

#[test]
fn memory_is_read_each_time_a_list_runs_and_not_before() {
    with_rig(|rig| {
        let [upload, readback] = [HeapType::Upload, HeapType::Readback]
            .map(|heap| rig.committed(ResourceDesc::buffer(1), heap));
        let (writer, reader) = (upload.map(0).unwrap(), readback.map_readable(0, ..).unwrap());
        let (list, gate, mut seen) =
            (rig.list(|list| list.copy_resource(&readback, &upload)), rig.fence(), [0]);
        for round in 1..=3 {
            rig.queue.wait(&gate, round.into()).and(rig.queue.execute(&list)).unwrap();
            writer.write(0, &[round]).and(reader.read(0, &mut seen)).unwrap();
            assert_eq!(
                (seen, rig.queue.poll(), rig.queue.is_held()),
                ([round - 1], Ok(false), true)
            );
            gate.signal(round.into());
            reader.read(0, &mut seen).unwrap();
            assert_eq!((seen, rig.queue.poll(), rig.queue.is_held()), ([round], Ok(true), false));
        }
    });
}

#[test]
fn mappings_change_in_queue_order() {
    with_rig(|rig| {
        let (buffer, heap, gate) = (rig.reserved_buffer(1), rig.heap(2), rig.fence());
        rig.queue.wait(&gate, 1).unwrap();
        for (tile, data) in [(1, b"a"), (0, b"b")] {
            rig.map(&buffer, run(0, 1), &heap, &[TileRange::new(tile, 1)]);
            rig.queue
                .execute(
                    &rig.list(|list| list.copy_buffer_region(&buffer, 0, &rig.buffer(data), 0, 1)),
                )
                .unwrap();
        }
        assert_eq!(mapped(&buffer), []);
        gate.signal(1);
        assert_eq!([0, TILE].map(|at| bytes_of(&heap)[at]), *b"ba");
    });
}

#[test]
fn queues_wait_for_signals_that_are_yet_to_be_issued() {
    with_rig(|rig| {
        let (fence, buffer) = (rig.fence(), rig.buffer(b"a..."));
        for step in [2, 0, 1] {
            let queue = rig.device.create_queue().unwrap();
            queue.wait(&fence, step + 1).unwrap();
            queue
                .execute(
                    &rig.list(|list| list.copy_buffer_region(&buffer, step + 1, &buffer, step, 1)),
                )
                .unwrap();
            queue.signal(&fence, step + 2).unwrap();
        }
        assert_eq!((contents(&buffer, 0), fence.completed_value()), (b"a...".into(), 0));
        rig.queue.signal(&fence, 1).unwrap();
        assert_eq!((contents(&buffer, 0), fence.completed_value()), (b"aaaa".into(), 4));
    });
}

#[test]
fn an_event_stays_set_when_its_fence_is_lowered() {
    with_rig(|rig| {
        let fence = rig.device.create_fence(3).unwrap();
        let mut events = [3, 5, 5, 6, u64::MAX].map(|value| fence.event(value).unwrap());
        fence.signal(5);
        fence.signal(0);
        assert_eq!(fence.completed_value(), 0);
        assert!(!fence.event(1).unwrap().is_set(), "that signal came before the event");
        assert_eq!(events.each_mut().map(Event::is_set), [true, true, true, false, false]);
        fence.signal(u64::MAX);
        assert_eq!(events.each_mut().map(Event::is_set), [true; 5]);
    });
}

#[test]
fn a_signal_from_an_interrupt_runs_nothing_and_counts_even_if_lowered() {
    with_rig(|rig| {
        let (gate, dst) = (rig.fence(), rig.buffer(b"."));
        rig.queue.wait(&gate, 1 << 40).unwrap();
        rig.queue.execute(&rig.list(|list| list.copy_resource(&dst, &rig.buffer(b"a")))).unwrap();
        gate.signal_from_interrupt(1 << 40);
        gate.signal_from_interrupt(0);
        assert_eq!(bytes_of(dst.placement().unwrap().0), b".");
        rig.device.poll();
        assert_eq!(contents(&dst, 0), b"a");
    });
}

#[test]
fn a_late_error_skips_the_rest_of_its_list_and_is_reported_once() {
    with_tier(Tier::One, |rig| {
        let (dst, src, hole) = (rig.buffer(b"...."), rig.buffer(b"abcd"), rig.reserved_buffer(1));
        let (gate, done) = (rig.fence(), rig.fence());
        let failing = rig.list(|list| {
            list.copy_buffer_region(&dst, 0, &src, 0, 1)?;
            list.copy_buffer_region(&dst, 1, &hole, 0, 1)?;
            list.copy_buffer_region(&dst, 2, &src, 2, 1)
        });
        let next = rig.list(|list| list.copy_buffer_region(&dst, 3, &src, 3, 1));
        rig.queue.wait(&gate, 1).and(rig.queue.execute(&failing)).unwrap();
        rig.queue.execute(&next).and(rig.queue.signal(&done, 1)).unwrap();
        gate.signal(1);
        assert_eq!((contents(&dst, 0), done.completed_value()), (b"a..d".into(), 1));
        assert_eq!([(); 2].map(|()| rig.queue.wait_idle()), [Err(Error::UnmappedTile(0)), Ok(())]);

        // Whichever call comes next reports it and does nothing else, but a signal still fires.
        let (heap, clear) = (rig.heap(1), rig.list(|list| list.copy_resource(&dst, &src)));
        let calls: [&dyn Fn() -> Result; 4] = [
            &|| rig.queue.execute(&clear),
            &|| rig.queue.wait(&gate, 2),
            &|| rig.queue.update_tile_mappings(&hole, &TileUpdate::whole(&heap)),
            &|| rig.queue.signal(&done, 2),
        ];
        for call in calls {
            rig.queue.execute(&failing).unwrap();
            rig.refuses(Error::UnmappedTile(0), call);
            assert_eq!(rig.queue.poll(), Ok(true));
        }
        assert_eq!(done.completed_value(), 2);
    });
}

#[test]
fn a_change_of_mappings_waits_while_they_are_being_read() {
    with_rig(|rig| {
        let (buffer, heap, done) = (rig.reserved_buffer(1), rig.heap(1), rig.fence());
        let mappings = buffer.tile_mappings().unwrap();
        rig.map(&buffer, run(0, 1), &heap, &[TileRange::new(0, 1)]);
        rig.queue.signal(&done, 1).unwrap();
        assert_eq!((mappings.get(0), done.completed_value()), (None, 0));
        drop(mappings);
        assert_eq!((done.completed_value(), mapped(&buffer)), (1, vec![(0, 0)]));
    });
}
