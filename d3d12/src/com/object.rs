//! An object is an `Arc`, whose count is the one that COM sees.

use std::any::Any;
use std::ffi::c_void;
use std::ops::Deref;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use super::private_data::PrivateData;
use super::{Request, Unknown};
use crate::device::Device;
use crate::error::{Error, Result, print_once};
use crate::sys::*;

/// Which interfaces a type has. [`class!`] implements it.
pub trait Interfaces: Send + Sync + 'static {
    type Vtable: Sync;
    const IIDS: &[GUID];

    /// Its address tells objects of this type from all others.
    fn vtable() -> &'static Self::Vtable;
}

/// `class!(Heap: ID3D12Heap1)` gives `Object<Heap>` that interface and those that it extends.
macro_rules! class {
    ($type:ty: $interface:ident) => {
        impl $crate::com::Interfaces for $type {
            type Vtable = $interface::Vtable;
            const IIDS: &[GUID] = $interface::IIDS;

            #[inline]
            fn vtable() -> &'static Self::Vtable {
                static VTABLE: $interface::Vtable = $interface::vtable::<$type>();
                &VTABLE
            }
        }
    };
}
pub(crate) use class;

/// Where a type differs from other objects.
pub trait Class: Interfaces + Sized {
    /// `QueryInterface`, for an interface that is not one of its `IIDS`.
    fn query_other(_object: &Object<Self>, _request: Request) -> Result {
        Err(Error::Answer(E_NOINTERFACE))
    }

    /// Stands for each method that has no effect, given its name.
    fn accept(_object: &Object<Self>, _method: &str) -> Result {
        Ok(())
    }

    /// Hears of the error of a method that has no way to return it.
    fn keep_error(&self, _error: Error) {}

    /// Hears of its name.
    fn set_label(&self, _label: Option<&str>) -> Result {
        Ok(())
    }
}

#[repr(C)]
pub struct Object<T: Class> {
    vtable: &'static T::Vtable,
    value: T,
    pub(super) private_data: PrivateData,
    parent: Option<Arc<Object<Device>>>,
}

impl<T: Class> Deref for Object<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T: Class> Object<T> {
    /// An object that belongs to no device.
    pub fn alone(value: T) -> Arc<Self> {
        Self::new(value, None)
    }

    pub fn new(value: T, parent: Option<Arc<Object<Device>>>) -> Arc<Self> {
        Arc::new(Self { vtable: T::vtable(), value, private_data: PrivateData::default(), parent })
    }

    /// The device that made it.
    pub fn parent(&self) -> &Object<Device> {
        self.parent.as_ref().expect("only a device's children ask")
    }

    /// Another count on it.
    pub fn share(&self) -> Arc<Self> {
        // SAFETY: every object is in an `Arc`, which is alive while the object is borrowed.
        unsafe {
            Arc::increment_strong_count(self);
            Arc::from_raw(self)
        }
    }

    /// Its parent, or itself if it is a device.
    #[inline(always)]
    fn device(&self) -> Option<&Object<Device>> {
        (self as &dyn Any).downcast_ref().or(self.parent.as_deref())
    }

    /// Runs a method that returns an `HRESULT`.
    ///
    /// # Safety
    /// `this` is a live object of this type.
    #[inline(always)]
    pub unsafe fn call_for_code(
        this: *mut c_void,
        name: &'static str,
        method: impl FnOnce(&Self) -> Result,
    ) -> HRESULT {
        // SAFETY: the caller's promise.
        let object = unsafe { &*this.cast::<Self>() };
        object.call(name, true, method).err().unwrap_or(S_OK)
    }

    /// Runs any other method. If it fails, its result is zero.
    ///
    /// # Safety
    /// `this` is a live object of this type.
    #[inline(always)]
    pub unsafe fn call_for_value<R: Default>(
        this: *mut c_void,
        name: &'static str,
        method: impl FnOnce(&Self) -> Result<R>,
    ) -> R {
        // SAFETY: the caller's promise.
        let object = unsafe { &*this.cast::<Self>() };
        object.call(name, false, method).unwrap_or_default()
    }

