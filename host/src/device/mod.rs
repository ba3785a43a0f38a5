//! A device that owns all that it needs, and handles that borrow nothing.
//!
//! The core's objects borrow their device, which suits firmware but not a binding or a long-lived
//! struct. Here a [`Device`] is counted like an `Arc`, and every handle keeps it alive.
//!
//! ```
//! use tilemem::{HeapType, ResourceDesc};
//! use tilemem_host::device::{Device, Resource};
//!
//! fn staging_buffer() -> tilemem::Result<Resource> {
//!     let device = Device::new()?;
//!     device.create_committed_resource(&ResourceDesc::buffer(256), HeapType::Upload)
//! }
//!
//! let buffer = staging_buffer()?;
//! buffer.set_label(Some("staging"))?;
//! std::thread::spawn(move || buffer.map(0)?.write(0, b"on any thread")).join().unwrap()?;
//! # Ok::<(), tilemem::Error>(())
//! ```
//!
//! The methods are those of the core. [`Device::with`] and [`Handle::with`] lend the core's own
//! objects, for code that takes those.
//!
//! # Forks
//!
//! A child process can use a device unless another thread was in one of its calls at the fork.
//! Then every call gives [`Error::Forked`](tilemem::Error::Forked), which is why nearly all of
//! them return a `Result`.

mod fork;
mod handle;
mod labels;
mod memory;
mod objects;
mod properties;

use std::path::PathBuf;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::{fmt, io};

use fork::Gate;
pub use handle::{Handle, Kind, Scope};
pub use labels::Finding;
use labels::{Labelled, Labels};
use memory::Loans;
pub use memory::{Lent, Memory, Simulation};
pub use objects::{
    CommandList, CopyLocation, Event, Fence, Heap, Mapping, Queue, Resource, TileRun, kind,
};
pub use properties::HeapProperties;
use tilemem::platform::{CpuPage, Platform};
use tilemem::swizzle::{Engine, Kernel};
use tilemem::{
    Capabilities, GpuAddress, HeapDesc, Pattern, ResourceDesc, Result, Rule, Statistics,
};

use crate::record::Recorder;
use crate::{Host, Threads};

/// How a [`Device`] behaves.
#[derive(Debug, Default)]
pub struct Options {
    /// The tier, and other things that hardware differs in.
    pub capabilities: Capabilities,
    /// Patterns for textures with an opaque layout: see [`tilemem::Options::patterns`].
    pub patterns: Vec<Pattern>,
    /// The instruction set of copies, or `None` for the best that the CPU has.
    pub kernel: Option<Kernel>,
    /// Threads for large copies.
    pub threads: Threads,
    /// Where heaps get their memory.
    pub memory: Memory,
    /// Turns the debug layer on. [`Device::findings`] lists what it has found.
    pub debug: bool,
    /// [Records](crate::record) every call in this file.
    pub record: Option<PathBuf>,
}

/// Why a [`Device`] could not be made.
#[derive(Debug, thiserror::Error)]
pub enum CreateError {
    /// An option breaks a rule, or there is no memory.
    #[error(transparent)]
    Core(#[from] tilemem::Error),
    /// The recording could not be started. A file that was there is as it was.
    #[error("{}: {error}", path.display())]
    Record {
        /// That of [`Options::record`].
        path: PathBuf,
        /// What the system said.
        error: io::Error,
    },
}

/// `ID3D12Device`. Clones are the same device, which lives as long as any of them or any handle.
#[derive(Clone)]
pub struct Device(Arc<Shared>);

/// The core's objects here borrow the other fields, with `'static` standing for "while the `Arc`
/// lives". That lifetime never leaves this module: see [`Scope`].
struct Shared {
    /// Never dropped, as that would call the core. Its record goes with the tables.
    queue: OnceLock<std::mem::ManuallyDrop<tilemem::Queue<'static>>>,
    core: OnceLock<tilemem::Device<'static>>,
    gate: Gate,
    report: Box<dyn Fn(&tilemem::debug::Finding) + Send + Sync>,
    labels: Arc<Labels>,
    recorder: Option<Recorder>,
    loans: Loans,
    host: Host,
    options: Options,
}

impl Device {
    /// A device with the default options.
    pub fn new() -> Result<Self> {
        Self::build(Options::default())
    }

