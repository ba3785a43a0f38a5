//! Claims: who may touch which bytes now, and whose turn is next.
//!
//! All claims of a device stand in one line, in the order in which they were made. A claim is
//! granted once no older one, granted or still waiting, conflicts with it. So a stream of readers
//! cannot starve a writer, and nobody waits in a circle.
//!
//! Two claims are compared in two steps. Their [`Reach`]es are compared under the lock, which
//! nearly always shows that they are apart. Otherwise a copy lists the bytes that it touches, with
//! the lock released. A claim lives on its maker's stack or in a record, so there is no limit on
//! their number. A small copy on a host may take one of the [`Lanes`] instead.
#![allow(unsafe_code)]

use core::cell::{Cell, UnsafeCell};
use core::mem::ManuallyDrop;
use core::ops::Range;
use core::ptr::NonNull;

use super::copy::{DST, SRC, Shape};
use super::lanes::{Lanes, Traveller, Unsettled};
use super::{Device, Resource};
use crate::error::{Error, Result};
use crate::memory::{Reach, Reader};
use crate::sync::{Guard, Lock, const_fn};
use crate::tuning::{COMPARED_RANGES, LANES, SPECIALISES_LOOPS};

/// What a claim covers.
#[derive(Clone, Copy)]
pub(crate) struct Outline<'d> {
    /// What it writes, and what it reads.
    pub reach: [Reach; 2],
    /// `None` if it touches every address of its reach.
    pub detail: Option<Detail<'d>>,
    /// The program holds it for as long as it likes, so there is no point in waiting for it.
    pub is_loan: bool,
    /// For a small copy that touches only one heap.
    pub traveller: Option<Traveller>,
}

/// The copy that a claim is for. It has entered the page tables of its reserved resources.
#[derive(Clone, Copy)]
pub(crate) struct Detail<'d> {
    resources: [Option<NonNull<Resource<'d>>>; 2],
    shape: NonNull<Shape>,
    code: &'static CompareCode,
}

/// The code that compares the bytes of copies. It is reached through a box or a reserved resource,
/// so firmware that has neither, and whose claims are all as exact as their reach, does not link it.
pub(crate) struct CompareCode {
    really_conflict: for<'d> unsafe fn(&Outline<'d>, &Outline<'d>, Guard<'_, Line<'d>>) -> bool,
    ends_meet: unsafe fn(&Outline, usize, &Outline, usize) -> bool,
}

pub(crate) static COMPARE_CODE: CompareCode = CompareCode { really_conflict, ends_meet };

impl<'d> Detail<'d> {
    /// `None` for plain bytes between resources that are not reserved.
    #[inline]
    pub fn new([dst, src]: [Option<&Resource<'d>>; 2], shape: &Shape) -> Option<Self> {
        let of_tiles = |end: Option<&Resource>| Some(end?.paged_code()?.compare);
        let code = match shape {
            Shape::Boxes(_, code) => code.compare,
            Shape::Bytes { .. } => of_tiles(dst).or(of_tiles(src))?,
        };
        Some(Self {
            resources: [dst.map(NonNull::from), src.map(NonNull::from)],
            shape: shape.into(),
            code,
        })
    }
}

/// Why a claim cannot be granted yet.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Obstacle {
    /// Work that will end by itself.
    Work,
    Loan,
}

/// A place in the line, or in a lane.
pub(crate) struct Claim<'d> {
    node: UnsafeCell<Node<'d>>,
    in_lane: Cell<Option<Traveller>>,
}

struct Node<'d> {
    older: Option<NonNull<Self>>,
    /// Rises with each claim that is made.
    ticket: u64,
    /// The older claims from this ticket on are known not to be in its way.
    clear_from: u64,
    outline: Outline<'d>,
    /// Another claim waits because of this one.
    is_wanted: bool,
}

// SAFETY: a node is used only under the lock, and points to resources and shapes, which are `Sync`.
// `in_lane` is used only by the claim's one user.
unsafe impl Send for Claim<'_> {}
// SAFETY: as for `Send`.
unsafe impl Sync for Claim<'_> {}

pub(crate) struct Line<'d> {
    newest: Option<NonNull<Node<'d>>>,
    tickets: u64,
    lanes: Unsettled,
}

