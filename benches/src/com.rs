//! What the COM library adds to the same calls from Rust.

use std::ffi::c_void;
use std::hint::black_box;
use std::ptr::{null, null_mut};

use d3d12::sys::*;
use tilemem::*;
use tilemem_host::Host;

use crate::race::{Cell, Report, race};

const CALLS: u16 = 100;

/// Adds the two arguments through which a call returns an object. It is never released.
fn create(call: impl FnOnce(*const GUID, *mut *mut c_void) -> HRESULT) -> *mut c_void {
    let mut object = null_mut();
    assert_eq!(call(&IID_IUnknown, &mut object), S_OK);
    black_box(object)
}

/// A Map with its Unmap, and a list of one CopyTiles from its Reset to its execution.
fn com_calls() -> [Box<dyn FnMut()>; 2] {
    let buffer = D3D12_RESOURCE_DESC {
        Dimension: D3D12_RESOURCE_DIMENSION_BUFFER,
        Width: TILE_SIZE,
        Height: 1,
        DepthOrArraySize: 1,
        MipLevels: 1,
        SampleDesc: DXGI_SAMPLE_DESC { Count: 1, Quality: 0 },
        Layout: D3D12_TEXTURE_LAYOUT_ROW_MAJOR,
        ..Default::default()
    };
    let texture = D3D12_RESOURCE_DESC {
        Dimension: D3D12_RESOURCE_DIMENSION_TEXTURE2D,
        Format: Format::R32_UINT as _,
        Width: 128,
        Height: 128,
        Layout: D3D12_TEXTURE_LAYOUT_64KB_UNDEFINED_SWIZZLE,
        ..buffer
    };
    let of_type = |heap_type| D3D12_HEAP_PROPERTIES { Type: heap_type, ..Default::default() };
    let heap = D3D12_HEAP_DESC {
        SizeInBytes: TILE_SIZE,
        Properties: of_type(D3D12_HEAP_TYPE_DEFAULT),
        Alignment: 0,
        Flags: 0,
    };
    let (staging, direct) = (of_type(D3D12_HEAP_TYPE_UPLOAD), D3D12_COMMAND_LIST_TYPE_DIRECT);
    let one_tile = D3D12_TILE_REGION_SIZE { NumTiles: 1, ..Default::default() };

    // SAFETY: every pointer is null, a local, or an object that lives for good.
    unsafe {
        let device =
            create(|id, out| d3d12::D3D12CreateDevice(null_mut(), D3D_FEATURE_LEVEL_12_0, id, out));
        let upload = create(|id, out| {
            ID3D12Device_CreateCommittedResource(device, &staging, 0, &buffer, 0, null(), id, out)
        });
        let tiled = create(|id, out| {
            ID3D12Device_CreateReservedResource(device, &texture, 0, null(), id, out)
        });
        let heap = create(|id, out| ID3D12Device_CreateHeap(device, &heap, id, out));
        let queue =
            create(|id, out| ID3D12Device_CreateCommandQueue(device, &Default::default(), id, out));
        let allocator =
            create(|id, out| ID3D12Device_CreateCommandAllocator(device, direct, id, out));
        let list =
            create(|id, out| ID3D12Device4_CreateCommandList1(device, 0, direct, 0, id, out));
        ID3D12CommandQueue_UpdateTileMappings(
            queue,
            tiled,
            1,
            null(),
            null(),
            heap,
            1,
            null(),
            &0,
            null(),
            0,
        );
        let mut start = null_mut();
        ID3D12Resource_Map(upload, 0, null(), &mut start);
        start.cast::<u8>().write_bytes(1, TILE_SIZE as usize);
        ID3D12Resource_Unmap(upload, 0, null());

        let map = move || {
            let mut start = null_mut();
            assert_eq!(ID3D12Resource_Map(upload, 0, &D3D12_RANGE::default(), &mut start), S_OK);
            ID3D12Resource_Unmap(upload, 0, null());
        };
        let copy = move || {
            let to_tiles = D3D12_TILE_COPY_FLAG_LINEAR_BUFFER_TO_SWIZZLED_TILED_RESOURCE;
            ID3D12GraphicsCommandList_Reset(list, allocator, null_mut());
            ID3D12GraphicsCommandList_CopyTiles(
                list,
                tiled,
                &Default::default(),
                &one_tile,
                upload,
                0,
                to_tiles,
            );
            assert_eq!(ID3D12GraphicsCommandList_Close(list), S_OK);
            ID3D12CommandQueue_ExecuteCommandLists(queue, 1, &list);
        };
        [repeated(map), repeated(copy)]
    }
}

fn repeated<'a>(mut call: impl FnMut() + 'a) -> Box<dyn FnMut() + 'a> {
    Box::new(move || (0..CALLS).for_each(|_| call()))
}

/// The same on the core, with no binding.
fn rust_calls<'d>(device: &'d Device<'d>) -> Result<[Box<dyn FnMut() + 'd>; 2]> {
    let upload =
        device.create_committed_resource(&ResourceDesc::buffer(TILE_SIZE), HeapType::Upload)?;
    upload.write_bytes(0, &[1; TILE_SIZE as usize])?;
    let tiled =
        device.create_reserved_resource(&ResourceDesc::texture_2d(Format::R32_UINT, 128, 128))?;
    let (queue, mut list) = (device.create_queue()?, device.create_command_list());
    queue.map_tiles(&tiled, &[0], &device.create_heap(TILE_SIZE, HeapType::Default)?, &[0])?;
    list.close()?;

    let mapped = upload.clone();
    let map = move || _ = black_box(black_box(&mapped).map(0).unwrap().as_ptr());
    let copy = move || {
        let region = TileRegion::run(TileCoordinate::ORIGIN, 1);
        let to_tiles = TileCopyFlags::LINEAR_BUFFER_TO_SWIZZLED_TILED_RESOURCE;
        list.reset().and_then(|()| list.copy_tiles(&tiled, &region, &upload, 0, to_tiles)).unwrap();
        list.close().and_then(|()| queue.execute(&list)).unwrap();
    };
    Ok([repeated(map), repeated(copy)])
}

pub fn overhead(report: &mut Report) {
    let host = Host::new();
    let device = host.device();
    let names = ["Map and Unmap through COM", "CopyTiles of one tile through COM"];
    for ((name, mut com), mut rust) in
        names.into_iter().zip(com_calls()).zip(rust_calls(&device).unwrap())
    {
        let [com, rust] = race([&mut com, &mut rust]).map(|time| time / f64::from(CALLS));
        // At most 1.2 times the cost.
        report.row(name, "the core", Some(0.84), &[Cell::timed(com, Some(rust))]);
    }
}
