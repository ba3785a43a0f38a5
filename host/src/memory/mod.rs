//! The platform of an ordinary process: heaps take memory as they are made, and give it back,
//! and a thread that has to wait sleeps.

mod sleep;

use std::collections::HashMap;
use std::ptr::NonNull;
use std::sync::atomic::{Ordering, fence};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use sleep::Sleepers;
pub use sleep::waiting;
use tilemem::Span;
use tilemem::platform::Platform;

use crate::pages::{CACHE_LINE, Pages};

/// Memory for a device's heaps. Dropping it frees whatever the device still had.
#[derive(Default)]
pub struct HostMemory {
    held: Mutex<Held>,
    sleepers: Sleepers,
}

#[derive(Default)]
struct Held {
    by_address: HashMap<usize, Pages>,
    bytes: usize,
    peak_bytes: usize,
}

impl HostMemory {
    /// The most bytes that heaps have had at one time.
    pub fn peak_bytes(&self) -> usize {
        self.held().peak_bytes
    }

    fn held(&self) -> MutexGuard<'_, Held> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

// SAFETY: process memory is coherent, and `Pages` are zeroed, aligned and kept until released.
unsafe impl Platform for HostMemory {
    fn cache_line(&self) -> usize {
        CACHE_LINE
    }

    /// No memory here is really write-combined, and the kernels fence their own streaming stores.
    fn store_barrier(&self) {
        fence(Ordering::Release);
    }

    fn load_barrier(&self) {
        fence(Ordering::Acquire);
    }

    fn acquire(&self, size: usize, alignment: usize) -> Option<NonNull<u8>> {
        let alignment = alignment.is_power_of_two().then_some(alignment)?;
        // Pages that are never touched take no memory, so the padding costs only addresses.
        let pages = Pages::new(size.checked_add(alignment.saturating_sub(CACHE_LINE))?)?;
        let padding = pages.span().addresses().start.wrapping_neg() & (alignment - 1);
        // SAFETY: the pages start on a cache line, so this is within the bytes that were added.
        let start = unsafe { pages.span().start().add(padding) };
        let mut held = self.held();
        held.by_address.try_reserve(1).ok()?;
        held.by_address.insert(start.addr().get(), pages);
        held.bytes += size;
        held.peak_bytes = held.peak_bytes.max(held.bytes);
        Some(start)
    }

    unsafe fn release(&self, memory: Span) {
        let mut held = self.held();
        held.bytes -= memory.len();
        let pages = held.by_address.remove(&memory.addresses().start);
        // Unmapping takes a while, so the lock goes first.
        drop(held);
        drop(pages);
    }

    fn yield_now(&self) {
        std::thread::yield_now();
    }

    fn can_wait(&self) -> bool {
        true
    }

    fn sleep(
        &self,
        is_over: &(dyn Fn() -> bool + Sync),
        timeout: Option<Duration>,
    ) -> tilemem::Result {
        self.sleepers.sleep(is_over, timeout)
    }

    fn wake(&self) {
        self.sleepers.wake();
    }

    fn now(&self) -> Option<Duration> {
        static START: LazyLock<Instant> = LazyLock::new(Instant::now);
        Some(START.elapsed())
    }
}

impl std::fmt::Debug for HostMemory {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "HostMemory({} bytes in heaps)", self.held().bytes)
    }
}
