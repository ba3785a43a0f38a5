//! What the layer remembers of a heap's memory. It is kept outside the heap, and needs no lock for long:
//! the words are atomic, and a byte of the copy is covered by a claim on the byte that it copies.
#![allow(unsafe_code)]

use core::ops::Range;

use portable_atomic::{AtomicBool, AtomicU32, Ordering::Relaxed, Ordering::SeqCst};

use super::placement::Edges;
use crate::bytes::{BytesMut, Span};
use crate::layout::TILE_SIZE;
use crate::memory::{Arena, Block, HeapRecord};
use crate::platform::CpuPage;
use crate::sync::{Guard, Lock};

/// Bytes that share a note of who wrote them.
const GRANULE: u64 = 256;

/// Its block has a word for each granule, which is a `Author`, then a [`TileNotes`] for each tile.
/// For a heap that the CPU can reach there follow the bytes that the heap would hold, had the CPU
/// written only what it declared.
pub(super) struct Shadow<'d> {
    arena: &'d Arena<'d>,
    block: Block<'d>,
    heap_size: usize,
    edges: Lock<Edges<'d>>,
    /// Counts the queued copies into the heap.
    pub generation: AtomicU32,
    /// A resource on the heap has gone.
    pub is_orphan: AtomicBool,
    /// Someone whom the layer cannot see may write the heap.
    is_exposed: AtomicBool,
}

#[repr(C)]
pub(super) struct TileNotes {
    /// The mappings of resources that have bytes in this tile, views apart. The CPU may have written
    /// through them what it has yet to declare.
    pub mappings: AtomicU32,
    mark: [AtomicU32; 4],
}

/// What one copy wrote in a tile of the heap.
#[derive(Clone, Copy)]
pub(super) struct Mark {
    pub copy: u32,
    /// The tile of the resource through which it did so.
    pub through: u32,
    pub start: u32,
    pub end: u32,
}

/// The bytes of the words, and of the words and the tiles' notes.
fn offsets(heap_size: usize) -> [usize; 2] {
    let writers = heap_size.div_ceil(GRANULE as usize) * size_of::<AtomicU32>();
    [writers, writers + heap_size.div_ceil(TILE_SIZE as usize) * size_of::<TileNotes>()]
}

impl<'d> Shadow<'d> {
    pub fn new(heap: &HeapRecord<'d>) -> Option<Self> {
        let (arena, heap_size) = (heap.arena, heap.memory().len());
        let is_visible = heap.desc.heap_type.cpu_page() != CpuPage::NotAvailable;
        let size = offsets(heap_size)[1] as u64 + if is_visible { heap_size as u64 } else { 0 };
        // The device's regions are only the last resort.
        let word = align_of::<AtomicU32>() as u32;
        let in_region = || {
            arena
                .allocate(size, word, CpuPage::NotAvailable, None)
                .inspect(|it| arena.erase(it))
                .ok()
        };
        let shadow = Self {
            arena,
            block: arena.acquire(size, word).or_else(in_region)?,
            heap_size,
            edges: Lock::new(Edges::new()),
            generation: AtomicU32::new(0),
            is_orphan: AtomicBool::new(false),
            is_exposed: AtomicBool::new(heap.is_over_callers_memory()),
        };
        shadow.block.memory.start().cast::<AtomicU32>().is_aligned().then_some(shadow)
    }

    pub fn expose(&self) {
        self.is_exposed.store(true, SeqCst);
    }

    pub fn is_exposed(&self) -> bool {
        self.is_exposed.load(SeqCst)
    }

    pub fn edges(&self) -> Guard<'_, Edges<'d>> {
        self.edges.lock(self.arena.platform())
    }

    /// # Safety
    /// `T` is made of `AtomicU32`s, and those `bytes` of the block are only ever used as such.
    unsafe fn atomics<T>(&self, bytes: Range<usize>) -> &[T] {
        let span = self.block.memory.slice(bytes);
        // SAFETY: the block is zeroed, aligned and ours. The rest is the caller's promise.
        unsafe { core::slice::from_raw_parts(span.as_ptr().cast(), span.len() / size_of::<T>()) }
    }

