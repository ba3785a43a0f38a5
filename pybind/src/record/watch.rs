//! Memory that Python can write with no call: mappings, their views, and the caller's own.
//!
//! Each is compared with a copy of itself around every call. What changed before the call was
//! written by the program, and what changed during it is the device's work, for a replay to check.

use std::io;
use std::ops::Range;

use tilemem::Span;
use tilemem_host::Pages;

use super::file::OpFile;
use super::{Data, Hash, Object, keys};

const CHUNK: usize = 4096;

struct Watch {
    name: String,
    memory: Span<'static>,
    /// What the recording knows to be there.
    known: Pages,
}

/// Oldest first.
#[derive(Default)]
pub struct Watches(Vec<Watch>);

impl Watches {
    /// # Safety
    /// The memory lasts until its name is removed.
    pub unsafe fn add(&mut self, name: &str, memory: Span, the_callers: bool, file: &mut OpFile) {
        self.write_changes(file);
        let Some(mut known) = Pages::new(memory.len()) else {
            return file.fail(io::ErrorKind::OutOfMemory.into());
        };
        if !the_callers {
            update(&mut known, memory);
            check(name, &known, 0..known.len(), file);
        }
        // SAFETY: the caller's promise.
        let memory = unsafe { Span::new(memory.start(), memory.len()) };
        self.0.push(Watch { name: name.into(), memory, known });
        if the_callers {
            self.write_changes(file);
        }
    }

    pub fn remove(&mut self, name: &str, file: &mut OpFile) {
        if let Some(index) = self.0.iter().position(|watch| watch.name == name) {
            self.write_changes(file);
            self.0.remove(index);
        }
    }

    pub fn write_changes(&mut self, file: &mut OpFile) {
        self.for_each_change(|name, known, range| {
            let (offset, size, data) = (range.start, range.len(), Data(span(&known[range])));
            file.write("cpu_write", keys!(memory: name, offset: offset, size: size, data: data));
        });
    }

    pub fn check_changes(&mut self, file: &mut OpFile) {
        self.for_each_change(|name, known, range| check(name, known, range, file));
    }

    /// Reports a change once, under the newest name that its bytes have.
    fn for_each_change(&mut self, mut report: impl FnMut(&str, &[u8], Range<usize>)) {
        let mut rest = &mut self.0[..];
        while let [older @ .., Watch { name, memory, known }] = rest {
            for range in update(known, *memory) {
                for watch in older.iter_mut() {
                    watch.learn(memory.addresses().start + range.start, &known[range.clone()]);
                }
                report(name, known, range);
            }
            rest = older;
        }
    }
}

impl Watch {
    fn learn(&mut self, address: usize, bytes: &[u8]) {
        let own = self.memory.addresses();
        let (start, end) = (own.start.max(address), own.end.min(address + bytes.len()));
        if start < end {
            self.known[start - own.start..end - own.start]
                .copy_from_slice(&bytes[start - address..end - address]);
        }
    }
}

fn check(name: &str, known: &[u8], range: Range<usize>, file: &mut OpFile) {
    let (offset, size, hash) = (range.start, range.len(), Hash(span(&known[range])));
    let spans = [Object(keys!(offset: offset, size: size, sha256: hash))];
    file.write("check", keys!(memory: name, spans: &spans[..]));
}

/// Makes `known` equal to `memory`, and returns the ranges that differed.
fn update(known: &mut [u8], memory: Span) -> Vec<Range<usize>> {
    let mut changes: Vec<Range<usize>> = Vec::new();
    let _ = for_each_chunk(memory, |offset, now| {
        let before = &mut known[offset..offset + now.len()];
        if before != now {
            let differs = |&index: &usize| before[index] != now[index];
            let start = offset + (0..now.len()).find(differs).unwrap_or(0);
            let end = offset + (0..now.len()).rfind(differs).map_or(0, |last| last + 1);
            match changes.last_mut() {
                Some(last) if start - last.end < CHUNK => last.end = end,
                _ => changes.push(start..end),
            }
            before.copy_from_slice(now);
        }
        Ok(())
    });
    changes
}

/// Shows `visit` a copy of each piece, with its offset: Python's memory is never a reference.
pub fn for_each_chunk(
    memory: Span,
    mut visit: impl FnMut(usize, &[u8]) -> io::Result<()>,
) -> io::Result<()> {
    let mut copy = [0; CHUNK];
    (0..memory.len()).step_by(CHUNK).try_for_each(|offset| {
        let copy = &mut copy[..CHUNK.min(memory.len() - offset)];
        // SAFETY: the piece lies in the span, and the copy is on the stack.
        unsafe {
            memory
                .start()
                .add(offset)
                .as_ptr()
                .copy_to_nonoverlapping(copy.as_mut_ptr(), copy.len())
        };
        visit(offset, copy)
    })
}

fn span(bytes: &[u8]) -> Span<'_> {
    // SAFETY: the bytes are borrowed for as long as the span, which is only read.
    unsafe { Span::new(std::ptr::NonNull::from(bytes).cast(), bytes.len()) }
}
