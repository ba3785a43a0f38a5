//! What the calls of `Residency` and `Streamer` take: tilings, requests, feedback and reports.

use pyo3::buffer::ElementType;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};
use tilemem::streaming::{StreamedTile, TextureId, TileTree};
use tilemem::{Bytes, SubresourceTiling, Texels, TileCoordinate, Tiles, Tiling};

use super::results::{RECORD_BYTES, from_record, map_shape};
use crate::convert::{Buffer, Integers, U32, U64, call_python, each, reserve};
use crate::error::{Error, Result};
use crate::layout::TileRegion;

pub type Object<'py> = Bound<'py, PyAny>;

pub fn texture_id(number: U64) -> TextureId {
    TextureId::from_bits(number.0)
}

/// Reads a `Tiling`.
pub fn tree(tiling: &Object) -> Result<TileTree> {
    let (total_tiles, shape, standard_mips, packed_mips, tail_tiles, tail_start, subresources) =
        tiling.extract::<(U32, [U32; 3], U32, U32, U32, U32, Object)>()?;
    let tiling = Tiling {
        total_tiles: total_tiles.0,
        tile_shape: Texels(shape.map(|side| side.0)),
        standard_mips: standard_mips.0,
        packed_mips: packed_mips.0,
        tail_tiles: tail_tiles.0,
        tail_start: tail_start.0,
    };
    let mut grids = Vec::new();
    for index in 0..subresources.len()? {
        let [width, height, depth, first_tile] =
            subresources.get_item(index)?.extract::<[U32; 4]>()?;
        reserve(&mut grids, 1)?;
        let grid = Tiles([width.0, height.0, depth.0]);
        grids.push(SubresourceTiling { grid, first_tile: first_tile.0 });
    }
    Ok(TileTree::new(&tiling, &grids)?)
}

/// Reads regions, or an array of tiles as `Queue.map_tiles` takes it. `None` is every tile.
pub fn regions(tiles: Option<&Object>, tree: &TileTree) -> Result<Vec<tilemem::TileRegion>> {
    let Some(tiles) = tiles else { return Ok(vec![tree.region()]) };
    if !is_array(tiles)? {
        return each(tiles, |region: &Bound<TileRegion>| {
            region.get().resolve_by(|[mip, layer, _]| tree.subresource_index(mip, layer))
        });
    }
    let Integers { values, columns } = Integers::extract(tiles)?;
    let mut regions = Vec::new();
    reserve(&mut regions, values.len() / columns.unwrap_or(1).max(1))?;
    match columns {
        None => {
            for number in values {
                regions.push(tilemem::TileRegion::run(tree.tile_coordinate(number)?, 1));
            }
        }
        Some(columns @ 2..=4) => regions.extend(values.chunks_exact(columns).map(|row| {
            let [x, y, z, subresource] = std::array::from_fn(|at| row.get(at).map_or(0, |&it| it));
            tilemem::TileRegion::boxed(TileCoordinate { x, y, z, subresource }, [1; 3])
        })),
        Some(columns) => {
            let message =
                format!("a row of tiles is x, y[, z[, subresource]], not {columns} numbers");
            return Err(Error::invalid(message));
        }
    }
    Ok(regions)
}

/// An array, or a list or tuple that does not start with a region.
fn is_array(tiles: &Object) -> Result<bool> {
    if tiles.is_instance_of::<TileRegion>() {
        Ok(false)
    } else if tiles.is_instance_of::<PyList>() || tiles.is_instance_of::<PyTuple>() {
        Ok(tiles.get_item(0).is_ok_and(|first| !first.is_instance_of::<TileRegion>()))
    } else {
        Ok(Buffer::get(tiles).is_ok())
    }
}

/// Checks a min-mip map against a texture, and lends its entries to `request`.
pub fn with_feedback(
    min_mips: &Buffer,
    tree: &TileTree,
    request: impl FnOnce(Bytes) -> tilemem::Result<u64>,
) -> Result<u64> {
    if ElementType::from_format(min_mips.format()) != (ElementType::UnsignedInteger { bytes: 1 }) {
        return Err(Error::invalid("a feedback map holds uint8, with 255 for \"not sampled\""));
    }
    let (shape, size) = (min_mips.shape(), tree.map_size());
    let sides = size.iter().rev().map(|&side| side as isize).filter(|&side| side != 1);
    let is_flat = shape.len() < 2 && min_mips.len() as u64 == size.count();
    if !is_flat && !shape.iter().copied().filter(|&side| side != 1).eq(sides) {
        return Err(Error::invalid(format!(
            "the feedback map has shape {shape:?}, but the tiles of mip 0 have {:?}",
            map_shape(tree)
        )));
    }
    let gathered = (!min_mips.is_contiguous()).then(|| min_mips.gather()).transpose()?;
    let span = gathered.as_ref().map_or(min_mips.span(), |copy| copy.span());
    // SAFETY: the buffer keeps the memory. A Python thread that writes it spoils only the entries.
    Ok(request(unsafe { Bytes::from_span(span) })?)
}

/// Reads entries of a plan.
pub fn streamed_tiles(tiles: &Object) -> Result<Vec<StreamedTile>> {
    let bytes = call_python(tiles.py(), "_streaming", "record_bytes", (tiles,))?;
    let records = bytes.extract::<&[u8]>().map_err(PyErr::from)?.as_chunks::<RECORD_BYTES>().0;
    Ok(records.iter().map(from_record).collect())
}
