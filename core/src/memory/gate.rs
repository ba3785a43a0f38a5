//! A reader-writer lock that never blocks, for a page table. Whoever is turned away waits by other
//! means, and whoever leaves learns whether anyone was.
#![allow(unsafe_code)]

use core::cell::UnsafeCell;

use crate::sync::{AtomicUsize, Ordering};

const WRITING: usize = 1;
/// A writer waits for copies to end. New readers stay out, so that it cannot starve.
const WRITER_WAITS: usize = 2;
const WANTED: usize = 4;
/// The other bits are two counts of readers, as wide as each other.
const COUNT_BITS: u32 = (usize::BITS - 3) / 2;
const COUNT_MASK: usize = (1 << COUNT_BITS) - 1;

/// A kind of reader. Its value is the shift of its count.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reader {
    /// A copy, which will end by itself.
    Copy = 3,
    /// A guard that the program holds for as long as it likes. The program may go on to other
    /// reads meanwhile, so a writer that waits for a guard does not keep readers out.
    Guard = 3 + COUNT_BITS as isize,
}

impl Reader {
    fn count(self, state: usize) -> usize {
        state >> self as u32 & COUNT_MASK
    }

    fn one(self) -> usize {
        1 << self as u32
    }
}

pub(crate) struct Gate<T> {
    state: AtomicUsize,
    value: UnsafeCell<T>,
}

// SAFETY: it gives either one `&mut T` or any number of `&T`, as any reader-writer lock does.
unsafe impl<T: Send + Sync> Sync for Gate<T> {}

impl<T> Gate<T> {
    pub fn new(value: T) -> Self {
        Self { state: AtomicUsize::new(0), value: UnsafeCell::new(value) }
    }

    /// Enters as a reader, if it can. One that `jumps_the_line` passes a writer that only waits.
    #[inline]
    pub fn try_read(&self, reader: Reader, jumps_the_line: bool) -> bool {
        let barring = if jumps_the_line { WRITING } else { WRITING | WRITER_WAITS };
        let is_open = |state| state & barring == 0 && reader.count(state) < COUNT_MASK;
        is_open(
            self.update(|state| if is_open(state) { state + reader.one() } else { state | WANTED }),
        )
    }

    /// Enters as the writer, if it can. If not, the caller must come back until it can.
    pub fn try_write(&self) -> bool {
        let is_open = |state| state & !(WRITER_WAITS | WANTED) == 0;
        is_open(self.update(|state| match Reader::Guard.count(state) {
            _ if is_open(state) => state & WANTED | WRITING,
            0 => state | WRITER_WAITS | WANTED,
            _ => state | WANTED,
        }))
    }

    /// Tells readers that a writer which was turned away will not come back after all.
    /// Returns whether someone was turned away, who should now try again.
    pub fn give_up_writing(&self) -> bool {
        self.update(|state| state & !(WRITER_WAITS | WANTED)) & WANTED != 0
    }

    /// Leaves as `reader`, or as the writer, and returns whether someone should now try again.
    ///
    /// # Safety
    /// The caller has entered as such, and does not use the value again.
    #[inline]
    pub unsafe fn leave(&self, reader: Option<Reader>) -> bool {
        let share = reader.map_or(WRITING, Reader::one);
        // Nobody is woken who would only be turned away again.
        let opens = |state| match reader.map(|reader| (reader, reader.count(state))) {
            Some((Reader::Copy, 1)) => Reader::Guard.count(state) == 0,
            None | Some((_, 1 | COUNT_MASK)) => true,
            Some(_) => false,
        };
        let before = self
            .update(|state| if opens(state) { (state - share) & !WANTED } else { state - share });
        opens(before) && before & WANTED != 0
    }

    /// The value, which readers may read and the writer may change.
    #[inline]
    pub fn get(&self) -> *mut T {
        self.value.get()
    }

    pub fn get_mut(&mut self) -> &mut T {
        self.value.get_mut()
    }

    /// Returns the state before the change.
    #[inline]
    fn update(&self, change: impl Fn(usize) -> usize) -> usize {
        let (Ok(before) | Err(before)) =
            self.state
                .fetch_update(Ordering::AcqRel, Ordering::Acquire, |state| Some(change(state)));
        before
    }
}