    /// The word of each granule that has some of these bytes of the heap.
    pub fn writers(&self, bytes: &Range<u64>) -> &[AtomicU32] {
        // SAFETY: that is what the first part of the block holds.
        &(unsafe { self.atomics(0..offsets(self.heap_size)[0]) })[units(bytes, GRANULE)]
    }

    pub fn set_writer(&self, bytes: &Range<u64>, writer: u32) {
        self.writers(bytes).iter().for_each(|word| word.store(writer, Relaxed));
    }

    /// The notes of each tile that has some of these bytes of the heap.
    pub fn tiles(&self, bytes: &Range<u64>) -> &[TileNotes] {
        let [start, end] = offsets(self.heap_size);
        // SAFETY: that is what the second part of the block holds.
        &(unsafe { self.atomics(start..end) })[units(bytes, TILE_SIZE)]
    }

    /// Replaces the mark of the tile that has these bytes, and returns the new one. Two copies can
    /// be in one tile at a time, so a lock keeps the words of a mark together.
    pub fn update_mark(&self, bytes: &Range<u64>, change: impl FnOnce(Mark) -> Mark) -> Mark {
        let (words, _locked) = (&self.tiles(bytes)[0].mark, self.edges());
        let [copy, through, start, end] = words.each_ref().map(|word| word.load(Relaxed));
        let mark @ Mark { copy, through, start, end } = change(Mark { copy, through, start, end });
        words
            .iter()
            .zip([copy, through, start, end])
            .for_each(|(word, it)| word.store(it, Relaxed));
        mark
    }

    /// The copy of these bytes of the heap, if there is one.
    fn declared(&self, bytes: &Range<u64>) -> Option<Span<'d>> {
        let start = offsets(self.heap_size)[1];
        let has_copy = self.block.memory.len() > start;
        has_copy
            .then(|| self.block.memory.part(start as u64 + bytes.start, bytes.end - bytes.start))
    }

    /// Accepts what these bytes of `heap` hold now.
    ///
    /// # Safety
    /// The caller has a claim to write them.
    pub unsafe fn accept(&self, heap: Span, bytes: &Range<u64>) {
        if let Some(declared) = self.declared(bytes) {
            // SAFETY: the claim covers both.
            unsafe { declared.copy_from(heap.part(bytes.start, declared.len() as u64)) }
        }
    }

    /// From the first to the last of these bytes that differs from what was accepted.
    ///
    /// # Safety
    /// The caller has a claim on them.
    pub unsafe fn undeclared(&self, heap: Span, bytes: &Range<u64>) -> Option<Range<u64>> {
        let (declared, mut changed, mut done) = (self.declared(bytes)?, None::<Range<u64>>, 0);
        // SAFETY: the claim covers both.
        unsafe {
            for_each_chunk(heap.part(bytes.start, declared.len() as u64), |now| {
                for_each_chunk(declared.part(done, now.len() as u64), |before| {
                    let differs = |&at: &usize| now[at] != before[at];
                    for at in (0..if now == before { 0 } else { now.len() }).filter(differs) {
                        let at = bytes.start + done + at as u64;
                        changed.get_or_insert(at..at).end = at + 1;
                    }
                });
                done += now.len() as u64;
            });
        }
        changed
    }
}

impl Drop for Shadow<'_> {
    fn drop(&mut self) {
        self.arena.free(&mut self.block);
    }
}

/// Visits copies of the span's bytes, since they cannot be borrowed where they are.
///
/// # Safety
/// The caller has a claim on them.
pub(super) unsafe fn for_each_chunk(span: Span, mut visit: impl FnMut(&[u8])) {
    let mut buffer = [0; GRANULE as usize];
    for start in (0..span.len()).step_by(buffer.len()) {
        let chunk = &mut buffer[..(span.len() - start).min(GRANULE as usize)];
        let source = span.slice(start..start + chunk.len());
        // SAFETY: the chunk is ours, and the rest is the caller's promise.
        unsafe { BytesMut::from(&mut *chunk).0.copy_from(source) };
        visit(chunk);
    }
}

fn units(bytes: &Range<u64>, unit: u64) -> Range<usize> {
    (bytes.start / unit) as usize..bytes.end.div_ceil(unit) as usize
}
