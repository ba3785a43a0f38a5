//! A copy on its way to a claim: it enters the page tables of its ends, and then stands in line.
#![allow(unsafe_code)]

use super::{DST, Granted, SRC, Shape, TileCopyFlags};
use crate::bytes::Span;
use crate::device::claim::{Claim, Detail, Obstacle, Outline};
use crate::device::lanes::Traveller;
use crate::device::observer::Stage;
use crate::device::{Device, Resource};
use crate::error::{Result, Rule};
use crate::memory::{Reach, Reader};
use crate::swizzle::Memory;

/// One end of a copy.
#[derive(Clone, Copy)]
pub(crate) enum Endpoint<'a, 'd> {
    Resource(&'a Resource<'d>),
    /// It came from a `Bytes` if it is the source, and from a `BytesMut` if it is the destination.
    Caller(Span<'a>),
}

impl<'a, 'd> Endpoint<'a, 'd> {
    #[inline]
    pub fn resource(self) -> Option<&'a Resource<'d>> {
        match self {
            Self::Resource(resource) => Some(resource),
            Self::Caller(_) => None,
        }
    }
}

/// A copy whose arguments are checked.
#[derive(Clone, Copy)]
pub(crate) struct CopyJob<'a, 'd> {
    pub device: &'d Device<'d>,
    pub ends: [Endpoint<'a, 'd>; 2],
    pub shape: &'a Shape,
    pub flags: TileCopyFlags,
}

/// Whether a job is in line with some claim, and so has entered its page tables.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Standing {
    Outside,
    InLine,
}

impl<'a, 'd> CopyJob<'a, 'd> {
    #[inline]
    pub fn resources(&self) -> [Option<&'a Resource<'d>>; 2] {
        [self.ends[DST].resource(), self.ends[SRC].resource()]
    }

    /// Makes a copy to or from the caller's memory, on this thread. If it fails, nothing has been written.
    pub fn run_now(&self) -> Result {
        struct Leave<'j, 'a, 'd>(&'j CopyJob<'a, 'd>, &'j Claim<'d>, Standing);

        impl Drop for Leave<'_, '_, '_> {
            #[inline]
            fn drop(&mut self) {
                // SAFETY: these are what the job was given below.
                unsafe { self.0.leave(self.1, &mut self.2) };
                self.0.device.run_released_work();
            }
        }

        let claim = Claim::new();
        let mut leave = Leave(self, &claim, Standing::Outside);
        // SAFETY: the job leaves before the claim goes, also if this unwinds.
        self.device.insist(|| unsafe { self.try_claim(&claim, &mut leave.2) })?;
        // SAFETY: the claim is granted, and the job leaves after the last use of this.
        let granted = &unsafe { Granted::new(self) };
        // The caller's data can lie in the device's memory only by way of a raw pointer.
        Rule::CallerMemoryOverlaps.broken_if(granted.overlaps_itself())?;
        granted.check()?;
        self.device.reach_stage(Stage::CopyStarts(granted));
        granted.run_on_cpu();
        self.device.reach_stage(Stage::CopyEnded(granted));
        Ok(())
    }

    /// Says whether the job may touch its bytes now. If work is in the way it keeps its place in
    /// line. If a loan is, it does not, as it would hold others up for as long as the loan lasts.
    ///
    /// # Safety
    /// `claim` and `standing` are this job's alone until it has [left](Self::leave). Until then
    /// neither the claim nor what the job borrows moves or goes.
    #[inline]
    pub unsafe fn try_claim(
        &self,
        claim: &Claim<'d>,
        standing: &mut Standing,
    ) -> core::result::Result<(), Obstacle> {
        let mut outline = None;
        if *standing == Standing::Outside {
            let [dst, src] = self.resources();
            let enter = |end: Option<&Resource>| end.is_none_or(|end| end.try_read(Reader::Copy));
            if !enter(dst) {
                return Err(Obstacle::Work);
            } else if !enter(src) {
                // SAFETY: it has just been entered.
                if dst.is_some_and(|dst| unsafe { dst.end_read(Reader::Copy) }) {
                    self.device.unblock();
                }
                return Err(Obstacle::Work);
            }
            // SAFETY: both page tables are entered.
            (outline, *standing) = (Some(unsafe { self.outline() }), Standing::InLine);
        }
        // SAFETY: there is an outline only the first time. The rest is the caller's promise.
        unsafe {
            claim.try_grant(self.device, outline.as_ref()).inspect_err(|&obstacle| {
                if obstacle == Obstacle::Loan {
                    self.leave(claim, standing);
                }
            })
        }
    }

    /// Gives up the claim if it has one.
    ///
    /// # Safety
    /// The arguments are those of [`try_claim`](Self::try_claim), and no [`Granted`] is used again.
    #[inline]
    pub unsafe fn leave(&self, claim: &Claim<'d>, standing: &mut Standing) {
        if core::mem::replace(standing, Standing::Outside) == Standing::Outside {
            return;
        }
        // SAFETY: the job was in line, and so had entered its page tables. It leaves those last,
        // as other claims may look into them for as long as it is in line.
        let is_wanted = unsafe {
            let resources = self.resources().into_iter().flatten();
            resources.fold(claim.leave(self.device), |any, it| any | it.end_read(Reader::Copy))
        };
        if is_wanted {
            self.device.unblock();
        }
    }

    /// The memory of one end, and an outline of it.
    ///
    /// # Safety
    /// The end's page table is entered for as long as the memory is used.
    #[inline]
    pub(super) unsafe fn memory(&self, end: usize) -> (Memory<'a>, Reach) {
        let (memory, reach) = match self.ends[end] {
            // SAFETY: the caller's promise.
            Endpoint::Resource(resource) => unsafe { resource.memory() },
            Endpoint::Caller(span) => (Memory::Flat(span), Reach::anywhere(span.addresses())),
        };
        match (memory, self.shape) {
            (Memory::Flat(_), Shape::Bytes { offsets, len }) => {
                (memory, reach.part(offsets[end] as usize, *len as usize))
            }
            _ => (memory, reach),
        }
    }

    /// The caller's memory is borrowed, so it needs no claim.
    ///
    /// # Safety
    /// The page tables are entered.
    #[inline]
    unsafe fn outline(&self) -> Outline<'d> {
        let mut reach = [Reach::NOTHING; 2];
        for end in [DST, SRC] {
            if self.ends[end].resource().is_some() {
                // SAFETY: the caller's promise.
                reach[end] = unsafe { self.memory(end).1 };
            }
        }
        let traveller = match self.resources() {
            [Some(only), None] | [None, Some(only)] => {
                only.heap_range().and_then(|it| Traveller::new(it, self.shape.bytes(Some(only))))
            }
            _ => None,
        };
        let detail = Detail::new(self.resources(), self.shape);
        Outline { detail, traveller, ..Outline::of_ends(reach) }
    }
}