// SAFETY: as for `Claim`.
unsafe impl Send for Line<'_> {}

/// The line of a device. Never dropped, as the device has no destructor.
pub(crate) struct Claims<'d> {
    line: ManuallyDrop<Lock<Line<'d>>>,
    lanes: Lanes,
}

impl Claims<'_> {
    const_fn! {
        pub fn new() -> Self {
            let line = Line { newest: None, tickets: 0, lanes: Unsettled::NONE };
            Self { line: ManuallyDrop::new(Lock::new(line)), lanes: Lanes::closed() }
        }
    }
}

impl<'d> Claim<'d> {
    #[inline]
    pub const fn new() -> Self {
        let outline = Outline::of_ends([Reach::NOTHING; 2]);
        let node = Node { older: None, ticket: 0, clear_from: 0, outline, is_wanted: false };
        Self { node: UnsafeCell::new(node), in_lane: Cell::new(None) }
    }

    /// Joins the line with `outline` if there is one, and says whether the claim is granted. If it
    /// is not, it keeps its place, and the device hears when its obstacle goes.
    ///
    /// # Safety
    /// There is an outline exactly if the claim is not in line yet. Until it has left again, it
    /// does not move, and what the outline's detail names stays alive with its page tables entered.
    pub unsafe fn try_grant(
        &self,
        device: &'d Device<'d>,
        outline: Option<&Outline<'d>>,
    ) -> core::result::Result<(), Obstacle> {
        let (Claims { line: lock, lanes }, ours) = (&device.claims, self.node.get());
        let traveller = outline.and_then(|outline| outline.traveller);
        if traveller.is_some_and(|traveller| lanes.try_enter(traveller)) {
            self.in_lane.set(traveller);
            return Ok(());
        }
        let mut line = lock.lock(device.platform());
        while outline.is_some() && !lanes.close(traveller, &mut line.lanes) {
            drop(line);
            device.platform().yield_now();
            line = lock.lock(device.platform());
        }
        // The ticket of a claim that was compared with the lock released, and does conflict.
        let mut conflicting = None;
        // SAFETY: the lock is held at each use of a node, and every node in line is alive.
        unsafe {
            if let Some(&outline) = outline {
                line.tickets += 1;
                let (older, ticket) =
                    (line.newest.replace(NonNull::new_unchecked(ours)), line.tickets);
                ours.write(Node { older, ticket, clear_from: ticket, outline, is_wanted: false });
            }
            let mut next = (*ours).older;
            while let Some(mut theirs) = next {
                let Node { older, ticket, outline, is_wanted, .. } = theirs.as_mut();
                next = *older;
                if *ticket >= (*ours).clear_from || !may_conflict(&(*ours).outline, outline) {
                    continue;
                }
                let compare =
                    (*ours).outline.detail.or(outline.detail).map(|it| it.code.really_conflict);
                let Some(compare) = compare.filter(|_| conflicting != Some(*ticket)) else {
                    *is_wanted = true;
                    return Err(if outline.is_loan { Obstacle::Loan } else { Obstacle::Work });
                };
                // Their node may be gone as soon as the lock is, so this is its last use.
                let (ticket, outlines) = (*ticket, [(*ours).outline, *outline]);
                let conflicts = compare(&outlines[0], &outlines[1], line);
                line = lock.lock(device.platform());
                conflicting = conflicts.then_some(ticket);
                (*ours).clear_from = ticket + u64::from(conflicts);
                next = (*ours).older;
            }
            (*ours).clear_from = 0;
        }
        Ok(())
    }

    /// Leaves the line, and says whether anyone waits because of this claim.
    ///
    /// # Safety
    /// The claim is in line.
    pub unsafe fn leave(&self, device: &'d Device<'d>) -> bool {
        let (Claims { line, lanes }, ours) = (&device.claims, self.node.get());
        if let Some(traveller) = self.in_lane.take().filter(|_| LANES != 0) {
            lanes.leave(traveller);
            return false;
        }
        let mut line = line.lock(device.platform());
        let mut link = &raw mut line.newest;
        // SAFETY: the lock is held, every node in line is alive, and ours is among them.
        unsafe {
            while let Some(node) = (*link).filter(|node| node.as_ptr() != ours) {
                link = &raw mut (*node.as_ptr()).older;
            }
            *link = (*ours).older;
            // An observer could call the device from within a lane, and so wait for itself.
            if let Some(traveller) = (*ours).outline.traveller.filter(|_| LANES != 0)
                && line.newest.is_none()
                && !device.is_observed()
                && device.platform().can_wait()
            {
                lanes.open(traveller, &mut line.lanes);
            }
            (*ours).is_wanted
        }
    }
}

