//! Where a texture's texels come from.

use std::error::Error;
use std::sync::{Mutex, PoisonError};

use tilemem::TILE_SIZE;

use super::area::{Area, copy_box, pitches};
use super::input::{Input, allocate};
use super::row_major::Placement;
use super::{Problem, Result, Shape, baked, image, ktx2};
use crate::Pages;

pub(super) enum Texels {
    /// With a placement for each subresource.
    RowMajor(Input, Vec<Placement>),
    Supercompressed(ktx2::Levels),
    Image(image::Image),
    Baked(baked::Reader),
    Function(Function),
}

impl Texels {
    /// Reads a box to the start of an image with the pitches `to`.
    pub fn read(&self, shape: &Shape, area: &Area, out: &mut [u8], to: [usize; 2]) -> Result {
        match self {
            _ if area.bytes() == 0 => Ok(()),
            Self::Baked(reader) => reader.read(shape, area, out, to),
            Self::Function(function) => function.read(shape, area, out, to),
            _ => self
                .rows(area.subresource)?
                .map_or(Ok(()), |(input, placement)| placement.read(input, area, out, to)),
        }
    }

    /// Fills `out` with the tiles that cover `area`, which are in one row.
    pub fn read_tiles(&self, shape: &Shape, area: &Area, out: &mut [u8]) -> Result {
        let tile = shape.tile_size();
        if let Self::Baked(reader) = self {
            let position = std::array::from_fn(|axis| area.corner[axis] / tile[axis]);
            return reader.read_tiles(area.subresource, position, out);
        }
        let whole_tiles = if area.size[1..] == tile[1..] { area.size[0] / tile[0] } else { 0 };
        out[whole_tiles as usize * TILE_SIZE as usize..].fill(0);
        match self.rows(area.subresource)? {
            Some((input, placement)) => placement.read_tiles(input, area, tile, out),
            None => (area.cells(tile).zip(out.chunks_mut(TILE_SIZE as usize)))
                .try_for_each(|((_, part), out)| self.read(shape, &part, out, pitches(tile))),
        }
    }

    /// A subresource that is stored row after row, unpacked first if need be.
    pub fn rows(&self, subresource: u32) -> Result<Option<(&Input, &Placement)>> {
        match self {
            Self::RowMajor(input, placements) => {
                Ok(Some((input, &placements[subresource as usize])))
            }
            Self::Supercompressed(levels) => levels.rows(subresource).map(Some),
            Self::Image(image) => image.rows().map(Some),
            Self::Baked(_) | Self::Function(_) => Ok(None),
        }
    }

    /// Finds any damage that reading would, short of a function's failures.
    pub fn verify(&self, shape: &Shape) -> Result {
        match self {
            Self::RowMajor(input, _) => input.check_not_shrunk(),
            Self::Baked(reader) => reader.verify(),
            _ => (0..shape.desc().mip_levels).try_for_each(|mip| self.rows(mip).map(drop)),
        }
    }
}

type Fill = dyn Fn(u32, Option<[u32; 3]>, &mut [u8]) -> Result<(), Box<dyn Error + Send + Sync>>
    + Send
    + Sync;

/// The caller's function, which gives a tile, or all of a subresource that has none.
pub(super) struct Function {
    fill: Box<Fill>,
    /// The last whole subresource, since it is read in bands.
    kept: Mutex<Option<(u32, Pages)>>,
}

impl Function {
    pub fn new(fill: Box<Fill>) -> Self {
        Self { fill, kept: Mutex::default() }
    }

    fn read(&self, shape: &Shape, area: &Area, out: &mut [u8], to: [usize; 2]) -> Result {
        let (index, subresource) = (area.subresource, shape.subresource(area.subresource)?);
        let fill = |tile, out: &mut [u8]| (self.fill)(index, tile, out).map_err(Problem::Source);
        if shape.grid(&subresource).is_some() {
            return area
                .read_from_tiles(shape.tile_size(), (out, to), |at, out| fill(Some(at), out));
        }
        // The lock is not held during the call, which may read this texture again.
        let kept = || self.kept.lock().unwrap_or_else(PoisonError::into_inner);
        let continued = kept().take().filter(|kept| kept.0 == index && area.corner != [0; 3]);
        let whole = match continued {
            Some((_, whole)) => whole,
            None => {
                let mut whole = allocate(subresource.packed_bytes)?;
                fill(None, &mut whole).map(|()| whole)?
            }
        };
        let from = pitches(subresource.size().0);
        copy_box((out, to), (&whole[area.offset_from([0; 3], from)..], from), area.size);
        *kept() = Some((index, whole));
        Ok(())
    }
}
