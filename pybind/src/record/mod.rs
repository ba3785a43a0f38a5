//! `Device(record=path)`: the device's calls, as a file that `tilemem replay` runs.
//!
//! A method wraps its call of the core in [`record!`]. The recorder's lock is held for that call,
//! so the file has the calls of all threads in the order in which they took effect. No Python code
//! runs under the lock. `docs/recordings.md` describes the format.

mod file;
mod json;
mod structures;
mod watch;

use std::collections::HashSet;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use file::OpFile;
pub use json::{Data, Hash, Json, Keys, Line, Object};
use pyo3::prelude::*;
pub use structures::{Over, Runs, Translated};
use tilemem::{Error, Rule, Span};
use watch::Watches;

use crate::context::{Context, lock};
use crate::convert::call_python;
use crate::debug::Labelled;

/// The [`Keys`] of a JSON object.
macro_rules! keys {
    ($($key:ident: $value:expr),* $(,)?) => {
        &[$((stringify!($key), &$value as &dyn $crate::record::Json)),*]
    };
}

/// Makes `$call`, and if the device records, writes it as an op with these keys and those of its
/// result. Otherwise no key is evaluated.
macro_rules! record {
    ($context:expr, $op:tt { $($keys:tt)* }, $call:expr $(, |$result:pat_param| { $($results:tt)* })?) => {
        match $context.recorder() {
            None => $call,
            Some(recorder) => recorder.call(
                &$context,
                $op,
                $crate::record::keys!($($keys)*),
                || $call,
                |_result, _line| {
                    $(let $result = _result; _line.more($crate::record::keys!($($results)*))?;)?
                    Ok(())
                },
            ),
        }
    };
}
pub(crate) use {keys, record};

pub struct Recorder {
    log: Mutex<Log>,
    /// A forked child shares the file, and must leave it alone.
    process: u32,
    serial: AtomicU64,
    /// Whether a heap or a resource may have died since the last look.
    may_have_died: AtomicBool,
}

struct Log {
    file: OpFile,
    watches: Watches,
    /// The heaps and resources that the file has made and not yet released.
    alive: HashSet<Labelled>,
}

impl Recorder {
    pub fn create(path: &Path, device: Keys) -> std::io::Result<Arc<Self>> {
        let (file, watches) = (OpFile::create(path, device)?, Watches::default());
        Ok(Arc::new(Self {
            log: Mutex::new(Log { file, watches, alive: HashSet::new() }),
            process: std::process::id(),
            serial: AtomicU64::new(1),
            may_have_died: AtomicBool::new(false),
        }))
    }

    /// See [`record!`].
    #[cold]
    pub fn call<T>(
        &self,
        context: &Context,
        op: &str,
        keys: Keys,
        call: impl FnOnce() -> tilemem::Result<T>,
        results: impl FnOnce(&T, &mut Line) -> std::io::Result<()>,
    ) -> tilemem::Result<T> {
        let Some(mut log) = self.log() else { return call() };
        let Log { file, watches, alive } = &mut *log;
        let is_creation = op.starts_with("create_");
        if (is_creation || op == "get_statistics")
            && self.may_have_died.swap(false, Ordering::Relaxed)
        {
            release_the_dead(context.device(), alive, file);
        }
        let touches_memory = !is_creation && keys.first().is_none_or(|key| key.0 != "list");
        if touches_memory {
            watches.write_changes(file);
            self.note_drop();
        }

        file.begin(Line::of(context), op, keys);
        let result = call();
        match &result {
            // These are tried again.
            Err(Error::Busy | Error::Rule(Rule::CallerMemoryOverlaps)) => file.withdraw(),
            Err(error) => file.end(Line::of(context), |line| line.more(keys!(result: *error))),
            Ok(value) => file.end(Line::of(context), |line| {
                results(value, line)?;
                alive.extend(line.take_objects().filter(|_| is_creation));
                Ok(())
            }),
        }

        if op.starts_with("read") {
            // What a read changes is its `out`, which in a replay is other memory.
            watches.write_changes(file);
        } else if touches_memory {
            watches.check_changes(file);
        }
        result
    }

