//! A program whose size is what counts. `USES` says at build time how much of the library it calls:
//! `nothing`, `buffers` or `everything`.
#![no_std]
#![no_main]

mod common;

const USES: &[u8] = match option_env!("USES") {
    Some(uses) => uses.as_bytes(),
    None => b"everything",
};
const USES_ANYTHING: bool = !matches!(USES, b"nothing");
const USES_EVERYTHING: bool = matches!(USES, b"everything");

struct Plain;

impl common::Probe for Plain {
    #[inline(always)]
    fn measure<T>(&mut self, _: &'static str, call: impl FnOnce() -> T) -> T {
        call()
    }
}

#[common::entry]
fn main() -> ! {
    if USES_ANYTHING {
        common::add_memory(&mut Plain);
        common::use_buffers(&mut Plain);
    }
    if USES_EVERYTHING {
        common::use_tiles_and_copies(&mut Plain);
    }
    semihosting::process::exit(0)
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    semihosting::process::exit(101)
}
