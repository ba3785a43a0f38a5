//! `ID3D12Object`: private data, and names, which are private data too.

use std::ffi::c_void;
use std::sync::{Arc, Mutex};

use super::{Class, In, Object, Out, Unknown, lock};
use crate::error::{Error, Result};
use crate::sys::*;

#[derive(Default)]
pub struct PrivateData(Mutex<Vec<(GUID, Arc<Value>)>>);

enum Value {
    Bytes(Vec<u8>),
    Interface(Counted),
}

/// A count on any library's object, or null.
struct Counted(*mut c_void);

// SAFETY: Direct3D may release private data on any thread, so the caller's objects allow that.
unsafe impl Send for Counted {}
// SAFETY: as for `Send`.
unsafe impl Sync for Counted {}

impl Counted {
    /// # Safety
    /// `object` is null or alive.
    unsafe fn new(object: *mut c_void) -> Self {
        // SAFETY: the caller's promise.
        (!object.is_null()).then(|| unsafe { IUnknown_AddRef(object) });
        Self(object)
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        // SAFETY: this is the count that `new` took.
        (!self.0.is_null()).then(|| unsafe { IUnknown_Release(self.0) });
    }
}

impl PrivateData {
    fn get(&self, id: &GUID) -> Option<Arc<Value>> {
        lock(&self.0).iter().find(|entry| entry.0 == *id).map(|entry| entry.1.clone())
    }

    /// Returns the old value, so that the caller's `Release` runs with no lock held.
    fn replace(&self, id: &GUID, value: Option<Value>) -> Option<Arc<Value>> {
        let mut entries = lock(&self.0);
        let old = entries.iter().position(|entry| entry.0 == *id).map(|at| entries.swap_remove(at));
        entries.extend(value.map(|value| (*id, Arc::new(value))));
        old.map(|entry| entry.1)
    }
}

impl<T: Class> Object<T> {
    pub fn GetPrivateData(&self, id: In<GUID>, size: Out<u32>, out: Unknown) -> Result {
        // SAFETY: the size is given, where there is a buffer.
        let room = if out.is_null() { 0 } else { unsafe { size.get() }? };
        let value = self.private_data.get(id.get()?);
        let bytes = match value.as_deref() {
            Some(Value::Bytes(bytes)) => &bytes[..],
            Some(Value::Interface(object)) => &object.0.expose_provenance().to_ne_bytes(),
            None => return size.set(0).and(Err(Error::Answer(DXGI_ERROR_NOT_FOUND))),
        };
        size.set(bytes.len() as u32)?;
        if out.is_null() {
            return Ok(());
        } else if (room as usize) < bytes.len() {
            return Err(Error::Answer(DXGI_ERROR_MORE_DATA));
        }
        // SAFETY: the buffer has room, and our count keeps the object alive.
        unsafe {
            out.as_ptr().cast::<u8>().copy_from(bytes.as_ptr(), bytes.len());
            if let Some(Value::Interface(object)) = value.as_deref() {
                std::mem::forget(Counted::new(object.0));
            }
        }
        Ok(())
    }

    pub fn SetPrivateData(&self, id: In<GUID>, size: u32, data: In<c_void>) -> Result {
        // SAFETY: `size` counts the bytes.
        self.set_bytes(id.get()?, unsafe { In::new(data.as_ptr().cast()).optional_array(size) })
    }

    pub fn SetPrivateDataInterface(&self, id: In<GUID>, object: Unknown) -> Result {
        // SAFETY: the argument is an object.
        let value = Value::Interface(unsafe { Counted::new(object.as_ptr()) });
        self.private_data.replace(id.get()?, Some(value));
        Ok(())
    }

    pub fn SetName(&self, name: In<WCHAR>) -> Result {
        // SAFETY: the argument is a string.
        let letters = unsafe { name.string() }?;
        let bytes: Vec<_> = letters.iter().flat_map(|letter| letter.to_ne_bytes()).collect();
        self.set_bytes(&WKPDID_D3DDebugObjectNameW, Some(&bytes))
    }

    fn set_bytes(&self, id: &GUID, bytes: Option<&[u8]>) -> Result {
        if *id == WKPDID_D3DDebugObjectName || *id == WKPDID_D3DDebugObjectNameW {
            let name = bytes.map(|bytes| match *id == WKPDID_D3DDebugObjectName {
                true => String::from_utf8_lossy(bytes).into(),
                false => decode_wide(bytes),
            });
            self.set_label(name.as_deref().map(|name| name.trim_end_matches('\0')))?;
        }
        let old = self.private_data.replace(id, bytes.map(|bytes| Value::Bytes(bytes.into())));
        if bytes.is_none() && old.is_none() { Err(Error::Answer(S_FALSE)) } else { Ok(()) }
    }
}

/// Text in UTF-16 or UTF-32, whichever a `WCHAR` holds.
#[allow(clippy::unnecessary_cast, reason = "the type of `WCHAR` depends on the build")]
fn decode_wide(bytes: &[u8]) -> String {
    let letters = bytes.as_chunks().0.iter().map(|&letter| WCHAR::from_ne_bytes(letter));
    match size_of::<WCHAR>() {
        2 => String::from_utf16_lossy(&letters.map(|letter| letter as u16).collect::<Vec<_>>()),
        _ => letters.map(|letter| char::from_u32(letter as u32).unwrap_or('\u{fffd}')).collect(),
    }
}
