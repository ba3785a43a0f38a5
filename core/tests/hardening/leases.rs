//! What other threads can do while a copy is under way.

use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use tilemem::platform::{Coherent, CpuPage};
use tilemem::swizzle::{Engine, Workers};
use tilemem::*;

use crate::rig::*;

/// Stops a copy where it asks for threads, which it does with its leases held.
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

fn with_pause(test: impl for<'d> FnOnce(&Rig<'d>, &Pause)) {
    let pause = Pause { is_armed: AtomicBool::new(false), meeting: Barrier::new(2) };
    let engine = Engine { workers: Some(&pause), ..Engine::DEFAULT };
    // In a region, heaps lie in the order in which they are made.
    let (tables, mut memory) = (tilemem_host::HostTables::default(), vec![0; 4 * TILE]);
    let device = Device::new(&Coherent, &tables, Options { engine, ..Options::DEFAULT });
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
