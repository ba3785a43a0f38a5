//! How a copy is run: on which kernel, with which stores, and on how many threads.

use portable_atomic::{AtomicUsize, Ordering};

use super::copier::{Copier, Share};
use super::kernel::{Kernel, Stores};

/// Both sides of such a copy fit a common L2 cache.
const NEAR_UP_TO: u64 = 256 << 10;

/// Threads that a host lends to large copies.
pub trait Workers: Sync {
    /// How many threads a copy of `bytes` is worth, the caller's included.
    fn threads_for(&self, bytes: u64) -> usize;

    /// Calls `job` on up to `threads` threads at once, and returns when all calls have.
    fn run(&self, threads: usize, job: &(dyn Fn() + Sync));

    /// Cuts a copy into a power of two of shares, and calls `copy` once for each.
    ///
    /// It is a method so that only a program with workers links it, and cannot be overridden.
    #[doc(hidden)]
    fn share_out(&self, threads: usize, copy: &(dyn Fn(Share) + Sync)) {
        // More shares than threads, so that a thread that starts late takes fewer.
        let count = (threads.min(16) * 4).next_power_of_two();
        let next = AtomicUsize::new(0);
        let job = || {
            let shares = core::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            shares
                .take_while(|&index| index < count)
                .for_each(|index| copy(Share { index, count }));
        };
        self.run(threads, &job);
        // Nothing is left unless the host could not run the job at all.
        job();
    }
}

/// The settings of the copy engine. None of them changes what a copy writes.
#[derive(Clone, Copy)]
pub struct Engine<'a> {
    /// The instruction set, or `None` for the best that the CPU has.
    pub kernel: Option<Kernel>,
    /// Threads for large copies.
    pub workers: Option<&'a dyn Workers>,
    /// Copies of this many bytes and more write past the cache, and prefetch.
    pub streaming_from: u64,
}

impl core::fmt::Debug for Engine<'_> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("Engine")
            .field("kernel", &self.kernel)
            .field("has_workers", &self.workers.is_some())
            .field("streaming_from", &self.streaming_from)
            .finish()
    }
}

impl Default for Engine<'_> {
    fn default() -> Self {
        Self::DEFAULT
    }
}

impl Engine<'_> {
    /// The best kernel on one thread, streaming from where a copy outgrows a common L3 cache.
    pub const DEFAULT: Self = Self { kernel: None, workers: None, streaming_from: 10 << 20 };

    /// The kernel that copies run on.
    #[inline]
    pub fn kernel(&self) -> Kernel {
        self.kernel.unwrap_or_else(Kernel::best)
    }

    /// Runs `job`, which describes a copy of about `bytes`, and then `barrier` on every thread
    /// that took part. A copy is `divisible` unless it may read what it writes, or writes a linear
    /// image in paged memory.
    ///
    /// # Safety
    /// The caller has sole use of the bytes that the job writes, and nothing writes those that it
    /// reads.
    #[inline]
    #[allow(unsafe_code)]
    pub(crate) unsafe fn run<'a>(
        &self,
        bytes: u64,
        divisible: bool,
        job: impl Fn(&mut Copier<'a>) + Sync,
        barrier: impl Fn() + Sync,
    ) {
        let stores = match bytes {
            _ if bytes >= self.streaming_from => Stores::Streamed,
            ..=NEAR_UP_TO => Stores::Near,
            _ => Stores::Cached,
        };
        let run_share = |share| {
            // SAFETY: the caller's promise. Threads have different shares of the destination.
            let mut copier = unsafe { Copier::new(self.kernel, stores, share) };
            job(&mut copier);
            copier.finish();
            barrier();
        };
        match self.workers.filter(|_| divisible).map(|w| (w, w.threads_for(bytes))) {
            Some((workers, threads @ 2..)) => workers.share_out(threads, &run_share),
            _ => run_share(Share::ALL),
        }
    }
}
