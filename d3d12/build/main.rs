//! Generates the bindings: Direct3D's types from Microsoft's metadata, and the glue between each
//! interface's table of functions and a Rust trait.

mod glue;

use std::path::PathBuf;
use std::{env, fs};

/// The newest version of each interface that an object implements.
const IMPLEMENTED: &str = "ID3D10Blob ID3D12CommandAllocator ID3D12CommandQueue
    ID3D12CommandSignature ID3D12Debug3 ID3D12DescriptorHeap ID3D12Device13 ID3D12Fence1
    ID3D12GraphicsCommandList7 ID3D12Heap1 ID3D12InfoQueue1 ID3D12PipelineState ID3D12QueryHeap
    ID3D12Resource2 ID3D12RootSignature";

/// An interface brings its methods only if it is named, and an enum its values.
const OTHER_NAMES: &str = "ID3D12Object ID3D12DeviceChild ID3D12Pageable ID3D12CommandList
    D3D_FEATURE_LEVEL D3D_ROOT_SIGNATURE_VERSION D3D_SHADER_MODEL D3D12_BARRIER_LAYOUT
    D3D12_COMMAND_LIST_SUPPORT_FLAGS D3D12_COMMAND_LIST_TYPE D3D12_CPU_PAGE_PROPERTY
    D3D12_DESCRIPTOR_HEAP_FLAGS D3D12_DESCRIPTOR_HEAP_TYPE D3D12_FEATURE D3D12_FENCE_FLAGS
    D3D12_FORMAT_SUPPORT1 D3D12_FORMAT_SUPPORT2 D3D12_HEAP_FLAGS D3D12_HEAP_TYPE
    D3D12_INDIRECT_ARGUMENT_TYPE D3D12_MEMORY_POOL D3D12_MESSAGE_CALLBACK_FLAGS
    D3D12_MESSAGE_CATEGORY D3D12_MESSAGE_ID D3D12_MESSAGE_SEVERITY
    D3D12_MULTIPLE_FENCE_WAIT_FLAGS D3D12_MULTISAMPLE_QUALITY_LEVEL_FLAGS D3D12_PACKED_TILE
    D3D12_RESOURCE_BARRIER_TYPE D3D12_RESOURCE_DIMENSION D3D12_RESOURCE_FLAGS D3D12_RESOURCE_STATES
    D3D12_ROOT_SIGNATURE_DESC D3D12_TEXTURE_COPY_TYPE D3D12_TEXTURE_LAYOUT D3D12_TILE_COPY_FLAGS
    D3D12_TILE_RANGE_FLAGS D3D12_VERSIONED_ROOT_SIGNATURE_DESC D3D12_WRITEBUFFERIMMEDIATE_MODE
    DXGI_ERROR_DEVICE_REMOVED DXGI_ERROR_INVALID_CALL DXGI_ERROR_MORE_DATA DXGI_ERROR_NOT_FOUND
    DXGI_ERROR_UNSUPPORTED E_FAIL E_INVALIDARG E_NOINTERFACE E_NOTIMPL E_POINTER S_FALSE S_OK
    WKPDID_D3DDebugObjectName WKPDID_D3DDebugObjectNameW";

/// Each follows `D3D12_FEATURE_DATA_`.
const FEATURES: &str = "ARCHITECTURE ARCHITECTURE1 COMMAND_QUEUE_PRIORITY CROSS_NODE D3D12_OPTIONS
    DISPLAYABLE EXISTING_HEAPS FEATURE_LEVELS FORMAT_INFO FORMAT_SUPPORT
    GPU_VIRTUAL_ADDRESS_SUPPORT HARDWARE_COPY MULTISAMPLE_QUALITY_LEVELS PREDICATION
    PROTECTED_RESOURCE_SESSION_SUPPORT PROTECTED_RESOURCE_SESSION_TYPE_COUNT
    PROTECTED_RESOURCE_SESSION_TYPES ROOT_SIGNATURE SERIALIZATION SHADER_CACHE SHADER_MODEL
    TIGHT_ALIGNMENT";

const WINDOWS_NAMES: &str = "MEM_COMMIT PAGE_READWRITE SetEvent VirtualQuery";

fn main() {
    let folder = PathBuf::from(env::var("OUT_DIR").unwrap());
    let is_windows = env::var_os("CARGO_CFG_WINDOWS").is_some();
    let is_like_windows = is_windows || env::var_os("CARGO_FEATURE_VKD3D").is_some();

    let mut generator = windows_bindgen::builder();
    generator
        .filters(IMPLEMENTED.split_whitespace().flat_map(versions))
        .filters(OTHER_NAMES.split_whitespace())
        .filters(FEATURES.split_whitespace().map(|name| format!("D3D12_FEATURE_DATA_{name}")))
        .filters((1..=21).map(|number| format!("D3D12_FEATURE_DATA_D3D12_OPTIONS{number}")))
        .filters(WINDOWS_NAMES.split_whitespace().filter(|_| is_windows));
    generator.output(folder.join("metadata.rs")).flat().sys().write();

    let metadata = syn::parse_file(&fs::read_to_string(folder.join("metadata.rs")).unwrap());
    let bindings = glue::bindings(metadata.unwrap(), IMPLEMENTED, is_like_windows);
    fs::write(folder.join("bindings.rs"), bindings.to_string()).unwrap();

    println!("cargo::rerun-if-changed=build");
    if is_windows {
        export_ordinals(&folder);
    }
}

/// An interface and its earlier versions: for `ID3D12Heap1`, also `ID3D12Heap`.
fn versions(newest: &str) -> impl Iterator<Item = String> {
    let first = newest.trim_end_matches(|letter: char| letter.is_ascii_digit());
    let count = newest[first.len()..].parse().unwrap_or(0);
    (1..=count).map(move |version| format!("{first}{version}")).chain([first.into()])
}

/// Microsoft's import library asks for two functions by number, and not by name.
fn export_ordinals(folder: &std::path::Path) {
    let ordinals = [("D3D12CreateDevice", 101), ("D3D12GetDebugInterface", 102)];
    if env::var("CARGO_CFG_TARGET_ENV").unwrap() == "msvc" {
        for (name, number) in ordinals {
            println!("cargo::rustc-link-arg-cdylib=/EXPORT:{name},@{number}");
        }
    } else {
        let exports = ordinals.map(|(name, number)| format!("{name} @{number}\n")).concat();
        let path = folder.join("ordinals.def");
        fs::write(&path, format!("EXPORTS\n{exports}")).unwrap();
        println!("cargo::rustc-link-arg-cdylib={}", path.display());
    }
}
