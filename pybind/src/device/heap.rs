//! `Heap`.

use pyo3::PyVisit;
use pyo3::prelude::*;
use tilemem::platform::CpuPage;
use tilemem::{HeapDesc, HeapFlags, HeapType};
use tilemem_host::device::{self, HeapProperties};

use crate::context::{Context, Traversed};
use crate::convert::{Enum, U32, call_python};
use crate::error::Result;

/// Memory for placed resources and for tiles. Whatever uses it keeps it alive.
#[pyclass(module = "tilemem", frozen, eq, weakref)]
#[derive(PartialEq)]
pub struct Heap {
    pub(super) handle: device::Heap,
    pub context: Context,
}

/// From Direct3D's heap type, CPU page property and memory pool, in which 0 is unknown.
pub fn desc(properties: [U32; 3], flags: Enum<HeapFlags>, alignment: U32) -> Result<HeapDesc> {
    let [heap_type, cpu_page_property, memory_pool] = properties.map(|property| property.0);
    let heap_type =
        HeapType::try_from(HeapProperties { heap_type, cpu_page_property, memory_pool })?;
    Ok(HeapDesc { flags: flags.0, alignment: alignment.0, ..heap_type.into() })
}

impl Heap {
    pub fn new(py: Python<'_>, context: &Context, handle: device::Heap) -> Self {
        Self { context: context.over(py, || Some(handle.id())), handle }
    }

    /// For code that may keep the handle, or give it to a command.
    pub fn handle(&self) -> &device::Heap {
        self.context.entrust();
        &self.handle
    }
}

#[pymethods]
impl Heap {
    /// The number that names the heap among the live heaps of its device, as in tile
    /// mappings.
    #[getter]
    fn id(&self) -> u32 {
        self.handle.id().0
    }

    /// The label that the heap was created with, or None.
    #[getter]
    fn label(&self) -> Result<Option<String>> {
        Ok(self.handle.label()?)
    }

    /// The size in bytes.
    #[getter]
    fn size(&self) -> u64 {
        self.handle.size()
    }

    /// The number of whole 64 KB tiles that the heap holds.
    #[getter]
    fn tile_count(&self) -> u32 {
        self.handle.tile_count()
    }

    /// The `HeapType` that the heap was created with.
    #[getter]
    fn heap_type<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        call_python(
            py,
            "_enums",
            "HeapType",
            (HeapProperties::from(self.handle.desc().heap_type).heap_type,),
        )
    }

    /// Whether the CPU can reach the heap's memory, and how it caches it.
    #[getter]
    fn cpu_page_property(&self) -> Enum<CpuPage> {
        Enum(self.handle.desc().heap_type.cpu_page())
    }

    /// The heap's `HeapFlags`.
    #[getter]
    fn flags(&self) -> Enum<HeapFlags> {
        Enum(self.handle.desc().flags)
    }

    /// The number of bytes that `bus_address` is a multiple of.
    #[getter]
    fn alignment(&self) -> u32 {
        self.handle.desc().alignment
    }

    /// The address of the first byte for other bus masters, such as a DMA engine.
    #[getter]
    fn bus_address(&self) -> Result<u64> {
        Ok(self.handle.bus_address()?.into())
    }

    fn __hash__(&self) -> u32 {
        self.id()
    }

    fn __repr__<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        call_python(this.py(), "_describe", "heap", (this,))
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Traversed {
        self.context.traverse(&visit)
    }
}
