//! Small calls from several threads on one device.

use std::sync::Mutex;
use std::thread;

use tilemem::*;
use tilemem_host::Host;

use crate::race::{Cell, Report, race};

/// Enough to hide the starting of threads.
const CALLS: u32 = 320_000;

/// Shares the calls out. Each thread makes its job, and then runs it.
fn on_threads<F: FnMut()>(threads: u32, job: impl Fn() -> F + Sync) {
    thread::scope(|scope| {
        for _ in 0..threads {
            scope.spawn(|| std::iter::repeat_with(job()).take((CALLS / threads) as usize).count());
        }
    });
}

pub fn threads(report: &mut Report) {
    let host = Host::new();
    let device = &host.device();
    let buffer =
        || device.create_committed_resource(&ResourceDesc::buffer(256), HeapType::Upload).unwrap();
    let mut row = |name, peer, target, times: [f64; 2]| {
        let [ours, theirs] = times.map(|time| time / f64::from(CALLS));
        report.row(name, peer, Some(target), &[Cell::timed(ours, Some(theirs))]);
    };

    let small_calls = || {
        let (own, mut bytes) = (buffer(), [1; 64]);
        move || {
            own.map(0).and_then(|mapping| mapping.write(0, &bytes)).unwrap();
            own.write_bytes(64, &bytes).and(own.read_bytes(0, &mut bytes)).unwrap();
        }
    };
    let times = race([&mut || on_threads(2, small_calls), &mut || on_threads(1, small_calls)]);
    row("Map, write and read, 2 threads on their own buffers", "one thread", 1.6, times);

    let (mutex, life) = (&Mutex::new(()), &|| buffer().write_bytes(0, &[1; 64]).unwrap());
    let in_turn = &|| mutex.lock().map(|_held| life()).unwrap();
    let times = race([&mut || on_threads(32, || life), &mut || on_threads(32, || in_turn)]);
    row("Create, write and free a buffer, 32 threads", "one Mutex", 1.0, times);
}
