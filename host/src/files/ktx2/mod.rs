//! KTX2 files. They hold level after level, each with all its layers and faces.

mod levels;
mod read;
mod write;

pub(super) use levels::Levels;
pub(super) use read::open;
pub(super) use write::write;

use super::Shape;
use super::format::Repack;
use super::row_major::{Placement, Storage};

const ORIENTATION_KEY: &str = "KTXorientation";
const SWIZZLE_KEY: &str = "KTXswizzle";
/// KTX2 itself only says whether alpha is premultiplied.
const ALPHA_MODE_KEY: &str = "tilememAlphaMode";

fn storage(shape: &Shape, format: ktx2::Format, repack: Option<Repack>) -> Storage {
    let stencil_is_first = format == ktx2::Format::D24_UNORM_S8_UINT;
    Storage::tight(0, repack).with_shared_stencil(shape.format(), stencil_is_first)
}

/// The bytes of each level, before any supercompression.
fn level_lens(shape: &Shape, storage: &Storage) -> Vec<u64> {
    let first_layer = shape.subresources().take(shape.desc().mip_levels as usize);
    first_layer.map(|mip| storage.len(&mip) * u64::from(shape.desc().array_size())).collect()
}

/// The placement of each subresource, given where each level starts.
fn placements(shape: &Shape, storage: &Storage, start: impl Fn(usize) -> u64) -> Vec<Placement> {
    let place = |it: tilemem::Subresource| {
        storage.place(&it, start(it.mip as usize) + storage.len(&it) * u64::from(it.layer))
    };
    shape.subresources().map(place).collect()
}
