//! A singly linked stack of records, whose links move between lists without touching a table.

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

pub(crate) struct List<'d, T>(Option<Owned<'d, Link<'d, T>>>);

impl<'d, T> List<'d, T> {
    pub const fn new() -> Self {
        Self(None)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn push(&mut self, mut link: Owned<'d, Link<'d, T>>) {
        link.next = self.0.take();
        self.0 = Some(link);
    }

    pub fn pop(&mut self) -> Option<Owned<'d, Link<'d, T>>> {
        let mut link = self.0.take()?;
        self.0 = link.next.take();
        Some(link)
    }

    /// Empties this list into a new one, in the opposite order.
    pub fn take_reversed(&mut self) -> Self {
        let mut reversed = Self::new();
        while let Some(link) = self.pop() {
            reversed.push(link);
        }
        reversed
    }

    /// Visits every item, and drops those for which `keep` says no. The order is reversed.
    pub fn sweep(&mut self, mut keep: impl FnMut(&mut T) -> bool) {
        let mut rest = core::mem::replace(self, Self::new());
        while let Some(mut link) = rest.pop() {
            if keep(&mut link.item) {
                self.push(link);
            }
        }
    }

    #[cfg(feature = "debug")]
    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut T> {
        let mut rest = self.0.as_deref_mut();
        core::iter::from_fn(move || {
            let Link { item, next } = rest.take()?;
            rest = next.as_deref_mut();
            Some(item)
        })
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        core::iter::successors(self.0.as_deref(), |link| link.next.as_deref())
            .map(|link| &link.item)
    }
}

/// Link by link, as the default would recurse to the depth of the list.
impl<T> Drop for List<'_, T> {
    fn drop(&mut self) {
        while self.pop().is_some() {}
    }
}