    #[inline(always)]
    fn call<R>(
        &self,
        name: &'static str,
        returns_code: bool,
        method: impl FnOnce(&Self) -> Result<R>,
    ) -> std::result::Result<R, HRESULT> {
        // Only the code leaves the closure: copying a whole error out took half the time of a Map.
        let failed = |error| self.failed(name, returns_code, error);
        let result = catch_unwind(AssertUnwindSafe(|| method(self).map_err(failed)))
            .unwrap_or_else(|_| Err(failed(Error::PANIC)));
        self.device().inspect(|device| after_call(device));
        result
    }

    #[cold]
    fn failed(&self, name: &'static str, returns_code: bool, error: Error) -> HRESULT {
        let _ = without_panics(|| {
            if !returns_code {
                self.keep_error(error);
            }
            report(self.device(), name, returns_code, error);
            Ok(())
        });
        error.code()
    }

    pub fn QueryInterface(&self, request: Request) -> Result {
        if request.check_wanted().is_err() {
            return Err(Error::Failed(E_POINTER, "there is nowhere to put the interface"));
        }
        match T::IIDS.contains(request.id()?) {
            true => request.grant(self.share()),
            false => T::query_other(self, request),
        }
    }

    /// # Safety
    /// `this` is a live object of this type.
    pub unsafe extern "system" fn AddRef(this: *mut c_void) -> u32 {
        // SAFETY: the caller's promise.
        let counted = unsafe { &*this.cast::<Self>() }.share();
        Arc::strong_count(&std::mem::ManuallyDrop::new(counted)) as u32
    }

    /// # Safety
    /// `this` is an object of this type, on which the caller gives up a count.
    pub unsafe extern "system" fn Release(this: *mut c_void) -> u32 {
        // SAFETY: the caller's promise.
        let counted = unsafe { Arc::from_raw(this.cast::<Self>()) };
        let others = Arc::strong_count(&counted) as u32 - 1;
        let Some(mut object) = Arc::into_inner(counted) else { return others.max(1) };
        let _ = without_panics(|| {
            // The end of a fence releases those who wait for it, so the device has to look.
            let parent = object.parent.take();
            drop(object);
            parent.inspect(|device| after_call(device));
            Ok(())
        });
        0
    }

    pub fn GetDevice(&self, request: Request) -> Result {
        self.parent().QueryInterface(request)
    }
}

impl<'a> Unknown<'a> {
    /// The object, which must be one of ours of type `T`.
    #[inline]
    pub fn get<T: Class>(self) -> Result<&'a Object<T>> {
        self.optional()?.ok_or(Error::NULL)
    }

    /// The same, but null is allowed.
    #[inline]
    pub fn optional<T: Class>(self) -> Result<Option<&'a Object<T>>> {
        // SAFETY: every COM object starts with a pointer to its table, and only an `Object<T>`
        // points to that of `T`.
        unsafe {
            match self.as_ptr().cast::<*const T::Vtable>().as_ref() {
                None => Ok(None),
                Some(&table) if std::ptr::eq(table, T::vtable()) => {
                    Ok(Some(&*self.as_ptr().cast()))
                }
                Some(_) => {
                    Err(Error::Invalid("an object is of the wrong kind, or another library's"))
                }
            }
        }
    }
}

/// Runs a function that the library exports.
pub fn call_export(name: &'static str, function: impl FnOnce() -> Result) -> HRESULT {
    let result = without_panics(function).inspect_err(|&error| report(None, name, true, error));
    result.map_or_else(Error::code, |()| S_OK)
}

#[inline(always)]
fn without_panics<R>(call: impl FnOnce() -> Result<R>) -> Result<R> {
    catch_unwind(AssertUnwindSafe(call)).unwrap_or(Err(Error::PANIC))
}

#[inline(always)]
fn after_call(device: &Device) {
    if device.needs_attention() {
        let _ = without_panics(|| device.attend());
    }
}

/// The debug layer hears of every misuse. Without it, what a code cannot tell is printed.
fn report(device: Option<&Object<Device>>, name: &'static str, returns_code: bool, error: Error) {
    match (error, device.and_then(|device| device.messages.as_ref())) {
        (Error::Answer(_), _) => {}
        (Error::Unsupported, messages) => {
            print_once(name, error);
            messages.inspect(|messages| messages.add_error(name, error));
        }
        (_, Some(messages)) => messages.add_error(name, error),
        (_, None) if !returns_code => print_once(name, error),
        _ => {}
    }
}
