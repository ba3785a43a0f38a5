//! The two buffers that every contender copies between, and a device over them.

use std::ptr::NonNull;

use tilemem::platform::CpuPage;
use tilemem::{
    Device, Format, Heap, HeapType, MemoryPool, Resource, ResourceDesc, Span, TILE_SIZE,
};
use tilemem_host::Pages;

/// One of each element size.
pub const FORMATS: [Format; 5] = [
    Format::R8_UINT,
    Format::R16_UINT,
    Format::R32_UINT,
    Format::R32G32_UINT,
    Format::R32G32B32A32_UINT,
];

/// Faulted in, and on huge pages where the system has them.
pub struct Buffer(Pages);

impl Buffer {
    pub fn new(len: u64) -> Self {
        let mut pages = Pages::new((len + TILE_SIZE).max(2 << 20) as usize).expect("out of memory");
        fastrand::Rng::with_seed(len).fill(&mut pages);
        Self(pages)
    }

    pub fn part(&self, offset: usize, len: u64) -> Bytes<'_> {
        assert!(offset + len as usize <= self.0.span().len());
        // SAFETY: the part was just checked to lie in the buffer.
        Bytes(unsafe { Span::new(self.0.span().start().add(offset), len as usize) })
    }
}

/// Memory that contenders take turns at, on one thread, and that is never borrowed for longer.
#[derive(Clone, Copy)]
pub struct Bytes<'a>(Span<'a>);

impl<'a> Bytes<'a> {
    /// # Safety
    /// As for [`Span::new`], and nothing else uses the memory meanwhile.
    #[allow(dead_code, reason = "only the library for Python uses it")]
    pub unsafe fn from_raw(start: NonNull<u8>, len: u64) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { Span::new(start, len as usize) })
    }

    pub fn as_ptr(self) -> *mut u8 {
        self.0.start().as_ptr()
    }

    /// Lends the bytes to `job`, which must not start a copy on them.
    pub fn with<T>(self, job: impl FnOnce(&mut [u8]) -> T) -> T {
        // SAFETY: see the type's documentation.
        job(unsafe { std::slice::from_raw_parts_mut(self.as_ptr(), self.0.len()) })
    }

    /// The limit: `memcpy` of each 64 KB.
    pub fn memcpy_from(self, src: Self) {
        self.with(|dst| {
            src.with(|src| {
                let tiles = dst.chunks_mut(TILE_SIZE as usize).zip(src.chunks(TILE_SIZE as usize));
                for (dst, src) in tiles {
                    let len = dst.len().min(src.len());
                    dst[..len].copy_from_slice(&src[..len]);
                }
            });
        });
    }

    pub fn heap<'d>(self, device: &'d Device<'d>) -> Heap<'d> {
        let visible = HeapType::Custom(CpuPage::WriteBack, MemoryPool::L0);
        // SAFETY: every benchmark drops its device's objects before its buffers.
        unsafe { device.create_raw_heap(Span::new(self.0.start(), self.0.len()), visible, None) }
            .unwrap()
    }

    pub fn placed<'d>(self, device: &'d Device<'d>, desc: &ResourceDesc) -> Resource<'d> {
        device.create_placed_resource(&self.heap(device), 0, desc).unwrap()
    }

    pub fn buffer<'d>(self, device: &'d Device<'d>) -> Resource<'d> {
        self.placed(device, &ResourceDesc::buffer(self.0.len() as u64))
    }
}

impl<'a> From<Bytes<'a>> for tilemem::Bytes<'a> {
    fn from(bytes: Bytes<'a>) -> Self {
        // SAFETY: see the type's documentation.
        unsafe { Self::from_span(bytes.0) }
    }
}

impl<'a> From<Bytes<'a>> for tilemem::BytesMut<'a> {
    fn from(bytes: Bytes<'a>) -> Self {
        // SAFETY: see the type's documentation.
        unsafe { Self::from_span(bytes.0) }
    }
}
