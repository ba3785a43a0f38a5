//! Heaps and resources as plain vectors. `Rc` stands for the device's rules of lifetime.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::rc::Rc;

use tilemem::{HeapId, HeapType};

use super::layout::{Layout, TILE};

pub struct Heap {
    pub id: HeapId,
    pub bus_address: u64,
    pub heap_type: HeapType,
    pub bytes: RefCell<Vec<u8>>,
}

/// A heap and a tile of it, or a hole.
pub type Entry = Option<(Rc<Heap>, u32)>;

pub enum Backing {
    Heap(Rc<Heap>, u64),
    Tiles(RefCell<Vec<Entry>>),
}

pub struct Resource {
    pub layout: Layout,
    pub backing: Backing,
}

impl Resource {
    pub fn heap_type(&self) -> Option<HeapType> {
        let Backing::Heap(heap, _) = &self.backing else { return None };
        Some(heap.heap_type)
    }

    pub fn entries(&self) -> Option<&RefCell<Vec<Entry>>> {
        let Backing::Tiles(entries) = &self.backing else { return None };
        Some(entries)
    }

    pub fn translate(&self, offset: u64) -> Option<(Rc<Heap>, usize)> {
        match &self.backing {
            Backing::Heap(heap, start) => Some((heap.clone(), (start + offset) as usize)),
            Backing::Tiles(entries) => entries.borrow()[(offset / TILE) as usize]
                .clone()
                .map(|(heap, tile)| (heap, (u64::from(tile) * TILE + offset % TILE) as usize)),
        }
    }

    /// Memory of the caller's, in the shape of a buffer.
    pub fn caller(bytes: Vec<u8>) -> Rc<Self> {
        let layout = Layout::new(tilemem::ResourceDesc::buffer(bytes.len() as u64));
        let (id, heap_type) = (HeapId(u32::MAX), HeapType::Default);
        let heap = Heap { id, bus_address: 0, heap_type, bytes: RefCell::new(bytes) };
        Rc::new(Self { layout, backing: Backing::Heap(Rc::new(heap), 0) })
    }

    /// Whether an access to these tiles fails as it runs.
    fn refuses(&self, tiles: &BTreeSet<u32>, allows_holes: bool) -> bool {
        let (Some(entries), layout) = (self.entries(), &self.layout) else { return false };
        let is_hole = |tile: u32| entries.borrow()[tile as usize].is_none();
        tiles.iter().any(|&tile| {
            let layer = tile - tile % layout.layer_tiles;
            let mut tail = layer + layout.standard_tiles..layer + layout.layer_tiles;
            is_hole(tile) && !allows_holes
                || tail.contains(&tile) && tail.any(|other| is_hole(other) != is_hole(tile))
        })
    }
}

/// Bytes that move together. Pairs are the destination and then the source.
#[derive(Clone, Copy)]
pub struct Move {
    pub offsets: [u64; 2],
    pub len: u64,
}

pub struct Copy {
    pub ends: [Rc<Resource>; 2],
    /// Neither side of any crosses a tile boundary.
    moves: Vec<Move>,
    /// Its order is that of the source's tiles, which the model does not follow.
    pub follows_source: bool,
}

pub enum Outcome {
    Defined,
    /// Direct3D leaves the written bytes open, so the model takes the device's.
    Undefined,
    Refused,
}

impl Copy {
    pub fn new(ends: [&Rc<Resource>; 2], whole: impl IntoIterator<Item = Move>) -> Self {
        let mut moves: Vec<Move> = Vec::new();
        for Move { mut offsets, mut len } in whole {
            while len > 0 {
                let step = offsets.iter().fold(len, |len, at| len.min(TILE - at % TILE));
                // Joining neighbours only saves time.
                let joins = |last: &Move| {
                    (0..2).all(|end| {
                        last.offsets[end] + last.len == offsets[end] && offsets[end] % TILE != 0
                    })
                };
                match moves.last_mut() {
                    Some(last) if joins(last) => last.len += step,
                    _ => moves.push(Move { offsets, len: step }),
                }
                (offsets, len) = (offsets.map(|at| at + step), len - step);
            }
        }
        // Of two tiles that share memory, the later wins.
        moves.sort_by_key(|step| step.offsets[0] / TILE);
        Self { ends: ends.map(Rc::clone), moves, follows_source: false }
    }

    pub fn run(&self, allows_holes: bool) -> Outcome {
        let touched = [0, 1].map(|end| self.touched(end));
        let tiles = |end: usize| touched[end].keys().copied().collect();
        if (0..2).any(|end| self.ends[end].refuses(&tiles(end), allows_holes)) {
            return Outcome::Refused;
        }
        let [written, read] = [0, 1].map(|end| self.in_heaps(end, &touched[end]));
        let meet = |(a, x): &(HeapId, Range<usize>), (b, y): &(HeapId, Range<usize>)| {
            a == b && x.start < y.end && y.start < x.end
        };
        let is_undefined = written.iter().enumerate().any(|(at, bytes)| {
            let earlier = if self.follows_source { &written[..at] } else { &[] };
            read.iter().chain(earlier).any(|other| meet(bytes, other))
        });

        let mut passing = Vec::new();
        for &Move { offsets: [to, from], len } in &self.moves {
            passing.clear();
            match self.ends[1].translate(from) {
                Some((heap, at)) => passing.extend(&heap.bytes.borrow()[at..][..len as usize]),
                None => passing.resize(len as usize, 0),
            }
            if let Some((heap, at)) = self.ends[0].translate(to) {
                heap.bytes.borrow_mut()[at..][..len as usize].copy_from_slice(&passing);
            }
        }
        if is_undefined { Outcome::Undefined } else { Outcome::Defined }
    }

    /// For each tile of one end, the offsets from the first that is touched to the last.
    fn touched(&self, end: usize) -> BTreeMap<u32, Range<u64>> {
        let mut tiles = BTreeMap::new();
        for step in &self.moves {
            let (start, stop) = (step.offsets[end], step.offsets[end] + step.len);
            let hull = tiles.entry((start / TILE) as u32).or_insert(start..stop);
            *hull = hull.start.min(start)..hull.end.max(stop);
        }
        tiles
    }

    fn in_heaps(
        &self,
        end: usize,
        tiles: &BTreeMap<u32, Range<u64>>,
    ) -> Vec<(HeapId, Range<usize>)> {
        let place = |hull: &Range<u64>| {
            let (heap, at) = self.ends[end].translate(hull.start)?;
            Some((heap.id, at..at + (hull.end - hull.start) as usize))
        };
        tiles.values().filter_map(place).collect()
    }
}
