//! Counted pointers, and a device with a queue and a list.

use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::{Mutex, MutexGuard, PoisonError};

use d3d12::sys::*;

pub const DIRECT: i32 = D3D12_COMMAND_LIST_TYPE_DIRECT;

/// Releases its object when it is dropped.
pub struct Com(pub *mut c_void);

impl Drop for Com {
    fn drop(&mut self) {
        unsafe { IUnknown_Release(self.0) };
    }
}

/// `create!(ID3D12Device_CreateFence(device, 0, 0))` adds the last two arguments.
macro_rules! create {
    ($($function:ident)::+($($argument:expr),*)) => { create!($($function)::+($($argument),*) as IID_IUnknown) };
    ($($function:ident)::+($($argument:expr),*) as $id:ident) => {{
        let mut object = std::ptr::dangling_mut();
        match $($function)::+($($argument,)* &$id, &mut object) {
            S_OK => Ok($crate::client::Com(object)),
            code => {
                assert!(object.is_null());
                Err(code)
            }
        }
    }};
}
pub(crate) use create;

pub struct Gpu {
    pub list: Com,
    pub allocator: Com,
    pub queue: Com,
    pub device: Com,
    /// A process has one device, so the tests take turns.
    _turn: MutexGuard<'static, ()>,
}

impl Gpu {
    pub unsafe fn new() -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let device = create!(d3d12::D3D12CreateDevice(null_mut(), D3D_FEATURE_LEVEL_11_0)).unwrap();
        let queue =
            create!(ID3D12Device_CreateCommandQueue(device.0, &Default::default())).unwrap();
        let allocator = create!(ID3D12Device_CreateCommandAllocator(device.0, DIRECT)).unwrap();
        let list =
            create!(ID3D12Device_CreateCommandList(device.0, 0, DIRECT, allocator.0, null_mut()));
        Self { list: list.unwrap(), allocator, queue, device, _turn }
    }

    pub unsafe fn committed(&self, heap: i32, desc: &D3D12_RESOURCE_DESC) -> Result<Com, HRESULT> {
        let heap = D3D12_HEAP_PROPERTIES { Type: heap, ..Default::default() };
        create!(ID3D12Device_CreateCommittedResource(self.device.0, &heap, 0, desc, 0, null()))
    }

    pub unsafe fn buffer(&self, heap: i32, size: u64) -> Com {
        self.committed(heap, &buffer_desc(size)).unwrap()
    }

    pub unsafe fn fence(&self) -> Com {
        create!(ID3D12Device_CreateFence(self.device.0, 0, 0)).unwrap()
    }

    /// Closes the list, executes it if that succeeded, and opens it again.
    pub unsafe fn run(&self) -> HRESULT {
        let code = ID3D12GraphicsCommandList_Close(self.list.0);
        if code == S_OK {
            ID3D12CommandQueue_ExecuteCommandLists(self.queue.0, 1, &self.list.0);
            let done = self.fence();
            assert_eq!(ID3D12CommandQueue_Signal(self.queue.0, done.0, 1), S_OK);
            assert_eq!(ID3D12Fence_SetEventOnCompletion(done.0, 1, null_mut()), S_OK);
        }
        assert_eq!(
            ID3D12GraphicsCommandList_Reset(self.list.0, self.allocator.0, null_mut()),
            S_OK
        );
        code
    }
}

pub fn buffer_desc(size: u64) -> D3D12_RESOURCE_DESC {
    D3D12_RESOURCE_DESC {
        Dimension: D3D12_RESOURCE_DIMENSION_BUFFER,
        Width: size,
        Height: 1,
        DepthOrArraySize: 1,
        MipLevels: 1,
        SampleDesc: DXGI_SAMPLE_DESC { Count: 1, Quality: 0 },
        Layout: D3D12_TEXTURE_LAYOUT_ROW_MAJOR,
        ..Default::default()
    }
}

/// Lends all of a buffer's bytes, between a Map and an Unmap.
pub unsafe fn mapped<T>(buffer: &Com, visit: impl FnOnce(&mut [u8]) -> T) -> T {
    let (mut start, len) = (null_mut(), ID3D12Resource_GetDesc(buffer.0).Width as usize);
    assert_eq!(ID3D12Resource_Map(buffer.0, 0, null(), &mut start), S_OK);
    let result = visit(std::slice::from_raw_parts_mut(start.cast(), len));
    ID3D12Resource_Unmap(buffer.0, 0, null());
    result
}