    /// Says that a reference to a heap or a resource may have gone.
    pub fn note_drop(&self) {
        self.may_have_died.store(true, Ordering::Relaxed);
    }

    /// Warns, once, if the file could not be written. The device goes on working.
    pub fn warn(&self, py: Python<'_>) -> PyResult<()> {
        let error = self.log().and_then(|mut log| log.file.take_error());
        error.map_or(Ok(()), |error| {
            call_python(py, "_debug", "recording_stopped", (error.to_string(),)).map(drop)
        })
    }

    fn log(&self) -> Option<std::sync::MutexGuard<'_, Log>> {
        (self.process == std::process::id()).then(|| lock(&self.log))
    }
}

/// Heaps and resources live for as long as anything uses them, which only the core knows.
fn release_the_dead(
    device: &'static tilemem::Device<'static>,
    alive: &mut HashSet<Labelled>,
    file: &mut OpFile,
) {
    let resources = device.resources().map(|resource| Labelled::Resource(resource.id()));
    let live = resources.chain(device.heaps().map(|heap| Labelled::Heap(heap.id()))).collect();
    let mut dead: Vec<_> = alive.difference(&live).copied().collect();
    dead.sort_by_key(Labelled::to_string);
    for object in dead {
        alive.remove(&object);
        file.write("release", keys!(id: object));
    }
}

/// What a recording calls an object that has no id of its own. Dropping it records the release.
/// On a device that does not record, it is empty.
#[derive(Default)]
pub struct Name(Option<Box<Named>>);

struct Named {
    text: String,
    recorder: Arc<Recorder>,
    is_made: bool,
}

impl Name {
    #[inline]
    pub fn new(recorder: Option<&Arc<Recorder>>, kind: &str) -> Self {
        recorder.map_or(Self(None), |found| {
            let serial = found.serial.fetch_add(1, Ordering::Relaxed);
            Self::fixed(recorder, &format!("{kind}{serial}"))
        })
    }

    pub fn fixed(recorder: Option<&Arc<Recorder>>, text: &str) -> Self {
        Self(
            recorder
                .cloned()
                .map(|recorder| Box::new(Named { text: text.into(), recorder, is_made: false })),
        )
    }

    #[inline]
    pub fn text(&self) -> Option<String> {
        self.0.as_ref().map(|named| named.text.clone())
    }

    /// Says that the op which makes the object has succeeded.
    #[inline]
    pub fn made(mut self) -> Self {
        self.0.iter_mut().for_each(|named| named.is_made = true);
        self
    }

    /// As [`made`](Self::made), for memory that Python can write with no call. Bytes that are
    /// `the_callers` go into the recording, and others are checked.
    ///
    /// # Safety
    /// The memory outlives the name.
    #[inline]
    pub unsafe fn watching(self, memory: Span, the_callers: bool) -> Self {
        if let Some(Named { text, recorder, .. }) = self.0.as_deref()
            && let Some(Log { file, watches, .. }) = recorder.log().as_deref_mut()
        {
            // SAFETY: the watch ends when the name is dropped.
            unsafe { watches.add(text, memory, the_callers, file) };
        }
        self.made()
    }
}

impl Drop for Named {
    fn drop(&mut self) {
        if self.is_made
            && let Some(Log { file, watches, .. }) = self.recorder.log().as_deref_mut()
        {
            watches.remove(&self.text, file);
            file.write("release", keys!(id: self.text));
            self.recorder.note_drop();
        }
    }
}

impl Json for Name {
    fn write(&self, line: &mut Line) -> std::io::Result<()> {
        self.0.as_ref().map(|named| named.text.as_str()).write(line)
    }
}
