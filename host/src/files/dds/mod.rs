//! DDS files.

mod legacy;
mod read;
mod write;

pub(super) use read::open;
pub use write::save_dds;
pub(super) use write::write;

pub(super) const MAGIC: &[u8] = b"DDS ";
/// Where the header ends, and where the DX10 header after it does.
const HEADER_END: u64 = 128;
const DX10_END: u64 = 148;
/// `D3D11_RESOURCE_MISC_TEXTURECUBE`.
const MISC_CUBE: u32 = 4;
