//! What an event is, and how far the memory at an address goes, on each system.

use std::ffi::c_void;
#[cfg(unix)]
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd as Owned};
#[cfg(windows)]
use std::os::windows::io::{AsRawHandle, BorrowedHandle, OwnedHandle as Owned};

use crate::sys::HANDLE;

/// The caller's Win32 event, or on Linux an `eventfd`. It is a duplicate, as a program may close
/// its own after a timeout, and the number would then come to mean some other file.
pub struct Event(Owned);

impl Event {
    /// # Safety
    /// No other thread closes the handle during this call.
    pub unsafe fn new(handle: HANDLE) -> Option<Self> {
        // SAFETY: the caller's promise. Duplicating one that is not open only fails.
        let borrowed = unsafe {
            cfg_select! {
                windows => BorrowedHandle::borrow_raw(handle),
                _ => BorrowedFd::borrow_raw(handle.addr().try_into().ok()?),
            }
        };
        borrowed.try_clone_to_owned().ok().map(Self)
    }

    pub fn set(&self) {
        // SAFETY: the handle is open.
        unsafe {
            #[cfg(windows)]
            crate::sys::SetEvent(self.0.as_raw_handle());
            #[cfg(unix)]
            libc::write(self.0.as_raw_fd(), 1u64.to_ne_bytes().as_ptr().cast(), 8);
        }
    }
}

/// The bytes of the writable allocation that starts at `address`.
#[cfg(windows)]
pub fn allocation_size(address: *const c_void) -> Option<usize> {
    use crate::sys::{MEM_COMMIT, MEMORY_BASIC_INFORMATION, PAGE_READWRITE, VirtualQuery};
    let mut found = MEMORY_BASIC_INFORMATION::default();
    // SAFETY: the call only fills the structure, which it leaves zero if it fails.
    unsafe { VirtualQuery(address, &mut found, size_of_val(&found)) };
    let is_writable =
        found.State == MEM_COMMIT as u32 && found.Protect & PAGE_READWRITE as u32 != 0;
    (is_writable && found.AllocationBase.cast_const() == address).then_some(found.RegionSize)
}

/// The bytes from the page at `address` to the end of its writable mapping. Linux joins
/// neighbouring mappings, so where one allocation starts and ends cannot be known.
#[cfg(unix)]
pub fn allocation_size(address: *const c_void) -> Option<usize> {
    let address = Some(address.addr()).filter(|address| address.is_multiple_of(4096))?;
    let mappings = std::fs::read("/proc/self/maps").ok()?;
    String::from_utf8_lossy(&mappings).lines().find_map(|line| {
        let (range, rights) = line.split_once(' ')?;
        let (start, end) = range.split_once('-')?;
        let [start, end] = [start, end].map(|number| usize::from_str_radix(number, 16).ok());
        let is_inside = (start?..end?).contains(&address) && rights.starts_with("rw");
        is_inside.then_some(end?.wrapping_sub(address))
    })
}
