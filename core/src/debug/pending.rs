//! Findings about work that has been submitted, and has not run yet.

use core::hash::Hasher;
use core::ops::Range;

use super::maps::{check_views, with_bytes};
use super::shadow::for_each_chunk;
use super::{FindingId, Fingerprint, Subject, is_on, report};
use crate::bytes::Bytes;
use crate::device::copy::{DST, Endpoint, SRC, Shape, sides};
use crate::device::{Chain, Command, Device, Resource, TileCopyFlags, Work};
use crate::layout::TILE_SIZE;
use crate::memory::{Access, Link, List};
use crate::platform::CpuPage;
use crate::swizzle::Memory;

/// With more calls than this put off, they are run, so that their tables do not fill.
const MOST_PUT_OFF: usize = 64;

/// What the CPU could see of a list's memory when nothing held the list back any more.
#[derive(Default)]
pub(crate) struct Stamps<'d>(Option<List<'d, Stamp>>);

#[derive(Clone, PartialEq, Eq)]
struct Stamp {
    command: usize,
    end: usize,
    generation: u32,
    hash: u64,
    bytes: Range<u64>,
}

fn stamp(command: &Command, index: usize, end: usize) -> Option<Stamp> {
    let resource = [&command.dst, &command.src][end];
    resource.heap_type().filter(|heap| heap.cpu_page() != CpuPage::NotAvailable)?;
    let (mut hash, mut generation, mut bytes) =
        (Fingerprint::default(), Some(0), None::<Range<u64>>);
    command.for_each_range(end, &mut |offset, len| {
        bytes.get_or_insert(offset..offset).end = offset + len;
        generation =
            generation.and(with_bytes(resource, offset..offset + len, |notes, heap, in_heap| {
                for_each_chunk(heap.part(in_heap.start, len), |chunk| hash.write(chunk));
                notes.generation
            }));
    });
    Some(Stamp { command: index, end, generation: generation?, hash: hash.finish(), bytes: bytes? })
}

/// A call was submitted, or the CPU has signalled a fence.
pub(crate) fn work_was_released<'d>(device: &'d Device<'d>) {
    if !is_on(device) {
        return;
    }
    let mut put_off = 0;
    device.for_each_parked(|queue| {
        for work in queue {
            if let Work::Wait(event) = work
                && !event.would_be_set()
            {
                break;
            }
            if let Work::Execute { commands, stamps: Stamps(stamps @ None), .. } = work {
                let stamps = stamps.insert(List::new());
                let ends = commands
                    .commands()
                    .enumerate()
                    .flat_map(|(index, command)| [DST, SRC].map(|end| stamp(command, index, end)));
                let links =
                    ends.flatten().map_while(|stamp| device.arena.pools.own(Link::new(stamp)).ok());
                links.for_each(|link| stamps.push(link));
            }
            put_off += 1;
        }
    });
    if put_off > MOST_PUT_OFF {
        device.poll();
    }
}

pub(crate) fn before_running(commands: &Chain, stamps: &mut Stamps) {
    let Some(mut stamps) = stamps.0.as_mut().map(List::take_reversed) else { return };
    let mut due = stamps.pop();
    for (index, command) in commands.commands().enumerate() {
        while let Some(link) = due.take_if(|link| link.item.command == index) {
            let then = &link.item;
            // After a queued copy into the heap, there is no telling who changed what.
            if stamp(command, index, then.end)
                .is_some_and(|now| now.generation == then.generation && now != *then)
            {
                report(
                    FindingId::ChangedWhileInUse,
                    [&command.dst, &command.src][then.end],
                    then.bytes.clone(),
                );
            }
            due = stamps.pop();
        }
    }
}

/// The first of `bytes` that unfinished work writes, or with [`Access::Read`], uses at all.
pub(super) fn first_use<'d>(
    resource: &Resource<'d>,
    bytes: &Range<u64>,
    least: Access,
) -> Option<Range<u64>> {
    let mut used = None;
    let mut check = |command: &Command<'d>, end| {
        if [&command.dst, &command.src][end] == resource {
            command.for_each_range(end, &mut |offset, len| {
                let common = offset.max(bytes.start)..bytes.end.min(offset + len);
                used = used.take().or((!common.is_empty()).then_some(common));
            });
        }
    };
    resource.0.device.for_each_parked(|queue| {
        for work in queue {
            let Work::Execute { commands, done, .. } = work else { continue };
            for command in commands.commands().skip(*done) {
                check(command, DST);
                if least == Access::Read {
                    check(command, SRC);
                }
            }
        }
    });
    used
}