/// Each pair of ends of which at least one writes.
const CONFLICTING_ENDS: [[usize; 2]; 3] = [[DST, DST], [DST, SRC], [SRC, DST]];

#[inline]
fn may_conflict(ours: &Outline, theirs: &Outline) -> bool {
    CONFLICTING_ENDS.iter().any(|&[our, their]| ours.reach[our].meets(&theirs.reach[their]))
}

/// Compares the bytes of two claims, after releasing the lock.
///
/// # Safety
/// Both claims are in `line`, and the first stays there.
#[cold]
unsafe fn really_conflict<'d>(
    ours: &Outline<'d>,
    theirs: &Outline<'d>,
    line: Guard<'_, Line<'d>>,
) -> bool {
    // Their maker may finish at any time, so take over all that their detail borrows.
    // SAFETY: while the lock is held their detail is alive, and reads its page tables.
    let kept = theirs.detail.map(|detail| unsafe {
        let resources = detail.resources.map(|it| it.map(|it| Reading::join(it.as_ref())));
        (resources, detail.shape.read())
    });
    drop(line);
    if kept.iter().flat_map(|kept| &kept.0).flatten().any(|reading| !reading.has_entered) {
        return true;
    }
    let detail = kept.as_ref().and_then(|(readings, shape)| {
        Detail::new(readings.each_ref().map(|it| it.as_ref().map(|it| &it.resource)), shape)
    });
    let theirs = &Outline { detail, ..*theirs };
    CONFLICTING_ENDS.iter().any(|&[our, their]| {
        // SAFETY: ours is in line, and theirs is kept above.
        unsafe { ends_meet(ours, our, theirs, their) }
    })
}

/// A handle of a resource, that also reads its page table if it has one.
struct Reading<'d> {
    resource: Resource<'d>,
    /// False only if the table has as many readers as it can count.
    has_entered: bool,
}

impl<'d> Reading<'d> {
    /// For a table that someone else is reading, and so no writer has.
    fn join(resource: &Resource<'d>) -> Self {
        let has_entered = resource.gate().is_none_or(|gate| gate.try_read(Reader::Copy, true));
        Self { resource: resource.clone(), has_entered }
    }
}

impl Drop for Reading<'_> {
    fn drop(&mut self) {
        // SAFETY: it has entered the table, and is not used again.
        if self.has_entered && unsafe { self.resource.end_read(Reader::Copy) } {
            self.resource.0.device.unblock();
        }
    }
}

/// Whether one end of `a` and one end of `b` have a byte in common.
///
/// # Safety
/// What their details name is alive, with its page tables entered.
#[inline(never)]
unsafe fn ends_meet(a: &Outline, a_end: usize, b: &Outline, b_end: usize) -> bool {
    if !a.reach[a_end].meets(&b.reach[b_end]) {
        return false;
    }
    let (mut batch, mut meet) = (heapless::Vec::<Range<usize>, COMPARED_RANGES>::new(), false);
    let mut compare = |batch: &mut [Range<usize>]| {
        // Sorted, and with each end raised to the highest so far, the batch can be bisected.
        if COMPARED_RANGES > 1 {
            batch.sort_unstable_by_key(|range| range.start);
            (1..batch.len()).for_each(|at| batch[at].end = batch[at].end.max(batch[at - 1].end));
        }
        if !meet {
            // SAFETY: the caller's promise.
            unsafe {
                b.for_each_range(b_end, &mut |range| {
                    let starting_before = batch.partition_point(|ours| ours.start < range.end);
                    meet |=
                        batch[..starting_before].last().is_some_and(|ours| ours.end > range.start);
                });
            }
        }
    };
    // SAFETY: the caller's promise.
    unsafe {
        a.for_each_range(a_end, &mut |range| match batch.last_mut() {
            Some(last) if last.end == range.start => last.end = range.end,
            _ => {
                if batch.is_full() {
                    compare(&mut batch);
                    batch.clear();
                }
                let _ = batch.push(range);
            }
        });
    }
    compare(&mut batch);
    meet
}

