//! A first-in, first-out list of records. Links move in and out without touching a table.
#![allow(unsafe_code)]

use core::ptr::NonNull;

use super::{Owned, Record, Table};

pub(crate) struct Link<'d, T> {
    pub item: T,
    next: Option<Owned<'d, Self>>,
}

impl<T> Record for Link<'_, T> {
    const TABLE: Table = Table::Commands;
}

impl<T> Link<'_, T> {
    pub fn new(item: T) -> Self {
        Self { item, next: None }
    }
}

pub(crate) struct List<'d, T> {
    first: Option<Owned<'d, Link<'d, T>>>,
    /// Dangles while the list is empty.
    last: NonNull<Link<'d, T>>,
}

// SAFETY: the list owns its links, and `last` is one of them.
unsafe impl<T: Send> Send for List<'_, T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Sync> Sync for List<'_, T> {}

impl<'d, T> List<'d, T> {
    pub const fn new() -> Self {
        Self { first: None, last: NonNull::dangling() }
    }

    pub fn is_empty(&self) -> bool {
        self.first.is_none()
    }

    pub fn push_back(&mut self, link: Owned<'d, Link<'d, T>>) {
        let mut previous = core::mem::replace(&mut self.last, link.as_ptr());
        match self.first {
            // SAFETY: the list is not empty, so that is its last link. A record never moves.
            Some(_) => unsafe { previous.as_mut() }.next = Some(link),
            None => self.first = Some(link),
        }
    }

    pub fn push_front(&mut self, mut link: Owned<'d, Link<'d, T>>) {
        if self.is_empty() {
            self.last = link.as_ptr();
        }
        link.next = self.first.take();
        self.first = Some(link);
    }

    pub fn pop_front(&mut self) -> Option<Owned<'d, Link<'d, T>>> {
        let mut link = self.first.take()?;
        self.first = link.next.take();
        Some(link)
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        core::iter::successors(self.first.as_deref(), |link| link.next.as_deref())
            .map(|link| &link.item)
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut T> {
        let mut rest = self.first.as_deref_mut();
        core::iter::from_fn(move || {
            let Link { item, next } = rest.take()?;
            rest = next.as_deref_mut();
            Some(item)
        })
    }
}

/// Link by link, as the default would recurse to the depth of the list.
impl<T> Drop for List<'_, T> {
    fn drop(&mut self) {
        while self.pop_front().is_some() {}
    }
}
