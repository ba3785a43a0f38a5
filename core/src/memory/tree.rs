//! An ordered map of records, in which each operation takes logarithmic time.
//!
//! It is a treap: a search tree by key, and at once a heap by a random priority, which keeps it
//! shallow. The priority is a hash of the entry's slot number. Everything is built from two
//! operations, cutting a tree in two at a key and joining two trees again.

use super::{Owned, Record, Table};

/// A type of value, which says what table its entries are kept in.
pub(crate) trait Value {
    const TABLE: Table = Table::Commands;
}

pub(crate) struct Entry<'d, K, V: Value> {
    pub key: K,
    pub value: V,
    lower: Tree<'d, K, V>,
    higher: Tree<'d, K, V>,
}

impl<K, V: Value> Record for Entry<'_, K, V> {
    const TABLE: Table = V::TABLE;
}

impl<K, V: Value> Entry<'_, K, V> {
    pub fn new(key: K, value: V) -> Self {
        Self { key, value, lower: Tree::new(), higher: Tree::new() }
    }
}

pub(crate) struct Tree<'d, K, V: Value>(Option<Owned<'d, Entry<'d, K, V>>>);

impl<K, V: Value> Tree<'_, K, V> {
    pub const fn new() -> Self {
        Self(None)
    }
}

impl<'d, K: Ord + Copy, V: Value> Tree<'d, K, V> {
    /// Its key must not be in the tree yet.
    pub fn insert(&mut self, entry: Owned<'d, Entry<'d, K, V>>) {
        let higher = self.split_off(entry.key);
        self.append(Self(Some(entry)));
        self.append(higher);
    }

    pub fn remove(&mut self, key: K) -> Option<Owned<'d, Entry<'d, K, V>>> {
        self.get(key)?;
        let mut higher = self.split_off(key);
        let entry = higher.pop_first();
        self.append(higher);
        entry
    }

    pub fn get(&mut self, key: K) -> Option<&mut V> {
        self.first_from(key).filter(|found| found.0 == key).map(|found| found.1)
    }

    /// The entry with the lowest key that is `key` or higher.
    pub fn first_from(&mut self, key: K) -> Option<(K, &mut V)> {
        let (mut tree, mut found) = (self, None);
        while let Some(entry) = tree.0.as_deref_mut() {
            if entry.key < key {
                tree = &mut entry.higher;
            } else {
                (found, tree) = (Some((entry.key, &mut entry.value)), &mut entry.lower);
            }
        }
        found
    }

    pub fn pop_first(&mut self) -> Option<Owned<'d, Entry<'d, K, V>>> {
        let mut tree = self;
        while tree.0.as_ref()?.lower.0.is_some() {
            tree = &mut tree.0.as_mut()?.lower;
        }
        let mut first = tree.0.take()?;
        tree.0 = first.higher.0.take();
        Some(first)
    }

    /// Takes out the entries whose keys are `key` or higher.
    pub fn split_off(&mut self, key: K) -> Self {
        let (mut rest, mut taken) = (self.0.take(), Self::new());
        // Where the next entry of each side is to hang.
        let (mut low_end, mut high_end) = (self, &mut taken);
        while let Some(entry) = rest {
            if entry.key < key {
                low_end = &mut low_end.0.insert(entry).higher;
                rest = low_end.0.take();
            } else {
                high_end = &mut high_end.0.insert(entry).lower;
                rest = high_end.0.take();
            }
        }
        taken
    }

    /// Adds a tree whose keys are all higher than these.
    fn append(&mut self, higher: Self) {
        let (mut low, mut high, mut end) = (self.0.take(), higher.0, self);
        loop {
            match (low, high) {
                (Some(a), Some(b)) if scramble(a.index()) > scramble(b.index()) => {
                    end = &mut end.0.insert(a).higher;
                    (low, high) = (end.0.take(), Some(b));
                }
                (Some(a), Some(b)) => {
                    end = &mut end.0.insert(b).lower;
                    (low, high) = (Some(a), end.0.take());
                }
                (only, None) | (None, only) => return end.0 = only,
            }
        }
    }
}

/// A number that looks random, for a treap's priority.
pub(super) fn scramble(number: u32) -> u32 {
    let mixed = (number ^ number >> 15).wrapping_mul(0x9E37_79B1);
    (mixed ^ mixed >> 13).wrapping_mul(0x85EB_CA6B)
}
