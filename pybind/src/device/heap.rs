//! `Heap`.

use pyo3::prelude::*;
use tilemem::platform::CpuPage;
use tilemem::{HeapDesc, HeapFlags, HeapType, MemoryPool, Rule};
use tilemem_host::device;

use crate::context::Context;
use crate::convert::{Enum, PythonEnum, U32, call_python};
use crate::error::{Error, Result};

const CUSTOM: u32 = 4;
const NAMED_TYPES: [(u32, HeapType); 4] = [
    (1, HeapType::Default),
    (2, HeapType::Upload),
    (3, HeapType::Readback),
    (5, HeapType::GpuUpload),
];

/// Memory for placed resources and for tiles.
#[pyclass(module = "tilemem", frozen, eq, weakref)]
#[derive(PartialEq)]
pub struct Heap {
    pub heap: tilemem::Heap<'static>,
    pub context: Context,
}

/// From Direct3D's heap type, CPU page property and memory pool, in which 0 is unknown.
pub fn desc(properties: [U32; 3], flags: Enum<HeapFlags>, alignment: U32) -> Result<HeapDesc> {
    let [number, page, pool] = properties.map(|property| property.0);
    let heap_type = match NAMED_TYPES.iter().find(|named| named.0 == number) {
        Some(&(_, named)) => (page == 0 && pool == 0).then_some(named),
        None if number == CUSTOM => CpuPage::from_number(page)
            .zip(MemoryPool::from_number(pool))
            .map(|(page, pool)| HeapType::Custom(page, pool)),
        None => return Err(Error::invalid(format!("{number} is not a valid HeapType"))),
    };
    Ok(HeapDesc {
        heap_type: heap_type.ok_or(Rule::CustomHeapProperties)?,
        flags: flags.0,
        alignment: alignment.0,
        region: None,
    })
}

pub fn type_number(heap_type: HeapType) -> u32 {
    NAMED_TYPES.iter().find(|named| named.1 == heap_type).map_or(CUSTOM, |named| named.0)
}

#[allow(dead_code)]
impl Heap {
    pub fn new(_py: Python<'_>, context: &Context, handle: device::Heap) -> Self {
        Self { heap: crate::context::unbound(&handle).clone(), context: context.clone() }
    }

    pub fn handle(&self) -> device::Heap {
        self.context.own(self.heap.clone())
    }
}

#[pymethods]
impl Heap {
    #[getter]
    fn id(&self) -> u32 {
        self.heap.id().0
    }

    #[getter]
    fn label(&self) -> Result<Option<String>> {
        Ok(self.handle().label()?)
    }

    #[getter]
    fn size(&self) -> u64 {
        self.heap.size()
    }

    #[getter]
    fn tile_count(&self) -> u32 {
        self.heap.tile_count()
    }

    #[getter]
    fn heap_type<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        call_python(py, "_enums", "HeapType", (type_number(self.heap.desc().heap_type),))
    }

    #[getter]
    fn cpu_page_property(&self) -> Enum<CpuPage> {
        Enum(self.heap.desc().heap_type.cpu_page())
    }

    #[getter]
    fn flags(&self) -> Enum<HeapFlags> {
        Enum(self.heap.desc().flags)
    }

    #[getter]
    fn alignment(&self) -> u32 {
        self.heap.desc().alignment
    }

    #[getter]
    fn bus_address(&self) -> u64 {
        self.heap.bus_address()
    }

    fn __hash__(&self) -> u32 {
        self.id()
    }

    fn __repr__<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        call_python(this.py(), "_describe", "heap", (this,))
    }
}
