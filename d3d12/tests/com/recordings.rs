//! The calls that were recorded on a real GPU give its results. Their keys are Direct3D's own
//! arguments, and go to the methods as they stand, null pointers included.

use std::collections::HashMap;
use std::ffi::c_void;
use std::ptr::{null, null_mut};

use d3d12::sys::*;
use serde_json::Value;
use sha2::{Digest, Sha256};
use tilemem::{Format, TileCopyFlags};

use crate::client::*;

/// Any number or boolean. One that is missing is 0.
fn number<T: TryFrom<u64>>(value: &Value) -> T {
    let number = value.as_u64().or(value.as_bool().map(u64::from)).unwrap_or(0);
    number.try_into().ok().unwrap()
}

/// `fields!(D3D12_RANGE { Begin End })` reads that structure from a value.
macro_rules! fields {
    ($type:ident { $($field:ident)* $(, $($rest:tt)*)? }) => {
        |value: &Value| $type { $($field: number(&value[stringify!($field)]),)* $($($rest)*)? }
    };
}

/// The number of an enumerator, given all of them in order.
fn position(names: &str, value: &Value) -> i32 {
    names.split(' ').position(|name| value == name).unwrap() as i32
}

fn format(value: &Value) -> DXGI_FORMAT {
    *Format::ALL.iter().find(|format| *value == format!("{format:?}")).unwrap() as _
}

fn desc(value: &Value) -> D3D12_RESOURCE_DESC {
    let samples = number(&value["SampleCount"]);
    fields!(D3D12_RESOURCE_DESC {
        Width Height DepthOrArraySize MipLevels Alignment,
        Dimension: position("UNKNOWN BUFFER TEXTURE1D TEXTURE2D TEXTURE3D", &value["Dimension"]),
        Format: format(&value["Format"]),
        SampleDesc: DXGI_SAMPLE_DESC { Count: samples, Quality: 0 },
        Layout: if value["Dimension"] == "BUFFER" { 1 } else { 2 },
        Flags: if samples > 1 { D3D12_RESOURCE_FLAG_ALLOW_RENDER_TARGET } else { 0 },
    })(value)
}

/// What a pointer points to: nothing for null, an array, or one item.
struct Pointee<T>(Option<Vec<T>>);

impl<T> Pointee<T> {
    fn new(value: &Value, item: impl Fn(&Value) -> T) -> Self {
        let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        Self((!value.is_null()).then(|| items.iter().map(item).collect()))
    }

    fn pointer(&self) -> *const T {
        self.0.as_ref().map_or(null(), |items| items.as_ptr())
    }
}

