//! What the three drivers share.
#![no_std]

/// A block of a peripheral's registers.
#[derive(Clone, Copy)]
pub struct Registers(usize);

impl Registers {
    /// # Safety
    /// The peripheral is at `address`, and the program makes it touch only memory that it may.
    pub const unsafe fn at(address: usize) -> Self {
        Self(address)
    }

    pub fn read(self, offset: usize) -> u32 {
        // SAFETY: the promise of `at`.
        unsafe { core::ptr::with_exposed_provenance::<u32>(self.0 + offset).read_volatile() }
    }

    pub fn write<T>(self, offset: usize, value: T) {
        // SAFETY: the promise of `at`.
        unsafe {
            core::ptr::with_exposed_provenance_mut::<T>(self.0 + offset).write_volatile(value)
        }
    }
}

/// The address that a peripheral is given for one of the program's own structures.
pub fn address_of<T>(value: &T) -> u64 {
    core::ptr::from_ref(value).expose_provenance() as u64
}

/// Test data: a word that is different for each `index`, and never zero.
pub fn noise(index: u32) -> u32 {
    (index + 1).wrapping_mul(0x9E37_79B1)
}

/// Ends QEMU, with status 0 only if the program has succeeded.
pub fn exit(result: tilemem::Result) -> ! {
    if let Err(error) = result {
        semihosting::println!("error: {error}");
    }
    semihosting::process::exit(result.is_err().into())
}
