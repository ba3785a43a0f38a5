//! The seam through which the debug layer and the recorder hear what a device does.

mod events;
mod finding;

#[cfg(feature = "debug")]
pub(crate) use events::EachTileRange;
pub(crate) use events::Stage;
pub use events::{Call, Mapped, Milestone, Notice, Outcome, Portion};
pub use finding::{Finding, FindingId, Report, Subject};

use super::copy::{DST, SRC};
use super::{Device, Fence, Queue, Resource, Statistics};
use crate::bytes::Span;
use crate::error::Result;
use crate::memory::{Heap, HeapId, HeapWatcher};
use crate::swizzle::Memory;

/// Hears each call of a device before and after it is made, and what follows from the calls.
///
/// The methods run on the caller's thread with no lock held, and may ask objects for their
/// properties. A panic in one unwinds through the call, and leaves the device usable.
pub trait Observer: Sync + NeedsObserverFeature {
    /// `call` is about to be made. Calls that name an object of another device are not heard.
    fn before<'d>(&self, _device: &'d Device<'d>, _call: &Call<'_, 'd>) {}

    /// `call` has ended. This follows each `before`, on the same thread.
    fn after<'d>(&self, _device: &'d Device<'d>, _call: &Call<'_, 'd>, _: &Outcome<'_, 'd>) {}

    /// Something has happened, within a call or because a handle was dropped.
    fn notice<'d>(&self, _device: &'d Device<'d>, _notice: &Notice<'_, 'd>) {}

    /// Whether queues should put their work off until something waits for it, as a GPU may.
    fn defers_work(&self) -> bool {
        false
    }
}

/// Every type has this with the feature `observer`. Without it a device would tell an observer
/// nothing, so none can be written.
#[diagnostic::on_unimplemented(message = "an `Observer` needs tilemem's feature `observer`")]
pub trait NeedsObserverFeature: sealed::Sealed {}

impl<T: sealed::Sealed + ?Sized> NeedsObserverFeature for T {}

mod sealed {
    pub trait Sealed {}

    #[cfg(feature = "observer")]
    impl<T: ?Sized> Sealed for T {}
}

/// What a call can return.
pub(crate) trait Answer<'d> {
    fn outcome(&self) -> Outcome<'_, 'd>;
}

macro_rules! answers {
    ($($type:ty: |$value:pat_param| $outcome:expr;)*) => {$(
        impl<'d> Answer<'d> for $type {
            fn outcome(&self) -> Outcome<'_, 'd> {
                let $value = self;
                $outcome
            }
        }
    )*};
}

answers! {
    (): |()| Outcome::Done;
    u64: |value| Outcome::Value(*value);
    bool: |is_idle| Outcome::IsIdle(*is_idle);
    Heap<'d>: |heap| Outcome::Heap(heap);
    Resource<'d>: |resource| Outcome::Resource(resource);
    Queue<'d>: |queue| Outcome::Queue(queue);
    Fence<'d>: |fence| Outcome::Fence(fence);
    Statistics: |statistics| Outcome::Statistics(statistics);
    Option<(Heap<'d>, u64)>: |found| Outcome::Translation(found.as_ref().map(|at| (&at.0, at.1)));
}

impl<'d, T: Answer<'d>> Answer<'d> for Result<T> {
    fn outcome(&self) -> Outcome<'_, 'd> {
        self.as_ref().map_or_else(|&error| Outcome::Failed(error), T::outcome)
    }
}

impl<'d> Device<'d> {
    #[inline(always)]
    pub(crate) fn is_observed(&self) -> bool {
        cfg!(feature = "observer") && self.has_observer
    }

    /// The debug layer comes last, so that a recorder has a call even if a finding ends it.
    fn observers(&self) -> impl Iterator<Item = &dyn Observer> {
        let observers = self.options.observer.into_iter();
        // The debug layer is the implementation of `Observer` for a callback.
        #[cfg(feature = "debug")]
        let observers = observers.chain(self.options.debug.as_ref().map(|it| it as &dyn Observer));
        observers
    }

