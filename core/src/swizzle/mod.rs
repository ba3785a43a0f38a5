//! Swizzle patterns, and the engine that moves a box between linear and tiled bytes.
//!
//! This layer needs no device, and every copy that a device makes runs through it.
//!
//! ```
//! use tilemem::swizzle::{Pattern, Surface, swizzle, unswizzle};
//!
//! let pattern = Pattern::intel_tile_4(4)?;
//! let surface = Surface::new(&pattern, [100, 50, 1])?;
//! let image: Vec<u8> = (0..100 * 50 * 4).map(|i| i as u8).collect();
//!
//! let mut tiled = vec![0; surface.swizzled_bytes() as usize];
//! swizzle(&image, &mut tiled, &surface)?;
//! let texel = surface.address([37, 21, 0], 0)? as usize;
//! assert_eq!(tiled[texel], image[(21 * 100 + 37) * 4]);
//!
//! let mut back = vec![0; image.len()];
//! unswizzle(&tiled, &mut back, &surface)?;
//! assert_eq!(back, image);
//! # Ok::<(), tilemem::Error>(())
//! ```

mod bits;
mod copier;
mod engine;
mod infer;
mod kernel;
mod named;
mod notation;
mod pattern;
mod standard;
mod surface;
mod view;

pub(crate) use bits::{OffsetBits, X, Y, Z};
pub(crate) use copier::Copier;
pub use engine::{Engine, Workers};
pub(crate) use kernel::Direction;
pub use kernel::Kernel;
pub(crate) use named::standard_bits;
pub use notation::PatternError;
pub use pattern::Pattern;
pub(crate) use standard::standard;
pub use surface::{Pitch, Surface, swizzle, unswizzle};
pub(crate) use view::{Memory, Pages, Placement, Rows, TiledView, View, packed_pitch};
