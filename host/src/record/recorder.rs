//! The observer that writes a recording.

use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, ThreadId};

use tilemem::observer::{Call, Mapped, Notice, Observer, Outcome};
use tilemem::{Device, Error, MSAA_ALIGNMENT, Options, Rule, Span};

use super::file::OpFile;
use super::op::{Name, Op};
use super::recording::DeviceKeys;
use super::structures::{HResult, LentMemory};
use super::translate::{self, Named, memory_under, shared};
use super::watch::Watches;

/// Writes the calls of one device to a file, as its [`Options::observer`].
///
/// Calls of several threads take turns, so that the file has them in the order in which they took
/// effect. If the file cannot be written, the recording ends at its last whole op and the device
/// goes on: see [`take_error`](Self::take_error).
pub struct Recorder {
    state: Mutex<State>,
    turn_ended: Condvar,
    /// A forked child shares the file, and must leave it alone.
    process: u32,
}

#[derive(Default)]
struct State {
    /// The thread that is in a call, and how many calls deep.
    turn: Option<(ThreadId, usize)>,
    /// `None` before the start, and after an error.
    log: Option<Log>,
    error: Option<io::Error>,
}

struct Log {
    file: OpFile,
    watches: Watches,
    /// The op of the call that is under way.
    open: Option<Op>,
    /// What has happened during that call or since the last, and is written after it.
    later: Vec<Op>,
}

impl Recorder {
    /// Starts a recording, for a device that is about to be made with `options`.
    ///
    /// It replaces the file at `path`, unless it fails or another recorder has that file.
    pub fn create(path: impl AsRef<Path>, options: &Options) -> io::Result<Self> {
        let recorder = Self::idle();
        // SAFETY: there is no memory.
        unsafe { recorder.start(path.as_ref(), options, None) }.map(|()| recorder)
    }

    /// Why the recording has stopped, once.
    pub fn take_error(&self) -> Option<io::Error> {
        self.state()?.error.take()
    }

    /// One that ignores all calls until it is started.
    pub(crate) fn idle() -> Self {
        Self { state: Mutex::default(), turn_ended: Condvar::new(), process: std::process::id() }
    }

    /// # Safety
    /// `memory`, from which the device carves its heaps, is initialised and lasts as long as that.
    pub(crate) unsafe fn start(
        &self,
        path: &Path,
        options: &Options,
        memory: Option<Span>,
    ) -> io::Result<()> {
        let (name, mut watches) = (Name::from("memory0"), Watches::default());
        if let Some(memory) = memory {
            // SAFETY: the caller's promise.
            unsafe { watches.add_lent(name.clone(), shared(memory)) }?;
        }
        let lent = memory.map(|memory| LentMemory::new(name, memory, MSAA_ALIGNMENT));
        let file = OpFile::create(path, &DeviceKeys::new(options, lent))?;
        if let Some(mut state) = self.state() {
            state.log = Some(Log { file, watches, open: None, later: Vec::new() });
        }
        Ok(())
    }

    pub(crate) fn set_label(&self, object: &impl Named, label: Option<&str>) {
        if let Some(State { log: Some(log), .. }) = self.wait_for_turn().as_deref_mut() {
            log.later.push(Op::SetLabel { id: object.name(), label: label.map(Into::into) });
        }
    }

    fn state(&self) -> Option<MutexGuard<'_, State>> {
        let is_ours = self.process == std::process::id();
        is_ours.then(|| self.state.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Waits until no other thread is in a call.
    fn wait_for_turn(&self) -> Option<MutexGuard<'_, State>> {
        let this = thread::current().id();
        let is_taken = |state: &mut State| state.turn.is_some_and(|(thread, _)| thread != this);
        Some(
            self.turn_ended
                .wait_while(self.state()?, is_taken)
                .unwrap_or_else(PoisonError::into_inner),
        )
    }
}

impl Observer for Recorder {
    fn before<'d>(&self, _: &'d Device<'d>, call: &Call<'_, 'd>) {
        let Some(mut state) = self.wait_for_turn() else { return };
        let depth = state.turn.map_or(1, |(_, depth)| depth + 1);
        state.turn = Some((thread::current().id(), depth));
        state.write(|log| log.begin(call, depth > 1));
    }

    fn after<'d>(&self, _: &'d Device<'d>, call: &Call<'_, 'd>, outcome: &Outcome<'_, 'd>) {
        let Some(mut state) = self.state() else { return };
        state.turn =
            state.turn.filter(|turn| turn.1 > 1).map(|(thread, depth)| (thread, depth - 1));
        let is_nested = state.turn.is_some();
        state.write(|log| log.end(call, outcome, is_nested));
        if !is_nested {
            self.turn_ended.notify_all();
        }
    }

    fn notice<'d>(&self, _: &'d Device<'d>, notice: &Notice<'_, 'd>) {
        if !matches!(notice, Notice::Work(_))
            && let Some(mut state) = self.wait_for_turn()
        {
            state.write(|log| log.notice(notice));
        }
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        if let Some(State { log: Some(log), .. }) = self.state().as_deref() {
            log.file.unlock();
        }
    }
}

