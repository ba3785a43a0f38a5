//! Where a streamer gets its texels.

use core::ops::Range;

use super::TextureId;
use crate::{Pitch, TileCoordinate};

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

/// Tiles that a slow [`Source`] fetches in its own time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fetch {
    /// Their texture.
    pub texture: TextureId,
    /// The leftmost of some neighbours in a row. In a packed mip, it stands for that mip and all
    /// the smaller ones of its layer.
    pub first: TileCoordinate,
    /// How many tiles.
    pub count: u32,
}

/// Gives a [`Streamer`](super::Streamer) the texels of its textures. Only `read` is required.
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

    /// The texels of a part as one box, as [`Resource::write`](crate::Resource::write) takes them,
    /// if they are in memory. They then move once, straight to the pool. Rows are a whole mip here.
    ///
    /// While its queue is busy, a streamer calls [`read`](Self::read) all the same.
    fn in_memory(&mut self, _texture: TextureId, _part: &Part) -> Option<(&[u8], Pitch)> {
        None
    }

    /// Whether a texture's tiles take too long for an update to wait for them. They are then
    /// given to [`start`](Self::start), and read only when [`finished`](Self::finished) says so.
    fn is_slow(&self, _texture: TextureId) -> bool {
        false
    }

    /// Starts to fetch tiles of a slow texture.
    fn start(&mut self, _fetch: Fetch) {}

    /// A fetch that has ended, well or badly, in any order. A run of tiles may come back in pieces.
    ///
    /// The streamer reads it before it calls this again, unless its texture has been removed.
    fn finished(&mut self) -> Option<Fetch> {
        None
    }
}
