//! Patterns, surface layouts and the kernels that copy them.

#[path = "../common/mod.rs"]
mod common;
mod notation;
mod patterns;
mod surfaces;

use tilemem::swizzle::{Engine, Kernel};

const GUARD: usize = 256;
const UNTOUCHED: u8 = 0xA5;

/// Every kernel, with cached and with streaming stores.
fn engines() -> impl Iterator<Item = Engine<'static>> {
    Kernel::available().flat_map(|kernel| {
        [u64::MAX, 0].map(|streaming_from| Engine {
            kernel: Some(kernel),
            streaming_from,
            workers: None,
        })
    })
}

/// Runs `write` on `len` bytes of `fill` at `misalignment` from a cache line, between guards.
fn guarded(len: usize, misalignment: usize, fill: u8, write: impl FnOnce(&mut [u8])) -> Vec<u8> {
    let mut memory = vec![fill; len + 3 * GUARD];
    let start = GUARD + memory.as_ptr().align_offset(64) + misalignment;
    write(&mut memory[start..][..len]);
    assert!(memory[..start].iter().chain(&memory[start + len..]).all(|&byte| byte == fill));
    memory[start..][..len].to_vec()
}

fn xorshift(mut state: u32, len: u64) -> Vec<u8> {
    let words = std::iter::repeat_with(|| {
        state ^= state << 13;
        state ^= state >> 17;
        state ^= state << 5;
        state.to_le_bytes()
    });
    words.flatten().take(len as usize).collect()
}