/// splitmix64.
fn generate(seed: &Value, out: &mut [u8]) {
    let mut state: u64 = number(seed);
    for chunk in out.chunks_mut(8) {
        state = state.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (state ^ state >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        chunk.copy_from_slice(&(mixed ^ mixed >> 31).to_le_bytes()[..chunk.len()]);
    }
}

fn hash(bytes: &[u8], span: &Value) -> String {
    let [offset, size, rows, row_pitch, slices, slice_pitch]: [usize; 6] =
        ["offset", "size", "rows", "row_pitch", "slices", "slice_pitch"]
            .map(|key| number(&span[key]));
    let mut hasher = Sha256::new();
    for slice in 0..slices.max(1) {
        for row in 0..rows.max(1) {
            hasher.update(&bytes[offset + slice * slice_pitch + row * row_pitch..][..size]);
        }
    }
    format!("{:x}", hasher.finalize())
}

/// Returns the object that the op makes, if any.
#[rustfmt::skip]
unsafe fn play(gpu: &Gpu, objects: &HashMap<String, Com>, op: &Value) -> Option<Com> {
    let (device, queue, list) = (gpu.device.0, gpu.queue.0, gpu.list.0);
    let named = |name: &Value| -> *mut c_void { name.as_str().map_or(null_mut(), |name| objects[name].0) };
    let object = |key: &str| named(&op[key]);
    let starts = |key: &str| Pointee::new(&op[key], fields!(D3D12_TILED_RESOURCE_COORDINATE { X Y Z Subresource }));
    let sizes = |key: &str| Pointee::new(&op[key], fields!(D3D12_TILE_REGION_SIZE { NumTiles UseBox Width Height Depth }));
    let range = |key: &str| Pointee::new(&op[key], fields!(D3D12_RANGE { Begin End }));
    let numbers = |key: &str| Pointee::new(&op[key], number::<u32>);
    let location = |key: &str| {
        let (pResource, placed) = (named(&op[key]["pResource"]), &op[key]["PlacedFootprint"]);
        let Anonymous = match placed.is_null() {
            true => D3D12_TEXTURE_COPY_LOCATION_0 { SubresourceIndex: number(&op[key]["SubresourceIndex"]) },
            false => {
                let Footprint = fields!(D3D12_SUBRESOURCE_FOOTPRINT { Width Height Depth RowPitch, Format: format(&placed["Format"]) })(placed);
                D3D12_TEXTURE_COPY_LOCATION_0 { PlacedFootprint: fields!(D3D12_PLACED_SUBRESOURCE_FOOTPRINT { Offset, Footprint })(placed) }
            }
        };
        D3D12_TEXTURE_COPY_LOCATION { pResource, Type: (!placed.is_null()).into(), Anonymous }
    };
    let buffer = || &objects[op["buffer"].as_str().unwrap()];

    match op["op"].as_str().unwrap() {
        "create_heap" => {
            let Properties = D3D12_HEAP_PROPERTIES { Type: D3D12_HEAP_TYPE_DEFAULT, ..Default::default() };
            let desc = fields!(D3D12_HEAP_DESC { SizeInBytes Alignment Flags, Properties })(op);
            return Some(create!(ID3D12Device_CreateHeap(device, &desc)).unwrap());
        }
        "create_reserved_resource" => {
            return Some(create!(ID3D12Device_CreateReservedResource(device, &desc(&op["pDesc"]), 0, null())).unwrap());
        }
        "create_buffer" => {
            let (heap, size) = (position("_ DEFAULT UPLOAD READBACK", &op["HeapType"]), number(&op["Width"]));
            let (buffer, staging) = (gpu.buffer(heap, size), gpu.buffer(D3D12_HEAP_TYPE_UPLOAD, size));
            let is_hidden = heap == D3D12_HEAP_TYPE_DEFAULT;
            mapped(if is_hidden { &staging } else { &buffer }, |bytes| generate(&op["seed"], bytes));
            is_hidden.then(|| ID3D12GraphicsCommandList_CopyResource(list, buffer.0, staging.0));
            return Some(buffer);
        }
        "update_tile_mappings" => {
            let flags = Pointee::new(&op["pRangeFlags"], |flag| position("NONE NULL SKIP _ REUSE_SINGLE_TILE", flag));
            ID3D12CommandQueue_UpdateTileMappings(
                queue, object("pResource"), number(&op["NumResourceRegions"]),
                starts("pResourceRegionStartCoordinates").pointer(), sizes("pResourceRegionSizes").pointer(),
                object("pHeap"), number(&op["NumRanges"]), flags.pointer().cast(),
                numbers("pHeapRangeStartOffsets").pointer(), numbers("pRangeTileCounts").pointer(), 0,
            );
        }
        "copy_tile_mappings" => ID3D12CommandQueue_CopyTileMappings(
            queue, object("pDstResource"), starts("pDstRegionStartCoordinate").pointer(),
            object("pSrcResource"), starts("pSrcRegionStartCoordinate").pointer(), sizes("pRegionSize").pointer(), 0,
        ),
        "copy_tiles" => {
            let flag = |name: &Value| u32::from(TileCopyFlags::from_name(name.as_str().unwrap()).unwrap().bits());
            ID3D12GraphicsCommandList_CopyTiles(
                list, object("pTiledResource"), starts("pTileRegionStartCoordinate").pointer(),
                sizes("pTileRegionSize").pointer(), object("pBuffer"), number(&op["BufferStartOffsetInBytes"]),
                op["Flags"].as_array().unwrap().iter().map(flag).sum(),
            );
        }
        "copy_texture_region" => ID3D12GraphicsCommandList_CopyTextureRegion(
            list, &location("pDst"), number(&op["DstX"]), number(&op["DstY"]), number(&op["DstZ"]), &location("pSrc"),
            Pointee::new(&op["pSrcBox"], fields!(D3D12_BOX { left top front right bottom back })).pointer(),
        ),
        "copy_buffer_region" => ID3D12GraphicsCommandList_CopyBufferRegion(
            list, object("pDstBuffer"), number(&op["DstOffset"]), object("pSrcBuffer"),
            number(&op["SrcOffset"]), number(&op["NumBytes"]),
        ),
        "map" => {
            let code = ID3D12Resource_Map(object("pResource"), number(&op["Subresource"]), range("pReadRange").pointer(), &mut null_mut());
            assert_eq!(code, if op["result"] == "S_OK" { S_OK } else { E_INVALIDARG }, "{op}");
        }
        "unmap" => ID3D12Resource_Unmap(object("pResource"), number(&op["Subresource"]), range("pWrittenRange").pointer()),
        "cpu_write" => mapped(buffer(), |bytes| {
            generate(&op["seed"], &mut bytes[number(&op["offset"])..][..number(&op["size"])]);
        }),
        "check" => mapped(buffer(), |bytes| {
            op["spans"].as_array().unwrap().iter().for_each(|span| assert_eq!(hash(bytes, span), span["sha256"]));
        }),
        other => panic!("{other} is no op"),
    }
    None
}

unsafe fn check_tiling(gpu: &Gpu, case: &Value) {
    let resource = create!(ID3D12Device_CreateReservedResource(
        gpu.device.0,
        &desc(&case["pDesc"]),
        0,
        null()
    ));
    let (mut total, mut tail, mut shape) = Default::default();
    let mut count: u32 = number(&case["NumSubresourceTilingsIn"]);
    let mut each = vec![D3D12_SUBRESOURCE_TILING::default(); count as usize];
    let first = number(&case["FirstSubresourceTilingToGet"]);
    let (device, resource, out) = (gpu.device.0, resource.unwrap(), each.as_mut_ptr());
    ID3D12Device_GetResourceTiling(
        device, resource.0, &mut total, &mut tail, &mut shape, &mut count, first, out,
    );

    macro_rules! same {
        ($found:expr, $recorded:expr, $($field:ident)*) => {
            $(assert_eq!($recorded[stringify!($field)], $found.$field, "{case}");)*
        };
    }
    same!(shape, case["pStandardTileShapeForNonPackedMips"], WidthInTexels HeightInTexels DepthInTexels);
    assert_eq!(case["NumSubresourceTilingsOut"], count);
    if case["vendor_choice"] == false {
        assert_eq!(case["pNumTilesForEntireResource"], total);
        same!(tail, case["pPackedMipDesc"], NumStandardMips NumPackedMips NumTilesForPackedMips);
        for (at, found) in each[..count as usize].iter().enumerate() {
            same!(found, case["pSubresourceTilingsForNonPackedMips"][at],
                WidthInTiles HeightInTiles DepthInTiles StartTileIndexInOverallResource);
        }
    }
}

#[test]
fn a_real_gpus_calls_give_its_results() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../testdata/recordings");
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut files = 0;
    for path in paths.filter(|path| path.extension().is_some_and(|ending| ending == "json")) {
        println!("{}", path.display());
        let file: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
        let items = |key: &str| file[key].as_array().into_iter().flatten();
        unsafe {
            let (gpu, mut objects) = (Gpu::new(), HashMap::new());
            items("cases").for_each(|case| check_tiling(&gpu, case));
            for op in items("ops") {
                let made = play(&gpu, &objects, op);
                objects.extend(made.map(|object| (op["id"].as_str().unwrap().into(), object)));
                assert_eq!(gpu.run(), S_OK, "{op}");
            }
        }
        files += 1;
    }
    assert!(files > 50, "only {files} recordings were found");
}
