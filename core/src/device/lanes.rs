//! A way past the line of claims, so that threads which make small calls on different heaps share
//! no cache line.
//!
//! Each heap belongs to one of a few lanes. A small copy between that heap and the caller's memory
//! takes the lane if it is open and empty, and that is all of its claim. A claim that joins the line
//! first closes each lane that it could meet, and lets the copy in it end. A lane opens again when a
//! small copy leaves the line empty.

use core::num::NonZeroU32;

use super::resource::HeapRange;
use crate::sync::{AtomicU32, Ordering, const_fn};
use crate::tuning::LANES;

/// Others may spin for as long as a copy is in its lane, which at this size is a microsecond.
const MOST_BYTES: u64 = 16 << 10;
/// The other bits of a lane are its [`Traveller`], or 0.
const CLOSED: u32 = 1;

/// A small copy, by the number of its heap.
#[derive(Clone, Copy)]
pub(crate) struct Traveller(NonZeroU32);

impl Traveller {
    /// `None` also for the caller's memory, which may be under several heaps.
    #[inline]
    pub fn new(range: &HeapRange, bytes: u64) -> Option<Self> {
        let is_fit = LANES != 0 && bytes <= MOST_BYTES && !range.heap.0.is_over_callers_memory();
        NonZeroU32::new(range.heap.id().0.wrapping_add(1) << 1).filter(|_| is_fit).map(Self)
    }

    #[inline]
    fn lane(self) -> usize {
        ((self.0.get() >> 1) as usize).checked_rem(LANES).unwrap_or(0)
    }
}

struct Lane {
    word: AtomicU32,
    /// Keeps neighbours off each other's pair of cache lines.
    _gap: [u32; 31],
}

pub(super) struct Lanes([Lane; LANES]);

/// The lanes that are open, or may still have a copy in them. It is kept under the line's lock.
pub(super) struct Unsettled(u16);

impl Unsettled {
    pub const NONE: Self = Self(0);
}

impl Lanes {
    const_fn! {
        pub fn closed() -> Self {
            #[cfg(not(loom))]
            return Self([const { Lane { word: AtomicU32::new(CLOSED), _gap: [0; _] } }; _]);
            #[cfg(loom)]
            Self(core::array::from_fn(|_| Lane { word: AtomicU32::new(CLOSED), _gap: [0; _] }))
        }
    }

    #[inline]
    fn of(&self, traveller: Traveller) -> Option<&AtomicU32> {
        self.0.get(traveller.lane()).map(|lane| &lane.word)
    }

    #[inline]
    pub fn try_enter(&self, traveller: Traveller) -> bool {
        self.of(traveller).is_some_and(|lane| {
            lane.compare_exchange(0, traveller.0.get(), Ordering::Acquire, Ordering::Relaxed)
                .is_ok()
        })
    }

    #[inline]
    pub fn leave(&self, traveller: Traveller) {
        self.of(traveller).map(|lane| lane.fetch_and(CLOSED, Ordering::Release));
    }

    /// Closes the lane of `traveller`, or else all. Returns whether no copy is left that it could meet.
    #[inline]
    pub fn close(&self, traveller: Option<Traveller>, unsettled: &mut Unsettled) -> bool {
        let mut left = unsettled.0 & traveller.map_or(u16::MAX, |it| 1 << it.lane());
        let mut is_clear = true;
        while let Some(lane) = self.0.get(left.trailing_zeros() as usize) {
            let bit = left & left.wrapping_neg();
            match lane.word.fetch_or(CLOSED, Ordering::Acquire) & !CLOSED {
                0 => unsettled.0 &= !bit,
                theirs => is_clear &= traveller.is_some_and(|ours| ours.0.get() != theirs),
            }
            left &= !bit;
        }
        is_clear
    }

    /// The line must be empty.
    #[inline]
    pub fn open(&self, traveller: Traveller, unsettled: &mut Unsettled) {
        self.of(traveller).map(|lane| lane.fetch_and(!CLOSED, Ordering::Release));
        unsettled.0 |= 1 << traveller.lane();
    }
}
