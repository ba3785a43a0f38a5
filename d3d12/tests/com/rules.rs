//! The rules that only COM has.

use std::ffi::CStr;
use std::ptr::{null, null_mut};

use d3d12::sys::*;

use crate::client::*;

const DEFAULT: i32 = D3D12_HEAP_TYPE_DEFAULT;
const READBACK: i32 = D3D12_HEAP_TYPE_READBACK;

fn image(side: u32) -> D3D12_RESOURCE_DESC {
    let (Dimension, Format) = (D3D12_RESOURCE_DIMENSION_TEXTURE2D, tilemem::Format::R32_UINT as _);
    D3D12_RESOURCE_DESC { Dimension, Format, Height: side, Layout: 0, ..buffer_desc(side.into()) }
}

unsafe fn count(object: &Com) -> u32 {
    IUnknown_AddRef(object.0);
    IUnknown_Release(object.0)
}

#[test]
fn counts_interfaces_and_private_data() {
    unsafe {
        let gpu = Gpu::new();
        let (before, fence) = (count(&gpu.device), gpu.fence());
        assert_eq!((count(&gpu.device), count(&gpu.allocator)), (before + 1, 1));
        assert_eq!(create!(ID3D12DeviceChild_GetDevice(fence.0)).unwrap().0, gpu.device.0);
        assert!(create!(IUnknown_QueryInterface(fence.0) as IID_ID3D12Pageable).is_ok());
        let pageable = create!(IUnknown_QueryInterface(gpu.list.0) as IID_ID3D12Pageable);
        assert_eq!(pageable.err(), Some(E_NOINTERFACE));
        assert_eq!(IUnknown_QueryInterface(fence.0, &IID_IUnknown, null_mut()), E_POINTER);
        assert_eq!(ID3D12Device_CreateFence(gpu.device.0, 0, 0, null(), null_mut()), S_FALSE);

        let (id, queue, mut size) = (&IID_ID3D12Heap, gpu.queue.0, 1);
        assert_eq!(ID3D12Object_SetPrivateDataInterface(queue, id, fence.0), S_OK);
        let mut out = Com(null_mut());
        for code in [DXGI_ERROR_MORE_DATA, S_OK] {
            assert_eq!(
                ID3D12Object_GetPrivateData(queue, id, &mut size, (&raw mut out.0).cast()),
                code
            );
        }
        assert_eq!((out.0, count(&fence)), (fence.0, 3));
        assert_eq!(
            [(); 2].map(|()| ID3D12Object_SetPrivateData(queue, id, 0, null())),
            [S_OK, S_FALSE]
        );
        assert_eq!(count(&fence), 2);
    }
}

#[test]
fn an_allocator_serves_one_open_list_of_its_own_type() {
    unsafe {
        let gpu = Gpu::new();
        let (device, allocator) = (gpu.device.0, gpu.allocator.0);
        let list =
            |kind| create!(ID3D12Device_CreateCommandList(device, 0, kind, allocator, null_mut()));
        assert_eq!(ID3D12CommandAllocator_Reset(allocator), E_FAIL);
        assert_eq!(list(DIRECT).err(), Some(E_INVALIDARG));
        assert_eq!(ID3D12GraphicsCommandList_Reset(gpu.list.0, allocator, null_mut()), E_FAIL);
        assert_eq!([(); 2].map(|()| ID3D12GraphicsCommandList_Close(gpu.list.0)), [S_OK, E_FAIL]);
        assert_eq!(list(D3D12_COMMAND_LIST_TYPE_COPY).err(), Some(E_INVALIDARG));
        drop(list(DIRECT).unwrap());
        assert_eq!(ID3D12CommandAllocator_Reset(allocator), S_OK);
    }
}

#[test]
fn what_cannot_be_recorded_makes_close_fail() {
    unsafe {
        let gpu = Gpu::new();
        let (list, [dst, src]) = (gpu.list.0, [64; 2].map(|size| gpu.buffer(DEFAULT, size)));
        for (src, len) in [(src.0, 65), (null_mut(), 1), (gpu.queue.0, 1)] {
            ID3D12GraphicsCommandList_CopyBufferRegion(list, dst.0, 0, src, 0, len);
            assert_eq!(gpu.run(), E_INVALIDARG);
        }
        ID3D12GraphicsCommandList_Dispatch(list, 1, 1, 1);
        assert_eq!(gpu.run(), E_NOTIMPL);
        ID3D12GraphicsCommandList_OMSetStencilRef(list, 1);
        assert_eq!(gpu.run(), S_OK);
    }
}

#[test]
fn executing_an_open_list_removes_the_device() {
    unsafe {
        let gpu = Gpu::new();
        let fence = gpu.fence();
        ID3D12CommandQueue_ExecuteCommandLists(gpu.queue.0, 1, &gpu.list.0);
        assert_eq!(ID3D12Device_GetDeviceRemovedReason(gpu.device.0), DXGI_ERROR_INVALID_CALL);
        assert_eq!(ID3D12Fence_GetCompletedValue(fence.0), u64::MAX);
        assert_eq!(ID3D12Fence_SetEventOnCompletion(fence.0, 1, null_mut()), S_OK);
        assert_eq!(gpu.committed(DEFAULT, &image(4)).err(), Some(DXGI_ERROR_DEVICE_REMOVED));
    }
}

