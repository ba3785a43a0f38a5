//! First fit over a region's free extents. It never touches the memory that it manages.
//!
//! The free extents are a treap in address order, in which each node knows the longest extent
//! below it. So allocating and freeing take logarithmic time, and a request fails only if no
//! extent is long enough. An allocation is itself a node, so freeing needs no new record.

use super::tree::scramble;
use super::{Owned, Record, Table};

type Tree<'d> = Option<Owned<'d, Extent<'d>>>;

/// A range of a region, as offsets from its start.
#[derive(Default)]
pub(crate) struct Extent<'d> {
    pub start: usize,
    pub len: usize,
    longest: usize,
    /// The extents below it, and those above.
    children: [Tree<'d>; 2],
}

impl Record for Extent<'_> {
    const TABLE: Table = Table::Extents;
}

impl Extent<'_> {
    /// Changes only when the extent merges, as allocation takes from its start.
    fn priority(&self) -> u32 {
        scramble((self.start + self.len) as u32)
    }

    fn measure(&mut self) {
        self.longest = self.len.max(longest(&self.children[0])).max(longest(&self.children[1]));
    }
}

/// `len` bytes at an offset that, added to `base`, is a multiple of `alignment`.
pub(super) struct Wanted {
    pub len: usize,
    pub base: usize,
    pub alignment: usize,
}

pub(super) struct Allocator<'d> {
    root: Tree<'d>,
    free_bytes: usize,
}

impl<'d> Allocator<'d> {
    pub fn new(len: usize, mut node: Owned<'d, Extent<'d>>) -> Self {
        (node.len, node.longest) = (len, len);
        Self { root: Some(node), free_bytes: len }
    }

    pub fn free_bytes(&self) -> usize {
        self.free_bytes
    }

    pub fn largest_free(&self) -> usize {
        longest(&self.root)
    }

    /// Makes `allocation` the lowest free `len` bytes that are aligned, if there are any. The
    /// bytes that were skipped to get there are taken too, and their number is returned.
    pub fn allocate(&mut self, wanted: &Wanted, allocation: &mut Extent<'d>) -> Option<usize> {
        let (start, padding) = take(&mut self.root, wanted)?;
        (allocation.start, allocation.len) = (start + padding, wanted.len);
        self.free_bytes -= padding + wanted.len;
        Some(padding)
    }

    pub fn free(&mut self, mut extent: Owned<'d, Extent<'d>>) {
        self.free_bytes += extent.len;
        let [mut below, mut above] = split(self.root.take(), extent.start);
        if let Some(before) = remove_end(&mut below, 1, extent.start) {
            (extent.start, extent.len) = (before.start, before.len + extent.len);
        }
        if let Some(after) = remove_end(&mut above, 0, extent.start + extent.len) {
            extent.len += after.len;
        }
        extent.measure();
        self.root = join(join(below, Some(extent)), above);
    }
}

fn longest(tree: &Tree) -> usize {
    tree.as_ref().map_or(0, |node| node.longest)
}

/// Takes from the start of the first extent that suits, and returns that start and the padding.
fn take(tree: &mut Tree, wanted: &Wanted) -> Option<(usize, usize)> {
    let node = tree.as_mut().filter(|node| node.longest >= wanted.len)?;
    let padding = node.start.wrapping_add(wanted.base).wrapping_neg() & (wanted.alignment - 1);
    let taken = match take(&mut node.children[0], wanted) {
        Some(taken) => taken,
        None if padding <= node.len && wanted.len <= node.len - padding => {
            let start = node.start;
            (node.start, node.len) =
                (start + padding + wanted.len, node.len - padding - wanted.len);
            (start, padding)
        }
        None => take(&mut node.children[1], wanted)?,
    };
    node.measure();
    if node.len == 0 {
        *tree = join(node.children[0].take(), node.children[1].take());
    }
    Some(taken)
}

/// Removes the lowest (`side` 0) or highest (1) extent, if it touches `offset` on that side.
fn remove_end<'d>(tree: &mut Tree<'d>, side: usize, offset: usize) -> Tree<'d> {
    let node = tree.as_mut()?;
    if node.children[side].is_some() {
        let removed = remove_end(&mut node.children[side], side, offset);
        node.measure();
        removed
    } else if node.start + side * node.len == offset {
        let rest = node.children[1 - side].take();
        core::mem::replace(tree, rest)
    } else {
        None
    }
}

/// The extents below `offset`, and those above.
fn split(tree: Tree, offset: usize) -> [Tree; 2] {
    let Some(mut node) = tree else { return [None, None] };
    let side = usize::from(node.start < offset);
    let mut halves = split(node.children[side].take(), offset);
    node.children[side] = halves[1 - side].take();
    node.measure();
    halves[1 - side] = Some(node);
    halves
}

fn join<'d>(below: Tree<'d>, above: Tree<'d>) -> Tree<'d> {
    let mut root = match (below, above) {
        (None, only) | (only, None) => return only,
        (Some(mut below), Some(above)) if below.priority() > above.priority() => {
            below.children[1] = join(below.children[1].take(), Some(above));
            below
        }
        (below, Some(mut above)) => {
            above.children[0] = join(below, above.children[0].take());
            above
        }
    };
    root.measure();
    Some(root)
}
