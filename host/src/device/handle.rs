//! How an object of the core, which borrows its device, is kept without a lifetime.
//!
//! A [`Handle`] stores the object as if it borrowed for `'static`, beside a count on the device.
//! Safe code must never see that lifetime, or it could clone the object and outlive the device.
//! So the object is lent only to closures that work for *any* lifetime `'d`. Such a closure cannot
//! move anything that has `'d` out of itself, except through [`Scope::own`], which adds the count.

use std::fmt;
use std::marker::PhantomData;
use std::mem::{ManuallyDrop, transmute_copy};
use std::ptr::NonNull;

use tilemem::{Result, Rule};

use super::Device;

/// Names a type that borrows a device, so that a [`Handle`] can hold one.
pub trait Kind: 'static {
    /// The type, as it borrows a device for `'d`.
    type Core<'d>;

    /// What a handle shows for `{:?}`.
    fn describe(_object: &Self::Core<'_>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(std::any::type_name::<Self>())
    }
}

/// An object that keeps its [`Device`] alive, and so borrows nothing.
pub struct Handle<K: Kind> {
    core: ManuallyDrop<K::Core<'static>>,
    device: Device,
}

/// A device during [`Device::with`] or [`Handle::with`]. It converts between handles and the
/// core's objects, which cannot leave the closure:
///
/// ```compile_fail
/// let device = tilemem_host::device::Device::new().unwrap();
/// let escaped = device.with(|scope| scope.core().create_fence(0));
/// ```
#[derive(Debug)]
#[repr(transparent)]
pub struct Scope<'d>(Device, PhantomData<fn(&'d ()) -> &'d ()>);

impl Device {
    /// Lends the core's device to `call`.
    #[inline]
    pub fn with<T>(&self, call: impl for<'d> FnOnce(&Scope<'d>) -> Result<T>) -> Result<T> {
        self.call(|| call(self.scope()))
    }

    #[inline]
    fn scope(&self) -> &Scope<'static> {
        // SAFETY: a scope is transparent over a device.
        unsafe { NonNull::from(self).cast().as_ref() }
    }
}

impl<'d> Scope<'d> {
    /// The core's device.
    #[inline]
    pub fn core(&self) -> &'d tilemem::Device<'d> {
        // SAFETY: every scope is made with `'d` as `'static`, so the type stays the same.
        unsafe { NonNull::from(self.0.core()).cast().as_ref() }
    }

    /// The object in `handle`, unless that belongs to another device.
    #[inline]
    pub fn get<'a, K: Kind>(&self, handle: &'a Handle<K>) -> Result<&'a K::Core<'d>> {
        if handle.device != self.0 {
            return Err(Rule::ForeignObject.into());
        }
        // SAFETY: as in `core`, and the object borrows the device that `'d` stands for.
        Ok(unsafe { NonNull::from(handle.core()).cast().as_ref() })
    }

    /// A handle to `object`.
    #[inline]
    pub fn own<K: Kind>(&self, object: K::Core<'d>) -> Handle<K> {
        // SAFETY: as in `core`. The object moves into the handle, and is not dropped here.
        Handle::new(&self.0, unsafe { transmute_copy(&ManuallyDrop::new(object)) })
    }
}

impl<K: Kind> Handle<K> {
    /// The device that made it.
    #[inline]
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Lends the core's object to `call`.
    #[inline]
    pub fn with<T>(
        &self,
        call: impl for<'d> FnOnce(&Scope<'d>, &K::Core<'d>) -> Result<T>,
    ) -> Result<T> {
        self.device.call(|| call(self.device.scope(), &self.core))
    }

    /// Lends the core's object to `call`, which may change it.
    #[inline]
    pub fn with_mut<T>(
        &mut self,
        call: impl for<'d> FnOnce(&Scope<'d>, &mut K::Core<'d>) -> Result<T>,
    ) -> Result<T> {
        self.device.call(|| call(self.device.scope(), &mut self.core))
    }

    /// `core` borrows from `device` alone.
    #[inline]
    pub(super) fn new(device: &Device, core: K::Core<'static>) -> Self {
        Self { core: ManuallyDrop::new(core), device: device.clone() }
    }

    /// Can be passed to objects of any device: the core refuses one that is not its own.
    #[inline]
    pub(super) fn core(&self) -> &K::Core<'static> {
        &self.core
    }

    #[inline(always)]
    pub(super) fn call_mut<T>(
        &mut self,
        call: impl FnOnce(&mut K::Core<'static>) -> Result<T>,
    ) -> Result<T> {
        self.device.call(|| call(&mut self.core))
    }

    /// Gives the object to `call`, with the device kept alive meanwhile.
    #[inline(always)]
    pub(super) fn consume(self, call: impl FnOnce(K::Core<'static>) -> Result) -> Result {
        let mut this = ManuallyDrop::new(self);
        // SAFETY: `this` is not dropped, so the device is moved out once.
        let device = unsafe { std::ptr::read(&this.device) };
        // SAFETY: as for the device.
        device.call(|| call(unsafe { ManuallyDrop::take(&mut this.core) }))
    }
}

impl<K: Kind> Drop for Handle<K> {
    #[inline]
    fn drop(&mut self) {
        // In a child that cannot use the device, the object is left as it is.
        if let Ok(_inside) = self.device.0.gate.enter() {
            // SAFETY: it is not used again.
            unsafe { ManuallyDrop::drop(&mut self.core) }
        }
    }
}

impl<K: Kind> fmt::Debug for Handle<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        K::describe(self.core(), f)
    }
}
