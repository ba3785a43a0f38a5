//! Where a streamer gets its texels.

use core::ops::Range;

use super::TextureId;
use crate::TileCoordinate;

/// What a [`Source`] is asked for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Part {
    /// Neighbours in one row of tiles, as CopyTiles takes them: 64 KB each, row-major, with the
    /// pitches of a whole tile. What lies beyond the texture's edge is ignored.
    Tiles {
        /// The leftmost.
        first: TileCoordinate,
        /// How many; at most [`Source::longest_run`].
        count: u32,
    },
    /// Rows of elements of a packed mip.
    Rows {
        /// The mip and layer.
        subresource: u32,
        /// The rows, which in a volume count on from slice to slice.
        rows: Range<u32>,
        /// The bytes that each row has in the output, with its padding.
        pitch: u32,
    },
}

impl Part {
    /// The subresource that it is a part of.
    pub const fn subresource(&self) -> u32 {
        match *self {
            Self::Tiles { first, .. } => first.subresource,
            Self::Rows { subresource, .. } => subresource,
        }
    }
}

/// Gives a [`Streamer`](super::Streamer) the texels of its textures.
pub trait Source {
    /// Why a part could not be read.
    type Error;

    /// Fills `out`, which is the mapped upload buffer and so may be slow to read.
    ///
    /// If a run of tiles fails, its tiles are asked for singly, so only the bad ones stay unmapped.
    fn read(&mut self, texture: TextureId, part: &Part, out: &mut [u8]) -> Result<(), Self::Error>;

    /// The most tiles to ask for in one call.
    fn longest_run(&self, _texture: TextureId) -> u32 {
        u32::MAX
    }
}
