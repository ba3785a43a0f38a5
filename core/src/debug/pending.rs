//! Findings about commands that have been submitted, and have not run yet.
//!
//! Each resource lists the pending commands that use it, by their first byte. So a question about
//! some bytes looks only at the commands that are near them.
#![allow(unsafe_code)]

use core::hash::Hasher;
use core::ops::Range;

use portable_atomic::Ordering::Relaxed;

use super::maps::Shadowed;
use super::shadow::for_each_chunk;
use super::{FindingId, Fingerprint, Layer, notes};
use crate::device::copy::{DST, SRC};
use crate::device::observer::EachTileRange;
use crate::device::{Chain, Command, Resource, TileCopyFlags};
use crate::layout::TILE_SIZE;
use crate::memory::{Entry, Tree, Value};
use crate::platform::CpuPage;

/// The end of the command that the resource is, its first byte there, and the command's address.
type Key = (u8, u64, usize);

pub(super) struct PendingCommands<'d> {
    uses: Tree<'d, Key, Use<'d>>,
    /// No use has spanned more bytes than this since the list was last empty.
    longest: u64,
}

impl PendingCommands<'_> {
    pub fn new() -> Self {
        Self { uses: Tree::new(), longest: 0 }
    }
}

struct Use<'d> {
    command: Chain<'d>,
    /// How often the command is waiting in queues.
    count: u32,
    /// What the CPU could see of the bytes when nothing held the command back any more.
    stamp: Option<Stamp>,
}

impl Value for Use<'_> {}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Stamp {
    generation: u32,
    hash: u64,
}

/// One end of a command.
struct End<'a, 'd> {
    command: &'a Command<'d>,
    end: usize,
    resource: &'a Resource<'d>,
    /// From the first byte that it touches to the last.
    bytes: Range<u64>,
}

impl<'a, 'd> End<'a, 'd> {
    /// The ends that touch anything.
    fn both(command: &'a Command<'d>) -> impl Iterator<Item = Self> {
        [(DST, &command.dst), (SRC, &command.src)].into_iter().filter_map(move |(end, resource)| {
            let mut bytes = None::<Range<u64>>;
            for_each_range(command, end, &mut |range| {
                let all = bytes.get_or_insert(range.clone());
                (all.start, all.end) = (all.start.min(range.start), all.end.max(range.end));
            });
            Some(Self { command, end, resource, bytes: bytes? })
        })
    }

    fn key(&self) -> Key {
        (self.end as u8, self.bytes.start, core::ptr::from_ref(self.command).addr())
    }

