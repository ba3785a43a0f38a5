//! Small races, in every order that loom can find. `make test-loom` runs them.
#![cfg(loom)]

use std::cell::Cell;
use std::ptr::NonNull;

use loom::sync::atomic::{AtomicU32, Ordering::Relaxed};
use loom::thread;
use tilemem::platform::{CpuPage, Platform};
use tilemem::*;
use tilemem_host::Host;

const CACHED: HeapType = HeapType::Custom(CpuPage::WriteBack, MemoryPool::L0);
/// Loom's own default is too small for a copy.
const STACK: usize = 256 << 10;

/// Counts address ranges. The count is relaxed, so only the device's ordering keeps it right.
struct Machine {
    host: Host,
    ranges: AtomicU32,
}

// SAFETY: memory is the host's, and an address range is the memory itself.
unsafe impl Platform for Machine {
    fn cache_line(&self) -> usize {
        self.host.memory.cache_line()
    }

    fn map(&self, memory: Span, _: CpuPage) -> Option<NonNull<u8>> {
        assert_eq!(self.ranges.load(Relaxed), 0, "mapped twice");
        self.ranges.store(1, Relaxed);
        Some(memory.start())
    }

    unsafe fn unmap(&self, _: Span) {
        assert_eq!(self.ranges.load(Relaxed), 1, "unmapped twice");
        self.ranges.store(0, Relaxed);
    }

    fn yield_now(&self) {
        thread::yield_now();
    }

    fn can_wait(&self) -> bool {
        true
    }

    fn acquire(&self, size: usize, alignment: usize) -> Option<NonNull<u8>> {
        self.host.memory.acquire(size, alignment)
    }

    unsafe fn release(&self, memory: Span) {
        // SAFETY: it came from the host's `acquire`.
        unsafe { self.host.memory.release(memory) }
    }
}

fn spawn<T: Send + 'static>(job: impl FnOnce() -> T + Send + 'static) -> thread::JoinHandle<T> {
    thread::Builder::new().stack_size(STACK).spawn(job).unwrap()
}

thread_local! {
    /// Loom reorders a store only against the last access before it, which in a compare-and-swap
    /// loop is the loop's own load. Starting from either thread reaches the orders that this hides.
    static SPAWNED_GOES_FIRST: Cell<bool> = const { Cell::new(false) };
}

type Test = fn(&'static Device<'static>, &'static Machine);

fn explore(test: Test) {
    for goes_first in [false, true] {
        SPAWNED_GOES_FIRST.set(goes_first);
        explore_from_one_side(test);
    }
}

/// Explores `test`, which joins its threads, and checks that it leaves nothing behind.
fn explore_from_one_side(test: Test) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound.get_or_insert(2);
    model.max_branches = 10_000;
    model.check(move || {
        let run = spawn(move || {
            let machine = Box::new(Machine { host: Host::new(), ranges: AtomicU32::new(0) });
            // SAFETY: loom's threads have to be `'static`, but all have ended before these two go.
            let machine: &'static Machine = unsafe { &*&raw const *machine };
            let device = Box::new(Device::new(machine, &machine.host.tables, Options::DEFAULT));
            // SAFETY: as above.
            let device = unsafe { &*&raw const *device };
            test(device, machine);
            assert_eq!((device.statistics(), machine.ranges.load(Relaxed)), Default::default());
        });
        run.join().unwrap();
    });
}

/// Runs two jobs against each other.
fn race<A: Send + 'static, B>(
    a: impl FnOnce() -> A + Send + 'static,
    b: impl FnOnce() -> B,
) -> (A, B) {
    let a = spawn(a);
    if SPAWNED_GOES_FIRST.get() {
        thread::yield_now();
    }
    let b = b();
    (a.join().unwrap(), b)
}

fn buffer<'d>(device: &'d Device<'d>, data: &[u8]) -> Resource<'d> {
    let buffer =
        device.create_committed_resource(&ResourceDesc::buffer(data.len() as u64), CACHED).unwrap();
    buffer.write_bytes(0, data).unwrap();
    buffer
}

fn first_byte(buffer: &Resource) -> u8 {
    let mapping = buffer.map(0).unwrap();
    // SAFETY: it is mapped, and no other thread is left. A safe read would run waiting work.
    unsafe { mapping.as_ptr().read() }
}

#[test]
fn the_address_range_exists_exactly_while_something_is_mapped() {
    explore(|device, machine| {
        let buffer = buffer(device, b".");
        let job = |buffer: Resource<'static>| {
            move || {
                let mapping = buffer.map(0).unwrap();
                // The mappings then hold the last references.
                drop(buffer);
                assert_eq!(machine.ranges.load(Relaxed), 1);
                drop(mapping.view());
            }
        };
        race(job(buffer.clone()), job(buffer));
    });
}

#[test]
fn a_resource_that_is_being_dropped_is_found_whole_or_not_at_all() {
    explore(|device, _| {
        let buffer = buffer(device, b"abc");
        race(
            move || drop(buffer),
            || assert!(device.resources().all(|found| found.desc().width == 3)),
        );
    });
}

#[test]
fn an_event_made_during_a_signal_is_set_though_the_fence_is_then_lowered() {
    explore(|device, _| {
        let fence = device.create_fence(0).unwrap();
        let signaller = fence.clone();
        let ((), mut event) =
            race(move || signaller.signal_from_interrupt(5), || fence.event(5).unwrap());
        fence.signal(0);
        assert!(event.is_set());
    });
}

