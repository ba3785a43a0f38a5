//! Changing a page table, all or nothing.
//!
//! The changes are walked several times. The first pass only adds the nodes that will be needed, and
//! is the only one that can fail. The next tells a listener, if there is one, while the old entries
//! still keep their heaps alive. Then one writes the entries, and the last frees empty nodes.
#![allow(unsafe_code)]

use core::ops::Range;

use super::{Entry, FANOUT, FANOUT_BITS, Node, PageTable, Slots, Tree, end_of_node, slot};
use crate::error::{Error, Result};
use crate::memory::{DeadHeaps, HeapRecord, Pools, Reach, Reservation, Table};

/// New entries for consecutive tiles.
#[derive(Clone, Copy)]
pub(crate) struct Change {
    pub first: u32,
    pub count: u32,
    /// That of the first tile.
    pub entry: Entry,
    /// Whether each further tile gets the next tile of the heap, or the same entry.
    pub advances: bool,
}

impl Change {
    pub fn tiles(&self) -> Range<u32> {
        self.first..self.first + self.count
    }
}

/// Hears of a table's changes just before they are made.
pub(crate) trait Listener {
    fn change(&self, change: Change);
    /// That was the last of this batch.
    fn flush(&self);
}

#[derive(Clone, Copy)]
enum Pass<'a> {
    Grow,
    Tell(&'a dyn Listener),
    Write,
    Prune,
}

/// References to one heap that have yet to be counted. Runs of them cost one atomic operation.
#[derive(Clone, Copy)]
struct Tally {
    entry: Entry,
    count: usize,
}

impl Tally {
    const EMPTY: Self = Self { entry: Entry::UNMAPPED, count: 0 };
}

pub(crate) struct Writer<'a, 'd> {
    table: &'a mut PageTable<'d>,
    nodes: &'a mut Reservation<'d>,
    pass: Pass<'a>,
    error: Option<Error>,
    needs_pruning: bool,
    /// At most this many changes have been written.
    changes: usize,
    references: References<'a, 'd>,
}

struct References<'a, 'd> {
    dead: &'a mut DeadHeaps<'d>,
    pools: &'d Pools<'d>,
    reach: Reach,
    gained: Tally,
    lost: Tally,
}

impl<'d> PageTable<'d> {
    /// Makes the changes that `changes` gives the writer, or none if `nodes` runs out. Heaps that
    /// lose their last reference are added to `dead`.
    ///
    /// # Safety
    /// `changes` is called several times, and names the same tiles each time. Every heap that it
    /// names is of this device, and is kept alive by a handle or by an entry that is yet to be changed.
    pub unsafe fn rewrite(
        &mut self,
        nodes: &mut Reservation<'d>,
        dead: &mut DeadHeaps<'d>,
        listener: Option<&dyn Listener>,
        changes: &dyn Fn(&mut Writer<'_, 'd>),
    ) -> Result {
        let references = References::new(self.pools, self.reach, dead);
        let mut writer = Writer {
            table: self,
            nodes,
            pass: Pass::Grow,
            error: None,
            needs_pruning: false,
            changes: 0,
            references,
        };
        changes(&mut writer);
        if writer.error.is_none() {
            if let Some(listener) = listener {
                writer.pass = Pass::Tell(listener);
                changes(&mut writer);
                listener.flush();
            }
            writer.pass = Pass::Write;
            changes(&mut writer);
            writer.references.settle();
        }
        if writer.needs_pruning || writer.error.is_some() {
            writer.pass = Pass::Prune;
            // Looking at every node is quicker than many walks from the root.
            let nodes = writer.table.pools.taken(Table::PageNodes) as usize;
            if writer.changes > nodes {
                let tiles = 0..end_of_node(0, writer.table.root_shift + FANOUT_BITS);
                prune(&mut writer.table.root, writer.table.root_shift, tiles);
            } else {
                changes(&mut writer);
            }
        }
        let (error, reach) = (writer.error, writer.references.reach);
        self.reach = if self.root.is_some() { reach } else { Reach::NOTHING };
        error.map_or(Ok(()), Err)
    }
}