#[test]
fn queries_give_their_sentinels() {
    unsafe {
        let gpu = Gpu::new();
        let device = gpu.device.0;
        for (side, size) in [(32, 4096), (512, u64::MAX)] {
            let desc = D3D12_RESOURCE_DESC { Alignment: 4096, ..image(side) };
            assert_eq!(
                ID3D12Device_GetResourceAllocationInfo(device, 0, 1, &desc).SizeInBytes,
                size
            );
        }
        let (descs, mut each) = ([buffer_desc(65537), image(4)], [Default::default(); 2]);
        let all = ID3D12Device4_GetResourceAllocationInfo1(
            device,
            0,
            2,
            descs.as_ptr(),
            each.as_mut_ptr(),
        );
        assert_eq!((all.SizeInBytes, each[1].Offset), (3 << 16, 2 << 16));

        let (mut placed, mut rows, mut total) = Default::default();
        ID3D12Device_GetCopyableFootprints(
            device,
            &image(4),
            1,
            1,
            0,
            &mut placed,
            &mut rows,
            null_mut(),
            &mut total,
        );
        assert_eq!((placed.Footprint.RowPitch, rows, total), (!0, !0, !0));
        assert_eq!(
            ID3D12Resource_GetGPUVirtualAddress(gpu.committed(DEFAULT, &image(4)).unwrap().0),
            0
        );

        let Properties = ID3D12Device_GetCustomHeapProperties(device, 0, READBACK);
        for (Alignment, code) in
            [(4096, Some(E_INVALIDARG)), (1 << 17, Some(E_INVALIDARG)), (1 << 22, None)]
        {
            let desc = D3D12_HEAP_DESC { SizeInBytes: 1, Properties, Alignment, Flags: 0 };
            assert_eq!(create!(ID3D12Device_CreateHeap(device, &desc)).err(), code);
        }
    }
}

#[test]
fn immediate_writes_land_at_their_addresses() {
    unsafe {
        let gpu = Gpu::new();
        let buffer = gpu.buffer(READBACK, 8);
        for (offset, code) in [(4, S_OK), (2, E_INVALIDARG), (8, E_INVALIDARG)] {
            let Dest = ID3D12Resource_GetGPUVirtualAddress(buffer.0) + offset;
            let write = D3D12_WRITEBUFFERIMMEDIATE_PARAMETER { Dest, Value: 0x0403_0201 };
            ID3D12GraphicsCommandList2_WriteBufferImmediate(gpu.list.0, 1, &write, null());
            assert_eq!(gpu.run(), code);
        }
        mapped(&buffer, |bytes| assert_eq!(bytes, [0, 0, 0, 0, 1, 2, 3, 4]));
    }
}

#[test]
fn a_wait_for_several_fences_ends_with_all_or_any() {
    unsafe {
        let gpu = Gpu::new();
        let fences = [gpu.fence(), gpu.fence()];
        let pointers = fences.each_ref().map(|fence| fence.0);
        let wait = |flags| {
            let (fences, values) = (pointers.as_ptr(), [1, 1]);
            ID3D12Device1_SetEventOnMultipleFenceCompletion(
                gpu.device.0,
                fences,
                values.as_ptr(),
                2,
                flags,
                null_mut(),
            )
        };
        ID3D12Fence_Signal(pointers[0], 1);
        assert_eq!([wait(D3D12_MULTIPLE_FENCE_WAIT_FLAG_ANY), wait(2)], [S_OK, E_INVALIDARG]);
        let second = pointers[1].expose_provenance();
        let signal = std::thread::spawn(move || ID3D12Fence_Signal(second as _, 1));
        assert_eq!(wait(D3D12_MULTIPLE_FENCE_WAIT_FLAG_ALL), S_OK);
        assert_eq!(ID3D12Fence_GetCompletedValue(pointers[1]), 1);
        signal.join().unwrap();
    }
}

#[cfg(target_os = "linux")]
#[test]
fn an_event_may_be_closed_while_it_waits_and_is_set_when_its_fence_goes() {
    unsafe {
        let gpu = Gpu::new();
        let (fence, given) = (gpu.fence(), libc::eventfd(0, libc::EFD_NONBLOCK));
        let kept = libc::dup(given);
        assert_eq!(ID3D12Fence_SetEventOnCompletion(fence.0, 1, given as _), S_OK);
        libc::close(given);
        assert_eq!(libc::eventfd_read(kept, &mut 0), -1);
        drop(fence);
        assert_eq!(libc::eventfd_read(kept, &mut 0), 0);
        libc::close(kept);
    }
}