impl Outline<'_> {
    /// An outline of every address that it writes, and that it reads.
    #[inline]
    pub const fn of_ends(reach: [Reach; 2]) -> Self {
        Self { reach, detail: None, is_loan: false, traveller: None }
    }

    /// An outline of contiguous bytes, which are written if `end` is the destination.
    #[inline]
    pub fn plain(end: usize, reach: Reach) -> Self {
        Self::of_ends(if end == DST { [reach, Reach::NOTHING] } else { [Reach::NOTHING, reach] })
    }

    /// Whether it reads a byte that it also writes.
    ///
    /// # Safety
    /// What the detail names is alive, with its page tables entered.
    #[inline]
    pub unsafe fn overlaps_itself(&self) -> bool {
        // SAFETY: the caller's promise.
        let really = |detail: Detail| unsafe { (detail.code.ends_meet)(self, DST, self, SRC) };
        self.reach[DST].meets(&self.reach[SRC]) && self.detail.is_none_or(really)
    }

    /// # Safety
    /// As for [`overlaps_itself`](Self::overlaps_itself).
    unsafe fn for_each_range(&self, end: usize, visit: &mut dyn FnMut(Range<usize>)) {
        // SAFETY: the caller's promise.
        unsafe {
            let ends =
                self.detail.map_or([None; 2], |it| it.resources.map(|it| Some(it?.as_ref())));
            let Some((resource, detail)) = ends[end].zip(self.detail) else {
                return visit(self.reach[end].addresses());
            };
            let (shape, memory) = (detail.shape.as_ref(), resource.memory().0);
            shape.for_each_span(ends, memory, end, None, &mut |span| visit(span.addresses()));
        }
    }
}

impl<'d> Device<'d> {
    /// Calls `attempt` until it is not turned away, and waits between attempts if that can help.
    #[inline]
    pub(crate) fn insist(
        &'d self,
        mut attempt: impl FnMut() -> core::result::Result<(), Obstacle>,
    ) -> Result {
        if SPECIALISES_LOOPS && attempt().is_ok() {
            Ok(())
        } else {
            self.insist_slowly(&mut attempt)
        }
    }

    #[cold]
    fn insist_slowly(
        &'d self,
        attempt: &mut dyn FnMut() -> core::result::Result<(), Obstacle>,
    ) -> Result {
        loop {
            let seen = self.scheduler.news();
            match attempt() {
                Ok(()) => return Ok(()),
                // What is in the way may be a queue that only needs to be run.
                Err(Obstacle::Work) if self.run_ready_queues() => {}
                Err(Obstacle::Work) if self.platform().can_wait() => {
                    self.sleep(seen, None)?;
                    self.wake_engine_user();
                }
                Err(_) => return Err(Error::Busy),
            }
        }
    }

    /// Runs `job` with a claim on contiguous bytes.
    ///
    /// Code that a queue runs must not ask to wait: the thread may be running that queue while it
    /// stands in line itself.
    #[inline]
    pub(crate) fn with_claim<T>(
        &'d self,
        outline: &Outline<'d>,
        may_wait: bool,
        job: impl FnOnce() -> T,
    ) -> Result<T> {
        struct Leave<'a, 'd>(&'a Claim<'d>, &'d Device<'d>);

        impl Drop for Leave<'_, '_> {
            #[inline]
            fn drop(&mut self) {
                // SAFETY: the first attempt below has put the claim in line.
                if unsafe { self.0.leave(self.1) } {
                    self.1.unblock();
                }
                self.1.run_released_work();
            }
        }

        let claim = Claim::new();
        let (_leave, mut outline) = (Leave(&claim, self), Some(outline));
        // SAFETY: only the first attempt has the outline, and the claim leaves before it goes.
        let mut attempt = || unsafe { claim.try_grant(self, outline.take()) };
        if may_wait { self.insist(attempt) } else { attempt().map_err(|_| Error::Busy) }?;
        Ok(job())
    }
}
