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
    pub fn push(&mut self, slots: &mut [impl Listed], index: u32) {
        *slots[index as usize].neighbours() = Neighbours { previous: self.last, next: END };
        match self.last {
            END => self.first = index,
            last => slots[last as usize].neighbours().next = index,
        }
        self.last = index;
        self.len += 1;
    }

    /// Takes out a slot that is in this list.
    pub fn remove(&mut self, slots: &mut [impl Listed], index: u32) {
        let Neighbours { previous, next } = *slots[index as usize].neighbours();
        match previous {
            END => self.first = next,
            _ => slots[previous as usize].neighbours().next = next,
        }
        match next {
            END => self.last = previous,
            _ => slots[next as usize].neighbours().previous = previous,
        }
        self.len -= 1;
    }
}

fn index(link: u32) -> Option<u32> {
    (link != END).then_some(link)
}
