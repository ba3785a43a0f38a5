//! A program whose size is what counts. `USES` says at build time how much of the library it calls,
//! from 0 for nothing to 5 for everything. `SWIZZLE` adds that function. With `NO_PANICS`, it links
//! only if it cannot panic.
#![no_std]
#![no_main]

mod common;

use tilemem::platform::Coherent as PLATFORM;

const SLOTS: usize = 16;
const USES: u8 = match option_env!("USES") {
    Some(level) => level.as_bytes()[0] - b'0',
    None => 5,
};

#[common::entry]
fn main() -> ! {
    common::make_calls(&mut common::Plain, USES);
    if const { option_env!("SWIZZLE").is_some() } {
        common::use_swizzle();
    }
    semihosting::process::exit(0)
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    unsafe extern "C" {
        safe fn a_panic_path_is_linked() -> !;
    }
    if option_env!("NO_PANICS").is_some() {
        a_panic_path_is_linked()
    } else {
        semihosting::process::exit(101)
    }
}
