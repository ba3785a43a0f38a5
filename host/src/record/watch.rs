//! Memory that the program can write with no call: mappings, their views, and its own.
//!
//! The recorder keeps a copy of such memory, and compares the part that the device is about to
//! use. What differs then was written by the program. What differs after the device has written
//! is the device's work, for a replay to check. Memory that the device leaves alone is never
//! compared, so a call costs the same however much else is mapped.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::ops::Range;

use super::bytes::{CHUNK, Data, HashedSpan, Shared};
use super::op::{CpuAccess, Name, Op};
use crate::Pages;

/// Ordered so that the watches which overlap a range are a few short runs, one for each size class.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    /// The logarithm of `len`.
    size_class: u32,
    start: usize,
    len: usize,
}

struct Watch {
    memory: Shared<'static>,
    /// What a replay would have there.
    known: Pages,
    /// Nested mappings and views share a watch. The key is their order.
    names: BTreeMap<u64, Name>,
}

#[derive(Default)]
pub struct Watches {
    by_place: BTreeMap<Place, Watch>,
    by_name: HashMap<Name, (Place, u64)>,
    /// A bit for each size class that has been used.
    size_classes: usize,
    count: u64,
    /// What the device has changed during this call.
    unchecked: Vec<(Place, Range<usize>)>,
}

impl Watches {
    /// Watches the caller's own memory, which in a replay starts as zeros.
    ///
    /// # Safety
    /// The memory lasts until its name is removed.
    pub unsafe fn add_lent(&mut self, name: Name, memory: Shared) -> io::Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.add(name, memory) }.map(drop)
    }

    /// Watches a mapping, which in a replay should start with the bytes that it has now.
    ///
    /// # Safety
    /// As for [`add_lent`](Self::add_lent).
    pub unsafe fn add_mapped(&mut self, name: Name, memory: Shared) -> io::Result<()> {
        // SAFETY: the caller's promise.
        if let Some((place, watch)) = unsafe { self.add(name, memory) }? {
            watch.update(0..place.len);
            self.unchecked.push((place, 0..place.len));
        }
        Ok(())
    }

    /// Returns the watch if it is a new one.
    unsafe fn add(
        &mut self,
        name: Name,
        memory: Shared,
    ) -> io::Result<Option<(Place, &mut Watch)>> {
        let (start, len) = (memory.span().addresses().start, memory.span().len());
        let place = Place { size_class: len.max(1).ilog2(), start, len };
        let is_new = !self.by_place.contains_key(&place);
        if is_new {
            let known = Pages::new(len).ok_or(io::ErrorKind::OutOfMemory)?;
            // SAFETY: the caller keeps the memory for as long as the watch has a name.
            let memory = unsafe { std::mem::transmute::<Shared, Shared<'static>>(memory) };
            self.by_place.insert(place, Watch { memory, known, names: BTreeMap::new() });
        }
        self.size_classes |= 1 << place.size_class;
        self.count += 1;
        self.by_name.insert(name.clone(), (place, self.count));
        let watch = self.by_place.get_mut(&place).expect("it is there by now");
        watch.names.insert(self.count, name);
        Ok(is_new.then_some((place, watch)))
    }

    /// Says whether it had the name.
    pub fn remove(&mut self, name: &str) -> bool {
        let Some((place, order)) = self.by_name.remove(name) else { return false };
        if let Some(watch) = self.by_place.get_mut(&place)
            && watch.names.remove(&order).is_some()
            && watch.names.is_empty()
        {
            self.by_place.remove(&place);
        }
        true
    }

    /// The program's writes to `addresses` since they were last compared.
    pub fn program_writes(&mut self, addresses: &Range<usize>) -> io::Result<Vec<Op>> {
        let changes = self.update(addresses);
        let write = |(place, range): (Place, Range<usize>)| {
            let watch = &self.by_place[&place];
            let (offset, size) = (range.start as u64, range.len() as u64);
            let data = Some(Data::new([watch.known[range].into()])?);
            Ok(Op::CpuWrite(CpuAccess {
                memory: watch.name(),
                offset,
                size,
                data,
                ..<_>::default()
            }))
        };
        changes.into_iter().map(write).collect()
    }

    /// Takes note of what the device has written to `addresses`.
    pub fn device_wrote(&mut self, addresses: &Range<usize>) {
        let changes = self.update(addresses);
        self.unchecked.extend(changes);
    }

    /// Checks of the bytes that the call has changed, as it has left them.
    pub fn take_checks(&mut self) -> Vec<Op> {
        let mut unchecked = std::mem::take(&mut self.unchecked);
        unchecked.sort_by_key(|(place, range)| (*place, range.start));
        // Many copies to the same bytes need only one check.
        unchecked.dedup_by(|(place, range), (last_place, last)| {
            let is_joined = place == last_place && range.start <= last.end;
            if is_joined {
                last.end = last.end.max(range.end);
            }
            is_joined
        });
        let check = |changes: &[(Place, Range<usize>)]| {
            let watch = self.by_place.get(&changes[0].0)?;
            let span = |(_, range): &(_, Range<usize>)| {
                HashedSpan::new(range.start, &watch.known[range.clone()])
            };
            Some(Op::Check {
                memory: watch.name(),
                buffer: None,
                spans: changes.iter().map(span).collect(),
            })
        };
        unchecked.chunk_by(|a, b| a.0 == b.0).filter_map(check).collect()
    }

    /// Brings the copies of `addresses` up to date, and returns the ranges that differed.
    fn update(&mut self, addresses: &Range<usize>) -> Vec<(Place, Range<usize>)> {
        let mut changes = Vec::new();
        let is_used = |size_class: &u32| self.size_classes >> size_class & 1 != 0;
        for size_class in (0..usize::BITS).filter(is_used).filter(|_| !addresses.is_empty()) {
            let from = |start| Place { size_class, start, len: 0 };
            let longest = usize::MAX >> (usize::BITS - 1 - size_class);
            let nearby = from(addresses.start.saturating_sub(longest))..from(addresses.end);
            for (place, watch) in self.by_place.range_mut(nearby) {
                let within = |address: usize| address.saturating_sub(place.start).min(place.len);
                let ranges = watch.update(within(addresses.start)..within(addresses.end));
                changes.extend(ranges.into_iter().map(|range| (*place, range)));
            }
        }
        changes
    }
}

impl Watch {
    fn name(&self) -> Option<Name> {
        self.names.values().next_back().cloned()
    }

    fn update(&mut self, range: Range<usize>) -> Vec<Range<usize>> {
        let mut changes: Vec<Range<usize>> = Vec::new();
        let Some(memory) = self.memory.part(range.start as u64, range.len() as u64) else {
            return changes;
        };
        memory.for_each_chunk(|offset, now| {
            let offset = range.start + offset;
            let before = &mut self.known[offset..offset + now.len()];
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
        });
        changes
    }
}
