//! An ordered map of records, whose logarithmic work comes in steps of constant length.
//!
//! It is a treap: a search tree by key, and at once a heap by a random priority, which keeps it
//! shallow. It is held open at one place, the finger. The entries on the way from there to the root
//! lie on two stacks, those below the finger and those above, and the rest hangs in the middle.
//!
//! Every change is made at the finger, and each step that moves the finger leaves a whole map. So
//! interrupts can come in between two steps, and their handlers may use the map too.

use super::{Owned, Record, Table};

/// A type of value, which says what table its entries are kept in.
pub(crate) trait Value {
    const TABLE: Table = Table::Commands;

    /// For values that keep a summary of those under them. It is called whenever these change.
    #[inline(always)]
    fn summarise(&mut self, _children: [Option<&Self>; 2]) {}
}

type Link<'d, K, V> = Option<Owned<'d, Entry<'d, K, V>>>;

const BELOW: usize = 0;
const ABOVE: usize = 1;

pub(crate) struct Entry<'d, K, V: Value> {
    pub key: K,
    pub value: V,
    /// On a stack, the child towards the finger is replaced by the next entry of the stack.
    children: [Link<'d, K, V>; 2],
}

impl<K, V: Value> Record for Entry<'_, K, V> {
    const TABLE: Table = V::TABLE;
}

impl<K, V: Value> Entry<'_, K, V> {
    pub fn new(key: K, value: V) -> Self {
        Self { key, value, children: [None, None] }
    }

    /// The root of the lower keys under an entry of the middle.
    #[inline(always)]
    pub fn lower(&self) -> Option<&Self> {
        self.children[BELOW].as_deref()
    }

    #[inline]
    pub fn summarise(&mut self) {
        let [lower, higher] = &self.children;
        let (lower, higher) = (lower.as_deref(), higher.as_deref());
        self.value.summarise([lower.map(|child| &child.value), higher.map(|child| &child.value)]);
    }
}

pub(crate) struct Tree<'d, K, V: Value> {
    stacks: [Link<'d, K, V>; 2],
    middle: Link<'d, K, V>,
}

impl<K, V: Value> Tree<'_, K, V> {
    pub const fn new() -> Self {
        Self { stacks: [None, None], middle: None }
    }
}

/// Each of these takes constant time if [`step_to`](Tree::step_to) has arrived at its key.
impl<'d, K: Ord + Copy + Default, V: Value> Tree<'d, K, V> {
    /// Its key must not be in the tree yet.
    pub fn insert(&mut self, entry: Owned<'d, Entry<'d, K, V>>) {
        self.seek(entry.key);
        self.push_next(entry);
    }

    pub fn remove(&mut self, key: K) -> Link<'d, K, V> {
        self.get(key)?;
        self.pop_next()
    }

    pub fn get(&mut self, key: K) -> Option<&mut V> {
        self.first_from(key).filter(|found| found.0 == key).map(|found| found.1)
    }

    /// The entry with the lowest key that is `key` or higher.
    pub fn first_from(&mut self, key: K) -> Option<(K, &mut V)> {
        self.seek(key);
        self.next_mut().map(|entry| (entry.key, &mut entry.value))
    }

    /// No key may be lower than the default one.
    pub fn pop_first(&mut self) -> Link<'d, K, V> {
        self.seek(K::default());
        self.pop_next()
    }

    /// Takes out the entries whose keys are lower than `key`.
    pub fn take_below(&mut self, key: K) -> Self {
        self.seek(key);
        Self { stacks: [self.stacks[BELOW].take(), None], middle: None }
    }

    fn seek(&mut self, key: K) {
        while !self.step_to(key) {}
    }
}

/// The finger.
impl<'d, K: Ord + Copy, V: Value> Tree<'d, K, V> {
    /// Makes one step, unless the finger has arrived: the middle is empty, and the
    /// [next](Self::next) entry is the first whose key is `key` or higher.
    pub fn step_to(&mut self, key: K) -> bool {
        match &self.middle {
            // Entries are added above, and this keeps a run of them from piling up there.
            _ if self.needs_repair(ABOVE) => self.repair(ABOVE),
            _ if !self.is_around(key) => self.ascend(),
            Some(root) => self.descend(usize::from(root.key >= key)),
            None => return true,
        }
        false
    }

    /// Whether the way to `key` leads through the middle.
    #[inline(always)]
    pub fn is_around(&self, key: K) -> bool {
        self.previous().is_none_or(|entry| entry.key < key)
            && self.next().is_none_or(|entry| entry.key >= key)
    }

