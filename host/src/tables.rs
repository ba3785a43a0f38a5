//! Tables that grow without moving.

use std::ptr::NonNull;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use tilemem::{Storage, Table};

use crate::Pages;

/// Slots in a table's first chunk. Each later chunk is twice the one before.
const FIRST_CHUNK: u64 = 16;
const CHUNKS: usize = 29;

/// Memory for a device's records. Slots that become free are reused, and all go when it is dropped.
#[derive(Default)]
pub struct HostTables {
    chunks: [[OnceLock<Pages>; CHUNKS]; Table::ALL.len()],
    is_claimed: AtomicBool,
}

impl HostTables {
    #[cold]
    fn grow(&self, table: Table, last: usize) -> Option<&Pages> {
        let chunks = &self.chunks[table as usize];
        for (index, chunk) in
            chunks[..=last].iter().enumerate().filter(|(_, chunk)| chunk.get().is_none())
        {
            let len = (FIRST_CHUNK << index) * table.slot_size() as u64;
            // If another thread was first, its chunk stays and this one is freed.
            let _ = chunk.set(Pages::new(len.try_into().ok()?)?);
        }
        chunks[last].get()
    }
}

// SAFETY: chunks are aligned to a cache line, never move or shrink, and are made in order.
unsafe impl Storage for HostTables {
    fn claim(&self) -> bool {
        !self.is_claimed.swap(true, Ordering::Relaxed)
    }

    fn slot(&self, table: Table, index: u32) -> Option<NonNull<u8>> {
        let position = u64::from(index) + FIRST_CHUNK;
        let chunk = (position / FIRST_CHUNK).ilog2() as usize;
        let pages = self.chunks[table as usize][chunk].get().or_else(|| self.grow(table, chunk))?;
        let offset = (position - (FIRST_CHUNK << chunk)) as usize * table.slot_size();
        // SAFETY: the chunk has `FIRST_CHUNK << chunk` slots, and this is one of them.
        Some(unsafe { pages.span().start().add(offset) })
    }
}
