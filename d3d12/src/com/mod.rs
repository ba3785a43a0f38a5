//! What every COM object has: a count, interfaces, private data, and a guard around each call.

mod object;
mod pointer;
mod private_data;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub(crate) use object::class;
pub use object::{Class, Interfaces, Object, call_export};
pub use pointer::{In, Out, Request, Unknown};

use crate::sys::GUID;

/// No lock here guards anything that a panic could leave half changed.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl PartialEq for GUID {
    fn eq(&self, other: &Self) -> bool {
        let fields = |id: &Self| (id.data1, id.data2, id.data3, id.data4);
        fields(self) == fields(other)
    }
}
