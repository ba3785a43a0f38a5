//! First fit over a region's free extents. It never touches the memory that it manages.
//!
//! The free extents are a [`Tree`] in address order, in which each entry knows the longest extent
//! under it. So allocating and freeing take logarithmic time, and a request fails only if no
//! extent is long enough. An allocation is itself an entry, so freeing needs no new record.

use super::{Entry, Owned, Table, Tree, Value};

/// A range of a region. Its key is the offset at which it ends.
pub(crate) type Extent<'d> = Entry<'d, usize, Length>;

pub(crate) struct Length {
    own: usize,
    longest: usize,
}

impl Value for Length {
    const TABLE: Table = Table::Extents;

    #[inline(always)]
    fn summarise(&mut self, [lower, higher]: [Option<&Self>; 2]) {
        let longest = |child: Option<&Self>| child.map_or(0, |child| child.longest);
        self.longest = self.own.max(longest(lower)).max(longest(higher));
    }
}

impl Extent<'_> {
    pub fn at(start: usize, len: usize) -> Self {
        Self::new(start + len, Length { own: len, longest: len })
    }

    pub fn move_to(&mut self, start: usize, len: usize) {
        (self.key, self.value.own) = (start + len, len);
    }

    #[inline(always)]
    fn start(&self) -> usize {
        self.key - self.value.own
    }
}

/// A search for `len` bytes at an offset that, added to `base`, is a multiple of `alignment`.
pub(super) struct Search {
    pub len: usize,
    pub base: usize,
    pub alignment: usize,
    /// The extents that end before this offset have been ruled out.
    pub from: usize,
    /// How often the allocator had gained an extent when `from` was 0. The search gives up only if
    /// that is still so.
    pub changes: u32,
}

impl Search {
    /// The bytes that must be skipped at the start of an extent, if the rest is long enough.
    #[inline(always)]
    fn padding(&self, extent: &Extent) -> Option<usize> {
        let padding = extent.start().wrapping_add(self.base).wrapping_neg() & (self.alignment - 1);
        (extent.value.own.checked_sub(padding)? >= self.len).then_some(padding)
    }
}

/// Entries that are no longer needed, for the caller to drop once it holds no lock.
pub(super) type Spare<'d> = Option<Owned<'d, Extent<'d>>>;

/// Each change is led up to by steps, and must follow the last one with nothing in between.
pub(super) struct Allocator<'d> {
    free: Tree<'d, usize, Length>,
    free_bytes: usize,
    changes: u32,
}

impl<'d> Allocator<'d> {
    pub fn new(all: Owned<'d, Extent<'d>>) -> Self {
        let mut allocator = Self { free_bytes: all.value.own, free: Tree::new(), changes: 0 };
        allocator.free.push_next(all);
        allocator
    }

    pub fn free_bytes(&self) -> usize {
        self.free_bytes
    }

    pub fn largest_free(&self) -> usize {
        let free = &self.free;
        longest(free.previous()).max(longest(free.middle())).max(longest(free.next()))
    }

    /// A step towards the lowest extent that suits. True on arriving there, or past the last one.
    pub fn step_to_room(&mut self, search: &mut Search) -> bool {
        let free = &mut self.free;
        if free.is_around(search.from) {
            let candidate = match free.middle() {
                Some(root) if longest(root.lower()) >= search.len => None,
                Some(root) if root.value.longest >= search.len => Some(root),
                _ if longest(free.next()) < search.len => {
                    search.from = 0;
                    return core::mem::replace(&mut search.changes, self.changes) == self.changes;
                }
                _ => free.next(),
            };
            if let Some(extent) = candidate {
                let suits = search.padding(extent).is_some();
                let has_arrived = suits && free.middle().is_none();
                let from = extent.key + usize::from(!suits);
                if has_arrived || from > search.from {
                    search.from = from;
                    return has_arrived;
                }
            }
        }
        free.step_to(search.from);
        false
    }

    /// Takes the bytes that [`step_to_room`](Self::step_to_room) found, and returns their start.
    ///
    /// `gap` is an entry for the bytes that are skipped before them, which must be there if the
    /// alignment can ask for that.
    pub fn allocate(&mut self, search: &Search, gap: &mut Spare<'d>) -> Option<(usize, Spare<'d>)> {
        let extent = self.free.next_mut()?;
        let padding = search.padding(extent)?;
        let (start, rest) = (extent.start() + padding, extent.value.own - padding - search.len);
        self.free_bytes -= search.len;
        self.changes = self.changes.wrapping_add(u32::from(padding > 0));
        if rest > 0 {
            extent.value.own = rest;
        } else if padding > 0 {
            extent.move_to(start - padding, padding);
        } else {
            return Some((start, self.free.pop_next()));
        }
        extent.summarise();
        if let Some(mut skipped) = gap.take_if(|_| rest > 0 && padding > 0) {
            skipped.move_to(start - padding, padding);
            self.free.push_next(skipped);
        }
        Some((start, None))
    }

    /// A step towards where `extent` belongs. True on arriving there.
    pub fn step_to_place(&mut self, extent: &Extent) -> bool {
        self.free.step_to(extent.key)
    }

    /// Frees it where [`step_to_place`](Self::step_to_place) has arrived.
    pub fn free(&mut self, mut extent: Owned<'d, Extent<'d>>) -> [Spare<'d>; 2] {
        (self.free_bytes, self.changes) =
            (self.free_bytes + extent.value.own, self.changes.wrapping_add(1));
        let touches = self.free.previous().is_some_and(|before| before.key == extent.start());
        let before = if touches { self.free.pop_previous() } else { None };
        extent.value.own += before.as_ref().map_or(0, |before| before.value.own);
        match self.free.next_mut() {
            Some(after) if after.start() == extent.key => {
                after.value.own += extent.value.own;
                after.summarise();
                [before, Some(extent)]
            }
            _ => {
                self.free.push_next(extent);
                [before, None]
            }
        }
    }
}

#[inline(always)]
fn longest(root: Option<&Extent>) -> usize {
    root.map_or(0, |root| root.value.longest)
}