impl std::fmt::Debug for Recorder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Recorder").finish_non_exhaustive()
    }
}

impl State {
    /// Ends the recording after its last whole op if `change` fails.
    fn write(&mut self, change: impl FnOnce(&mut Log) -> io::Result<()>) {
        if let Some(log) = &mut self.log
            && let Err(error) = change(log)
        {
            let _ = log.file.withdraw();
            (self.log, self.error) = (None, Some(error));
        }
    }
}

impl Log {
    fn begin(&mut self, call: &Call, is_nested: bool) -> io::Result<()> {
        if !is_nested {
            self.write_later_ops()?;
        }
        // The debug layer looks at what these name, so the program's writes there come first.
        match *call {
            Call::Unmap { mapping } => self.catch_up(&mapping.bytes.addresses())?,
            Call::Clean { mapping, ref range } => {
                self.catch_up(&addresses(mapping, range.clone()))?
            }
            _ => {}
        }
        match translate::op(call)? {
            Some(op) if is_nested => self.later.push(op),
            Some(op) => self.file.set_open(self.open.insert(op), HResult::S_OK)?,
            None => {}
        }
        Ok(())
    }

    fn end(&mut self, call: &Call, outcome: &Outcome, is_nested: bool) -> io::Result<()> {
        self.follow_memory(call, outcome)?;
        if is_nested {
            return Ok(());
        }
        match (self.open.take(), *outcome) {
            (None, _) => {}
            // These changed nothing, and depend on timing and addresses that a replay lacks.
            (
                _,
                Outcome::Failed(
                    Error::Busy | Error::TimedOut | Error::Rule(Rule::CallerMemoryOverlaps),
                ),
            ) => {
                self.file.withdraw()?;
            }
            (Some(mut op), _) => {
                translate::add_results(&mut op, call, outcome);
                let result = if let Outcome::Failed(error) = *outcome {
                    error.into()
                } else {
                    HResult::S_OK
                };
                self.file.set_open(&op, result)?;
                self.file.finish();
            }
        }
        self.watches.take_checks().iter().try_for_each(|op| self.file.add(op))?;
        self.write_later_ops()
    }

    /// Starts and ends the watches of what a call has mapped, unmapped or been lent.
    fn follow_memory(&mut self, call: &Call, outcome: &Outcome) -> io::Result<()> {
        match (call, *outcome) {
            (
                Call::Map { has_pointer: true, .. } | Call::View { .. },
                Outcome::Mapping(mapping),
            ) => {
                self.catch_up(&mapping.bytes.addresses())?;
                // SAFETY: its Unmap removes the name while the bytes are still mapped.
                unsafe { self.watches.add_mapped(mapping.name(), shared(mapping.bytes)) }?;
            }
            (Call::Unmap { mapping }, _) => _ = self.watches.remove(&mapping.name()),
            (&Call::CreateHeap { over: Some(memory), .. }, Outcome::Heap(heap)) => {
                // SAFETY: the notice that the heap is gone removes the name, before the memory goes.
                unsafe { self.watches.add_lent(memory_under(heap.id()), shared(memory)) }?;
            }
            _ => {}
        }
        Ok(())
    }

    fn notice(&mut self, notice: &Notice) -> io::Result<()> {
        let id = match *notice {
            Notice::Touching(memory) => return self.catch_up(&memory.addresses()),
            Notice::Written(memory) => {
                self.watches.device_wrote(&memory.addresses());
                return Ok(());
            }
            Notice::HeapGone(heap) => {
                if self.watches.remove(&memory_under(heap)) {
                    self.later.push(Op::Release { id: memory_under(heap) });
                }
                heap.name()
            }
            Notice::ResourceGone(resource) => resource.name(),
            Notice::QueueGone(queue) => queue.name(),
            Notice::ListGone(list) => list.name(),
            _ => return Ok(()),
        };
        self.later.push(Op::Release { id });
        Ok(())
    }

    /// Writes what the program has stored at `addresses`, ahead of the call that is under way.
    fn catch_up(&mut self, addresses: &Range<usize>) -> io::Result<()> {
        self.watches.program_writes(addresses)?.iter().try_for_each(|op| self.file.add(op))
    }

    fn write_later_ops(&mut self) -> io::Result<()> {
        self.later.drain(..).try_for_each(|op| self.file.add(&op))
    }
}

/// The addresses of as much of `range` as lies in the mapping.
fn addresses(mapping: Mapped, range: Range<u64>) -> Range<usize> {
    let (start, len) = (mapping.bytes.addresses().start, mapping.bytes.len() as u64);
    start + range.start.min(len) as usize..start + range.end.min(len) as usize
}
