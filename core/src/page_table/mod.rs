//! Sparse page tables: from a reserved resource's tile numbers to tiles of heaps.
//!
//! A table is a radix tree, just deep enough for its resource. Every node has [`FANOUT`] slots of
//! one machine word: entries in a leaf, and children above. A node exists only while something
//! below it is mapped. Each mapped tile counts as a reference to its heap.
#![allow(unsafe_code)]

mod entry;
mod writer;

use core::ops::Range;

pub(crate) use entry::Entry;
pub use entry::HeapTile;
pub(crate) use writer::{Change, Listener, Writer};

use crate::bytes::Span;
use crate::layout::TILE_SIZE;
use crate::memory::{Heap, HeapRecord, Owned, Pools, Reach, Record, Shared, Table};
use crate::swizzle::Pages;

/// Small nodes waste less of a microcontroller's RAM, and large ones make for shallow trees.
const FANOUT_BITS: u32 = if usize::BITS < 64 { 5 } else { 8 };
const FANOUT: usize = 1 << FANOUT_BITS;

type Tree<'d> = Option<Owned<'d, Node<'d>>>;

pub(crate) struct Node<'d> {
    /// Mapped entries, or children.
    used: u32,
    slots: Slots<'d>,
}

enum Slots<'d> {
    Entries([Entry; FANOUT]),
    Children([Tree<'d>; FANOUT]),
}

impl Record for Node<'_> {
    const TABLE: Table = Table::PageNodes;
}

pub(crate) struct PageTable<'d> {
    pools: &'d Pools<'d>,
    root: Tree<'d>,
    /// How far a tile number is shifted to index the root.
    root_shift: u32,
    /// How many it has when every tile is mapped.
    leaves: u32,
    /// Covers every heap that has been mapped since the table was last empty.
    reach: Reach,
}

impl<'d> PageTable<'d> {
    pub fn new(pools: &'d Pools<'d>, tiles: u32) -> Self {
        let (root_shift, leaves) = (root_shift(tiles), tiles.div_ceil(FANOUT as u32));
        Self { pools, root: None, root_shift, leaves, reach: Reach::NOTHING }
    }

    /// Unmaps every tile, as must be done before the table goes, or its heaps would leak.
    pub fn clear(&mut self, tiles: u32, listener: Option<&dyn Listener>) {
        if let Some(listener) = listener.filter(|_| self.root.is_some()) {
            let mapped = self.stretches(0..tiles).filter(|stretch| stretch.entry.is_mapped());
            mapped.for_each(|it| {
                listener.change(Change { entry: Entry::UNMAPPED, advances: false, ..it })
            });
            listener.flush();
        }
        writer::release_all(self.pools, &self.root.take());
    }

    #[inline]
    pub fn reach(&self) -> Reach {
        self.reach
    }

    /// `tile` is one of the resource's.
    #[inline]
    pub fn entry(&self, tile: u32) -> Entry {
        self.leaf(tile).map_or(Entry::UNMAPPED, |entries| entries[slot(tile, 0)])
    }

    /// Some tiles that are mapped alike, from one end of `tiles`, which is not empty.
    pub fn stretch(&self, tiles: Range<u32>, from_end: bool) -> Change {
        let tile = if from_end { tiles.end - 1 } else { tiles.start };
        let leaf = self.leaf(tile);
        let bits = leaf.err().unwrap_or(FANOUT_BITS);
        let mut start = tiles.start.max(tile & u32::MAX.unbounded_shl(bits));
        let mut end = tiles.end.min(end_of_node(tile, bits));
        let mut entry = Entry::UNMAPPED;
        if let Ok(entries) = leaf {
            let step = u32::from(entries[slot(tile, 0)].is_mapped());
            let breaks =
                |&at: &u32| entries[slot(at - 1, 0)].advanced(step) != entries[slot(at, 0)];
            match from_end {
                true => start = (start + 1..end).rfind(breaks).unwrap_or(start),
                false => end = (start + 1..end).find(breaks).unwrap_or(end),
            }
            entry = entries[slot(start, 0)];
        }
        Change { first: start, count: end - start, entry, advances: entry.is_mapped() }
    }

    /// All of `tiles`, as stretches that are mapped alike.
    pub fn stretches(&self, mut tiles: Range<u32>) -> impl Iterator<Item = Change> {
        core::iter::from_fn(move || {
            let stretch = (!tiles.is_empty()).then(|| self.stretch(tiles.clone(), false))?;
            tiles.start += stretch.count;
            Some(stretch)
        })
    }

    /// Whether it is plain from the root that no leaf is missing.
    #[inline]
    fn is_fully_grown(&self) -> bool {
        self.root.as_ref().is_some_and(|root| match self.root_shift {
            0 => true,
            shift => shift == FANOUT_BITS && root.used == self.leaves,
        })
    }

    /// The leaf of `tile`, or else the bits of a tile number that the missing subtree spans.
    #[inline]
    fn leaf(&self, tile: u32) -> Result<&[Entry; FANOUT], u32> {
        let (mut tree, mut bits) = (&self.root, self.root_shift + FANOUT_BITS);
        loop {
            match &tree.as_ref().ok_or(bits)?.slots {
                Slots::Entries(entries) => return Ok(entries),
                Slots::Children(children) => {
                    bits -= FANOUT_BITS;
                    tree = &children[slot(tile, bits)];
                }
            }
        }
    }

    /// The heap and offset behind a byte of the resource.
    #[inline]
    pub fn target(&self, offset: u64) -> Option<(Heap<'d>, u64)> {
        let HeapTile { heap, tile } = self.entry((offset / TILE_SIZE) as u32).target()?;
        // SAFETY: the entry keeps its heap alive while the handle is cloned.
        let heap = Heap(Shared::clone(&*unsafe { self.pools.peek(heap.0) }));
        Some((heap, u64::from(tile) * TILE_SIZE + offset % TILE_SIZE))
    }
}

impl Pages for PageTable<'_> {
    #[inline]
    fn page(&self, index: u32) -> Option<Span<'_>> {
        let HeapTile { heap, tile } = self.entry(index).target()?;
        // SAFETY: the entry keeps its heap alive for as long as the table is borrowed.
        let heap = unsafe { self.pools.peek::<HeapRecord>(heap.0) };
        Some(heap.memory().part(u64::from(tile) * TILE_SIZE, TILE_SIZE))
    }
}

/// The most nodes that mapping `tiles` of a resource with `total` tiles can need.
pub(crate) fn nodes_spanned(tiles: Range<u32>, total: u32) -> u32 {
    if tiles.is_empty() {
        return 0;
    }
    let levels = (1..=root_shift(total) / FANOUT_BITS).map(|level| level * FANOUT_BITS);
    1 + levels.map(|bits| ((tiles.end - 1) >> bits) - (tiles.start >> bits) + 1).sum::<u32>()
}

fn root_shift(tiles: u32) -> u32 {
    (tiles - 1).checked_ilog2().unwrap_or(0) / FANOUT_BITS * FANOUT_BITS
}

#[inline]
fn slot(tile: u32, shift: u32) -> usize {
    (tile >> shift) as usize % FANOUT
}

/// One past the last tile of the node that holds `tile` and spans `bits` bits.
#[inline]
fn end_of_node(tile: u32, bits: u32) -> u32 {
    (tile | !u32::MAX.unbounded_shl(bits)).saturating_add(1)
}
