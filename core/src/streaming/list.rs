//! A doubly linked list that runs through a slice of slots, so that it needs no storage of its own.

const END: u32 = u32::MAX;

/// The most slots that a list can run through.
pub(super) const MAX_SLOTS: u32 = i32::MAX as u32;

/// A slot's neighbours in the one list that it is in.
#[derive(Clone, Copy, Debug)]
pub(super) struct Neighbours {
    previous: u32,
    next: u32,
}

impl Neighbours {
    pub const NONE: Self = Self { previous: END, next: END };

    pub fn next(self) -> Option<u32> {
        index(self.next)
    }
}

pub(super) trait Listed {
    fn neighbours(&mut self) -> &mut Neighbours;
}

pub(super) struct SlotList {
    first: u32,
    last: u32,
    len: u32,
}

impl SlotList {
    pub const EMPTY: Self = Self { first: END, last: END, len: 0 };

    pub const fn len(&self) -> u32 {
        self.len
    }

    pub fn first(&self) -> Option<u32> {
        index(self.first)
    }

    pub fn last(&self) -> Option<u32> {
        index(self.last)
    }

    /// Appends a slot that is in no list.
    #[inline]
    pub fn push(&mut self, slots: &mut [impl Listed], index: u32) {
        self.insert(slots, index, Neighbours { previous: self.last, next: END });
    }

    /// Prepends a slot that is in no list.
    pub fn push_front(&mut self, slots: &mut [impl Listed], index: u32) {
        self.insert(slots, index, Neighbours { previous: END, next: self.first });
    }

    /// Takes out a slot that is in this list.
    #[inline]
    pub fn remove(&mut self, slots: &mut [impl Listed], index: u32) {
        let Neighbours { previous, next } = *slots[index as usize].neighbours();
        self.join(slots, previous, next);
        self.len -= 1;
    }

    #[inline]
    fn insert(&mut self, slots: &mut [impl Listed], index: u32, between: Neighbours) {
        self.join(slots, between.previous, index);
        self.join(slots, index, between.next);
        self.len += 1;
    }

    #[inline]
    fn join(&mut self, slots: &mut [impl Listed], previous: u32, next: u32) {
        // `END` is the index of no slot.
        *slots.get_mut(previous as usize).map_or(&mut self.first, |it| &mut it.neighbours().next) =
            next;
        *slots.get_mut(next as usize).map_or(&mut self.last, |it| &mut it.neighbours().previous) =
            previous;
    }
}

fn index(link: u32) -> Option<u32> {
    (link != END).then_some(link)
}
