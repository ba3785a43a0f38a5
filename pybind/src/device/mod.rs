//! `Device`, and the objects that it makes.

mod cache;
mod command_list;
mod fence;
mod heap;
mod mapping;
mod options;
mod queue;
mod resource;

pub use cache::SimulatedCache;
pub use command_list::CommandList;
pub use fence::Fence;
pub use heap::Heap;
pub use mapping::Mapping;
pub use options::set_options;
use pyo3::PyVisit;
use pyo3::prelude::*;
use pyo3::types::PyDict;
pub use queue::Queue;
pub use resource::Resource;
use tilemem::platform::CpuPage;
use tilemem::{GpuAddress, HeapFlags};
use tilemem_host::device::{self, Options};

use crate::context::{BRIEF, Context, Timeout, Traversed};
use crate::convert::{self, Enum, U32, U64, call_python};
use crate::debug::finding;
use crate::error::Result;
use crate::layout::ResourceDesc;
use crate::loans::Loans;

/// Makes heaps, resources, command lists, queues and fences.
///
/// Heaps come from the system as they are needed, or are carved from the buffer `memory` or from a
/// simulated `cache`. `threads` limits the threads of a large copy, and `kernel` is one of
/// `kernels()`. `debug` turns the debug layer on. `record` names a file to write the calls to, for
/// `tilemem replay`. `patterns` replace the standard swizzles in opaque layouts. `tier` and the
/// other switches set the capabilities of the hardware that the device stands in for.
#[pyclass(module = "tilemem", frozen, weakref)]
pub struct Device {
    /// The queue that the device comes with. `Resource.read` and `write` come after its work.
    #[pyo3(get)]
    queue: Py<Queue>,
    pub context: Context,
}