    /// The last entry before the middle.
    #[inline(always)]
    pub fn previous(&self) -> Option<&Entry<'d, K, V>> {
        self.stacks[BELOW].as_deref()
    }

    /// The root of the middle.
    #[inline(always)]
    pub fn middle(&self) -> Option<&Entry<'d, K, V>> {
        self.middle.as_deref()
    }

    /// The first entry after the middle.
    #[inline(always)]
    pub fn next(&self) -> Option<&Entry<'d, K, V>> {
        self.stacks[ABOVE].as_deref()
    }

    #[inline(always)]
    pub fn next_mut(&mut self) -> Option<&mut Entry<'d, K, V>> {
        self.stacks[ABOVE].as_deref_mut()
    }

    /// It must have no children, and a key between the middle and the next entry.
    pub fn push_next(&mut self, entry: Owned<'d, Entry<'d, K, V>>) {
        core::mem::forget(self.push(ABOVE, entry));
    }

    /// The middle must be empty.
    pub fn pop_previous(&mut self) -> Link<'d, K, V> {
        self.pop_alone(BELOW)
    }

    /// The middle must be empty.
    pub fn pop_next(&mut self) -> Link<'d, K, V> {
        self.pop_alone(ABOVE)
    }

    fn pop_alone(&mut self, side: usize) -> Link<'d, K, V> {
        let mut entry = self.pop(side, None)?;
        put(&mut self.middle, entry.children[side & 1].take());
        Some(entry)
    }

    /// Puts an entry on a stack, and returns its child towards the finger.
    fn push(&mut self, side: usize, mut entry: Owned<'d, Entry<'d, K, V>>) -> Link<'d, K, V> {
        let stack = &mut self.stacks[side & 1];
        let inner = core::mem::replace(&mut entry.children[!side & 1], stack.take());
        entry.summarise();
        put(stack, Some(entry));
        inner
    }

    /// Takes an entry off a stack, and gives it a child towards the finger.
    fn pop(&mut self, side: usize, inner: Link<'d, K, V>) -> Link<'d, K, V> {
        let stack = &mut self.stacks[side & 1];
        let mut entry = stack.take()?;
        put(stack, core::mem::replace(&mut entry.children[!side & 1], inner));
        entry.summarise();
        Some(entry)
    }

    /// Moves the root of the middle to a stack.
    #[inline(always)]
    fn descend(&mut self, side: usize) {
        if let Some(root) = self.middle.take() {
            let inner = self.push(side, root);
            put(&mut self.middle, inner);
        }
    }

    /// Makes the top of a stack the root of the middle: the top that belongs further down.
    fn ascend(&mut self) {
        if self.needs_repair(BELOW) {
            return self.repair(BELOW);
        }
        let [below, above] = [priority(&self.stacks[BELOW]), priority(&self.stacks[ABOVE])];
        let side = usize::from(above < below);
        if self.middle.is_some() && priority(&self.middle) > below.min(above) {
            // A removal has left the middle where it is too high to hang.
            return self.descend(1 - side);
        }
        let inner = self.middle.take();
        let root = self.pop(side, inner);
        put(&mut self.middle, root);
    }

    /// Whether the top of a stack belongs further up than the entry after it.
    #[inline(always)]
    fn needs_repair(&self, side: usize) -> bool {
        let stack = &self.stacks[side];
        stack.as_ref().is_some_and(|top| priority(&top.children[1 - side]) < priority(stack))
    }

    /// Hangs the second entry of a stack under its top.
    fn repair(&mut self, side: usize) {
        let (outer, link) = (side & 1, !side & 1);
        if let Some(top) = self.stacks[outer].as_deref_mut()
            && let Some(mut second) = top.children[link].take()
        {
            let rest = core::mem::replace(&mut second.children[link], top.children[outer].take());
            second.summarise();
            put(&mut top.children[outer], Some(second));
            put(&mut top.children[link], rest);
            top.summarise();
        }
    }
}

/// Fills a link that is empty. An assignment would bring the code for dropping a tree along.
#[inline(always)]
fn put<T>(link: &mut Option<T>, value: Option<T>) {
    debug_assert!(link.is_none());
    core::mem::forget(core::mem::replace(link, value));
}

/// A hash of the entry's slot number. The end of a stack is above all.
#[inline(always)]
fn priority<K, V: Value>(link: &Link<K, V>) -> u32 {
    link.as_ref().map_or(u32::MAX, |entry| {
        let mixed = entry.index().wrapping_mul(0x9E37_79B1);
        (mixed ^ mixed >> 15).wrapping_mul(0x85EB_CA6B) >> 1
    })
}

#[cfg(test)]
mod tests {
    extern crate std;
    use std::collections::BTreeSet;

    use super::*;
    use crate::Tables;
    use crate::memory::Pools;
    use crate::platform::Coherent;

    /// How deep the entries under it go.
    struct Height(u32);

    impl Value for Height {
        const TABLE: Table = Table::Extents;

        fn summarise(&mut self, children: [Option<&Self>; 2]) {
            self.0 = 1 + children.into_iter().flatten().map(|child| child.0).max().unwrap_or(0);
        }
    }

    #[test]
    fn it_is_a_set_that_stays_shallow_wherever_the_finger_is_left() {
        static TABLES: Tables<2048, 0> = Tables::new();
        let pools = Pools::new(&Coherent, &TABLES);
        let orders: [fn(u32) -> u32; 3] =
            [|n| n % 2000, |n| 2000 - n % 2000, |n| (n.wrapping_mul(0x9E37_79B1) >> 9) % 2000];
        for order in orders {
            let (mut tree, mut model) = (Tree::new(), BTreeSet::new());
            for round in 0..30_000 {
                let key = order(round);
                if model.insert(key) {
                    tree.insert(pools.own(Entry::new(key, Height(0))).unwrap());
                } else {
                    assert_eq!(tree.remove(key).map(|entry| entry.key), model.take(&key));
                }
                if round % 500 == 0 {
                    // An operation that was interrupted, and then one that ends.
                    (0..round % 7).for_each(|_| _ = tree.step_to(round % 1999));
                    let found = tree.first_from(round % 1777).map(|found| found.0);
                    assert_eq!(found, model.range(round % 1777..).next().copied());
                }
                for root in [tree.previous(), tree.middle(), tree.next()].into_iter().flatten() {
                    assert!(root.value.0 < 60, "{} deep in round {round}", root.value.0);
                }
            }
            let rest = core::iter::from_fn(|| tree.pop_first().map(|entry| entry.key));
            assert!(rest.eq(model));
        }
    }
}
