//! Python's buffers, lent to a device or to its heaps.
//!
//! A heap may die on any thread and in the middle of a call, where no Python code can run. So it
//! only hands in a ticket, and the buffer is released after the call.
//!
//! A buffer may refer to its own heap or device, as in `memory.heap = create_heap_over(memory)`.
//! For the garbage collector to free that cycle, some object must report the device's reference
//! to the buffer, and that object must be reachable for as long as the heap can be used:
//!
//! - At first only Python objects use a heap: its own, its resources' and their mappings. Each of
//!   those refers to the [`Loan`], so the loan reports the reference itself.
//! - Once a command or a tile mapping may use the heap, the loan is *entrusted* to the device,
//!   which then reports it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use pyo3::PyVisit;
use pyo3::prelude::*;
use pyo3::types::PyByteArray;
use tilemem::{HeapDesc, HeapId};
use tilemem_host::device::{self, Device, Lent};

use crate::context::{Traversed, lock};
use crate::convert::Buffer;
use crate::error::Result;

/// A buffer that is lent, as the garbage collector sees it.
#[pyclass(module = "tilemem._native", frozen)]
pub struct Loan(Arc<Terms>);

struct Terms {
    /// Collecting any other exporter can free its memory while the device is still there.
    is_bytearray: bool,
    /// The heap, once it is made. The device's own memory has none.
    heap: OnceLock<HeapId>,
    is_entrusted: AtomicBool,
    /// Taken when the heap dies.
    hold: Mutex<Option<Hold>>,
}

/// The device's references to the buffer and to its loan.
struct Hold(Option<Buffer>, Py<Loan>);

impl Loan {
    pub fn entrust(&self) {
        self.0.is_entrusted.store(true, Ordering::Relaxed);
    }
}

#[pymethods]
impl Loan {
    fn __traverse__(&self, visit: PyVisit<'_>) -> Traversed {
        self.0.with_hold(|hold| visit.call(hold.0.as_ref().and_then(Buffer::exporter)))?;
        self.0.visit_hold(&visit, false)
    }
}

impl Terms {
    fn visit_hold(&self, visit: &PyVisit<'_>, if_entrusted: bool) -> Traversed {
        let is_ours = self.is_entrusted.load(Ordering::Relaxed) == if_entrusted;
        self.with_hold(|hold| visit.call(is_ours.then_some(&hold.1)))
    }

    /// During a collection only a heap that is dying can have the lock, and its memory is not used.
    fn with_hold(&self, visit: impl FnOnce(&Hold) -> Traversed) -> Traversed {
        self.hold.try_lock().map_or(Ok(()), |hold| hold.as_ref().map_or(Ok(()), visit))
    }
}

/// The buffer may be a mapping of other lent memory, and so on without limit. So the outermost
/// drop releases them all, one after another, and the stack stays short.
impl Drop for Hold {
    fn drop(&mut self) {
        thread_local!(static DUE: RefCell<Option<Vec<Buffer>>> = const { RefCell::new(None) });
        let buffer = self.0.take();
        let _ = DUE.try_with(|due| {
            let is_outermost = due.borrow().is_none();
            due.borrow_mut().get_or_insert_default().extend(buffer);
            let next = || due.borrow_mut().as_mut()?.pop();
            if is_outermost {
                std::iter::from_fn(next).for_each(drop);
                due.take();
            }
        });
    }
}

/// The loans of one device.
#[derive(Clone, Default)]
pub struct Loans(Arc<Ledger>);

#[derive(Default)]
struct Ledger {
    live: Mutex<HashMap<Option<HeapId>, Arc<Terms>>>,
    ended: Mutex<Vec<Hold>>,
    /// These two spare most calls the locks.
    has_had_any: AtomicBool,
    has_ended: AtomicBool,
}

/// What the device drops when it has finished with the memory.
struct Ticket(Arc<Terms>, Loans);

impl Drop for Ticket {
    fn drop(&mut self) {
        let Self(terms, Loans(ledger)) = self;
        if let Some(&heap) = terms.heap.get() {
            lock(&ledger.live).remove(&Some(heap));
        }
        lock(&ledger.ended).extend(lock(&terms.hold).take());
        ledger.has_ended.store(true, Ordering::Release);
    }
}

impl Loans {
    /// Memory for a device to carve its heaps from.
    pub fn lend_to_device(&self, memory: &Bound<'_, PyAny>) -> Result<Lent> {
        let (lent, loan) = self.lend(memory)?;
        loan.get().entrust();
        lock(&self.0.live).insert(None, loan.get().0.clone());
        Ok(lent)
    }

    pub fn create_heap(
        &self,
        device: &Device,
        memory: &Bound<'_, PyAny>,
        desc: HeapDesc,
    ) -> Result<device::Heap> {
        let (lent, loan) = self.lend(memory)?;
        let (heap, terms) = (device.create_heap_over(lent, desc)?, &loan.get().0);
        let options = device.options();
        if (options.debug || options.record.is_some()) && !terms.is_bytearray {
            loan.get().entrust();
        }
        let _ = terms.heap.set(heap.id());
        lock(&self.0.live).insert(Some(heap.id()), terms.clone());
        self.0.has_had_any.store(true, Ordering::Relaxed);
        Ok(heap)
    }

    fn lend(&self, memory: &Bound<'_, PyAny>) -> Result<(Lent, Py<Loan>)> {
        let buffer = Buffer::get_lendable(memory)?;
        let terms = Arc::new(Terms {
            is_bytearray: memory.is_instance_of::<PyByteArray>(),
            heap: OnceLock::new(),
            is_entrusted: AtomicBool::new(false),
            hold: Mutex::new(None),
        });
        let loan = Py::new(memory.py(), Loan(terms.clone()))?;
        // SAFETY: the buffer is held until the ticket is dropped, which does not call the device.
        // The memory is never a reference and holds no records, so Python can spoil only the bytes.
        let lent = unsafe { Lent::new(buffer.span(), Ticket(terms.clone(), self.clone())) };
        *lock(&terms.hold) = Some(Hold(Some(buffer), loan.clone_ref(memory.py())));
        Ok((lent, loan))
    }

    /// The loan under a heap, if it has one.
    #[inline]
    pub fn under(&self, py: Python<'_>, heap: impl FnOnce() -> Option<HeapId>) -> Option<Py<Loan>> {
        let heap = self.0.has_had_any.load(Ordering::Relaxed).then(heap)??;
        let terms = lock(&self.0.live).get(&Some(heap))?.clone();
        lock(&terms.hold).as_ref().map(|hold| hold.1.clone_ref(py))
    }

    /// Reports the entrusted loans. `is_quiet` says that the device touches no memory as it dies.
    pub fn traverse(&self, visit: &PyVisit<'_>, is_quiet: bool) -> Traversed {
        let live = lock(&self.0.live);
        let mut safe = live.values().filter(|terms| is_quiet || terms.is_bytearray);
        safe.try_for_each(|terms| terms.visit_hold(visit, true))
    }

    /// Lets go of the buffers whose heaps have died.
    #[inline]
    pub fn release_ended(&self, device: &Device) {
        let Ledger { ended, has_ended, .. } = &*self.0;
        if has_ended.load(Ordering::Relaxed) && has_ended.swap(false, Ordering::Acquire) {
            // The lock goes first: releasing a buffer can run Python code, which may call us.
            drop(device.with(|_| Ok(std::mem::take(&mut *lock(ended)))));
        }
    }
}
