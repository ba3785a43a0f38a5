//! Memory that a device is given: the caller's own, or memory behind a simulated cache.

use std::collections::HashMap;
use std::fmt;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use tilemem::platform::SimulatedCache;
use tilemem::{Error, HeapDesc, OnRelease, Result, Rule, Span};

use super::lock;
use crate::Pages;

/// Where a device's heaps get their memory.
#[derive(Debug, Default)]
pub enum Memory {
    /// Each heap comes from the system, and goes back when it dies.
    #[default]
    System,
    /// Heaps are carved from the caller's memory.
    Lent(Lent),
    /// Heaps lie behind a cache that is not coherent.
    Simulated(Arc<Simulation>),
}

impl Memory {
    pub(crate) fn lent(&self) -> Option<Span<'_>> {
        if let Self::Lent(memory) = self { Some(memory.span()) } else { None }
    }
}

/// The caller's memory, with whatever keeps it alive. A `Vec<u8>` converts to one.
pub struct Lent {
    memory: Span<'static>,
    _owner: Box<dyn Send + Sync>,
}

impl Lent {
    /// For memory that other code also holds, such as a Python buffer.
    ///
    /// # Safety
    /// The memory is initialised, readable and writable until `owner` is dropped, and whatever
    /// else uses it does not race with the device. `owner` may be dropped on any thread and in the
    /// middle of a call, so dropping it must not call the device.
    pub unsafe fn new(memory: Span, owner: impl Send + Sync + 'static) -> Self {
        // SAFETY: the span is only lent out while `owner` is alive.
        Self { memory: unsafe { Span::new(memory.start(), memory.len()) }, _owner: Box::new(owner) }
    }

    /// The bytes, without a reference to them.
    pub fn span(&self) -> Span<'_> {
        self.memory
    }
}

impl From<Vec<u8>> for Lent {
    fn from(mut bytes: Vec<u8>) -> Self {
        // SAFETY: a vector's bytes are never null, and stay in place when it moves. Nothing else
        // can reach it once it is the owner.
        unsafe {
            Self::new(Span::new(NonNull::new_unchecked(bytes.as_mut_ptr()), bytes.len()), bytes)
        }
    }
}

impl fmt::Debug for Lent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Lent({} bytes)", self.memory.len())
    }
}

/// The memory under a device's heaps, by the address of its [`Ticket`]. What is left goes with
/// the device, even if work that never ran still holds its heap.
#[derive(Default)]
pub struct Loans(Mutex<HashMap<usize, (Arc<Ticket>, Lent)>>);

/// What a heap hands in when it dies.
struct Ticket(&'static Loans);

impl Ticket {
    /// # Safety
    /// `address` is that of a ticket in its [`Loans`].
    unsafe fn hand_in(address: usize) {
        // SAFETY: the caller's promise.
        let loans = unsafe { (*std::ptr::with_exposed_provenance::<Self>(address)).0 };
        loans.end(address);
    }
}

impl Loans {
    pub fn create_heap(
        &'static self,
        device: &'static tilemem::Device<'static>,
        lent: Lent,
        desc: HeapDesc,
    ) -> Result<tilemem::Heap<'static>> {
        let (ticket, memory) = (Arc::new(Ticket(self)), lent.memory);
        let context = Arc::as_ptr(&ticket).expose_provenance();
        lock(&self.0).insert(context, (ticket, lent));
        let on_release = OnRelease { call: Ticket::hand_in, context };
        // SAFETY: the loan lasts until the heap hands in its ticket, and its maker promised the rest.
        unsafe { device.create_raw_heap(memory, desc, Some(on_release)) }
            .inspect_err(|_| self.end(context))
    }

    fn end(&self, ticket: usize) {
        // Freeing the memory takes a while, so the lock goes first.
        let loan = lock(&self.0).remove(&ticket);
        drop(loan);
    }
}

/// A [`SimulatedCache`] that owns its memory. One device can have it.
pub struct Simulation {
    cache: SimulatedCache<'static>,
    /// After the cache, which borrows it.
    _backing: Pages,
    is_claimed: AtomicBool,
}

impl Simulation {
    /// The arguments are those of [`SimulatedCache::new`].
    ///
    /// # Safety
    /// The cache and its device are used by one thread at a time, and no reference into its memory
    /// is alive during their calls.
    pub unsafe fn new(
        write_back: usize,
        write_combine: usize,
        line: usize,
        seed: Option<u64>,
    ) -> Result<Self> {
        let len = SimulatedCache::backing_size(write_back, write_combine, line);
        let backing =
            Pages::new(len).ok_or(Error::OutOfMemory { size: len as u64, largest_free: None })?;
        // SAFETY: the pages do not move, outlive the cache, and are never a reference again.
        let cache = unsafe {
            let memory = std::slice::from_raw_parts_mut(backing.span().start().as_ptr(), len);
            SimulatedCache::new(memory, write_back, write_combine, line, seed)
        }?;
        Ok(Self { cache, _backing: backing, is_claimed: AtomicBool::new(false) })
    }

    /// The cache, for reading and writing as another bus master.
    pub fn cache(&self) -> &SimulatedCache<'_> {
        &self.cache
    }

    pub(super) fn claim(&self) -> Result<&SimulatedCache<'_>> {
        match self.is_claimed.swap(true, Ordering::Relaxed) {
            false => Ok(&self.cache),
            true => Err(Rule::CacheInUse.into()),
        }
    }
}

impl fmt::Debug for Simulation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Simulation").finish_non_exhaustive()
    }
}
