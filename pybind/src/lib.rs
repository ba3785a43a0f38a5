//! `tilemem._native`: converts arguments and owns Python's side of memory and threads.
//! No rule of the model lives here. The `///` comments of exported items are their docstrings.
//!
//! PyO3 shows a default such as `U32(0)` as `...`, so those methods spell out a `text_signature`.

mod context;
mod convert;
mod debug;
mod device;
mod error;
mod layout;
mod loans;
mod replay;
mod streaming;
mod surface;
mod swizzle;
mod textures;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::device::{
        CommandList, Device, Fence, Heap, Mapping, Queue, Resource, SimulatedCache,
    };
    #[pymodule_export]
    use crate::layout::{
        ResourceDesc, TexelBox, TileRange, TileRegion, allocation_info, format_info, tile_shape,
    };
    #[pymodule_export]
    use crate::replay::replay_file;
    #[pymodule_export]
    use crate::streaming::{Residency, Streamer};
    #[pymodule_export]
    use crate::surface::{SurfaceLayout, layouts};
    #[pymodule_export]
    use crate::swizzle::{Pattern, kernels, swizzle, unswizzle};
    #[pymodule_export]
    use crate::textures::{
        Texture, TextureFormat, open_texture, parse_texture, save_dds, write_file,
    };

    #[pymodule_export]
    const TILE_SIZE: u64 = tilemem::TILE_SIZE;
    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
