//! Objects that only draws, dispatches and queries could use. Programs make them as they start,
//! so they can be made, named and released.

use std::ffi::c_void;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::com::{Class, In, Object, class};
use crate::convert;
use crate::error::{Result, require};
use crate::sys::*;

macro_rules! without_methods {
    ($($type:ident: $interface:ident,)*) => {$(
        pub struct $type;
        class!($type: $interface);
        impl Class for $type {}
        impl $interface::Methods for Object<$type> {}
    )*};
}

without_methods! {
    CommandSignature: ID3D12CommandSignature,
    PipelineState: ID3D12PipelineState,
    QueryHeap: ID3D12QueryHeap,
    RootSignature: ID3D12RootSignature,
}

impl CommandSignature {
    pub fn new(desc: &D3D12_COMMAND_SIGNATURE_DESC) -> Result<Self> {
        // SAFETY: the structure has the array's count.
        let arguments = unsafe { In::new(desc.pArgumentDescs).array(desc.NumArgumentDescs) }?;
        let first_action = arguments.iter().position(|argument| {
            matches!(
                argument.Type,
                D3D12_INDIRECT_ARGUMENT_TYPE_DRAW
                    ..=D3D12_INDIRECT_ARGUMENT_TYPE_DISPATCH
                        | D3D12_INDIRECT_ARGUMENT_TYPE_DISPATCH_RAYS
                        | D3D12_INDIRECT_ARGUMENT_TYPE_DISPATCH_MESH
            )
        });
        let is_last = first_action.is_some_and(|at| at + 1 == arguments.len());
        require(is_last, "a signature has one draw or dispatch, at its end").map(|()| Self)
    }
}

/// Stands for a serialized root signature.
pub struct Blob;

impl Blob {
    const BYTES: &[u8] = b"tilemem root signature";
}

class!(Blob: ID3D10Blob);
impl Class for Blob {}

impl ID3D10Blob::Methods for Object<Blob> {
    fn GetBufferPointer(&self) -> Result<*mut c_void> {
        Ok(Blob::BYTES.as_ptr().cast_mut().cast())
    }

    fn GetBufferSize(&self) -> Result<usize> {
        Ok(Blob::BYTES.len())
    }
}

/// Its handles are numbers that no other heap has, with nothing behind them.
pub struct DescriptorHeap {
    desc: D3D12_DESCRIPTOR_HEAP_DESC,
    start: usize,
}

class!(DescriptorHeap: ID3D12DescriptorHeap);
impl Class for DescriptorHeap {}

impl DescriptorHeap {
    pub const INCREMENT: u32 = 32;

    pub fn new(desc: &D3D12_DESCRIPTOR_HEAP_DESC) -> Result<Self> {
        static NEXT: AtomicUsize = AtomicUsize::new(1 << 16);
        convert::check_node_mask(desc.NodeMask)?;
        let is_valid = match desc.Type {
            D3D12_DESCRIPTOR_HEAP_TYPE_CBV_SRV_UAV | D3D12_DESCRIPTOR_HEAP_TYPE_SAMPLER => true,
            D3D12_DESCRIPTOR_HEAP_TYPE_RTV | D3D12_DESCRIPTOR_HEAP_TYPE_DSV => desc.Flags == 0,
            _ => false,
        };
        require(is_valid, "the heap's type is unknown, or cannot be visible to shaders")?;
        let size = (desc.NumDescriptors as usize).wrapping_mul(Self::INCREMENT as usize);
        Ok(Self { desc: *desc, start: NEXT.fetch_add(size, Ordering::Relaxed) })
    }
}

impl ID3D12DescriptorHeap::Methods for Object<DescriptorHeap> {
    fn GetDesc(&self) -> Result<D3D12_DESCRIPTOR_HEAP_DESC> {
        Ok(self.desc)
    }

    fn GetCPUDescriptorHandleForHeapStart(&self) -> Result<D3D12_CPU_DESCRIPTOR_HANDLE> {
        Ok(D3D12_CPU_DESCRIPTOR_HANDLE { ptr: self.start })
    }

    fn GetGPUDescriptorHandleForHeapStart(&self) -> Result<D3D12_GPU_DESCRIPTOR_HANDLE> {
        let is_visible = self.desc.Flags & D3D12_DESCRIPTOR_HEAP_FLAG_SHADER_VISIBLE != 0;
        Ok(D3D12_GPU_DESCRIPTOR_HANDLE { ptr: if is_visible { self.start as u64 } else { 0 } })
    }
}
