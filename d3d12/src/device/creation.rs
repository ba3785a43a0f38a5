//! What all ten methods that create a resource come to.

use tilemem::{ResourceFlags, SMALL_ALIGNMENT};

use super::Device;
use crate::com::{In, Object, Request, Unknown};
use crate::convert;
use crate::error::{Error, Result, require};
use crate::heap::Heap;
use crate::resource::Resource;
use crate::states::Initial;
use crate::sys::*;

pub enum Memory<'a> {
    Committed(In<'a, D3D12_HEAP_PROPERTIES>, D3D12_HEAP_FLAGS),
    Placed(Unknown<'a>, u64),
    Reserved,
}

pub fn check_unprotected(session: Unknown) -> Result {
    if session.is_null() { Ok(()) } else { Err(Error::Unsupported) }
}

impl Object<Device> {
    pub(super) fn create_resource(
        &self,
        memory: Memory,
        asked: In<impl Copy + Into<D3D12_RESOURCE_DESC1>>,
        initial: Initial,
        clear_value: In<D3D12_CLEAR_VALUE>,
        casts: &[DXGI_FORMAT],
        request: Request,
    ) -> Result {
        let asked = (*asked.get()?).into();
        let desc = convert::resource_desc(&asked, casts)?;
        let targets = ResourceFlags::ALLOW_RENDER_TARGET | ResourceFlags::ALLOW_DEPTH_STENCIL;
        let is_target = !desc.is_buffer() && desc.flags.unwrap_or_default().intersects(targets);
        require(
            is_target || clear_value.optional().is_none(),
            "only a render target or a depth buffer has a clear value",
        )?;
        let handle = match memory {
            Memory::Committed(properties, flags) => {
                // Programs rely on a mapped pointer being at the start of a page.
                let heap = convert::heap_desc(properties.get()?, flags, SMALL_ALIGNMENT)?;
                initial.check(&desc, Some(heap.heap_type))?;
                self.handle.create_committed_resource(&desc, heap)
            }
            Memory::Placed(heap, offset) => {
                let heap = &heap.get::<Heap>()?.handle;
                initial.check(&desc, Some(heap.desc().heap_type))?;
                self.handle.create_placed_resource(heap, offset, &desc)
            }
            Memory::Reserved => {
                initial.check(&desc, None)?;
                self.handle.create_reserved_resource(&desc)
            }
        }?;
        self.create(request, Resource::new(handle, &asked))
    }
}