    /// A device with other options.
    pub fn with_options(options: Options) -> std::result::Result<Self, CreateError> {
        let device = Self::build(options)?;
        // The file is touched last, when nothing else can fail.
        if let (Some(recorder), Some(path)) = (&device.0.recorder, &device.options().record) {
            // SAFETY: the options keep the memory for as long as the device.
            unsafe {
                recorder.start(path, device.core().options(), device.options().memory.lent())
            }
            .map_err(|error| CreateError::Record { path: path.clone(), error })?;
        }
        Ok(device)
    }

    fn build(options: Options) -> Result<Self> {
        if !options.patterns.iter().all(Pattern::suits_a_device) {
            return Err(Rule::DevicePattern.into());
        }
        let labels = Arc::<Labels>::default();
        let log = labels.clone();
        let device = Self(Arc::new(Shared {
            queue: OnceLock::new(),
            core: OnceLock::new(),
            gate: Gate::new(),
            report: Box::new(move |finding| log.add_finding(finding)),
            labels,
            recorder: options.record.is_some().then(Recorder::idle),
            loans: Loans::default(),
            host: Host { threads: options.threads, ..Host::new() },
            options,
        }));
        device.shared().start().map(|()| device)
    }

    /// The options that it was made with.
    pub fn options(&self) -> &Options {
        &self.0.options
    }

    /// The instruction set that its copies run on.
    pub fn kernel(&self) -> Kernel {
        self.core().options().engine.kernel()
    }

    /// The queue that every device starts with.
    pub fn queue(&self) -> Queue {
        Queue::new(self, tilemem::Queue::clone(self.0.queue.wait()))
    }

    /// `CreateHeap`. The heap reads as zero.
    pub fn create_heap(&self, size: u64, desc: impl Into<HeapDesc>) -> Result<Heap> {
        self.call(|| self.core().create_heap(size, desc).map(|heap| self.new_heap(heap)))
    }

    /// A heap over the caller's memory, which keeps its bytes and is dropped when the heap dies.
    pub fn create_heap_over(
        &self,
        memory: impl Into<Lent>,
        desc: impl Into<HeapDesc>,
    ) -> Result<Heap> {
        self.call(|| {
            let heap = self.shared().loans.create_heap(self.core(), memory.into(), desc.into())?;
            Ok(self.new_heap(heap))
        })
    }

    /// `CreateCommittedResource`: a resource on a heap of its own.
    pub fn create_committed_resource(
        &self,
        desc: &ResourceDesc,
        heap: impl Into<HeapDesc>,
    ) -> Result<Resource> {
        self.call(|| {
            let resource = self.core().create_committed_resource(desc, heap)?;
            self.0.labels.forget(Labelled::Heap(resource.placement()?.0.id()));
            Ok(self.new_resource(resource))
        })
    }

    /// `CreatePlacedResource`: a resource over a range of a heap. Ranges may overlap.
    pub fn create_placed_resource(
        &self,
        heap: &Heap,
        offset: u64,
        desc: &ResourceDesc,
    ) -> Result<Resource> {
        self.call(|| {
            Ok(self.new_resource(self.core().create_placed_resource(heap.core(), offset, desc)?))
        })
    }

    /// `CreateReservedResource`: addresses only, with every tile unmapped.
    pub fn create_reserved_resource(&self, desc: &ResourceDesc) -> Result<Resource> {
        self.call(|| Ok(self.new_resource(self.core().create_reserved_resource(desc)?)))
    }

    /// `CreateCommandList`. The list is open.
    pub fn create_command_list(&self) -> Result<CommandList> {
        self.call(|| Ok(Handle::new(self, self.core().create_command_list())))
    }

    /// `CreateCommandQueue`.
    pub fn create_queue(&self) -> Result<Queue> {
        self.call(|| Ok(Handle::new(self, self.core().create_queue()?)))
    }

    /// `CreateFence`.
    pub fn create_fence(&self, value: u64) -> Result<Fence> {
        self.call(|| Ok(Handle::new(self, self.core().create_fence(value)?)))
    }

