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

        // Whichever call comes next does its own job, and then reports it.
        let (heap, clear) = (rig.heap(1), rig.list(|list| list.copy_resource(&dst, &src)));
        let then = |call: &dyn Fn() -> Result| {
            rig.queue.execute(&failing).unwrap();
            assert_eq!(call(), Err(Error::UnmappedTile(0)));
            rig.queue.poll()
        };
        assert_eq!(
            (then(&|| rig.queue.execute(&clear)), contents(&dst, 0)),
            (Ok(true), b"abcd".into())
        );
        assert_eq!((then(&|| rig.queue.signal(&done, 2)), done.completed_value()), (Ok(true), 2));
        assert_eq!(then(&|| rig.queue.wait(&gate, 1)), Ok(true));
        assert_eq!(then(&|| rig.queue.wait(&gate, 2)), Ok(false));
        gate.signal(2);
        let map = || rig.queue.update_tile_mappings(&hole, &TileUpdate::whole(&heap));
        assert_eq!((then(&map), mapped(&hole)), (Ok(true), vec![(0, 0)]));
    });
}

#[test]
fn a_wait_counts_every_signal_since_it_was_submitted_and_none_before() {
    with_rig(|rig| {
        let [gate, fence, done] = [(); 3].map(|()| rig.fence());
        fence.signal(9);
        fence.signal(0);
        rig.queue.wait(&gate, 1).unwrap();
        for target in [8, 9] {
            rig.queue.wait(&fence, target).and(rig.queue.signal(&done, target)).unwrap();
        }
        fence.signal(8);
        fence.signal(0);
        gate.signal(1);
        assert_eq!((done.completed_value(), rig.queue.held_by()), (8, Some((9, 0))));
    });
}

#[test]
fn a_fence_that_nothing_can_signal_any_more_releases_its_waiters() {
    with_rig(|rig| {
        let [gate, fence, done] = [(); 3].map(|()| rig.fence());
        let (other, clone, mut event) =
            (rig.device.create_queue().unwrap(), fence.clone(), fence.event(7).unwrap());
        rig.queue.wait(&fence, 7).and(rig.queue.signal(&done, 1)).unwrap();
        other.wait(&gate, 1).and(other.signal(&fence, 2)).unwrap();
        drop((fence, other));
        drop(clone);
        assert_eq!(
            (done.completed_value(), event.is_set()),
            (0, false),
            "a signal is still queued"
        );
        drop(gate);
        assert_eq!((done.completed_value(), event.is_set()), (1, true));
    });
}

#[test]
fn many_waits_on_one_fence_are_released_exactly_when_it_reaches_them() {
    with_rig(|rig| {
        let (fence, mut random) = (rig.fence(), fastrand::Rng::with_seed(1));
        let mut events: Vec<_> =
            (0..500).map(|_| random.u64(1..100)).map(|at| (at, fence.event(at).unwrap())).collect();
        for value in (0..100).step_by(9) {
            events.swap_remove(random.usize(..events.len()));
            fence.signal(value);
            assert!(events.iter_mut().all(|(at, event)| event.is_set() == (*at <= value)));
        }
    });
}

#[test]
fn a_blocking_wait_can_time_out_and_be_tried_again() {
    with_rig(|rig| {
        let (fence, moment) = (rig.fence(), std::time::Duration::from_millis(2));
        rig.queue.wait(&fence, 1).unwrap();
        assert_eq!(
            [fence.wait_timeout(1, moment), rig.queue.wait_idle_timeout(moment)],
            [Err(Error::TimedOut); 2]
        );
        std::thread::scope(|scope| {
            scope.spawn(|| fence.signal_from_interrupt(1));
            assert_eq!([rig.queue.wait_idle(), fence.wait(1)], [Ok(()); 2]);
        });
    });
}

#[test]
fn a_task_is_woken_from_an_interrupt_and_runs_the_work_that_leads_to_its_fence() {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
    use std::task::{Context, Poll, Wake, Waker};

    #[derive(Default)]
    struct Wakes(AtomicU32);

    impl Wake for Wakes {
        fn wake(self: Arc<Self>) {
            self.0.fetch_add(1, Relaxed);
        }
    }

    with_rig(|rig| {
        let ([gate, done], wakes) = ([(); 2].map(|()| rig.fence()), Arc::<Wakes>::default());
        rig.queue.wait(&gate, 1).and(rig.queue.signal(&done, 1)).unwrap();
        let (waker, mut future) = (Waker::from(wakes.clone()), std::pin::pin!(done.reached(1)));
        let mut poll = || future.as_mut().poll(&mut Context::from_waker(&waker));
        assert_eq!(([poll(), poll()], wakes.0.load(Relaxed)), ([Poll::Pending; 2], 0));
        gate.signal_from_interrupt(1);
        assert_eq!((wakes.0.load(Relaxed), poll()), (1, Poll::Ready(Ok(()))));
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

#[test]
fn guards_of_tile_mappings_are_in_the_way_of_nothing_but_their_own_resource() {
    with_rig(|rig| {
        let (heap, buffer) = (rig.heap(1), rig.reserved_buffer(1));
        let guards: Vec<_> = (0..1000).map(|_| buffer.tile_mappings().unwrap()).collect();
        rig.map(&buffer, run(0, 1), &heap, &[TileRange::new(0, 1)]);
        assert_eq!((contents(&buffer, 0)[0], rig.queue.poll()), (0, Ok(false)));
        drop(guards);

        std::mem::forget(buffer.tile_mappings());
        let slot = buffer.id();
        drop(buffer);
        let next = rig.reserved_buffer(1);
        rig.map(&next, run(0, 1), &heap, &[TileRange::new(0, 1)]);
        assert_eq!((next.id(), mapped(&next)), (slot, vec![(0, 0)]));
    });
}
