//! Sends bytes through four buffers that `gpu-allocator` places, and waits on a Win32 event.

use std::error::Error;

use gpu_allocator::MemoryLocation;
use gpu_allocator::d3d12::*;
use windows::Win32::Foundation::{WAIT_OBJECT_0, WAIT_TIMEOUT};
use windows::Win32::Graphics::Direct3D::D3D_FEATURE_LEVEL_12_0;
use windows::Win32::Graphics::Direct3D12::*;
use windows::Win32::Graphics::Dxgi::Common::DXGI_SAMPLE_DESC;
use windows::Win32::System::Threading::{CreateEventW, WaitForSingleObject};
use windows::core::Interface;

const SIZE: usize = 300_000;

fn main() -> Result<(), Box<dyn Error>> {
    let mut device: Option<ID3D12Device> = None;
    // SAFETY: the pointer is to a local.
    unsafe { D3D12CreateDevice(None, D3D_FEATURE_LEVEL_12_0, &mut device) }?;
    let device = device.ok_or("no device")?;
    let mut allocator = Allocator::new(&AllocatorCreateDesc {
        device: ID3D12DeviceVersion::Device(device.clone()),
        debug_settings: Default::default(),
        allocation_sizes: Default::default(),
    })?;

    let desc = D3D12_RESOURCE_DESC {
        Dimension: D3D12_RESOURCE_DIMENSION_BUFFER,
        Width: SIZE as u64,
        Height: 1,
        DepthOrArraySize: 1,
        MipLevels: 1,
        SampleDesc: DXGI_SAMPLE_DESC { Count: 1, Quality: 0 },
        Layout: D3D12_TEXTURE_LAYOUT_ROW_MAJOR,
        ..Default::default()
    };
    let mut buffer = |memory_location| {
        allocator.create_resource(&ResourceCreateDesc {
            name: "buffer",
            memory_location,
            resource_category: ResourceCategory::Buffer,
            resource_desc: &desc,
            castable_formats: &[],
            clear_value: None,
            initial_state_or_layout: ResourceStateOrBarrierLayout::ResourceState(
                D3D12_RESOURCE_STATE_COMMON,
            ),
            resource_type: &ResourceType::Placed,
        })
    };
    let buffers = [
        buffer(MemoryLocation::CpuToGpu)?,
        buffer(MemoryLocation::GpuOnly)?,
        buffer(MemoryLocation::GpuOnly)?,
        buffer(MemoryLocation::GpuToCpu)?,
    ];
    let [upload, first, second, readback] = buffers.each_ref().map(Resource::resource);
    let data: Vec<u8> = (0..SIZE).map(|at| (at % 251) as u8).collect();

    // SAFETY: each mapping has `SIZE` bytes, and the fence orders their use.
    unsafe {
        assert_eq!(second.GetDesc().Width, SIZE as u64);
        assert_eq!(second.GetGPUVirtualAddress() - first.GetGPUVirtualAddress(), 5 << 16);
        let mut pointer = std::ptr::null_mut();
        upload.Map(0, None, Some(&mut pointer))?;
        pointer.cast::<u8>().copy_from(data.as_ptr(), SIZE);
        upload.Unmap(0, None);

        let direct = D3D12_COMMAND_LIST_TYPE_DIRECT;
        let queue: ID3D12CommandQueue = device.CreateCommandQueue(&Default::default())?;
        let memory: ID3D12CommandAllocator = device.CreateCommandAllocator(direct)?;
        let list: ID3D12GraphicsCommandList = device.CreateCommandList(0, direct, &memory, None)?;
        for (dst, src) in [(first, upload), (second, first), (readback, second)] {
            list.CopyResource(dst, src);
        }
        list.Close()?;

        let fence: ID3D12Fence = device.CreateFence(0, D3D12_FENCE_FLAG_NONE)?;
        let event = CreateEventW(None, false, false, None)?;
        fence.SetEventOnCompletion(1, event)?;
        queue.ExecuteCommandLists(&[Some(list.cast()?)]);
        assert_eq!(WaitForSingleObject(event, 0), WAIT_TIMEOUT);
        queue.Signal(&fence, 1)?;
        assert_eq!(WaitForSingleObject(event, 10_000), WAIT_OBJECT_0);

        readback.Map(0, None, Some(&mut pointer))?;
        assert!(std::slice::from_raw_parts(pointer.cast::<u8>(), SIZE) == data);
        readback.Unmap(0, None);
    }
    buffers.into_iter().try_for_each(|buffer| allocator.free_resource(buffer))?;
    println!("{SIZE} bytes went through four placed buffers");
    Ok(())
}
