//! `ID3D12Resource`.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex, OnceLock};

use tilemem::{Bytes, BytesMut, NoPointer, Pitch, Readable, ResourceId, Span, TexelBox};
use tilemem_host::device::{self as host, Mapping};

use crate::com::{Class, In, Object, Out, Request, Unknown, class, lock};
use crate::convert;
use crate::error::{Error, Result};
use crate::sys::*;

pub struct Resource {
    pub handle: host::Resource,
    /// A buffer stays mapped from its creation, unless the debug layer or a recorder has to hear
    /// of each Map. Nothing else could tell, and Map and Unmap then need no count and no lock.
    /// The number is its first byte's address.
    lasting: Option<(Mapping<Readable>, usize)>,
    /// Otherwise, the Maps that have had no Unmap, each with its subresource.
    maps: Mutex<Vec<(u32, AnyMapping)>>,
    /// Once the program has asked for it.
    address: OnceLock<(u64, Arc<Addresses>)>,
    desc: D3D12_RESOURCE_DESC1,
}

enum AnyMapping {
    Pointer(Mapping<Readable>),
    NoPointer(Mapping<NoPointer>),
}

class!(Resource: ID3D12Resource2);

/// The buffers whose GPU addresses the program knows.
#[derive(Default)]
pub struct Addresses(Mutex<BTreeMap<(u64, ResourceId), host::Resource>>);

impl Addresses {
    /// A buffer that has the `len` bytes at `address`, and their offset in it.
    pub fn find(&self, address: u64, len: u64) -> Option<(host::Resource, u64)> {
        let buffers = lock(&self.0);
        buffers.range(..=(address, ResourceId(u32::MAX))).rev().find_map(|(key, buffer)| {
            let offset = address - key.0;
            (offset.saturating_add(len) <= buffer.desc().width).then(|| (buffer.clone(), offset))
        })
    }
}

impl Resource {
    pub fn new(handle: host::Resource, asked: &D3D12_RESOURCE_DESC1) -> Self {
        let (resolved, options) = (handle.desc(), handle.device().options());
        let desc = D3D12_RESOURCE_DESC1 {
            Alignment: resolved.alignment.into(),
            MipLevels: resolved.mip_levels as u16,
            ..*asked
        };
        let stays_mapped = resolved.is_buffer() && !options.debug && options.record.is_none();
        let lasting = stays_mapped.then(|| handle.map_readable(0, 0..0).ok()).flatten();
        let lasting = lasting.map(|mapping| {
            let start = mapping.as_ptr().as_ptr().expose_provenance();
            (mapping, start)
        });
        Self { handle, lasting, maps: Mutex::default(), address: OnceLock::new(), desc }
    }

    #[inline(never)]
    fn map(&self, index: u32, range: In<D3D12_RANGE>, data: Out<*mut c_void>) -> Result {
        let range = convert::byte_range(range);
        let mapping = if data.is_null() {
            AnyMapping::NoPointer(self.handle.map_without_pointer(index, range)?)
        } else {
            let mapping = self.handle.map_readable(index, range)?;
            data.offer(mapping.as_ptr().as_ptr().cast());
            AnyMapping::Pointer(mapping)
        };
        lock(&self.maps).push((index, mapping));
        Ok(())
    }

    #[inline(never)]
    fn unmap(&self, index: u32, range: In<D3D12_RANGE>) -> Result {
        let mut maps = lock(&self.maps);
        // One without a pointer goes first, so that the last pointer is good until the last Unmap.
        let order = |at: &usize| matches!(maps[*at].1, AnyMapping::NoPointer(_));
        let at = (0..maps.len()).filter(|&at| maps[at].0 == index).max_by_key(order);
        let (_, mapping) = maps.remove(at.ok_or(Error::Invalid("the subresource is not mapped"))?);
        drop(maps);
        Ok(match mapping {
            AnyMapping::Pointer(mapping) => mapping.unmap(convert::byte_range(range)),
            AnyMapping::NoPointer(mapping) => mapping.unmap(convert::byte_range(range)),
        }?)
    }