#[test]
fn a_signal_that_was_seen_and_then_lowered_does_not_set_a_later_event() {
    explore(|device, _| {
        let fence = device.create_fence(0).unwrap();
        let signaller = fence.clone();
        let rearm = || {
            (fence.completed_value() == 1).then(|| {
                fence.signal(0);
                fence.event(1).unwrap()
            })
        };
        let ((), event) = race(move || signaller.signal_from_interrupt(1), rearm);
        assert!(!event.is_some_and(|mut event| event.is_set()));
    });
}

#[test]
fn two_threads_that_lower_a_fence_do_not_set_a_later_event() {
    explore(|device, _| {
        let fence = device.create_fence(1).unwrap();
        let signaller = fence.clone();
        let rearm = || {
            fence.signal(0);
            fence.event(1).unwrap()
        };
        assert!(!race(move || signaller.signal(0), rearm).1.is_set());
    });
}

#[test]
fn checking_one_event_does_not_hide_a_short_signal_from_another() {
    explore(|device, _| {
        let fence = device.create_fence(0).unwrap();
        let (signaller, [mut near, mut far]) =
            (fence.clone(), [5, 6].map(|at| fence.event(at).unwrap()));
        race(move || [5, 0].map(|value| signaller.signal_from_interrupt(value)), || far.is_set());
        assert_eq!([near.is_set(), far.is_set()], [true, false]);
    });
}

#[test]
fn a_queue_that_parks_as_its_fence_is_signalled_still_runs() {
    explore(|device, _| {
        let [gate, done] = [(); 2].map(|()| device.create_fence(0).unwrap());
        let (queue, signaller) = (device.create_queue().unwrap(), gate.clone());
        race(
            move || signaller.signal(1),
            || queue.wait(&gate, 1).and(queue.signal(&done, 1)).unwrap(),
        );
        assert_eq!(done.completed_value(), 1);
    });
}

#[test]
fn two_queues_that_wait_for_each_other_both_finish() {
    explore(|device, _| {
        let fence = device.create_fence(0).unwrap();
        let [(first, theirs), (second, ours)] =
            [(); 2].map(|()| (device.create_queue().unwrap(), fence.clone()));
        race(
            move || {
                first
                    .signal(&theirs, 1)
                    .and(first.wait(&theirs, 2))
                    .and(first.signal(&theirs, 3))
                    .unwrap()
            },
            || second.wait(&ours, 1).and(second.signal(&ours, 2)).unwrap(),
        );
        assert_eq!(fence.completed_value(), 3);
    });
}

#[test]
fn a_copy_that_meets_a_cpu_access_runs_after_it() {
    explore(|device, _| {
        let (dst, src, queue) =
            (buffer(device, b"."), buffer(device, b"a"), device.create_queue().unwrap());
        let mut list = device.create_command_list();
        list.copy_resource(&dst, &src).unwrap();
        let writer = src.clone();
        race(move || writer.write_bytes(0, b"b").unwrap(), || queue.execute(&list).unwrap());
        assert!(matches!(&[first_byte(&dst), first_byte(&src)], b"ab" | b"bb"));
    });
}

#[test]
fn a_copy_that_meets_a_loan_runs_when_that_ends() {
    explore(|device, _| {
        let (dst, src, queue) =
            (buffer(device, b"."), buffer(device, b"a"), device.create_queue().unwrap());
        let mut list = device.create_command_list();
        list.copy_resource(&dst, &src).unwrap();
        let loan = dst.lend::<dma::ToDevice>(..).unwrap();
        race(move || drop(loan), || queue.execute(&list).unwrap());
        assert_eq!(first_byte(&dst), b'a');
    });
}

#[test]
fn a_blocked_thread_sees_the_signal_of_work_that_an_interrupt_released() {
    explore(|device, _| {
        let [gate, done] = [(); 2].map(|()| device.create_fence(0).unwrap());
        let (queue, handler) = (device.create_queue().unwrap(), gate.clone());
        queue.wait(&gate, 1).and(queue.signal(&done, 1)).unwrap();
        race(move || handler.signal_from_interrupt(1), || done.wait(1).unwrap());
        assert_eq!(done.completed_value(), 1);
    });
}

#[test]
fn two_threads_change_mappings_through_one_queue_and_neither_is_lost() {
    explore(|device, _| {
        let resource =
            device.create_reserved_resource(&ResourceDesc::buffer(2 * TILE_SIZE)).unwrap();
        let (heap, queue) =
            (device.create_heap(TILE_SIZE, CACHED).unwrap(), device.create_queue().unwrap());
        let job = |tile| {
            let (resource, heap, queue) = (resource.clone(), heap.clone(), queue.clone());
            move || queue.map_tiles(&resource, &[tile], &heap, &[0]).unwrap()
        };
        race(job(0), job(1));
        assert_eq!(resource.tile_mappings().unwrap().mapped(0..2).count(), 2);
    });
}

#[test]
fn a_change_of_mappings_that_meets_a_reader_runs_when_that_is_gone() {
    explore(|device, _| {
        let resource = device.create_reserved_resource(&ResourceDesc::buffer(1)).unwrap();
        let (heap, queue) =
            (device.create_heap(TILE_SIZE, CACHED).unwrap(), device.create_queue().unwrap());
        let (reader, done) = (resource.clone(), device.create_fence(0).unwrap());
        race(
            move || drop(reader.tile_mappings()),
            || queue.map_tiles(&resource, &[0], &heap, &[0]).and(queue.signal(&done, 1)).unwrap(),
        );
        assert_eq!(done.completed_value(), 1);
    });
}
