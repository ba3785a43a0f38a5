//! The Raspberry Pi's layouts, whose tiles do not simply go across and down.

use super::grids::is_chroma;
use crate::Quantity;
use crate::surface::planner::Planner;
use crate::surface::{LayoutKind, LayoutOption, Result, SurfaceError};
use crate::swizzle::{OffsetBits, Placement, X, Y};

pub(in crate::surface) const SAND_NAME: &str = "BROADCOM_SAND";

/// Tiles of 4 KB, of which every second row runs from right to left.
pub(in crate::surface) fn t_tiled(planner: &mut Planner) -> Result<u64> {
    let bytes = planner.desc.block.bytes;
    planner.require_block(matches!(bytes, 1 | 2 | 4 | 8), "1, 2, 4 or 8 bytes")?;
    let (text, tile) = match bytes {
        1 => ("x0 x1 x2 y0 y1 y2 x3 x4 y3 y4 x5^y5 x5^y6", [64, 64, 1]),
        _ => ("x0 x1 x2 x3 y0 y1 x4 x5 y2 y3 x6^y4 x6^y5", [128, 32, 1]),
    };
    let pattern = &OffsetBits::of(text, 0).pattern_of(tile);
    let (band, bytes) = planner.grid(pattern, false)?;
    for (number, mut row) in band.cut(Y, tile[Y]).enumerate() {
        if number % 2 == 1 {
            let [across, down, _] = &mut row.placement.steps;
            row.placement.offset = (*down - *across) as u64;
            *across = -*across;
        }
        planner.add(row);
    }
    Ok(bytes)
}

/// Tiles of 1 KB in columns. Mesa pads a column so that its neighbours start in other banks of
/// memory. If it cannot, because a column is whole sets of banks, odd columns swap each set's halves.
pub(in crate::surface) fn uif(planner: &mut Planner) -> Result<u64> {
    const TILE: u32 = 1024;
    /// Tiles in all 8 banks of 4 KB.
    const BANKS: u32 = 32;
    let text = match planner.element()? {
        0 => "x0 x1 x2 y0 y1 y2 x3 y3 x4 x5",
        1 | 2 => "x0 x1 x2 x3 y0 y1 x4 y2 x5 x6",
        _ => "x0 x1 x2 x3 x4 y0 x5 y1 x6 x7",
    };
    let mut bits = OffsetBits::of(text, 0);
    let (width, mut height) = (1 << bits.named(X), 1 << bits.named(Y));
    let needed = planner.desc.elements(0)[Y].div_ceil(height);
    let column_tiles = match needed % BANKS {
        rest @ 1..6 if needed > BANKS => needed + 6 - rest,
        27.. => needed.next_multiple_of(BANKS),
        _ => needed,
    };
    if column_tiles.is_multiple_of(BANKS) {
        // A set of banks is one tile here, with the column's lowest bit XORed into its highest.
        bits.push(Y, BANKS.ilog2()).push(X, 1).fold(15, 14);
        bits.truncate(15);
        height *= BANKS;
    }
    let pattern = &bits.pattern_of([width, height, 1]);
    let (mut band, _) = planner.grid(pattern, false)?;
    let column_bytes = column_tiles * TILE;
    band.placement.steps = [column_bytes.into(), pattern.tile_bytes().into(), 0];
    planner.add(band);
    Ok(u64::from(planner.pitch(width)? / width) * u64::from(column_bytes))
}

impl LayoutKind {
    /// `BROADCOM_SAND{width}_COL_HEIGHT(height)`: columns of 32, 64, 128 or 256 bytes that start
    /// `height` rows apart. With a `height` of 0, the pitch gives it.
    pub const fn broadcom_sand(width: u32, height: u32) -> Result<Self> {
        if !matches!(width, 32 | 64 | 128 | 256) || height >= 1 << 24 {
            let what = "columns other than 32, 64, 128 or 256 bytes wide and below 2^24 rows";
            return Err(SurfaceError::NotCovered { layout: SAND_NAME, what });
        }
        Ok(Self {
            name: SAND_NAME,
            about: "Raspberry Pi video: a plane of NV12 in columns; add _COL_HEIGHT(rows), or give that as the pitch",
            modifier: Some(0x0700_0000_0000_0000 + (height << 8 | (width.ilog2() - 3)) as u64),
            options: &[LayoutOption::Pitch, LayoutOption::Plane],
            plan: sand,
        })
    }
}

/// The width and the height of a SAND modifier's columns.
pub(in crate::surface) fn sand_columns(modifier: u64) -> [u32; 2] {
    [8 << (modifier % 8), modifier as u32 >> 8]
}

/// Both planes of a frame share the columns, so a plane ends with its own last row.
fn sand(planner: &mut Planner) -> Result<u64> {
    /// Rows are taken this many at a time, which makes tiles that the fast kernels can move.
    const ROWS: u32 = 8;
    is_chroma(planner)?;
    planner.require_one_image()?;
    let [row_bytes, rows, _] = planner.desc.row_bytes(0).0;
    let pitch = planner.desc.option(LayoutOption::Pitch);
    let [width, height] = sand_columns(planner.kind.modifier.unwrap_or(0));
    planner.refuse_if(
        height == 0 && pitch.is_none(),
        "columns of unknown height; add _COL_HEIGHT(rows) to the name, or give that as the pitch",
    )?;
    planner.chosen_pitch = Some(if height == 0 { pitch.unwrap_or(0) } else { planner.pitch(1)? });
    let height = if height == 0 { pitch.unwrap_or(0) } else { height };
    Quantity::ColumnHeight.at_least(height, rows.into())?;

    let column_bytes = u64::from(width) * u64::from(height);
    let whole = rows / ROWS * ROWS;
    for (first, count, tile_rows) in [(0, whole, ROWS), (whole, rows - whole, 1)] {
        let pattern =
            &OffsetBits::new(0).push(X, width.ilog2()).push(Y, tile_rows.ilog2()).pattern();
        let steps = [column_bytes as i64, pattern.tile_bytes().into(), 0];
        let band =
            planner.band(0, 0, Placement { steps, ..Placement::in_grid(pattern, 0, [0; 2]) });
        band.clipped([0, first, 0], [row_bytes, count, 1])
            .into_iter()
            .for_each(|band| planner.add(band));
    }
    Ok(u64::from(row_bytes.div_ceil(width) - 1) * column_bytes + u64::from(rows * width))
}