pub(crate) fn before_execute(device: &Device, commands: &Chain) {
    for command in commands.commands().take_while(|_| is_on(device)) {
        check_views(&command.src);
        if matches!(command.shape, Shape::Tiles { flags, .. } if flags.contains(TileCopyFlags::NO_HAZARD))
        {
            check_promise(&command.dst, |visit| {
                command.for_each_range(DST, &mut |offset, len| visit(offset..offset + len))
            });
        }
    }
}

/// Mappings are about to change under NO_HAZARD. `for_each` gives their tiles.
pub(crate) fn before_remap(resource: &Resource, for_each: impl FnOnce(&mut dyn FnMut(Range<u32>))) {
    let bytes = |tile| u64::from(tile) * TILE_SIZE;
    check_promise(resource, |visit| {
        for_each(&mut |tiles| visit(bytes(tiles.start)..bytes(tiles.end)))
    });
}

fn check_promise(resource: &Resource, for_each: impl FnOnce(&mut dyn FnMut(Range<u64>))) {
    if first_use(resource, &(0..u64::MAX), Access::Read).is_some() {
        let mut used = None;
        for_each(&mut |bytes| {
            used = used.take().or_else(|| first_use(resource, &bytes, Access::Read))
        });
        used.into_iter().for_each(|bytes| report(FindingId::BrokenNoHazard, resource, bytes));
    }
}

/// A wait is hopeless if only waits are left of its fence, or if the CPU is the last that could
/// signal and is about to block. Call it after a poll.
pub(crate) fn check_waits<'d>(device: &'d Device<'d>, cpu_may_signal: bool) {
    if !is_on(device) {
        return;
    }
    let head_of = |index: usize, job: &mut dyn FnMut(&mut crate::Event<'d>)| {
        let mut queues = 0;
        device.for_each_parked(|queue| {
            if let (true, Some(Work::Wait(event))) = (queues == index, queue.next()) {
                job(event);
            }
            queues += 1;
        });
        index < queues
    };
    for index in 0.. {
        let mut head = None;
        if !head_of(index, &mut |event| {
            head = (!event.is_reported && !event.would_be_set())
                .then(|| (event.fence.clone(), event.target))
        }) {
            return;
        }
        let Some((fence, target)) = head else { continue };
        let mut waits = 0;
        device.for_each_parked(|queue| {
            waits += queue
                .filter(|work| matches!(work, Work::Wait(event) if event.fence == fence))
                .count();
        });
        if cpu_may_signal && fence.0.references() != waits + 1 {
            continue;
        }
        // Another thread may have signalled and let go of the fence since the first look.
        let mut is_hopeless = false;
        head_of(index, &mut |event| {
            is_hopeless = event.fence == fence && event.target == target && !event.would_be_set();
            event.is_reported |= is_hopeless;
        });
        if is_hopeless {
            device.report(
                FindingId::WaitNeverSatisfied,
                Subject::Wait { target, value: fence.value() },
                0..0,
            );
        }
    }
}

impl<'d> Device<'d> {
    /// Runs what can run, and reports the queue waits that nothing can satisfy. Blocking calls do
    /// this themselves. Say whether any thread or interrupt may still signal a fence that it holds.
    pub fn check_waits(&'d self, cpu_may_signal: bool) {
        self.poll();
        check_waits(self, cpu_may_signal);
    }
}

impl Command<'_> {
    /// As [`Shape::for_each_range`], which needs no memory and so no lease.
    fn for_each_range(&self, end: usize, visit: &mut dyn FnMut(u64, u64)) {
        let ends = [&self.dst, &self.src].map(Endpoint::Resource);
        let nothing = Memory::Flat(Bytes::from(&[]).0);
        let sides = sides(self.dst.0.device, ends, [nothing; 2], &self.shape);
        self.shape.for_each_range(&sides, end, visit);
    }
}
