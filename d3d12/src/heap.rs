//! `ID3D12Heap`.

use std::ffi::c_void;
use std::ptr::NonNull;

use tilemem::platform::CpuPage;
use tilemem::{HeapDesc, HeapFlags, HeapType, MSAA_ALIGNMENT, MemoryPool, Span, TILE_SIZE};
use tilemem_host::device::{self as host, Lent};

use crate::com::{Class, Object, Request, class};
use crate::convert;
use crate::error::{Error, Result, require};
use crate::sys::*;

pub struct Heap {
    pub handle: host::Heap,
    /// What Direct3D would report, which for the caller's memory may be more than it has.
    alignment: u64,
}

class!(Heap: ID3D12Heap1);

impl Heap {
    pub fn new(device: &host::Device, desc: &D3D12_HEAP_DESC) -> Result<Self> {
        let alignment = if desc.Alignment == 0 { TILE_SIZE } else { desc.Alignment };
        let is_valid = matches!(alignment, TILE_SIZE | MSAA_ALIGNMENT);
        require(is_valid, "a heap's alignment must be 0, 64 KB or 4 MB")?;
        let heap_desc = convert::heap_desc(&desc.Properties, desc.Flags, alignment)?;
        Ok(Self { handle: device.create_heap(desc.SizeInBytes, heap_desc)?, alignment })
    }

    /// # Safety
    /// The memory is readable and writable for as long as the heap is used.
    pub unsafe fn over(device: &host::Device, start: *const c_void, size: usize) -> Result<Self> {
        let start = NonNull::new(start.cast_mut().cast()).ok_or(Error::NULL)?;
        let flags = HeapFlags::SHARED | HeapFlags::SHARED_CROSS_ADAPTER;
        let desc =
            HeapDesc { flags, ..HeapType::Custom(CpuPage::WriteBack, MemoryPool::L0).into() };
        // SAFETY: the caller's promise.
        let memory = unsafe { Lent::new(Span::new(start, size), ()) };
        Ok(Self { handle: device.create_heap_over(memory, desc)?, alignment: TILE_SIZE })
    }
}

impl Class for Heap {
    fn set_label(&self, label: Option<&str>) -> Result {
        Ok(self.handle.set_label(label)?)
    }
}

impl ID3D12Heap1::Methods for Object<Heap> {
    fn GetDesc(&self) -> Result<D3D12_HEAP_DESC> {
        let desc = self.handle.desc();
        Ok(D3D12_HEAP_DESC {
            SizeInBytes: self.handle.size(),
            Properties: convert::heap_properties(desc.heap_type),
            Alignment: self.alignment,
            Flags: desc.flags.bits().into(),
        })
    }

    fn GetProtectedResourceSession(&self, _: Request) -> Result {
        Err(Error::Answer(DXGI_ERROR_NOT_FOUND))
    }
}