    /// The live heaps, those of committed resources included.
    pub fn heaps(&self) -> Result<Vec<Heap>> {
        self.call(|| Ok(self.core().heaps().map(|heap| Handle::new(self, heap)).collect()))
    }

    /// The live resources.
    pub fn resources(&self) -> Result<Vec<Resource>> {
        self.call(|| Ok(self.core().resources().map(|found| Handle::new(self, found)).collect()))
    }

    /// The heap and offset behind a GPU virtual address, or `None` if nothing is.
    pub fn translate(&self, address: GpuAddress) -> Result<Option<(Heap, u64)>> {
        let found = self.call(|| self.core().translate(address))?;
        Ok(found.map(|(heap, offset)| (Handle::new(self, heap), offset)))
    }

    /// What is in use.
    pub fn statistics(&self) -> Result<Statistics> {
        self.call(|| Ok(self.core().statistics()))
    }

    /// The most bytes that heaps have had from the system at one time.
    pub fn peak_bytes(&self) -> Result<usize> {
        self.call(|| Ok(self.0.host.memory.peak_bytes()))
    }

    /// Runs the work that the debug layer has put off.
    pub fn poll(&self) -> Result {
        self.call(|| {
            self.core().poll();
            Ok(())
        })
    }

    /// The debug layer's findings so far, oldest first, without the first `skip`.
    pub fn findings(&self, skip: usize) -> Result<Vec<Finding>> {
        self.call(|| Ok(self.0.labels.findings(skip)))
    }

    /// Why the recording has stopped, once. The device goes on without it.
    pub fn take_recording_error(&self) -> Option<io::Error> {
        self.0.recorder.as_ref()?.take_error()
    }

    fn new_heap(&self, heap: tilemem::Heap<'static>) -> Heap {
        self.0.labels.forget(Labelled::Heap(heap.id()));
        Handle::new(self, heap)
    }

    fn new_resource(&self, resource: tilemem::Resource<'static>) -> Resource {
        self.0.labels.forget(Labelled::Resource(resource.id()));
        Handle::new(self, resource)
    }

    /// Every call that takes a lock or changes a record goes through here.
    #[inline(always)]
    fn call<T>(&self, call: impl FnOnce() -> Result<T>) -> Result<T> {
        let _inside = self.0.gate.enter()?;
        call()
    }

    #[inline]
    fn core(&self) -> &'static tilemem::Device<'static> {
        self.shared().core.wait()
    }

    #[inline]
    fn shared(&self) -> &'static Shared {
        // SAFETY: the `Arc` never moves it. What borrows from this reference is stored only in
        // `Shared` itself, or in a `Handle`, which holds the `Arc` until that borrow is dropped.
        unsafe { NonNull::from(&*self.0).as_ref() }
    }
}

impl Shared {
    /// Makes the core's device, now that what it borrows has its final address.
    fn start(&'static self) -> Result {
        let Options { capabilities, ref patterns, kernel, ref memory, debug, .. } = self.options;
        let simulated = match memory {
            Memory::Simulated(simulation) => Some(simulation.claim()?),
            _ => None,
        };
        let platform: &dyn Platform = simulated.map_or(&self.host.memory, |cache| cache);
        let workers = simulated.is_none().then_some(&self.host.threads as _);
        let engine = Engine { kernel, workers, ..Engine::DEFAULT };
        let observer = self.recorder.as_ref().map(|recorder| recorder as _);
        let debug = debug.then_some(&*self.report as _);
        let options = tilemem::Options {
            capabilities,
            patterns,
            engine,
            observer,
            debug,
            ..Default::default()
        };
        let core =
            self.core.get_or_init(|| tilemem::Device::new(platform, &self.host.tables, options));

        let lent = memory.lent().map(|memory| (memory, CpuPage::WriteBack));
        for (memory, page) in simulated.into_iter().flat_map(|cache| cache.regions()).chain(lent) {
            // SAFETY: the options hold the memory, and whoever made them promised that nothing
            // races with the device for it.
            unsafe { core.add_raw_region(memory, page) }?;
        }
        let _ = self.queue.set(std::mem::ManuallyDrop::new(core.create_queue()?));
        Ok(())
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Device {}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Device").field(self.options()).finish()
    }
}

/// No lock here guards anything that a panic could leave half changed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
