//! Which queues can go on, and who is told when something changes.
//!
//! A queue that cannot go on *parks*, and is kept by whatever it waits for:
//!
//! | It waits for | Kept by | Made ready by |
//! |---|---|---|
//! | a fence | the fence's watch | the signal that satisfies it |
//! | a claim, a page table or its turn at the engine | `blocked` | any release that someone wanted |
//! | a piece that the engine has | `engine_user` | each poll, to ask the engine again |
//!
//! Whoever makes a queue ready runs it before returning to the program, unless it is an interrupt
//! handler or the debug layer puts work off. Those only *announce* it, which wakes every thread and
//! task that waits for anything on the device, and one of them runs it.
//!
//! No wake-up is lost. A queue notes the count of releases before it tries, and is not blocked if
//! that has moved on since. A waiter does the same with the count of announcements.

use core::mem::ManuallyDrop;
use core::task::{Poll, Waker};
use core::time::Duration;

use super::{Queue, Turn};
use crate::device::Device;
use crate::device::observer::Call;
use crate::error::{Error, Result, Rule};
use crate::memory::{Link, List};
use crate::sync::{AtomicBool, AtomicU32, Guard, Lock, Ordering, const_fn};

/// With more calls than this put off, they are run, so that their tables do not fill.
const MOST_PUT_OFF: usize = 64;

/// How often a sleeping thread asks the copy engine, in case that has no interrupt.
const ENGINE_POLL: Duration = Duration::from_millis(1);

pub(crate) struct Scheduler<'d> {
    /// Never dropped: the queues borrow the device, so the device cannot have a destructor.
    state: ManuallyDrop<Lock<State<'d>>>,
    // These three change only under the lock.
    announcements: AtomicU32,
    releases: AtomicU32,
    has_ready: AtomicBool,
}

struct State<'d> {
    ready: Lineup<'d>,
    blocked: Lineup<'d>,
    engine_user: Option<Queue<'d>>,
    sleepers: usize,
    tasks: List<'d, Waker>,
    code: Code<'d>,
}

/// Pointers that are set when first needed, so that firmware with no queue or no task does not
/// link the code for them.
#[derive(Clone, Copy)]
struct Code<'d> {
    unblock: fn(&'d Device<'d>),
    run_next: fn(&'d Device<'d>) -> bool,
    wake_tasks: fn(&'d Device<'d>),
}

/// Queues in order, each linked to the next. A queue is in at most one.
struct Lineup<'d> {
    first: Option<Queue<'d>>,
    last: Option<Queue<'d>>,
}

impl<'d> Lineup<'d> {
    const EMPTY: Self = Self { first: None, last: None };

    fn append(&mut self, other: Self) {
        let Some(last) = other.last else { return };
        match self.last.replace(last) {
            Some(previous) => previous.state().next = other.first,
            None => self.first = other.first,
        }
    }

    fn push(&mut self, queue: &Queue<'d>) {
        self.append(Self { first: Some(queue.clone()), last: Some(queue.clone()) });
    }

    fn pop(&mut self) -> Option<Queue<'d>> {
        let queue = self.first.take()?;
        self.first = queue.state().next.take();
        if self.first.is_none() {
            self.last = None;
        }
        Some(queue)
    }
}

impl Scheduler<'_> {
    const_fn! {
        pub fn new() -> Self {
            let state = State {
                ready: Lineup::EMPTY,
                blocked: Lineup::EMPTY,
                engine_user: None,
                sleepers: 0,
                tasks: List::new(),
                code: Code { unblock: |_| (), run_next: |_| false, wake_tasks: |_| () },
            };
            Self {
                state: ManuallyDrop::new(Lock::new(state)),
                announcements: AtomicU32::new(0),
                releases: AtomicU32::new(0),
                has_ready: AtomicBool::new(false),
            }
        }
    }

    /// To be noted before looking at what one may sleep for.
    #[inline]
    pub fn news(&self) -> u32 {
        self.announcements.load(Ordering::Acquire)
    }

    /// To be noted before an attempt that may block a queue.
    #[inline]
    pub(super) fn releases(&self) -> u32 {
        self.releases.load(Ordering::Acquire)
    }
}

