//! The platform of an ordinary process: heaps take memory as they are made, and give it back.

use std::collections::HashMap;
use std::ptr::NonNull;
use std::sync::atomic::{Ordering, fence};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tilemem::Span;
use tilemem::platform::Platform;

use crate::pages::{CACHE_LINE, Pages};

/// Memory for a device's heaps. Dropping it frees whatever the device still had.
#[derive(Default)]
pub struct HostMemory(Mutex<Held>);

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
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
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

    fn acquire(&self, size: usize) -> Option<NonNull<u8>> {
        let pages = Pages::new(size)?;
        let start = pages.span().start();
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

    fn relax(&self) {
        std::thread::yield_now();
    }
}
