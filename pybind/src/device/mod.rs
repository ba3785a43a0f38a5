//! `Device`, and the objects that it makes.

mod cache;
mod command_list;
mod fence;
mod heap;
mod mapping;
mod queue;
mod resource;

use std::path::PathBuf;

pub use cache::SimulatedCache;
pub use command_list::CommandList;
pub use fence::Fence;
pub use heap::Heap;
pub use mapping::Mapping;
use pyo3::prelude::*;
pub use queue::{Queue, regions};
pub use resource::Resource;
use tilemem::{Capabilities, GpuAddress, HeapFlags, Tier};
use tilemem_host::device::{self, Memory, Options};
use tilemem_host::files::FileError;

use crate::context::{self, BRIEF, Context, Parts};
use crate::convert::{self, Buffer, Enum, U32, U64, call_python, each};
use crate::debug::{self, DebugLayer};
use crate::error::{Error, Result};
use crate::layout::ResourceDesc;
use crate::loans::Lent;
use crate::record::{Name, Over, Recorder, Translated, keys, record};
use crate::swizzle::{self, Pattern};

/// Makes heaps, resources, command lists, queues and fences.
#[pyclass(module = "tilemem", frozen, weakref)]
pub struct Device {
    #[pyo3(get)]
    queue: Py<Queue>,
    pub context: Context,
}