#[pymethods]
#[allow(clippy::too_many_arguments)]
impl Device {
    #[new]
    #[pyo3(signature = (**keywords))]
    #[pyo3(
        text_signature = "(*, memory=None, tier=4, threads=None, debug=False, record=None, cache=None, patterns=None, kernel=None, standard_swizzle=True, gpu_upload_heaps=True, extended_tiled_msaa=True, unrestricted_pitch=False, msaa_64kb_alignment=True, writable_msaa=True, partial_copies=True, frame_buffers=False)"
    )]
    fn new(py: Python<'_>, keywords: Option<&Bound<'_, PyDict>>) -> Result<Self> {
        let (mut options, loans) = (Options::default(), Loans::default());
        set_options(&mut options, keywords, &loans)?;
        let context = Context::new(py, device::Device::with_options(options)?, loans)?;
        let queue = Queue { handle: context.handle.queue(), context: context.clone_ref(py) };
        Ok(Self { queue: Py::new(py, queue)?, context })
    }

    /// The tiled resources tier whose rules the device follows, from 1 to 4.
    #[getter]
    fn tier(&self) -> u8 {
        self.handle().options().capabilities.tier as u8
    }

    /// The name of the copy routine that the device swizzles with: one of `kernels()`.
    #[getter]
    fn kernel(&self) -> &'static str {
        self.handle().kernel().name()
    }

    /// `CreateHeap`: a heap of `size` bytes, which read as zero at first.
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
        let heap = self.context.call(py, size.0, || self.handle().create_heap(size.0, desc))?;
        self.new_heap(py, heap, label)
    }

    /// Makes a heap whose memory is the writable buffer `memory`. Its bytes are not cleared.
    #[pyo3(signature = (memory, heap_type=U32(1), *, flags=Enum::default(), alignment=U32(0), cpu_page_property=U32(0), memory_pool=U32(0), adopted_as=None, label=None))]
    #[pyo3(
        text_signature = "($self, memory, heap_type=..., *, flags=..., alignment=0, cpu_page_property=..., memory_pool=..., adopted_as=None, label=None)"
    )]
    fn create_heap_over(
        &self,
        memory: &Bound<'_, PyAny>,
        heap_type: U32,
        flags: Enum<HeapFlags>,
        alignment: U32,
        cpu_page_property: U32,
        memory_pool: U32,
        adopted_as: Option<Enum<CpuPage>>,
        label: Option<&str>,
    ) -> Result<Heap> {
        let label = convert::label(label)?;
        let desc = heap::desc([heap_type, cpu_page_property, memory_pool], flags, alignment)?;
        let desc = tilemem::HeapDesc { adopted_as: adopted_as.map(|page| page.0), ..desc };
        let heap = self.context.loans.create_heap(self.handle(), memory, desc);
        self.context.after_drop();
        let heap = heap?;
        self.new_heap(memory.py(), heap, label)
    }

    /// `CreateCommittedResource`: a resource on a heap of its own.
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
        let resource = self.handle().create_committed_resource(&desc.0, heap)?;
        self.new_resource(py, resource, label)
    }

    /// `CreatePlacedResource`: a resource at a byte offset in a heap. Resources may overlap.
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
        let resource = self.handle().create_placed_resource(&heap.handle, offset.0, &desc.0)?;
        self.new_resource(py, resource, label)
    }

    /// `CreateReservedResource`: a tiled resource with no memory yet. Every tile is unmapped.
    #[pyo3(signature = (desc, *, label=None))]
    fn create_reserved_resource(
        &self,
        py: Python<'_>,
        desc: &ResourceDesc,
        label: Option<&str>,
    ) -> Result<Resource> {
        let label = convert::label(label)?;
        let resource = self.handle().create_reserved_resource(&desc.0)?;
        self.new_resource(py, resource, label)
    }

    /// `CreateCommandList`: an empty list that is open for recording.
    fn create_command_list(&self, py: Python<'_>) -> Result<CommandList> {
        CommandList::new(py, &self.context)
    }

    /// `CreateCommandQueue`: another queue besides `device.queue`.
    fn create_queue(&self, py: Python<'_>) -> Result<Queue> {
        Ok(Queue { handle: self.handle().create_queue()?, context: self.context.clone_ref(py) })
    }

    /// `CreateFence`: a fence that starts at `value`.
    #[pyo3(signature = (value=U64(0)))]
    #[pyo3(text_signature = "($self, value=0)")]
    fn create_fence(&self, py: Python<'_>, value: U64) -> Result<Fence> {
        Ok(Fence {
            handle: self.handle().create_fence(value.0)?,
            context: self.context.clone_ref(py),
        })
    }

    /// The heap and byte offset behind a GPU virtual address, or None if no memory is there.
    fn translate(&self, py: Python<'_>, address: U64) -> Result<Option<(Heap, u64)>> {
        let translate = || self.handle().translate(GpuAddress(address.0));
        let found = self.context.copy(py, BRIEF, Timeout::NONE, translate)?;
        Ok(found.map(|(heap, offset)| (Heap::new(py, &self.context, heap), offset)))
    }

    /// The live heaps, those of committed resources included.
    fn heaps(&self, py: Python<'_>) -> Result<Vec<Heap>> {
        let heaps = self.handle().heaps()?.into_iter();
        Ok(heaps.map(|heap| Heap::new(py, &self.context, heap)).collect())
    }

    /// The live resources.
    fn resources(&self, py: Python<'_>) -> Result<Vec<Resource>> {
        let resources = self.handle().resources()?.into_iter();
        Ok(resources.map(|resource| Resource::new(py, &self.context, resource)).collect())
    }

    /// Counts the memory and the objects that the device is using.
    fn statistics<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        let counted = self.handle().statistics()?;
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

    /// What the debug layer has found. Work that the layer has put off runs first.
    #[getter]
    fn findings<'py>(&self, py: Python<'py>) -> Result<Vec<Bound<'py, PyAny>>> {
        self.context.call(py, BRIEF, || self.handle().poll())?;
        self.handle().findings(0)?.iter().map(|found| Ok(finding(py, found)?)).collect()
    }

    /// The heaps, resources and tile mappings, as JSON.
    fn dump<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        call_python(this.py(), "_describe", "dump", (this,))
    }

    fn __repr__(&self) -> Result<String> {
        let tilemem::Statistics { heaps, resources, used_bytes, .. } =
            self.handle().statistics()?;
        let tier = self.tier();
        Ok(format!(
            "<Device tier {tier}: {resources} resources, {used_bytes} bytes in {heaps} heaps>"
        ))
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Traversed {
        visit.call(&self.queue)?;
        self.context.traverse(&visit)
    }
}

impl Device {
    pub fn handle(&self) -> &device::Device {
        &self.context.handle
    }

    fn new_heap(&self, py: Python<'_>, heap: device::Heap, label: Option<&str>) -> Result<Heap> {
        if label.is_some() {
            heap.set_label(label)?;
        }
        Ok(Heap::new(py, &self.context, heap))
    }

    fn new_resource(
        &self,
        py: Python<'_>,
        resource: device::Resource,
        label: Option<&str>,
    ) -> Result<Resource> {
        if label.is_some() {
            resource.set_label(label)?;
        }
        let resource = Resource::new(py, &self.context, resource);
        self.context.after_call(py).map(|()| resource)
    }
}
