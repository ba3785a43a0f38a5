//! Python's buffers, lent to a device or to its heaps.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use tilemem::{OnRelease, Span};

use crate::context::lock;
use crate::convert::Buffer;
use crate::record::Name;

/// The caller's memory, which a recording watches.
pub struct Lent(Option<(Name, Buffer)>);

impl Lent {
    /// What a recording calls `Device(memory=...)`.
    pub const UNDER_DEVICE: &str = "memory0";

    pub fn new(name: Name, buffer: Buffer) -> Self {
        // SAFETY: the buffer is dropped after the name.
        Self(Some((unsafe { name.watching(buffer.span(), true) }, buffer)))
    }

    pub fn span(&self) -> Option<Span<'_>> {
        self.0.as_ref().map(|(_, buffer)| buffer.span())
    }
}

/// The buffer may be a mapping of other lent memory, and so on without limit. So the outermost
/// drop releases them all, one after another, and the stack stays short.
impl Drop for Lent {
    fn drop(&mut self) {
        thread_local!(static DUE: RefCell<Option<Vec<Buffer>>> = const { RefCell::new(None) });
        let Some((name, buffer)) = self.0.take() else { return };
        drop(name);
        let _ = DUE.try_with(|due| {
            let is_outermost = due.borrow().is_none();
            due.borrow_mut().get_or_insert_default().push(buffer);
            let next = || due.borrow_mut().as_mut()?.pop();
            if is_outermost {
                std::iter::from_fn(next).for_each(drop);
                due.take();
            }
        });
    }
}

/// The buffers under a device's heaps. A heap may die on any thread and in the middle of a call,
/// where no Python code can run, so it only hands in its ticket and a later call frees the buffer.
#[derive(Default)]
pub struct Loans {
    live: Mutex<HashMap<u64, (Arc<Ticket>, Lent)>>,
    ended: Arc<Ended>,
    next_number: AtomicU64,
}

#[derive(Default)]
struct Ended {
    numbers: Mutex<Vec<u64>>,
    is_any: AtomicBool,
}

struct Ticket {
    number: u64,
    ended: Arc<Ended>,
}

impl Ticket {
    /// # Safety
    /// `address` is that of a live ticket.
    unsafe fn hand_in(address: usize) {
        // SAFETY: the caller's promise. The ticket may go as soon as its number is in the list.
        let (number, ended) = unsafe {
            let ticket = &*std::ptr::with_exposed_provenance::<Self>(address);
            (ticket.number, ticket.ended.clone())
        };
        lock(&ended.numbers).push(number);
        ended.is_any.store(true, Ordering::Release);
    }
}

impl Loans {
    /// Makes a heap of `buffer` with `create`, and keeps the buffer until the heap has died.
    pub fn lend<T>(
        &self,
        name: Name,
        buffer: Buffer,
        create: impl FnOnce(&Name, Span<'static>, OnRelease) -> tilemem::Result<T>,
    ) -> tilemem::Result<T> {
        let number = self.next_number.fetch_add(1, Ordering::Relaxed);
        let ticket = Arc::new(Ticket { number, ended: self.ended.clone() });
        let context = Arc::as_ptr(&ticket).expose_provenance();
        // SAFETY: the buffer is kept until the heap, which alone has the span, hands in the ticket.
        let span = unsafe { Span::new(buffer.span().start(), buffer.len()) };
        let heap = create(&name, span, OnRelease { call: Ticket::hand_in, context })?;
        let loan = (ticket, Lent::new(name, buffer));
        lock(&self.live).insert(number, loan);
        Ok(heap)
    }

    /// Lets go of the buffers whose heaps have died.
    #[inline]
    pub fn release_ended(&self) {
        if self.ended.is_any.load(Ordering::Relaxed) {
            self.release();
        }
    }

    #[cold]
    fn release(&self) {
        self.ended.is_any.swap(false, Ordering::Acquire);
        let numbers = std::mem::take(&mut *lock(&self.ended.numbers));
        for number in numbers {
            // The lock goes first: releasing a buffer can run Python code, which may call us.
            let loan = lock(&self.live).remove(&number);
            drop(loan);
        }
    }
}