    /// The caller's side of `WriteToSubresource` or `ReadFromSubresource`.
    ///
    /// # Safety
    /// `start` is null, or has the rows of the box at these pitches.
    unsafe fn callers_rows(
        &self,
        (index, area): (u32, Option<TexelBox>),
        start: *mut c_void,
        [row, slice]: [u32; 2],
    ) -> Result<(Span<'_>, Pitch)> {
        let pitch = Pitch { row: Some(row.into()), slice: Some(slice.into()) };
        let (_, len) = pitch.measure(self.handle.measure(index, area)?)?;
        let start = NonNull::new(start.cast()).ok_or(Error::NULL)?;
        // SAFETY: the caller's promise.
        Ok((unsafe { Span::new(start, len as usize) }, pitch))
    }
}

impl Drop for Resource {
    fn drop(&mut self) {
        if let Some((address, addresses)) = self.address.get() {
            lock(&addresses.0).remove(&(*address, self.handle.id()));
        }
    }
}

impl Class for Resource {
    fn set_label(&self, label: Option<&str>) -> Result {
        Ok(self.handle.set_label(label)?)
    }
}

impl ID3D12Resource2::Methods for Object<Resource> {
    #[inline]
    fn Map(&self, index: u32, range: In<D3D12_RANGE>, data: Out<*mut c_void>) -> Result {
        let (Some((mapping, start)), 0) = (&self.lasting, index) else {
            return self.map(index, range, data);
        };
        if !is_empty(range) {
            mapping.invalidate(convert::byte_range(range))?;
        }
        data.offer(std::ptr::with_exposed_provenance_mut(*start));
        Ok(())
    }

    #[inline]
    fn Unmap(&self, index: u32, range: In<D3D12_RANGE>) -> Result {
        let (Some((mapping, _)), 0) = (&self.lasting, index) else {
            return self.unmap(index, range);
        };
        // The host's memory is coherent, so all there is to do is to refuse a bad range.
        if range.optional().is_some_and(|range| range.End as u64 > self.desc.Width) {
            mapping.clean(convert::byte_range(range))?;
        }
        Ok(())
    }

    fn GetDesc(&self) -> Result<D3D12_RESOURCE_DESC> {
        Ok(self.desc.into())
    }

    fn GetDesc1(&self) -> Result<D3D12_RESOURCE_DESC1> {
        Ok(self.desc)
    }

    fn GetGPUVirtualAddress(&self) -> Result<u64> {
        if !self.handle.desc().is_buffer() {
            return Ok(0);
        }
        let address = self.handle.gpu_address()?.0;
        self.address.get_or_init(|| {
            let addresses = self.parent().addresses.clone();
            lock(&addresses.0).insert((address, self.handle.id()), self.handle.clone());
            (address, addresses)
        });
        Ok(address)
    }

    fn WriteToSubresource(
        &self,
        index: u32,
        area: In<D3D12_BOX>,
        data: In<c_void>,
        row_pitch: u32,
        slice_pitch: u32,
    ) -> Result {
        let (area, start) = (convert::texel_box(area), data.as_ptr().cast_mut());
        // SAFETY: these are the arguments that describe the data, which may be read.
        let (data, pitch) = unsafe {
            let (rows, pitch) =
                self.callers_rows((index, area), start, [row_pitch, slice_pitch])?;
            (Bytes::from_span(rows), pitch)
        };
        Ok(self.handle.write_to_subresource(index, area, data, pitch)?)
    }

    fn ReadFromSubresource(
        &self,
        out: Unknown,
        row_pitch: u32,
        slice_pitch: u32,
        index: u32,
        area: In<D3D12_BOX>,
    ) -> Result {
        let (area, start) = (convert::texel_box(area), out.as_ptr());
        // SAFETY: these are the arguments that describe the buffer, which may be written.
        let (out, pitch) = unsafe {
            let (rows, pitch) =
                self.callers_rows((index, area), start, [row_pitch, slice_pitch])?;
            (BytesMut::from_span(rows), pitch)
        };
        Ok(self.handle.read_from_subresource(index, area, out, pitch)?)
    }

    fn GetHeapProperties(
        &self,
        properties: Out<D3D12_HEAP_PROPERTIES>,
        flags: Out<D3D12_HEAP_FLAGS>,
    ) -> Result {
        let desc = self.handle.heap_desc()?;
        properties.offer(convert::heap_properties(desc.heap_type));
        flags.offer(desc.flags.bits().into());
        Ok(())
    }

    fn GetProtectedResourceSession(&self, _: Request) -> Result {
        Err(Error::Answer(DXGI_ERROR_NOT_FOUND))
    }
}

#[inline]
fn is_empty(range: In<D3D12_RANGE>) -> bool {
    range.optional().is_some_and(|range| range.End <= range.Begin)
}
