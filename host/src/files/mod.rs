//! Texture files: DDS, KTX2, and baked files, which hold tiles in CopyTiles order.
//!
//! Opening a file reads and checks only its header. Texels are read as they are asked for, by
//! positioned reads and never through a memory map, so a file that shrinks is an error.
//!
//! ```
//! use tilemem::{Format, ResourceDesc};
//! use tilemem_host::files::{Shape, Texture, no_progress};
//!
//! let folder = tempfile::tempdir()?;
//! let shape = Shape::new(&ResourceDesc::texture_2d(Format::R8_UNORM, 512, 512))?;
//! let texture = Texture::from_bytes(shape, vec![7; 512 * 512])?;
//! texture.bake(&folder.path().join("grey.tiles"), &mut no_progress)?;
//!
//! let baked = Texture::open(&folder.path().join("grey.tiles"))?;
//! let host = tilemem_host::Host::new();
//! let device = host.device();
//! let resource = device.create_committed_resource(baked.shape().desc(), tilemem::HeapType::Default)?;
//! baked.upload(&resource)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod area;
mod baked;
mod bytes;
mod dds;
mod error;
mod ktx2;
mod output;
mod row_major;
mod shape;
mod stencil;
mod texture;

pub use dds::save_dds;
pub use error::{FileError, Problem};
pub use output::{Progress, no_progress};
pub use shape::{AlphaMode, Shape};
pub use texture::{Container, Texture};

/// Within this module a problem usually does not know its file yet.
type Result<T = (), E = Problem> = std::result::Result<T, E>;