impl<'d> Writer<'_, 'd> {
    /// The table as it is in the middle of the changes.
    pub fn table(&self) -> &PageTable<'d> {
        self.table
    }

    #[inline]
    pub fn set(&mut self, change: Change) {
        self.changes += usize::from(matches!(self.pass, Pass::Write));
        match self.pass {
            Pass::Grow if change.entry.is_mapped() => self.grow(change.tiles()),
            Pass::Grow => {}
            Pass::Tell(listener) => listener.change(change),
            Pass::Write if change.count == 1 => self.write_one(change.first, change.entry),
            Pass::Write => self.write(change),
            Pass::Prune if change.count > 0 => {
                prune(&mut self.table.root, self.table.root_shift, change.tiles());
            }
            Pass::Prune => {}
        }
    }

    /// Sets single tiles, each to nothing or, if `heap` is mapped, to a tile of its heap. This is
    /// [`set`](Self::set) for each, with the pass chosen and the root found once.
    #[inline]
    pub fn set_each(&mut self, heap: Entry, entries: impl Iterator<Item = (u32, Entry)>) {
        match self.pass {
            Pass::Grow if heap.is_mapped() => {
                self.grow_each(entries.filter(|change| change.1.is_mapped()).map(|change| change.0))
            }
            Pass::Grow => {}
            Pass::Tell(listener) => entries.for_each(|(first, entry)| {
                listener.change(Change { first, count: 1, entry, advances: false })
            }),
            Pass::Write => self.write_each(heap, entries),
            Pass::Prune => entries.for_each(|(tile, _)| {
                prune(&mut self.table.root, self.table.root_shift, tile..tile + 1)
            }),
        }
    }

    #[inline]
    fn grow_each(&mut self, mut tiles: impl Iterator<Item = u32>) {
        while !self.table.is_fully_grown() {
            let (subtrees, bits) = subtrees(self.table);
            let lacks_leaf = |&tile: &u32| match subtrees.get_mut((tile >> bits) as usize) {
                Some(leaf) if bits == FANOUT_BITS => leaf.is_none(),
                Some(subtree) => leaf_in(subtree, bits, tile).is_err(),
                None => true,
            };
            if !tiles.find(lacks_leaf).is_some_and(|tile| self.add_leaf(tile)) {
                return;
            }
        }
    }

    #[inline(never)]
    fn write_each(&mut self, heap: Entry, entries: impl Iterator<Item = (u32, Entry)>) {
        let (mut gained, mut lost) = (0, 0);
        let (subtrees, bits) = subtrees(self.table);
        self.changes += entries.size_hint().1.unwrap_or(0);
        for (tile, entry) in entries {
            let Some(subtree) = subtrees.get_mut((tile >> bits) as usize) else { break };
            let Ok((entries, used)) = leaf_in(subtree, bits, tile) else { continue };
            let old = core::mem::replace(&mut entries[slot(tile, 0)], entry);
            if entry.is_mapped() {
                (*used, gained) = (*used + 1, gained + 1);
            }
            if old.is_mapped() {
                *used -= 1;
                self.needs_pruning |= *used == 0;
                match old.heap_difference(heap) {
                    0 => lost += 1,
                    _ => self.references.lose(old, 1),
                }
            }
        }
        // Not sooner: a tile that is named twice loses a reference which is only counted here.
        self.references.gain(heap, gained);
        self.references.lose(heap, lost);
    }

    #[inline]
    fn grow(&mut self, Range { mut start, end }: Range<u32>) {
        while start < end {
            if self.table.leaf(start).is_err() && !self.add_leaf(start) {
                return;
            }
            start = end_of_node(start, FANOUT_BITS);
        }
    }

    #[cold]
    fn add_leaf(&mut self, tile: u32) -> bool {
        if self.error.is_none() {
            self.error =
                add_path(&mut self.table.root, self.table.root_shift, tile, self.nodes).err();
        }
        self.error.is_none()
    }

    #[inline]
    fn write_one(&mut self, tile: u32, entry: Entry) {
        let Ok((entries, used)) = leaf_mut(self.table, tile) else { return };
        let old = core::mem::replace(&mut entries[slot(tile, 0)], entry);
        if old.heap_difference(entry) != 0 {
            *used = *used + u32::from(entry.is_mapped()) - u32::from(old.is_mapped());
            self.needs_pruning |= *used == 0;
            self.references.gain(entry, 1);
            self.references.lose(old, 1);
        }
    }

    fn write(&mut self, change: Change) {
        let Range { start: mut tile, end } = change.tiles();
        while tile < end {
            let (entries, used) = match leaf_mut(self.table, tile) {
                Ok(leaf) => leaf,
                Err(hole_bits) => {
                    tile = end_of_node(tile, hole_bits);
                    continue;
                }
            };
            let count = end.min(end_of_node(tile, FANOUT_BITS)) - tile;
            let entries = &mut entries[slot(tile, 0)..][..count as usize];
            self.references.gain(change.entry, count as usize);
            if *used > 0 {
                *used -= self.references.lose_all(entries);
            }
            *used += if change.entry.is_mapped() { count } else { 0 };
            self.needs_pruning |= *used == 0;

            let step = u32::from(change.advances);
            let mut next = change.entry.advanced((tile - change.first) * step);
            for entry in entries {
                (*entry, next) = (next, next.advanced(step));
            }
            tile += count;
        }
    }
}