/// Tasks that are woken even if the waker of one panics.
struct Waking<'d>(List<'d, Waker>);

impl Waking<'_> {
    fn wake_all(&mut self) {
        while let Some(task) = self.0.pop_front() {
            task.item.wake_by_ref();
        }
    }
}

impl Drop for Waking<'_> {
    fn drop(&mut self) {
        self.wake_all();
    }
}

fn advance(count: &AtomicU32) {
    count.store(count.load(Ordering::Relaxed).wrapping_add(1), Ordering::Release);
}

/// The queues' side.
impl<'d> Device<'d> {
    #[inline]
    fn schedule(&self) -> Guard<'_, State<'d>> {
        self.scheduler.state.lock(self.platform())
    }

    pub(super) fn expect_queues(&self) {
        let code = &mut self.schedule().code;
        code.unblock = |device| {
            let state = &mut *device.schedule();
            state.ready.append(core::mem::replace(&mut state.blocked, Lineup::EMPTY));
            device.scheduler.has_ready.store(state.ready.first.is_some(), Ordering::Relaxed);
        };
        code.run_next = |device| {
            let mut state = device.schedule();
            let queue = state.ready.pop();
            device.scheduler.has_ready.store(state.ready.first.is_some(), Ordering::Relaxed);
            drop(state);
            queue.inspect(|queue| Turn { queue, item: None }.drain()).is_some()
        };
    }

    pub(super) fn make_ready(&self, queue: &Queue<'d>) {
        let mut state = self.schedule();
        state.ready.push(queue);
        self.scheduler.has_ready.store(true, Ordering::Relaxed);
    }

    /// Keeps `queue` until the next release, unless there has been one since `seen`.
    pub(super) fn block(&self, queue: &Queue<'d>, seen: u32) -> bool {
        let mut state = self.schedule();
        let is_current = self.scheduler.releases() == seen;
        if is_current {
            state.blocked.push(queue);
        }
        is_current
    }

    /// Something that someone wanted has been released, so all who were turned away try again.
    #[cold]
    pub(crate) fn unblock(&'d self) {
        let state = self.schedule();
        advance(&self.scheduler.releases);
        let unblock = state.code.unblock;
        drop(state);
        unblock(self);
        self.announce();
    }

    /// As [`unblock`](Self::unblock), for a guard that is dropped. It also runs the work.
    #[cold]
    pub(crate) fn unblock_outside_a_call(&'d self) {
        self.observe(
            || Call::Poll { queue: None },
            || {
                self.unblock();
                self.run_released_work();
            },
        );
    }

    /// Gives `queue` the copy engine, unless another has it.
    pub(super) fn take_engine(&'d self, queue: &Queue<'d>) -> bool {
        let mut state = self.schedule();
        if let Some(user) = &state.engine_user {
            return user == queue;
        }
        state.engine_user = Some(queue.clone());
        drop(state);
        // Those who already sleep are to start asking the engine.
        self.announce();
        true
    }

    pub(super) fn give_up_engine(&'d self) {
        let user = self.schedule().engine_user.take();
        drop(user);
        self.unblock();
    }

    /// Runs the queues that are ready, and says whether there were any.
    pub(crate) fn run_ready_queues(&'d self) -> bool {
        let mut has_run = false;
        while self.scheduler.has_ready.load(Ordering::Relaxed) {
            let run_next = self.schedule().code.run_next;
            has_run |= run_next(self);
        }
        has_run
    }

    /// What a call does last, if it may have made a queue ready.
    #[inline]
    pub(crate) fn run_released_work(&'d self) {
        if self.scheduler.has_ready.load(Ordering::Relaxed) {
            if self.defers_work() && self.put_off_ready_work() {
                self.announce();
            } else {
                self.run_ready_queues();
            }
        }
    }

    /// Shows the observers the work that could run now, unless there is too much to put off.
    fn put_off_ready_work(&'d self) -> bool {
        let (mut next, mut room) = (self.schedule().ready.first.clone(), MOST_PUT_OFF);
        while let Some(queue) = next {
            let Some(left) = room.checked_sub(queue.put_off(room).max(1)) else { return false };
            (next, room) = (queue.state().next.clone(), left);
        }
        true
    }