#[test]
fn a_heap_over_the_programs_memory_maps_to_that_memory() {
    #[repr(align(4096))]
    struct Page([u8; 4096]);
    unsafe {
        let (gpu, mut page) = (Gpu::new(), Box::new(Page([7; 4096])));
        let (device, start) = (gpu.device.0, page.0.as_mut_ptr());
        let inside =
            create!(ID3D12Device3_OpenExistingHeapFromAddress(device, start.add(8).cast()));
        assert_eq!(inside.err(), Some(E_INVALIDARG));
        let heap = match cfg!(unix) {
            true => create!(ID3D12Device3_OpenExistingHeapFromAddress(device, start.cast())),
            false => {
                create!(ID3D12Device13_OpenExistingHeapFromAddress1(device, start.cast(), 4096))
            }
        };
        let heap = heap.unwrap();
        let Flags = D3D12_RESOURCE_FLAG_ALLOW_CROSS_ADAPTER;
        let desc = D3D12_RESOURCE_DESC { Flags, ..buffer_desc(4096) };
        let buffer =
            create!(ID3D12Device_CreatePlacedResource(device, heap.0, 0, &desc, 0, null()));
        mapped(&buffer.unwrap(), |bytes| assert_eq!((bytes.as_mut_ptr(), bytes[4095]), (start, 7)));
    }
}

#[test]
fn a_texture_on_the_cpus_heap_is_written_and_read_with_pitches() {
    unsafe {
        let gpu = Gpu::new();
        let texture = gpu.committed(D3D12_HEAP_TYPE_GPU_UPLOAD, &image(2)).unwrap();
        let (data, mut out) = ([1u32, 2, 9, 3, 4], [0u32; 2]);
        assert_eq!(ID3D12Resource_Map(texture.0, 0, null(), &mut null_mut()), E_INVALIDARG);
        assert_eq!(
            ID3D12Resource_WriteToSubresource(texture.0, 0, null(), data.as_ptr().cast(), 12, 0),
            S_OK
        );
        let column = D3D12_BOX { left: 1, top: 0, front: 0, right: 2, bottom: 2, back: 1 };
        assert_eq!(
            ID3D12Resource_ReadFromSubresource(
                texture.0,
                out.as_mut_ptr().cast(),
                4,
                0,
                0,
                &column
            ),
            S_OK
        );
        assert_eq!(out, [2, 4]);
    }
}

/// Run by the next test, in a process with the environment that it needs.
#[test]
#[ignore = "the next test runs it"]
fn a_program_with_faults() {
    unsafe {
        let gpu = Gpu::new();
        let mut options = D3D12_FEATURE_DATA_D3D12_OPTIONS::default();
        let size = size_of_val(&options) as u32;
        ID3D12Device_CheckFeatureSupport(gpu.device.0, 0, (&raw mut options).cast(), size);
        assert_eq!(options.TiledResourcesTier, 2);

        let (buffer, mut start) = (gpu.buffer(D3D12_HEAP_TYPE_UPLOAD, 64), null_mut());
        ID3D12Object_SetName(buffer.0, b"ring\0".map(WCHAR::from).as_ptr());
        ID3D12Resource_Map(buffer.0, 0, null(), &mut start);
        start.cast::<u8>().add(9).write(1);
        ID3D12Resource_Unmap(buffer.0, 0, &D3D12_RANGE { Begin: 0, End: 4 });

        let messages =
            create!(IUnknown_QueryInterface(gpu.device.0) as IID_ID3D12InfoQueue).unwrap();
        assert_eq!(ID3D12InfoQueue_GetNumStoredMessages(messages.0), 1);
        let mut room = [D3D12_MESSAGE::default(); 20];
        let mut size = size_of_val(&room);
        assert_eq!(ID3D12InfoQueue_GetMessage(messages.0, 0, room.as_mut_ptr(), &mut size), S_OK);
        let text = CStr::from_ptr(room[0].pDescription.cast()).to_str().unwrap();
        assert!(text.starts_with("[write-outside-range] resource \"ring\""), "{text}");
        (0..2).for_each(|_| ID3D12GraphicsCommandList_DrawInstanced(gpu.list.0, 3, 1, 0, 0));
    }
}

#[test]
fn the_environment_checks_and_records_an_unmodified_program() {
    let folder = tempfile::tempdir().unwrap();
    let recording = folder.path().join("calls.json");
    let output = std::process::Command::new(std::env::current_exe().unwrap())
        .args(["--ignored", "a_program_with_faults"])
        .envs([("TILEMEM_DEBUG", "1"), ("TILEMEM_TIER", "2")])
        .env("TILEMEM_RECORD", &recording)
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    let printed = String::from_utf8(output.stderr).unwrap();
    let counts = ["write-outside-range", "DrawInstanced"].map(|word| printed.matches(word).count());
    assert_eq!(counts, [1, 1], "{printed}");
    assert!(tilemem_host::record::replay_file(&recording).unwrap() > 4);
}