impl<'a, 'd> References<'a, 'd> {
    fn new(pools: &'d Pools<'d>, reach: Reach, dead: &'a mut DeadHeaps<'d>) -> Self {
        Self { dead, pools, reach, gained: Tally::EMPTY, lost: Tally::EMPTY }
    }

    #[inline]
    fn gain(&mut self, entry: Entry, count: usize) {
        if entry.is_mapped() {
            if entry.heap_difference(self.gained.entry) != 0 {
                self.settle_gains();
                self.gained.entry = entry;
            }
            self.gained.count += count;
            // A batch may name the same tiles more often than a narrow count can hold.
            if usize::BITS < 64 && self.gained.count > 1 << 24 {
                self.settle();
            }
        }
    }

    #[inline]
    fn lose(&mut self, entry: Entry, count: usize) {
        if entry.is_mapped() {
            if entry.heap_difference(self.lost.entry) != 0 {
                self.settle();
                self.lost.entry = entry;
            }
            self.lost.count += count;
        }
    }

    /// Loses every entry of a slice that is not empty, and returns how many were mapped.
    fn lose_all(&mut self, entries: &[Entry]) -> u32 {
        let first = entries[0];
        // The usual case, tested without branches so that it vectorises.
        if entries.iter().fold(0, |any, entry| any | entry.heap_difference(first)) == 0 {
            self.lose(first, entries.len());
            return if first.is_mapped() { entries.len() as u32 } else { 0 };
        }
        entries.iter().for_each(|&entry| self.lose(entry, 1));
        entries.iter().filter(|entry| entry.is_mapped()).count() as u32
    }

    #[cold]
    fn settle_gains(&mut self) {
        let Tally { entry, count } = core::mem::replace(&mut self.gained, Tally::EMPTY);
        if count > 0 {
            // SAFETY: the heap was alive when it was gained, by the promise to `rewrite`, and no
            // loss has been settled since.
            let heap = unsafe { self.pools.peek::<HeapRecord>(entry.heap()) };
            heap.retain(count);
            self.reach.include(heap.reach(heap.index(), heap.memory()));
        }
    }