    /// Runs the work that an observer has had put off.
    #[inline]
    pub(crate) fn catch_up(&'d self) {
        if self.defers_work() {
            self.run_ready_queues();
        }
    }

    #[inline]
    pub(crate) fn catch_up_outside_a_call(&'d self) {
        if self.defers_work() {
            self.poll();
        }
    }

    pub(super) fn poll_queues(&'d self) {
        self.wake_engine_user();
        self.run_ready_queues();
    }

    #[inline]
    pub(crate) fn wake_engine_user(&'d self) {
        if let Some(engine) = self.options.copy_engine {
            (engine.driver().wake_user)(self);
        }
    }

    pub(crate) fn engine_user(&self) -> Option<Queue<'d>> {
        self.schedule().engine_user.clone()
    }

    /// Runs all queued work that can run, and asks the copy engine how its piece is doing. Blocking
    /// waits and awaited fences do this themselves.
    pub fn poll(&'d self) {
        self.observe(|| Call::Poll { queue: None }, || self.poll_queues());
    }

    /// For the copy engine's interrupt handler: wakes whoever waits for a fence or a queue, who then
    /// does what [`poll`](Self::poll) does. It runs no work itself.
    pub fn wake_engine(&'d self) {
        self.wake_engine_user();
        self.announce();
    }
}

/// The side of the threads and tasks that wait.
impl<'d> Device<'d> {
    /// Makes every thread and task that waits look again.
    pub(crate) fn announce(&'d self) {
        let state = self.schedule();
        advance(&self.scheduler.announcements);
        let (has_sleepers, wake_tasks) = (state.sleepers > 0, state.code.wake_tasks);
        drop(state);
        if has_sleepers {
            self.platform().wake();
        }
        wake_tasks(self);
    }

    /// Sleeps until there has been an announcement since `seen`. It may return sooner.
    pub(crate) fn sleep(&self, seen: u32, timeout: Option<Duration>) -> Result {
        let mut state = self.schedule();
        state.sleepers += 1;
        let timeout = match state.engine_user {
            Some(_) => Some(timeout.map_or(ENGINE_POLL, |timeout| timeout.min(ENGINE_POLL))),
            None => timeout,
        };
        drop(state);
        let result = self.platform().sleep(&|| self.scheduler.news() != seen, timeout);
        self.schedule().sleepers -= 1;
        result
    }

    /// Blocks until `is_done`, which is asked again after each announcement.
    pub(crate) fn block_until(
        &self,
        timeout: Option<Duration>,
        is_done: &mut dyn FnMut() -> Result<bool>,
    ) -> Result {
        let mut start = None;
        loop {
            let seen = self.scheduler.news();
            if is_done()? {
                return Ok(());
            }
            let left = match timeout {
                None => None,
                Some(Duration::ZERO) => return Err(Error::TimedOut),
                Some(timeout) => {
                    let now = self.platform().now().ok_or(Rule::NoClock)?;
                    let waited = now.saturating_sub(*start.get_or_insert(now));
                    Some(timeout.checked_sub(waited).ok_or(Error::TimedOut)?)
                }
            };
            self.sleep(seen, left)?;
        }
    }

    /// [`block_until`](Self::block_until) for a task, which takes a slot until it is woken.
    pub(crate) fn poll_task(
        &'d self,
        waker: &Waker,
        is_done: &mut dyn FnMut() -> bool,
    ) -> Poll<Result> {
        let seen = self.scheduler.news();
        if is_done() {
            return Poll::Ready(Ok(()));
        }
        let is_known = self.schedule().tasks.iter().any(|known| known.will_wake(waker));
        let task =
            (!is_known).then(|| self.arena.pools.own(Link::new(waker.clone()))).transpose()?;
        let mut state = self.schedule();
        if self.scheduler.news() != seen {
            drop(state);
            waker.wake_by_ref();
        } else if let Some(task) = task {
            state.tasks.push_back(task);
            state.code.wake_tasks = |device| {
                let tasks = core::mem::replace(&mut device.schedule().tasks, List::new());
                Waking(tasks).wake_all();
            };
        }
        Poll::Pending
    }
}