    #[inline]
    pub(crate) fn defers_work(&self) -> bool {
        self.is_observed() && self.observers().any(Observer::defers_work)
    }

    /// Runs `body`, which is the whole of `call`.
    #[inline(always)]
    pub(crate) fn observe<'a, T: Answer<'d>>(
        &'d self,
        call: impl FnOnce() -> Call<'a, 'd>,
        body: impl FnOnce() -> T,
    ) -> T
    where
        'd: 'a,
    {
        if self.is_observed() { self.observe_slowly(call, body) } else { body() }
    }

    #[cold]
    #[inline(never)]
    fn observe_slowly<'a, T: Answer<'d>>(
        &'d self,
        call: impl FnOnce() -> Call<'a, 'd>,
        body: impl FnOnce() -> T,
    ) -> T
    where
        'd: 'a,
    {
        let mut hearing = Hearing { device: self, call: call(), listeners: 0 };
        hearing.begin();
        let answer = body();
        hearing.end(&answer.outcome());
        answer
    }

    #[inline(always)]
    pub(crate) fn notify<'a>(&'d self, notice: impl FnOnce() -> Notice<'a, 'd>)
    where
        'd: 'a,
    {
        if self.is_observed() {
            let notice = notice();
            self.observers().for_each(|observer| observer.notice(self, &notice));
        }
    }

    #[inline(always)]
    pub(crate) fn reach_stage(&'d self, stage: Stage<'_, 'd>) {
        if self.is_observed() {
            self.tell_of_memory(stage);
            self.notify(|| Notice::Work(Milestone(stage)));
        }
    }

    /// Only the first observer hears this. The debug layer looks into the stage itself.
    #[cold]
    fn tell_of_memory(&'d self, stage: Stage<'_, 'd>) {
        let Some(observer) = self.options.observer else { return };
        let touching = &mut |span: Span| observer.notice(self, &Notice::Touching(span));
        match stage {
            Stage::CopyStarts(copy) => {
                [DST, SRC].into_iter().for_each(|end| copy.for_each_span(end, touching))
            }
            Stage::CopyEnded(copy) => {
                copy.for_each_span(DST, &mut |span| observer.notice(self, &Notice::Written(span)));
            }
            Stage::Released(command) | Stage::Reached(command) => {
                let ends = command.job().resources();
                for end in [DST, SRC] {
                    if let Some(range) = ends[end].and_then(Resource::heap_range) {
                        command.shape.for_each_span(
                            ends,
                            Memory::Flat(range.memory),
                            end,
                            None,
                            touching,
                        );
                    }
                }
            }
            _ => {}
        }
    }
}

impl<'d> HeapWatcher<'d> for Device<'d> {
    fn exposed(&'d self, heap: HeapId) {
        self.notify(|| Notice::HeapExposed(heap));
    }

    fn erasing(&'d self, memory: Span, erase: &dyn Fn()) {
        self.notify(|| Notice::Touching(memory));
        erase();
        self.notify(|| Notice::Written(memory));
    }

    fn gone(&'d self, heap: HeapId) {
        self.notify(|| Notice::HeapGone(heap));
    }
}

/// A call that is under way. Each observer that was told of it is told of its end, come what may.
struct Hearing<'a, 'd> {
    device: &'d Device<'d>,
    call: Call<'a, 'd>,
    /// How many of the observers have had `before` and not yet `after`.
    listeners: usize,
}

impl<'d> Hearing<'_, 'd> {
    fn begin(&mut self) {
        for observer in self.device.observers() {
            observer.before(self.device, &self.call);
            self.listeners += 1;
        }
    }

    fn end(&mut self, outcome: &Outcome<'_, 'd>) {
        while let Some(last) = self.listeners.checked_sub(1) {
            self.listeners = last;
            if let Some(observer) = self.device.observers().nth(last) {
                observer.after(self.device, &self.call, outcome);
            }
        }
    }
}

impl Drop for Hearing<'_, '_> {
    fn drop(&mut self) {
        self.end(&Outcome::Panicked);
    }
}
