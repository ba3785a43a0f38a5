//! First fit over a region's free extents. It never touches the memory that it manages.
//!
//! The free extents are a treap in address order, in which each node knows the longest extent
//! below it. So allocating and freeing take logarithmic time, and a request fails only if no
//! extent is long enough. An allocation is itself a node, so freeing needs no new record.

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
        let end = (self.start + self.len) as u32;
        let mixed = (end ^ end >> 15).wrapping_mul(0x9E37_79B1);
        (mixed ^ mixed >> 13).wrapping_mul(0x85EB_CA6B)
    }

    fn measure(&mut self) {
        self.longest = self.len.max(longest(&self.children[0])).max(longest(&self.children[1]));
    }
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

    /// Makes `allocation` the lowest free `len` bytes. There must be so many.
    pub fn allocate(&mut self, len: usize, allocation: &mut Extent<'d>) {
        (allocation.start, allocation.len) = (take(&mut self.root, len), len);
        self.free_bytes -= len;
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

fn take(tree: &mut Tree, len: usize) -> usize {
    let Some(node) = tree else { unreachable!() };
    let start = if longest(&node.children[0]) >= len {
        take(&mut node.children[0], len)
    } else if node.len >= len {
        (node.start, node.len) = (node.start + len, node.len - len);
        node.start - len
    } else {
        take(&mut node.children[1], len)
    };
    node.measure();
    if node.len == 0 {
        *tree = join(node.children[0].take(), node.children[1].take());
    }
    start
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
