//! Measures how long the device keeps interrupts masked. QEMU must run it with `-icount shift=6`.
#![no_std]
#![no_main]

mod common;

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use common::{Probe, device};
use cortex_m::peripheral::{SYST, syst::SystClkSource};
use semihosting::println;
use tilemem::platform::{Coherent, Platform};
use tilemem::*;

/// Times each outermost masking, by SysTick.
struct Stopwatch {
    depth: AtomicU32,
    start: AtomicU32,
    longest: AtomicU32,
}

static PLATFORM: Stopwatch =
    Stopwatch { depth: AtomicU32::new(0), start: AtomicU32::new(0), longest: AtomicU32::new(0) };
const SLOTS: usize = 250;
const TIMER_MASK: u32 = (1 << 24) - 1;

// SAFETY: it is `Coherent`, in a program that enables no interrupt.
unsafe impl Platform for Stopwatch {
    fn cache_line(&self) -> usize {
        Coherent.cache_line()
    }

    fn mask_interrupts(&self) -> usize {
        if self.depth.fetch_add(1, Relaxed) == 0 {
            self.start.store(SYST::get_current(), Relaxed);
        }
        0
    }

    unsafe fn restore_interrupts(&self, _: usize) {
        let now = SYST::get_current();
        if self.depth.fetch_sub(1, Relaxed) == 1 {
            self.longest
                .fetch_max(self.start.load(Relaxed).wrapping_sub(now) & TIMER_MASK, Relaxed);
        }
    }
}

struct LongestCall {
    name: &'static str,
    instructions: u32,
}

impl Probe for LongestCall {
    fn measure<T>(&mut self, name: &'static str, call: impl FnOnce() -> T) -> T {
        PLATFORM.longest.store(0, Relaxed);
        let result = call();
        // A tick is 40 ns, and an instruction 64.
        let instructions = PLATFORM.longest.load(Relaxed) * 40 / 64;
        if instructions > self.instructions {
            *self = Self { name, instructions };
        }
        result
    }
}

/// Frees buffers in a scattered order, so that the region has as many gaps as the tables allow.
fn fragment(probe: &mut impl Probe) {
    let mut buffers = [const { None }; SLOTS];
    for round in 0..20_000_u32 {
        let random = round.wrapping_mul(0x9E37_79B1).rotate_left(round % 7) >> 8;
        let slot = &mut buffers[random as usize % SLOTS];
        if let Some(buffer) = slot.take() {
            probe.measure("drop", || drop(buffer));
        } else {
            let desc = ResourceDesc::buffer(1 + u64::from(random % 999));
            let buffer = slot.insert(probe.call("create_committed_resource", || {
                device().create_committed_resource(&desc, HeapType::Upload)
            }));
            probe.measure("gpu_address", || buffer.gpu_address());
        }
    }
}

#[common::entry]
fn main() -> ! {
    let mut timer = cortex_m::Peripherals::take().unwrap().SYST;
    timer.set_clock_source(SystClkSource::Core);
    timer.set_reload(TIMER_MASK);
    timer.enable_counter();
    let mut longest = LongestCall { name: "", instructions: 0 };
    let platform = core::hint::black_box::<&dyn Platform>(&PLATFORM);
    // SAFETY: the state is the one that was just returned.
    longest.measure("", || unsafe { platform.restore_interrupts(platform.mask_interrupts()) });
    let stopwatch = longest.instructions;
    common::make_calls(&mut longest, 5);
    fragment(&mut longest);
    println!(
        "instructions, with interrupts masked: {}, in {}",
        longest.instructions - stopwatch,
        longest.name
    );
    semihosting::process::exit(0)
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo) -> ! {
    println!("{info}");
    semihosting::process::exit(101)
}
