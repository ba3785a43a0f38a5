//! What the layer remembers of a heap's memory. It is kept outside the heap.

use core::ops::Range;

use crate::bytes::{Bytes, BytesMut, Span};
use crate::layout::TILE_SIZE;
use crate::memory::{Arena, Block, HeapRecord};
use crate::platform::CpuPage;
use crate::sync::Lock;

/// Bytes that share a note of who wrote them.
const GRANULE: u64 = 256;

pub(crate) struct Shadow<'d>(Lock<Option<Notes<'d>>>);

pub(super) struct Notes<'d> {
    block: Block<'d>,
    /// A word for each granule: see `Writer`.
    writers: Span<'d>,
    /// A [`Mark`] for each tile.
    marks: Span<'d>,
    /// What a heap that the CPU can reach would hold if it had written only what it declared.
    declared: Span<'d>,
    /// Someone whom the layer cannot see may write the heap.
    pub is_exposed: bool,
    /// Mappings through which the CPU may have written what it has not yet declared.
    pub mappings: u32,
    /// Counts the queued copies into the heap.
    pub generation: u32,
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

impl<'d> Shadow<'d> {
    pub fn new() -> Self {
        Self(Lock::new(None))
    }

    /// A heap for which there is no memory to spare goes without the checks that need a shadow.
    pub(super) fn start(&self, heap: &HeapRecord<'d>) {
        let size = heap.memory().len() as u64;
        let is_visible = heap.desc.heap_type.cpu_page() != CpuPage::NotAvailable;
        let lens = [
            size.div_ceil(GRANULE) * 4,
            size.div_ceil(TILE_SIZE) * 16,
            if is_visible { size } else { 0 },
        ];
        let Ok(block) = heap.arena.allocate_anywhere(lens.iter().sum()) else { return };
        let [writers, marks, declared] =
            core::array::from_fn(|part| block.memory.part(lens[..part].iter().sum(), lens[part]));
        let is_exposed = heap.is_over_callers_memory();
        *self.0.lock() =
            Some(Notes { block, writers, marks, declared, is_exposed, mappings: 0, generation: 0 });
    }

    /// The heap's address has been given to another bus master.
    pub fn expose(&self) {
        self.with(|notes| notes.is_exposed = true);
    }

    pub fn end(&self, arena: &Arena<'d>) {
        let notes = self.0.lock().take();
        if let Some(mut notes) = notes {
            arena.free(&mut notes.block);
        }
    }

    pub(super) fn with<T>(&self, job: impl FnOnce(&mut Notes<'d>) -> T) -> Option<T> {
        self.0.lock().as_mut().map(job)
    }
}

impl Notes<'_> {
    pub fn writers(&self, bytes: &Range<u64>) -> impl Iterator<Item = u32> {
        granules(bytes).map(|granule| load::<1>(self.writers, granule)[0])
    }

    pub fn set_writer(&mut self, bytes: &Range<u64>, writer: u32) {
        granules(bytes).for_each(|granule| store(self.writers, granule, [writer]));
    }

    pub fn mark(&self, tile: u64) -> Mark {
        let [copy, through, start, end] = load(self.marks, tile);
        Mark { copy, through, start, end }
    }

    pub fn set_mark(&mut self, tile: u64, Mark { copy, through, start, end }: Mark) {
        store(self.marks, tile, [copy, through, start, end]);
    }

    /// Accepts what these bytes of `heap` hold now. The caller has a lease on them.
    pub fn accept(&mut self, heap: Span, bytes: &Range<u64>) {
        if !self.declared.is_empty() {
            let len = bytes.end - bytes.start;
            self.declared.part(bytes.start, len).copy_from(heap.part(bytes.start, len));
        }
    }

    /// From the first to the last of these bytes that differs from what was accepted.
    pub fn undeclared(&self, heap: Span, bytes: &Range<u64>) -> Option<Range<u64>> {
        let (mut changed, mut offset) = (None::<Range<u64>>, bytes.start);
        for_each_chunk(heap.part(bytes.start, bytes.end - bytes.start), |now| {
            for_each_chunk(self.declared.part(offset, now.len() as u64), |before| {
                if now != before {
                    for at in (0..now.len())
                        .filter(|&at| now[at] != before[at])
                        .map(|at| offset + at as u64)
                    {
                        changed.get_or_insert(at..at).end = at + 1;
                    }
                }
            });
            offset += now.len() as u64;
        });
        changed
    }
}

/// Visits copies of the span's bytes, since they cannot be borrowed where they are.
pub(super) fn for_each_chunk(span: Span, mut visit: impl FnMut(&[u8])) {
    let mut buffer = [0; GRANULE as usize];
    for start in (0..span.len()).step_by(buffer.len()) {
        let chunk = &mut buffer[..(span.len() - start).min(GRANULE as usize)];
        let len = chunk.len() as u64;
        BytesMut::from(&mut *chunk).0.copy_from(span.part(start as u64, len));
        visit(chunk);
    }
}

fn granules(bytes: &Range<u64>) -> Range<u64> {
    bytes.start / GRANULE..bytes.end.div_ceil(GRANULE)
}

fn load<const N: usize>(array: Span, index: u64) -> [u32; N] {
    let (mut words, len) = ([[0; 4]; N], N as u64 * 4);
    BytesMut::from(words.as_flattened_mut()).0.copy_from(array.part(index * len, len));
    words.map(u32::from_ne_bytes)
}

fn store<const N: usize>(array: Span, index: u64, words: [u32; N]) {
    let (words, len) = (words.map(u32::to_ne_bytes), N as u64 * 4);
    array.part(index * len, len).copy_from(Bytes::from(words.as_flattened()).0);
}
