//! Copies, from their arguments to their bytes.
//!
//! | File | Its job |
//! |---|---|
//! | `rules` | checks the arguments, and leaves a [`Shape`] |
//! | `shape` | says which boxes a shape moves, and which bytes it touches |
//! | `job` | claims those bytes, which gives a [`Granted`] copy |
//! | `granted` | makes the checks that depend on tile mappings, does the cache work, and moves it |
//! | `pieces` | cuts it into pieces for a copy engine instead, and remembers how far it has got |

mod granted;
mod job;
mod pieces;
mod rules;
mod shape;

pub(crate) use granted::Granted;
pub(crate) use job::{CopyJob, Endpoint, Standing};
pub(crate) use pieces::Cursor;
pub use rules::{CopyLocation, TileCopyFlags};
pub(super) use rules::{buffer_region, texels, texture_region, tiles, tiles_shape, whole_resource};
pub(crate) use shape::{Boxes, Cuts, DST, Place, SRC, Shape, Step, tile_bits};
