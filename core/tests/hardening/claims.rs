//! What other threads can do while a copy is under way.

use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use tilemem::platform::{Coherent, CpuPage, Platform};
use tilemem::swizzle::{Engine, Workers};
use tilemem::*;

use crate::rig::*;

/// Stops a copy where it asks for threads, which it does with its claim held.
struct Pause {
    is_armed: AtomicBool,
    meeting: Barrier,
}

impl Workers for Pause {
    fn threads_for(&self, _: u64) -> usize {
        if self.is_armed.swap(false, Relaxed) { 2 } else { 1 }
    }

    fn run(&self, _: usize, job: &(dyn Fn() + Sync)) {
        self.meeting.wait();
        self.meeting.wait();
        job();
    }
}

impl Pause {
    /// Runs `meanwhile` in the middle of `copy`.
    fn during<T>(&self, copy: impl FnOnce() -> Result + Send, meanwhile: impl FnOnce() -> T) -> T {
        self.is_armed.store(true, Relaxed);
        thread::scope(|scope| {
            scope.spawn(|| copy().unwrap());
            self.meeting.wait();
            let result = meanwhile();
            self.meeting.wait();
            result
        })
    }
}

/// On a platform that cannot wait, so that a conflict shows as `Busy`.
fn with_pause(test: impl for<'d> FnOnce(&Rig<'d>, &Pause)) {
    with_pause_on(&Coherent, test);
}

fn with_pause_on(platform: &dyn Platform, test: impl for<'d> FnOnce(&Rig<'d>, &Pause)) {
    let pause = Pause { is_armed: AtomicBool::new(false), meeting: Barrier::new(2) };
    let engine = Engine { workers: Some(&pause), ..Engine::DEFAULT };
    // In a region, heaps lie in the order in which they are made.
    let (tables, mut memory) = (tilemem_host::HostTables::default(), vec![0; 20 * TILE]);
    let device = Device::new(platform, &tables, Options { engine, ..Options::DEFAULT });
    device.add_region(&mut memory, CpuPage::WriteBack).unwrap();
    Rig::run(&device, |rig| test(rig, &pause));
}

#[test]
fn a_write_turns_the_cpu_away_from_every_alias_and_makes_queued_work_wait() {
    with_pause(|rig, pause| {
        let heap = rig.device.create_heap(2 * TILE_SIZE, CACHED).unwrap();
        let place = |offset| {
            rig.device.create_placed_resource(&heap, offset, &ResourceDesc::buffer(1)).unwrap()
        };
        let (target, alias, neighbour) = (place(0), place(0), place(TILE_SIZE));
        let (reserved, out) = (rig.reserved(ResourceDesc::buffer(1)), rig.buffer(b"."));
        rig.map(&reserved, run(0, 1), &heap, &[TileRange::new(0, 1)]);
        let list = rig.list(|list| list.copy_resource(&out, &reserved));
        let seen = pause.during(
            || target.write_bytes(0, b"a"),
            || {
                let refused = [
                    alias.read_bytes(0, &mut [0]),
                    alias.map(0).and_then(|mapping| mapping.write(0, b"b")),
                    reserved.write_bytes(0, b"b"),
                ];
                (
                    refused,
                    neighbour.write_bytes(0, b"b"),
                    rig.queue.execute(&list).and(rig.queue.poll()),
                )
            },
        );
        assert_eq!(seen, ([Err(Error::Busy); 3], Ok(()), Ok(false)));
        assert_eq!(contents(&out, 0), b"a");
    });
}

#[test]
fn readers_share() {
    with_pause(|rig, pause| {
        let (buffer, [mut first, mut second]) = (rig.buffer(b"a"), [[0]; 2]);
        let seen = pause.during(
            || buffer.read_bytes(0, &mut first),
            || [buffer.read_bytes(0, &mut second), buffer.write_bytes(0, b"b")],
        );
        assert_eq!((seen, first, second), ([Ok(()), Err(Error::Busy)], *b"a", *b"a"));
    });
}

#[test]
fn a_copy_to_a_reserved_texture_is_not_in_the_way_of_committed_resources() {
    with_pause(|rig, pause| {
        // The buffers lie between the texture's heaps, and are many enough to have any id.
        let texture = rig.reserved(ResourceDesc::texture_2d(RGBA8, 256, 128));
        let mut buffers = Vec::new();
        for tile in 0..2 {
            rig.queue.map_tiles(&texture, &[tile], &rig.heap(1), &[0]).unwrap();
            buffers.extend((0..200).map(|_| rig.buffer(b".")));
        }
        let refused = pause.during(
            || texture.write_tiles(&run(0, 1), &[1; TILE]),
            || buffers.iter().filter(|buffer| buffer.write_bytes(0, b"a").is_err()).count(),
        );
        assert_eq!(refused, 0);
    });
}

#[test]
fn only_the_bytes_of_a_ring_that_are_being_copied_are_refused() {
    with_pause(|rig, pause| {
        let (ring, out) =
            (rig.committed(ResourceDesc::buffer(300), HeapType::Upload), rig.buffer(&[0; 100]));
        let (list, mapping) = (
            rig.list(|list| list.copy_buffer_region(&out, 0, &ring, 100, 100)),
            ring.map(0).unwrap(),
        );
        let refused = pause.during(
            || rig.queue.execute(&list),
            || [99, 100, 199, 200].map(|at| [mapping.write(at, b"a"), ring.write_bytes(at, b"a")]),
        );
        assert_eq!(
            refused,
            [[Ok(()); 2], [Err(Error::Busy); 2], [Err(Error::Busy); 2], [Ok(()); 2]]
        );
    });
}

