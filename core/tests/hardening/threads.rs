//! Many threads on one device. `tests/loom.rs` explores small cases of the same exhaustively.

use std::thread;

use tilemem::*;

use crate::rig::*;

const THREADS: u8 = 4;

fn on_threads(job: impl Fn(u8) + Sync) {
    let job = &job;
    thread::scope(|scope| (0..THREADS).for_each(|index| _ = scope.spawn(move || job(index))));
}

#[test]
fn maps_nest_across_threads_and_the_count_returns_to_zero() {
    with_rig(|rig| {
        let buffer = rig.committed(ResourceDesc::buffer(THREADS.into()), CACHED);
        on_threads(|index| {
            for round in 0..20_000_u32 {
                let (outer, inner) = (buffer.map(0).unwrap(), buffer.map_readable(0, ..).unwrap());
                assert_eq!(outer.as_ptr(), inner.as_ptr());
                let mut seen = [0];
                outer.write(index.into(), &[round as u8]).unwrap();
                drop(outer);
                inner.read(index.into(), &mut seen).unwrap();
                assert_eq!(seen, [round as u8]);
            }
        });
        assert_eq!(buffer.map_count(), 0);
    });
}

#[test]
fn queues_on_several_threads_pass_a_baton_and_lose_no_wake_up() {
    const STEPS: u64 = 4000;
    with_rig(|rig| {
        let (baton, relay) = (rig.fence(), rig.buffer(&[&[7][..], &[0; STEPS as usize]].concat()));
        on_threads(|index| {
            let queue = rig.device.create_queue().unwrap();
            for step in (index.into()..STEPS).step_by(THREADS.into()) {
                let list =
                    rig.list(|list| list.copy_buffer_region(&relay, step + 1, &relay, step, 1));
                queue
                    .wait(&baton, step)
                    .and(queue.execute(&list))
                    .and(queue.signal(&baton, step + 1))
                    .unwrap();
                if step % 7 == 0 {
                    thread::yield_now();
                }
            }
        });
        // Nobody has polled, so all of it ran in the calls that made it runnable.
        assert_same(&bytes_of(relay.placement().unwrap().0), &[7; STEPS as usize + 1]);
        assert_eq!(baton.completed_value(), STEPS);
    });
}

#[test]
fn a_blocking_wait_ends_when_another_thread_signals() {
    with_rig(|rig| {
        let fence = rig.fence();
        on_threads(|index| {
            for value in (index.into()..400).step_by(THREADS.into()) {
                fence.wait(value).unwrap();
                assert_eq!(fence.completed_value(), value);
                fence.signal(value + 1);
            }
        });
    });
}

#[test]
fn no_access_sees_half_of_another_while_tiles_are_remapped_and_heaps_freed() {
    remap_and_copy(Options::DEFAULT);
}

#[test]
#[cfg(feature = "debug")]
fn the_debug_layer_takes_its_locks_in_a_safe_order() {
    remap_and_copy(Options { debug: Some(&|_| ()), ..Options::DEFAULT });
}

fn remap_and_copy(options: Options) {
    with_options(options, |rig| {
        let texture = rig.reserved(ResourceDesc::texture_2d(RGBA8, 256, 128));
        on_threads(|index| {
            let (queue, data) = (rig.device.create_queue().unwrap(), [index + 1; 2 * TILE]);
            let upload = rig.committed(ResourceDesc::buffer(2 * TILE_SIZE), HeapType::Upload);
            upload.write_bytes(0, &data).unwrap();
            let list = rig.list(|list| list.copy_tiles(&texture, &run(0, 2), &upload, 0, TO_TILES));
            let (mut rng, mut seen) = (fastrand::Rng::with_seed(index.into()), vec![0; 2 * TILE]);
            for _ in 0..1500 {
                match rng.u8(..7) {
                    0 => queue
                        .update_tile_mappings(&texture, &TileUpdate::whole(&rig.heap(2)))
                        .unwrap(),
                    1 => queue.execute(&list).unwrap(),
                    2 => texture.write(0, None, &data, Pitch::TIGHT).unwrap(),
                    3 => drop(rig.device.translate(texture.gpu_address()).unwrap()),
                    4 => upload.map(0).unwrap().write(0, &data).unwrap(),
                    _ => {
                        texture.read_tiles(&run(0, 2), &mut seen).unwrap();
                        assert!(seen[1..] == seen[..2 * TILE - 1], "a copy was torn");
                    }
                }
            }
            queue.wait_idle().unwrap();
        });
    });
}

#[test]
fn threads_share_one_queue_and_each_keeps_its_order() {
    with_rig(|rig| {
        on_threads(|index| {
            let (buffer, heap, done) = (rig.reserved_buffer(1), rig.heap(2), rig.fence());
            for round in 0..1000_u32 {
                let (tile, data) = (round % 2, [index, round as u8]);
                rig.map(&buffer, run(0, 1), &heap, &[TileRange::new(tile, 1)]);
                let list =
                    rig.list(|list| list.copy_buffer_region(&buffer, 0, &rig.buffer(&data), 0, 2));
                rig.queue.execute(&list).and(rig.queue.signal(&done, (round + 1).into())).unwrap();
                done.wait((round + 1).into()).unwrap();
                assert_eq!(bytes_of(&heap)[tile as usize * TILE..][..2], data);
            }
        });
    });
}

#[test]
fn objects_are_listed_while_others_make_and_drop_them() {
    with_rig(|rig| {
        on_threads(|index| {
            for size in 1..5000 {
                if index == 0 {
                    assert!(
                        rig.device
                            .resources()
                            .all(|found| found.placement().unwrap().0.size() == found.desc().width)
                    );
                } else {
                    let mapping = rig.committed(ResourceDesc::buffer(size), CACHED).map(0).unwrap();
                    mapping.write(size - 1, &[1]).unwrap();
                }
            }
        });
    });
}

#[test]
fn small_writes_and_queued_copies_of_the_same_bytes_never_tear() {
    const LEN: usize = 4096;
    with_rig(|rig| {
        // More heaps than there are lanes, so that some share one.
        let buffers: Vec<_> = (0..20).map(|_| rig.buffer(&[0; LEN])).collect();
        on_threads(|index| {
            let (queue, mut seen) = (rig.device.create_queue().unwrap(), [0; LEN]);
            let mut random = fastrand::Rng::with_seed(index.into());
            for _ in 0..20_000 {
                let buffer = &buffers[random.usize(..3) * 8];
                match random.u8(..20) {
                    0 => queue.execute(&rig.list(|list| list.copy_resource(buffer, &buffers[1]))),
                    1..10 => buffer.write_bytes(0, &[random.u8(..); LEN]),
                    _ => buffer.read_bytes(0, &mut seen),
                }
                .unwrap();
                assert!(seen[1..] == seen[..LEN - 1]);
            }
            queue.wait_idle().unwrap();
        });
    });
}
