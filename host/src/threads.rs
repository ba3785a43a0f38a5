//! Threads for large copies.

use std::num::NonZero;
use std::sync::LazyLock;
use std::thread;

use tilemem::swizzle::Workers;

/// Enough work to pay for starting a thread several times over.
const BYTES_PER_THREAD: u64 = 4 << 20;
/// More than this add nothing once the memory bus is full.
const DEFAULT_LIMIT: usize = 8;

/// Starts threads for each large copy. With no pool to go stale, it still works after `fork`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Threads {
    /// The most threads in one copy, the caller's included. `None` is one for each core, up to 8.
    pub limit: Option<NonZero<usize>>,
}

impl Workers for Threads {
    fn threads_for(&self, bytes: u64) -> usize {
        static CORES: LazyLock<usize> = LazyLock::new(|| {
            thread::available_parallelism().map_or(1, |cores| cores.get().min(DEFAULT_LIMIT))
        });
        match (bytes / BYTES_PER_THREAD) as usize {
            0 | 1 => 1,
            worth => worth.min(self.limit.map_or_else(|| *CORES, NonZero::get)),
        }
    }

    fn run(&self, threads: usize, job: &(dyn Fn() + Sync)) {
        thread::scope(|scope| {
            for _ in 1..threads {
                // A thread that cannot start leaves its share to the others.
                let _ = thread::Builder::new().spawn_scoped(scope, job);
            }
            job();
        });
    }
}