#[test]
fn tiles_and_subresources_refuse_each_other_exactly_if_they_share_memory() {
    for seed in 0..20 {
        with_pause(|rig, pause| {
            let mut random = fastrand::Rng::with_seed(seed);
            let desc = ResourceDesc::texture_2d(RGBA8, 256, 256).with_array_size(2);
            let (heap, textures) = (rig.heap(16), [(); 2].map(|()| rig.reserved(desc)));
            let targets = textures.each_ref().map(|texture| {
                let targets = [(); 8].map(|()| random.u32(..16));
                rig.queue.map_tiles(texture, &[0, 1, 2, 3, 4, 5, 6, 7], &heap, &targets).unwrap();
                targets
            });
            let write_tile = |(texture, tile): (usize, u32)| {
                let start = textures[texture].layout().tile_coordinate(tile).unwrap();
                textures[texture].write_tiles(&TileRegion::run(start, 1), &[1; TILE]).is_err()
            };
            let all = || (0..2).flat_map(|texture| (0..8).map(move |tile| (texture, tile)));
            let refused: Vec<_> = pause.during(
                || textures[0].read(1, None, &mut vec![0; 4 * TILE], Pitch::TIGHT),
                || all().map(write_tile).collect(),
            );
            let is_read = |(texture, tile): (usize, u32)| {
                targets[0][4..].contains(&targets[texture][tile as usize])
            };
            assert_eq!(refused, all().map(is_read).collect::<Vec<_>>());
        });
    }
}

#[test]
fn on_a_host_a_conflict_waits_its_turn_and_later_readers_wait_behind_it() {
    use std::time::Instant;

    use tilemem_host::{HostMemory, waiting};

    with_pause_on(&HostMemory::default(), |rig, pause| {
        let (buffer, mut seen) = (rig.buffer(&[b'a'; TILE]), [0; TILE]);
        let at_once = |call: &dyn Fn() -> Result| waiting(Some(Instant::now()), call);
        thread::scope(|scope| {
            pause.during(
                || buffer.read_bytes(0, &mut seen),
                || {
                    assert_eq!(at_once(&|| buffer.write_bytes(0, b"b")), Err(Error::TimedOut));
                    assert_eq!(
                        at_once(&|| buffer.read_bytes(0, &mut [0])),
                        Ok(()),
                        "the writer left the line"
                    );
                    scope.spawn(|| buffer.write_bytes(0, b"c").unwrap());
                    while at_once(&|| buffer.read_bytes(0, &mut [0])).is_ok() {
                        thread::yield_now();
                    }
                },
            );
            assert_eq!(&contents(&buffer, 0)[..2], b"ca");
        });
        assert_same(&seen, &[b'a'; TILE]);
    });
}

#[test]
fn a_write_behind_a_pending_piece_ends_though_a_remap_waits_for_the_same_piece() {
    // SAFETY: on a host, a bus address is the CPU's.
    let engine = unsafe { dma::SimulatedEngine::new(None, 1) };
    with_options(Options { copy_engine: Some(&engine), ..Options::DEFAULT }, |rig| {
        let (other_queue, upload) = (rig.device.create_queue().unwrap(), rig.buffer(&[1; TILE]));
        for _ in 0..20 {
            let (sparse, _heap) = rig.backed(ResourceDesc::buffer(TILE_SIZE));
            let list = rig.list(|list| list.copy_buffer_region(&sparse, 0, &upload, 0, TILE_SIZE));
            rig.queue.execute(&list).unwrap();
            other_queue.update_tile_mappings(&sparse, &TileUpdate::unmap(None)).unwrap();
            upload.write_bytes(0, &[2; 4]).unwrap();
            other_queue.wait_idle().unwrap();
            assert_eq!(mapped(&sparse), []);
        }
        assert!(engine.pieces() > 0);
    });
}

#[test]
#[cfg(feature = "debug")]
fn an_observer_that_panics_when_a_heap_goes_leaves_the_page_table_whole() {
    use std::panic::{AssertUnwindSafe, catch_unwind};
    use tilemem::observer::{Notice, Observer};

    struct Panics(AtomicBool);

    impl Observer for Panics {
        fn notice<'d>(&self, _: &'d Device<'d>, notice: &Notice<'_, 'd>) {
            assert!(!(matches!(notice, Notice::HeapGone(_)) && self.0.swap(false, Relaxed)));
        }
    }

    let observer = Panics(AtomicBool::new(false));
    with_options(Options { observer: Some(&observer), ..Options::DEFAULT }, |rig| {
        let sparse = rig.reserved_buffer(3);
        (0..3).for_each(|tile| rig.queue.map_tiles(&sparse, &[tile], &rig.heap(1), &[0]).unwrap());
        observer.0.store(true, Relaxed);
        let remap = || rig.queue.map_tiles(&sparse, &[0, 1, 2], &rig.heap(3), &[2, 1, 0]);
        assert!(catch_unwind(AssertUnwindSafe(remap)).is_err());
        // The panic has cut the queue's turn short, and the device keeps it until it has gone on.
        rig.queue.wait_idle().unwrap();
        assert_eq!(mapped(&sparse), [(0, 2), (1, 1), (2, 0)]);
        let statistics = rig.device.statistics();
        assert_eq!((statistics.heaps, statistics.used_bytes), (1, 3 * TILE_SIZE));
    });
}
