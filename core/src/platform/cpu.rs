//! What the default [`Platform`](super::Platform) does on each architecture.

/// Orders this CPU's loads and stores against those of devices, register accesses included.
///
/// Rust's own fence orders only against other CPUs: it is `dmb ish` on Arm, and `fence rw, rw` on
/// RISC-V. With it, the store that starts a DMA transfer could overtake the data.
#[inline]
pub(super) fn device_barrier() {
    #[cfg(any(
        target_arch = "aarch64",
        all(target_arch = "arm", target_os = "none", target_has_atomic = "64")
    ))]
    // SAFETY: a barrier only waits.
    unsafe {
        core::arch::asm!("dsb sy", options(nostack, preserves_flags));
    }
    #[cfg(any(target_arch = "riscv32", target_arch = "riscv64"))]
    // SAFETY: a barrier only waits.
    unsafe {
        core::arch::asm!("fence iorw, iorw", options(nostack, preserves_flags));
    }
    // On x86 and Cortex-M this one covers devices too.
    #[cfg(not(any(target_arch = "aarch64", target_arch = "riscv32", target_arch = "riscv64")))]
    core::sync::atomic::fence(core::sync::atomic::Ordering::SeqCst);
}

pub(super) use interrupts::{mask, restore};

#[cfg(all(target_os = "none", target_arch = "aarch64"))]
mod interrupts {
    use core::arch::asm;

    pub fn mask() -> usize {
        let before;
        // SAFETY: this only holds IRQs and FIQs back.
        unsafe { asm!("mrs {}, daif", "msr daifset, #3", out(reg) before, options(nostack)) };
        before
    }

    pub unsafe fn restore(before: usize) {
        // SAFETY: the caller passes what `mask` read.
        unsafe { asm!("msr daif, {}", in(reg) before, options(nostack)) }
    }
}

/// On a microcontroller, with an RTOS or without, the program says how through `critical-section`.
#[cfg(all(any(target_os = "none", not(target_has_atomic = "64")), not(target_arch = "aarch64")))]
mod interrupts {
    use critical_section::RestoreState;

    union Word {
        state: RestoreState,
        bits: usize,
    }

    const _: () = assert!(size_of::<Word>() == size_of::<usize>());

    #[inline]
    pub fn mask() -> usize {
        let mut word = Word { bits: 0 };
        // SAFETY: `restore` releases the section. The state is an integer or a `bool` of at most a
        // word, so every byte of the word is initialised.
        unsafe {
            word.state = critical_section::acquire();
            word.bits
        }
    }

    #[inline]
    pub unsafe fn restore(bits: usize) {
        // SAFETY: the caller passes what `mask` returned, innermost first.
        unsafe { critical_section::release(Word { bits }.state) }
    }
}

/// A process has no interrupts.
#[cfg(all(not(target_os = "none"), target_has_atomic = "64"))]
mod interrupts {
    pub fn mask() -> usize {
        0
    }

    pub unsafe fn restore(_: usize) {}
}