    fn with_use<T>(&self, job: impl FnOnce(&mut Use<'d>) -> T) -> Option<T> {
        notes::of_resource(self.resource)?.pending.uses.get(self.key()).map(job)
    }

    /// `link` starts with the command. One for which the table has no room goes unchecked.
    fn remember(&self, link: &Chain<'d>) {
        let new = Use { command: link.clone(), count: 1, stamp: None };
        let entry = self.resource.0.pools().own(Entry::new(self.key(), new));
        let Some(mut notes) = notes::of_resource(self.resource) else { return };
        let PendingCommands { uses, longest } = &mut notes.pending;
        if let Some(known) = uses.get(self.key()) {
            known.count += 1;
        } else if let Ok(entry) = entry {
            *longest = (self.bytes.end - self.bytes.start).max(*longest);
            uses.insert(entry);
        }
    }

    /// Counts the command as waiting once less, and takes its stamp.
    fn forget(&self) -> Option<Stamp> {
        let mut notes = notes::of_resource(self.resource)?;
        let PendingCommands { uses, longest } = &mut notes.pending;
        let known = uses.get(self.key())?;
        known.count -= 1;
        let (stamp, is_last) = (known.stamp.take(), known.count == 0);
        let entry = if is_last { uses.remove(self.key()) } else { None };
        if uses.first_from((0, 0, 0)).is_none() {
            *longest = 0;
        }
        drop(notes);
        drop(entry);
        stamp
    }

    fn stamp(&self) -> Option<Stamp> {
        self.resource.heap_type().filter(|heap| heap.cpu_page() != CpuPage::NotAvailable)?;
        let it = Shadowed::new(self.resource)?;
        it.with_claim(SRC, &it.in_heap(&self.bytes), || {
            let mut hash = Fingerprint::default();
            for_each_range(self.command, self.end, &mut |range| {
                let bytes = it.heap.part(it.in_heap(&range).start, range.end - range.start);
                // SAFETY: the claim covers these bytes.
                unsafe { for_each_chunk(bytes, |chunk| hash.write(chunk)) }
            });
            Stamp { generation: it.shadow.generation.load(Relaxed), hash: hash.finish() }
        })
    }
}

fn for_each_range(command: &Command, end: usize, visit: &mut dyn FnMut(Range<u64>)) {
    let ends = command.job().resources();
    command.shape.for_each_range(ends, end, None, &mut |offset, len| visit(offset..offset + len));
}

/// The first of `bytes` that a pending command touches at that `end`.
pub(super) fn first_use(resource: &Resource, end: usize, bytes: &Range<u64>) -> Option<Range<u64>> {
    let longest = notes::of_resource(resource)?.pending.longest;
    let mut from = (end as u8, bytes.start.saturating_sub(longest), 0);
    while !bytes.is_empty() {
        let mut notes = notes::of_resource(resource)?;
        let found = notes.pending.uses.first_from(from);
        let (key, found) = found.filter(|(key, _)| key.0 == end as u8 && key.1 < bytes.end)?;
        let (command, mut used) = (found.command.clone(), None);
        drop(notes);
        for_each_range(command.commands().next()?, end, &mut |range| {
            let common = range.start.max(bytes.start)..bytes.end.min(range.end);
            used = used.take().or((!common.is_empty()).then_some(common));
        });
        if used.is_some() {
            return used;
        }
        from = (key.0, key.1, key.2 + 1);
    }
    None
}

pub(super) fn released(command: &Command) {
    for end in End::both(command).filter(|end| end.with_use(|it| it.stamp.is_none()) == Some(true))
    {
        let stamp = end.stamp();
        end.with_use(|it| it.stamp = stamp);
    }
}

impl Layer<'_> {
    /// A list is about to be submitted. Its promises are about the work before it.
    pub(super) fn submitting(self, list: &Chain) {
        for command in list.commands() {
            self.check_views(&command.src);
            if command.flags.contains(TileCopyFlags::NO_HAZARD) {
                self.check_promise(&command.dst, |visit| for_each_range(command, DST, visit));
            }
        }
        for link in list.links() {
            link.commands().take(1).flat_map(End::both).for_each(|end| end.remember(link));
        }
    }

    pub(super) fn reached(self, command: &Command) {
        let mut changed = [None, None];
        for end in End::both(command) {
            let then = end.forget();
            // After a queued copy into the heap, there is no telling who changed what.
            let now =
                then.and_then(|then| end.stamp().filter(|now| now.generation == then.generation));
            changed[end.end] = (now.is_some() && now != then).then_some((end.resource, end.bytes));
        }
        for (resource, bytes) in changed.into_iter().flatten() {
            self.report(FindingId::ChangedWhileInUse, resource, bytes);
        }
    }

    pub(super) fn remap(self, resource: &Resource, tiles: EachTileRange) {
        let bytes = |tile| u64::from(tile) * TILE_SIZE;
        self.check_promise(resource, |visit| {
            tiles(&mut |it| visit(bytes(it.start)..bytes(it.end)))
        });
    }

    fn check_promise(self, resource: &Resource, for_each: impl FnOnce(&mut dyn FnMut(Range<u64>))) {
        let mut used = None;
        for_each(&mut |bytes| {
            let any_use =
                || [DST, SRC].into_iter().find_map(|end| first_use(resource, end, &bytes));
            used = used.take().or_else(any_use);
        });
        used.into_iter().for_each(|bytes| self.report(FindingId::BrokenNoHazard, resource, bytes));
    }
}
