//! A caller's pointers. Making one is unsafe, and promises that for `'a` it is null or is what
//! Direct3D asks for. After that, one item can be reached safely, and null is an error.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::sync::Arc;

use super::{Class, Object};
use crate::error::{Error, Result};
use crate::sys::{GUID, S_FALSE};

/// Points to something that is read.
#[derive(Clone, Copy)]
pub struct In<'a, T>(*const T, PhantomData<&'a T>);

impl<'a, T> In<'a, T> {
    pub const NULL: Self = Self(std::ptr::null(), PhantomData);

    /// # Safety
    /// See the module.
    pub unsafe fn new(pointer: *const T) -> Self {
        Self(pointer, PhantomData)
    }

    pub fn as_ptr(&self) -> *const T {
        self.0
    }

    pub fn get(self) -> Result<&'a T> {
        self.optional().ok_or(Error::NULL)
    }

    pub fn optional(self) -> Option<&'a T> {
        // SAFETY: promised when it was made.
        unsafe { self.0.as_ref() }
    }

    /// An array, which may be null only if it is empty.
    ///
    /// # Safety
    /// `count` is the argument that gives its length.
    pub unsafe fn array(self, count: u32) -> Result<&'a [T]> {
        // SAFETY: the caller's promise.
        unsafe { self.optional_array(count) }.or((count == 0).then_some(&[])).ok_or(Error::NULL)
    }

    /// # Safety
    /// As for [`array`](Self::array).
    pub unsafe fn optional_array(self, count: u32) -> Option<&'a [T]> {
        // SAFETY: the caller's promise.
        (!self.0.is_null()).then(|| unsafe { std::slice::from_raw_parts(self.0, count as usize) })
    }

    /// A string with the zero that ends it.
    ///
    /// # Safety
    /// The argument is a string.
    pub unsafe fn string(self) -> Result<&'a [T]>
    where
        T: Copy + Into<u32>,
    {
        let start = self.get().map(|_| self.0)?;
        // SAFETY: the caller's promise, and nothing past the zero is read.
        unsafe {
            let len = (0..).take_while(|&at| start.add(at).read().into() != 0).count();
            Ok(std::slice::from_raw_parts(start, len + 1))
        }
    }
}

/// Points to something that is written, and may not be initialised.
#[derive(Clone, Copy)]
pub struct Out<'a, T>(*mut T, PhantomData<&'a T>);

impl<T: Copy> Out<'_, T> {
    pub const NULL: Self = Self(std::ptr::null_mut(), PhantomData);

    /// # Safety
    /// See the module.
    pub unsafe fn new(pointer: *mut T) -> Self {
        Self(pointer, PhantomData)
    }

    pub fn as_ptr(self) -> *mut T {
        self.0
    }

    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    /// Stores a result, unless the caller does not want it.
    pub fn offer(self, value: T) {
        // SAFETY: promised when it was made.
        unsafe { self.offer_at(0, value) }
    }

    /// # Safety
    /// The argument is an array of more than `index` items.
    pub unsafe fn offer_at(self, index: usize, value: T) {
        if !self.is_null() {
            // SAFETY: the caller's promise.
            unsafe { self.0.add(index).write(value) }
        }
    }

    /// Stores a result that the caller has to take.
    pub fn set(self, value: T) -> Result {
        self.offer(value);
        if self.is_null() { Err(Error::NULL) } else { Ok(()) }
    }

    /// # Safety
    /// The argument is one that the caller fills in first.
    pub unsafe fn get(self) -> Result<T> {
        // SAFETY: the caller's promise.
        unsafe { self.0.as_ref() }.copied().ok_or(Error::NULL)
    }
}

/// A `void *`: nearly always an object, and otherwise bytes.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Unknown<'a>(*mut c_void, PhantomData<&'a ()>);

impl Unknown<'_> {
    /// # Safety
    /// See the module.
    pub unsafe fn new(pointer: *mut c_void) -> Self {
        Self(pointer, PhantomData)
    }

    pub fn as_ptr(self) -> *mut c_void {
        self.0
    }

    pub fn is_null(self) -> bool {
        self.0.is_null()
    }
}

/// The two arguments of `IID_PPV_ARGS`: which interface is wanted, and where to put it.
#[derive(Clone, Copy)]
pub struct Request<'a>(In<'a, GUID>, Out<'a, *mut c_void>);

impl<'a> Request<'a> {
    /// Stores null at once, which is what a call that fails has to leave.
    ///
    /// # Safety
    /// See the module.
    pub unsafe fn new(id: *const GUID, object: *mut *mut c_void) -> Self {
        // SAFETY: the caller's promise.
        let request = unsafe { Self(In::new(id), Out::new(object)) };
        request.1.offer(std::ptr::null_mut());
        request
    }

    pub fn id(self) -> Result<&'a GUID> {
        self.0.get()
    }

    /// With nowhere to put the object, the caller only asks whether it could be made.
    pub fn check_wanted(self) -> Result {
        if self.1.is_null() { Err(Error::Answer(S_FALSE)) } else { Ok(()) }
    }

    /// Hands over a new object, if it has the interface.
    pub fn answer<T: Class>(self, object: Arc<Object<T>>) -> Result {
        self.check_wanted()?;
        object.QueryInterface(self)
    }

    /// Hands over an object that is known to have the interface.
    pub fn grant<T: Class>(self, object: Arc<Object<T>>) -> Result {
        self.1.set(Arc::into_raw(object).cast_mut().cast())
    }
}
