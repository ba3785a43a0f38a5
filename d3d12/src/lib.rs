//! tilemem behind Direct3D 12's COM interfaces. `docs/d3d12-library.md` is its manual.
//!
//! Each COM object wraps a handle of [`tilemem_host::device`]. The rules of resources and copies
//! are the core's. What is added here exists only in COM: counts and interfaces, list types and
//! allocators, resource states, events, and errors that are reported late or as a sentinel.
#![allow(non_snake_case, reason = "the names are Direct3D's")]
#![allow(clippy::too_many_arguments, reason = "so are the signatures")]

mod com;
mod convert;
mod debug;
mod device;
mod error;
mod fence;
mod heap;
mod list;
mod os;
mod placeholder;
mod queue;
mod resource;
mod states;

/// Direct3D's types and constants, and a function that calls each method, named as in C.
#[allow(missing_docs, unused, nonstandard_style, private_bounds, clippy::all, clippy::restriction)]
pub mod sys {
    include!(concat!(env!("OUT_DIR"), "/bindings.rs"));
}

use std::ffi::c_void;

use com::{In, Object, Out, Request, call_export};
use error::{Error, Result};
use sys::*;

/// Gives the process's device, and makes it if there is none. `_adapter` is ignored.
///
/// # Safety
/// Here and in every method, a pointer is null or is what Direct3D's documentation asks for.
#[unsafe(no_mangle)]
pub unsafe extern "system" fn D3D12CreateDevice(
    _adapter: *mut c_void,
    level: D3D_FEATURE_LEVEL,
    id: *const GUID,
    device: *mut *mut c_void,
) -> HRESULT {
    // SAFETY: the caller's promise.
    let request = unsafe { Request::new(id, device) };
    call_export("D3D12CreateDevice", || {
        device::check_feature_level(level)?;
        request.check_wanted()?;
        request.answer(device::shared()?)
    })
}

/// Gives `ID3D12Debug`, which turns the debug layer on for the next device.
///
/// # Safety
/// As for [`D3D12CreateDevice`].
#[unsafe(no_mangle)]
pub unsafe extern "system" fn D3D12GetDebugInterface(
    id: *const GUID,
    debug: *mut *mut c_void,
) -> HRESULT {
    // SAFETY: the caller's promise.
    let request = unsafe { Request::new(id, debug) };
    call_export("D3D12GetDebugInterface", || request.answer(Object::alone(debug::Switch)))
}

/// Gives a blob that only this library's `CreateRootSignature` takes.
///
/// # Safety
/// As for [`D3D12CreateDevice`].
#[unsafe(no_mangle)]
pub unsafe extern "system" fn D3D12SerializeRootSignature(
    desc: *const D3D12_ROOT_SIGNATURE_DESC,
    _version: D3D_ROOT_SIGNATURE_VERSION,
    blob: *mut *mut c_void,
    errors: *mut *mut c_void,
) -> HRESULT {
    // SAFETY: the caller's promise.
    call_export("D3D12SerializeRootSignature", || unsafe { serialize(desc, blob, errors) })
}

/// As [`D3D12SerializeRootSignature`].
///
/// # Safety
/// As for [`D3D12CreateDevice`].
#[unsafe(no_mangle)]
pub unsafe extern "system" fn D3D12SerializeVersionedRootSignature(
    desc: *const D3D12_VERSIONED_ROOT_SIGNATURE_DESC,
    blob: *mut *mut c_void,
    errors: *mut *mut c_void,
) -> HRESULT {
    // SAFETY: the caller's promise.
    call_export("D3D12SerializeVersionedRootSignature", || unsafe { serialize(desc, blob, errors) })
}

/// # Safety
/// As for [`D3D12CreateDevice`].
unsafe fn serialize<T>(desc: *const T, blob: *mut *mut c_void, errors: *mut *mut c_void) -> Result {
    // SAFETY: the caller's promise.
    let (desc, request, errors) =
        unsafe { (In::new(desc), Request::new(&IID_ID3D10Blob, blob), Out::new(errors)) };
    errors.offer(std::ptr::null_mut());
    desc.get()?;
    request.answer(Object::alone(placeholder::Blob))
}

/// Functions that only fail, so that a program which names them can be linked and started.
macro_rules! unsupported_exports {
    ($($name:ident($($parameter:ty),*);)*) => {$(
        #[unsafe(no_mangle)]
        extern "system" fn $name($(_: $parameter),*) -> HRESULT {
            call_export(stringify!($name), || Err(Error::Unsupported))
        }
    )*};
}

unsupported_exports! {
    D3D12CreateRootSignatureDeserializer(*const c_void, usize, *const GUID, *mut *mut c_void);
    D3D12CreateVersionedRootSignatureDeserializer(*const c_void, usize, *const GUID, *mut *mut c_void);
    D3D12EnableExperimentalFeatures(u32, *const GUID, *mut c_void, *mut u32);
    D3D12GetInterface(*const GUID, *const GUID, *mut *mut c_void);
}
