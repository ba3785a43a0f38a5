//! What stands in for the debug layer without its feature: no state, and hooks that do nothing.

use core::ops::Range;

use crate::device::copy::Copy;
use crate::device::{Chain, Device, Resource};
use crate::memory::{Arena, Heap};

#[derive(Clone, Copy)]
pub(crate) struct Role;

impl Role {
    pub const OWNER: Self = Self;
    pub const VIEW: Self = Self;
}

pub(crate) struct Shadow<'d>(core::marker::PhantomData<&'d ()>);
#[derive(Default)]
pub(crate) struct Stamps<'d>(core::marker::PhantomData<&'d ()>);

impl Shadow<'_> {
    pub fn new() -> Self {
        Self(core::marker::PhantomData)
    }

    pub fn expose(&self) {}

    pub fn end(&self, _: &Arena) {}
}

pub(crate) fn is_on(_: &Device) -> bool {
    false
}

pub(crate) fn heap_created(_: &Device, _: &Heap) {}
pub(crate) fn resource_placed(_: &Resource) {}
pub(crate) fn mapped(_: &Resource, _: Range<u64>) {}
pub(crate) fn declared(_: &Resource, _: Role, _: Range<u64>) {}
pub(crate) fn read_through_mapping(_: &Resource, _: Range<u64>) {}
pub(crate) fn unmapped(_: &Resource, _: Role) {}
pub(crate) fn before_copy(_: &Copy) {}
pub(crate) fn after_copy(_: &Copy) {}
pub(crate) fn before_execute(_: &Device, _: &Chain) {}
pub(crate) fn before_remap(_: &Resource, _: impl FnOnce(&mut dyn FnMut(Range<u32>))) {}
pub(crate) fn before_running(_: &Chain, _: &mut Stamps) {}
pub(crate) fn work_was_released(_: &Device) {}
pub(crate) fn check_waits(_: &Device, _: bool) {}