#[pymethods]
#[allow(clippy::too_many_arguments)]
impl Device {
    #[new]
    #[pyo3(signature = (
        *, memory=None, tier=Enum(Tier::Four), threads=None, debug=false, record=None, cache=None, patterns=None, kernel=None,
        standard_swizzle=true, gpu_upload_heaps=true, extended_tiled_msaa=true, unrestricted_pitch=false,
    ))]
    #[pyo3(
        text_signature = "(*, memory=None, tier=4, threads=None, debug=False, record=None, cache=None, patterns=None, kernel=None, standard_swizzle=True, gpu_upload_heaps=True, extended_tiled_msaa=True, unrestricted_pitch=False)"
    )]
    fn new(
        py: Python<'_>,
        memory: Option<&Bound<'_, PyAny>>,
        tier: Enum<Tier>,
        threads: Option<U32>,
        debug: bool,
        record: Option<PathBuf>,
        cache: Option<Py<SimulatedCache>>,
        patterns: Option<&Bound<'_, PyAny>>,
        kernel: Option<&str>,
        standard_swizzle: bool,
        gpu_upload_heaps: bool,
        extended_tiled_msaa: bool,
        unrestricted_pitch: bool,
    ) -> Result<Self> {
        if memory.is_some() && cache.is_some() {
            return Err(Error::invalid("a simulated cache brings its own memory"));
        }
        if record.is_some() && cache.is_some() {
            return Err(Error::invalid("a device on a simulated cache cannot be recorded"));
        }
        let pattern = |pattern: &Bound<Pattern>| Ok(pattern.get().0);
        let patterns = patterns.map_or(Ok(Vec::new()), |patterns| each(patterns, pattern))?;
        if !patterns.iter().all(|pattern| pattern.suits_a_device()) {
            return Err(tilemem::Rule::DevicePattern.into());
        }
        let (tier, engine) = (tier.0, swizzle::engine(kernel)?);
        let threads = context::threads(threads.map(|threads| threads.0))?;
        let memory = memory.map(Buffer::get_lendable).transpose()?;
        let create_recorder = |path: PathBuf| {
            let options = keys!(
                tier: tier as u8,
                debug: debug,
                patterns: &patterns[..],
                standard_swizzle: standard_swizzle,
                gpu_upload_heaps: gpu_upload_heaps,
                extended_tiled_msaa: extended_tiled_msaa,
                unrestricted_pitch: unrestricted_pitch,
                memory: memory.as_ref().map(|memory| Over(&Lent::UNDER_DEVICE, memory.span())),
            );
            Recorder::create(&path, options)
                .map_err(|error| FileError { path: Some(path), problem: error.into() })
        };
        let capabilities = Capabilities {
            tier,
            standard_swizzle,
            gpu_upload_heaps,
            extended_tiled_msaa,
            unrestricted_pitch,
        };
        let source = match (&memory, &cache) {
            // SAFETY: the context drops the buffer after the device. It is never a reference, and
            // holds no records, so Python can spoil only the bytes.
            (Some(memory), _) => Memory::Lent(unsafe { device::Lent::new(memory.span(), ()) }),
            (_, Some(cache)) => Memory::Simulated(cache.get().simulation.clone()),
            _ => Memory::System,
        };
        let handle = device::Device::with_options(Options {
            capabilities,
            patterns: patterns.clone(),
            kernel: engine.kernel,
            threads,
            memory: source,
            debug,
        })?;
        let recorder = record.map(create_recorder).transpose()?;
        let parts = Parts {
            memory: memory.map(|memory| {
                Lent::new(Name::fixed(recorder.as_ref(), Lent::UNDER_DEVICE), memory)
            }),
            debug: debug.then(DebugLayer::default),
            recorder,
        };
        let context = Context::new(parts, handle);
        let queue = Py::new(
            py,
            Queue { queue: context.queue.clone(), name: Name::default(), context: context.clone() },
        )?;
        Ok(Self { queue, context })
    }

    #[getter]
    fn tier(&self) -> u8 {
        self.context.device().options().capabilities.tier as u8
    }

    #[getter]
    fn kernel(&self) -> &'static str {
        self.context.device().options().engine.kernel().name()
    }

    #[pyo3(signature = (size, heap_type=U32(1), *, flags=Enum::default(), alignment=U32(0), cpu_page_property=U32(0), memory_pool=U32(0), label=None))]
    #[pyo3(
        text_signature = "($self, size, heap_type=..., *, flags=..., alignment=0, cpu_page_property=..., memory_pool=..., label=None)"
    )]
    fn create_heap(
        &self,
        py: Python<'_>,
        size: U64,
        heap_type: U32,
        flags: Enum<HeapFlags>,
        alignment: U32,
        cpu_page_property: U32,
        memory_pool: U32,
        label: Option<&str>,
    ) -> Result<Heap> {
        let label = convert::label(label)?;
        let desc = heap::desc([heap_type, cpu_page_property, memory_pool], flags, alignment)?;
        let heap = self.context.call(py, size.0, || {
            record!(
                self.context,
                "create_heap" {SizeInBytes: size.0, HeapType: desc, label: label},
                self.context.device().create_heap(size.0, desc),
                |heap| {id: heap}
            )
        })?;
        self.new_heap(heap, label)
    }

    #[pyo3(signature = (memory, heap_type=U32(1), *, flags=Enum::default(), alignment=U32(0), cpu_page_property=U32(0), memory_pool=U32(0), label=None))]
    #[pyo3(
        text_signature = "($self, memory, heap_type=..., *, flags=..., alignment=0, cpu_page_property=..., memory_pool=..., label=None)"
    )]
    fn create_heap_over(
        &self,
        memory: &Bound<'_, PyAny>,
        heap_type: U32,
        flags: Enum<HeapFlags>,
        alignment: U32,
        cpu_page_property: U32,
        memory_pool: U32,
        label: Option<&str>,
    ) -> Result<Heap> {
        let label = convert::label(label)?;
        let desc = heap::desc([heap_type, cpu_page_property, memory_pool], flags, alignment)?;
        let heap = self.context.create_heap_over(Buffer::get_lendable(memory)?, desc, &label)?;
        self.new_heap(heap, label)
    }

    #[pyo3(signature = (desc, heap_type=U32(1), *, heap_flags=Enum::default(), cpu_page_property=U32(0), memory_pool=U32(0), label=None))]
    #[pyo3(
        text_signature = "($self, desc, heap_type=..., *, heap_flags=..., cpu_page_property=..., memory_pool=..., label=None)"
    )]
    fn create_committed_resource(
        &self,
        py: Python<'_>,
        desc: &ResourceDesc,
        heap_type: U32,
        heap_flags: Enum<HeapFlags>,
        cpu_page_property: U32,
        memory_pool: U32,
        label: Option<&str>,
    ) -> Result<Resource> {
        let label = convert::label(label)?;
        let heap = heap::desc([heap_type, cpu_page_property, memory_pool], heap_flags, U32(0))?;
        let resource = record!(
            self.context,
            "create_committed_resource" {pDesc: desc.0, HeapType: heap, label: label},
            self.context.device().create_committed_resource(&desc.0, heap),
            |made| {id: made, heap: made.placement().ok().map(|placement| placement.0)}
        )?;
        self.new_heap(resource.placement()?.0.clone(), None)?;
        self.new_resource(py, resource, label)
    }

    #[pyo3(signature = (heap, offset, desc, *, label=None))]
    fn create_placed_resource(
        &self,
        py: Python<'_>,
        heap: &Heap,
        offset: U64,
        desc: &ResourceDesc,
        label: Option<&str>,
    ) -> Result<Resource> {
        let label = convert::label(label)?;
        let resource = record!(
            self.context,
            "create_placed_resource" {pHeap: heap, HeapOffset: offset.0, pDesc: desc.0, label: label},
            self.context.device().create_placed_resource(&heap.heap, offset.0, &desc.0),
            |made| {id: made}
        )?;
        self.new_resource(py, resource, label)
    }

    #[pyo3(signature = (desc, *, label=None))]
    fn create_reserved_resource(
        &self,
        py: Python<'_>,
        desc: &ResourceDesc,
        label: Option<&str>,
    ) -> Result<Resource> {
        let label = convert::label(label)?;
        let resource = record!(
            self.context,
            "create_reserved_resource" {pDesc: desc.0, label: label},
            self.context.device().create_reserved_resource(&desc.0),
            |made| {id: made}
        )?;
        self.new_resource(py, resource, label)
    }

    fn create_command_list(&self) -> Result<CommandList> {
        CommandList::new(&self.context)
    }

    fn create_queue(&self) -> Result<Queue> {
        let (context, name) = (self.context.clone(), Name::new(self.context.recorder(), "queue"));
        let queue = record!(context, "create_queue" {id: name}, context.device().create_queue())?;
        Ok(Queue { queue, name: name.made(), context })
    }

    #[pyo3(signature = (value=U64(0)))]
    #[pyo3(text_signature = "($self, value=0)")]
    fn create_fence(&self, value: U64) -> Result<Fence> {
        let (context, name) = (self.context.clone(), Name::new(self.context.recorder(), "fence"));
        let create = || context.device().create_fence(value.0);
        let fence = record!(context, "create_fence" {id: name, InitialValue: value.0}, create())?;
        Ok(Fence { fence, name: name.made(), context })
    }

    fn translate(&self, py: Python<'_>, address: U64) -> Result<Option<(Heap, u64)>> {
        let (device, address) = (self.context.device(), GpuAddress(address.0));
        let found = self.context.call(py, BRIEF, || {
            record!(
                self.context,
                "translate" {pResource: Translated(device, address)},
                device.translate(address),
                |found| {pHeap: found.as_ref().map(|at| &at.0), HeapOffset: found.as_ref().map(|at| at.1)}
            )
        })?;
        Ok(found.map(|(heap, offset)| (Heap { heap, context: self.context.clone() }, offset)))
    }

    fn heaps(&self) -> Vec<Heap> {
        self.context
            .device()
            .heaps()
            .map(|heap| Heap { heap, context: self.context.clone() })
            .collect()
    }

    fn resources(&self) -> Vec<Resource> {
        let resources = self.context.device().resources();
        resources.map(|resource| Resource { resource, context: self.context.clone() }).collect()
    }

    fn statistics<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        let counted = record!(
            self.context,
            "get_statistics" {},
            Ok(self.context.device().statistics()),
            |it| {used_bytes: it.used_bytes, heaps: it.heaps, resources: it.resources}
        )?;
        let peak = counted.free_bytes.is_none().then(|| self.handle().peak_bytes()).transpose()?;
        let fields = (
            counted.used_bytes,
            counted.free_bytes,
            counted.largest_free_block,
            peak,
            counted.heaps,
            counted.resources,
            counted.page_table_nodes,
            counted.live_maps,
            counted.bookkeeping_bytes,
        );
        Ok(call_python(py, "_records", "Statistics", fields)?)
    }

    #[getter]
    fn findings<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        if self.context.debug().is_none() {
            return Ok(Vec::new());
        }
        self.context.check_waits(py, true)?;
        self.handle()
            .findings(0)
            .map_err(Error::Core)?
            .iter()
            .map(|it| debug::finding(py, it))
            .collect()
    }

    fn dump<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        call_python(this.py(), "_describe", "dump", (this,))
    }

    fn __repr__(&self) -> String {
        let tilemem::Statistics { heaps, resources, used_bytes, .. } =
            self.context.device().statistics();
        format!(
            "<Device tier {}: {resources} resources, {used_bytes} bytes in {heaps} heaps>",
            self.tier()
        )
    }
}

impl Device {
    pub fn handle(&self) -> &device::Device {
        &self.context.handle
    }

    fn new_heap(&self, heap: tilemem::Heap<'static>, label: Option<String>) -> Result<Heap> {
        let heap = Heap { heap, context: self.context.clone() };
        heap.handle().set_label(label.as_deref())?;
        Ok(heap)
    }

    fn new_resource(
        &self,
        py: Python<'_>,
        resource: tilemem::Resource<'static>,
        label: Option<String>,
    ) -> Result<Resource> {
        let resource = Resource { resource, context: self.context.clone() };
        resource.handle().set_label(label.as_deref())?;
        self.context.after_call(py)?;
        Ok(resource)
    }
}