    /// Gains go first, so that a heap which moves from one entry to another stays alive.
    #[cold]
    fn settle(&mut self) {
        self.settle_gains();
        let Tally { entry, count } = core::mem::replace(&mut self.lost, Tally::EMPTY);
        if count > 0 {
            // SAFETY: each of the lost entries counted one reference, and is gone from the table.
            let last = unsafe { self.pools.peek::<HeapRecord>(entry.heap()).release(count) };
            if let Some(heap) = last {
                self.dead.push(heap);
            }
        }
    }
}

/// Gives up the references of a table that is being dropped.
pub(super) fn release_all<'d>(pools: &'d Pools<'d>, tree: &Tree<'d>) {
    match tree.as_ref().map(|node| &node.slots) {
        Some(Slots::Children(children)) => {
            children.iter().for_each(|child| release_all(pools, child))
        }
        Some(Slots::Entries(entries)) => {
            let mut dead = DeadHeaps::NONE;
            let mut references = References::new(pools, Reach::NOTHING, &mut dead);
            references.lose_all(entries);
            references.settle();
        }
        None => {}
    }
}

/// A leaf with its count of mapped entries, or else the bits that the missing subtree spans.
type Leaf<'a> = core::result::Result<(&'a mut [Entry; FANOUT], &'a mut u32), u32>;

#[inline]
fn leaf_mut<'a>(table: &'a mut PageTable, tile: u32) -> Leaf<'a> {
    leaf_in(&mut table.root, table.root_shift + FANOUT_BITS, tile)
}

/// The children of the root, and the bits of a tile number that each spans. A root that is a leaf
/// stands as its own only child.
#[inline]
fn subtrees<'a, 'd>(table: &'a mut PageTable<'d>) -> (&'a mut [Tree<'d>], u32) {
    let bits = table.root_shift;
    match &mut table.root {
        root if bits == 0 => (core::slice::from_mut(root), FANOUT_BITS),
        root => match root.as_mut().map(|root| &mut root.slots) {
            Some(Slots::Children(children)) => (children, bits),
            _ => (&mut [], bits),
        },
    }
}

/// `tree` spans `bits` bits of a tile number.
#[inline]
fn leaf_in<'a>(mut tree: &'a mut Tree, mut bits: u32, tile: u32) -> Leaf<'a> {
    loop {
        let Node { used, slots } = &mut **tree.as_mut().ok_or(bits)?;
        match slots {
            Slots::Entries(entries) => return Ok((entries, used)),
            Slots::Children(children) => {
                bits -= FANOUT_BITS;
                tree = &mut children[slot(tile, bits)];
            }
        }
    }
}

fn add_path<'d>(
    mut tree: &mut Tree<'d>,
    mut shift: u32,
    tile: u32,
    nodes: &mut Reservation<'d>,
) -> Result {
    let mut siblings: Option<&mut u32> = None;
    loop {
        let node = match tree {
            Some(node) => node,
            None => {
                let node = tree.insert(nodes.own_with(|| match shift {
                    0 => Node { used: 0, slots: Slots::Entries([Entry::UNMAPPED; FANOUT]) },
                    _ => Node { used: 0, slots: Slots::Children([const { None }; FANOUT]) },
                })?);
                siblings.into_iter().for_each(|used| *used += 1);
                node
            }
        };
        let Node { used, slots: Slots::Children(children) } = &mut **node else { return Ok(()) };
        (siblings, tree) = (Some(used), &mut children[slot(tile, shift)]);
        shift -= FANOUT_BITS;
    }
}

/// Frees the empty nodes over `tiles`, which is not empty.
fn prune(tree: &mut Tree, shift: u32, tiles: Range<u32>) {
    let Some(node) = tree else { return };
    if let Node { used, slots: Slots::Children(children) } = &mut **node {
        let mut tile = tiles.start;
        while tile < tiles.end {
            let (child, end) = (&mut children[slot(tile, shift)], end_of_node(tile, shift));
            if child.is_some() {
                prune(child, shift - FANOUT_BITS, tile..end.min(tiles.end));
                *used -= u32::from(child.is_none());
            }
            tile = end;
        }
    }
    if node.used == 0 {
        *tree = None;
    }
}
