//! Texture files: DDS, KTX2, images, and baked files, which hold tiles in CopyTiles order.
//!
//! Opening any but an image reads and checks only its header. Texels are read as they are asked
//! for, by positioned reads and never through a memory map, so a file that shrinks is an error.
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
mod convert;
mod dds;
mod decode;
mod error;
mod format;
mod image;
mod input;
mod ktx2;
mod meaning;
mod mips;
mod output;
mod png;
mod row_major;
mod save;
mod shape;
mod texels;
mod texture;

pub use decode::{Picture, Sample};
pub use error::{FileError, Problem};
pub use format::TextureFormat;
pub use meaning::{AlphaMode, ChannelCode, ColorSpace, Orientation, Swizzle};
pub use output::{Progress, no_progress, write_file};
pub use save::{FileType, SaveOptions, encode_dds, save_dds};
pub use shape::Shape;
pub use texture::{Container, Texture};

/// Within this module a problem usually does not know its file yet.
type Result<T = (), E = Problem> = std::result::Result<T, E>;
