//! Layouts that are a plain grid of tiles, or nearly.

use crate::surface::planner::Planner;
use crate::surface::{LayoutKind, LayoutOption, Result, SurfaceError};
use crate::swizzle::{OffsetBits, Pattern, Placement, X, Y, standard_bits};

pub(in crate::surface) const NVIDIA_NAME: &str = "NVIDIA_16BX2_BLOCK";

const ROWS_OF_16_BY_16: Pattern = OffsetBits::of("x0 x1 x2 x3 y0 y1 y2 y3", 0).pattern();

pub(in crate::surface) fn linear(planner: &mut Planner) -> Result<u64> {
    let byte = const { &OffsetBits::new(0).pattern() };
    let desc = planner.desc;
    // Without a pitch it can also be mips, layers and slices with no padding.
    match desc.option(LayoutOption::Pitch) {
        None if planner.require_one_image().is_err() => Ok(planner.add_layer_by_layer(byte)),
        _ => planner.add_grid(byte),
    }
}

pub(in crate::surface) fn standard(planner: &mut Planner) -> Result<u64> {
    let desc = planner.desc;
    let pattern = &standard_bits(planner.element()?, desc.is_volume(), 16).pattern();
    let (last, tile) = (desc.elements(desc.mip_levels - 1), pattern.tile());
    let is_packed = desc.mip_levels > 1 && (0..3).any(|axis| last[axis] < tile[axis]);
    planner.refuse_if(
        is_packed,
        "mips that are smaller than a tile, as each adapter packs them its own way",
    )?;
    Ok(planner.add_layer_by_layer(pattern))
}

pub(in crate::surface) fn intel_x(planner: &mut Planner) -> Result<u64> {
    planner.add_grid(const { &known(Pattern::intel_tile_x(1)) })
}

pub(in crate::surface) fn intel_y(planner: &mut Planner) -> Result<u64> {
    planner.add_grid(const { &known(Pattern::intel_tile_y(1)) })
}

pub(in crate::surface) fn intel_4(planner: &mut Planner) -> Result<u64> {
    planner.add_grid(const { &known(Pattern::intel_tile_4(1)) })
}

/// Only for use at compile time.
const fn known(pattern: core::result::Result<Pattern, crate::swizzle::PatternError>) -> Pattern {
    let Ok(pattern) = pattern else { panic!("a named pattern takes 1-byte elements") };
    pattern
}

pub(in crate::surface) fn intel_yf(planner: &mut Planner) -> Result<u64> {
    planner.add_grid(&standard_bits(planner.element()?, false, 12).pattern())
}

pub(in crate::surface) fn tegra(planner: &mut Planner) -> Result<u64> {
    planner.add_grid(&ROWS_OF_16_BY_16)
}

impl LayoutKind {
    /// `NVIDIA_16BX2_BLOCK(height_bits)`: block linear, with blocks of 2^0 to 2^5 GOBs.
    pub const fn nvidia_block_linear(height_bits: u32) -> Result<Self> {
        if height_bits > 5 {
            return Err(SurfaceError::NotCovered {
                layout: NVIDIA_NAME,
                what: "a parameter above 5",
            });
        }
        Ok(Self {
            name: NVIDIA_NAME,
            about: "NVIDIA: block linear, with blocks of 2^n GOBs",
            modifier: Some(0x0300_0000_0000_0010 + height_bits as u64),
            options: &[LayoutOption::Pitch],
            plan: |planner| {
                let height_bits = planner.kind.modifier.unwrap_or(0) as u32 % 16;
                planner.add_grid(&Pattern::block_linear(0, height_bits, 0))
            },
        })
    }
}

pub(in crate::surface) fn vivante(planner: &mut Planner) -> Result<u64> {
    planner
        .require_block(matches!(planner.desc.block.bytes, 1 | 2 | 4 | 8), "1, 2, 4 or 8 bytes")?;
    planner.add_grid(&OffsetBits::of("X0 X1 y0 y1", planner.element()?).pattern())
}

pub(in crate::surface) fn vivante_super(planner: &mut Planner) -> Result<u64> {
    planner.require_block(planner.desc.block.bytes == 4, "4 bytes")?;
    let text = match planner.desc.option(LayoutOption::Morton) {
        Some(1) => "X0 X1 y0 y1 X2 y2 X3 y3 X4 y4 X5 y5",
        _ => "X0 X1 y0 y1 X2 y2 y3 X3 X4 X5 y4 y5",
    };
    planner.add_grid(&OffsetBits::of(text, 2).pattern())
}

pub(in crate::surface) fn arm(planner: &mut Planner) -> Result<u64> {
    let block = planner.desc.block;
    let is_texel = block.shape() == [1, 1];
    let is_covered = match block.bytes {
        1 | 2 | 3 | 4 | 6 | 12 => is_texel,
        bytes => matches!(bytes, 8 | 16) && (is_texel || block.height > 1),
    };
    planner.require_block(
        is_covered,
        "texels of 1, 2, 3, 4, 6, 8, 12 or 16 bytes, and compressed blocks of 8 or 16",
    )?;
    let mut bits = OffsetBits::of("X0^y0 y0 X1^y1 y1", block.bytes.trailing_zeros() as u8);
    if is_texel {
        bits.extend("X2^y2 y2 X3^y3 y3");
    }
    let pattern = &bits.pattern();
    let (band, bytes) = planner.grid(pattern, block.bytes.is_multiple_of(3))?;
    planner.add(band);
    Ok(bytes)
}

/// Tiles of 16 KB in Morton order, or smaller squares for an image that does not fill one.
pub(in crate::surface) fn apple(planner: &mut Planner) -> Result<u64> {
    let (desc, element) = (planner.desc, planner.element()?);
    planner.require_one_image()?;
    let ([width, height, _], size) = (desc.elements(0).0, desc.row_bytes(0).0);
    let pitch = planner.pitch(1)?;
    crate::Quantity::Pitch.exactly(pitch, size[0])?;
    let full_bits = 14 - u32::from(element);
    let is_small = width < 1 << full_bits.div_ceil(2) || height < 1 << (full_bits / 2);
    let len = if is_small { 2 * width.min(height).next_power_of_two().ilog2() } else { full_bits };
    let mut bits = OffsetBits::new(element);
    let pattern =
        &bits.push(X, element.into()).interleave(&[X, Y], u32::from(element) + len).pattern();
    let bytes = planner.add_layer_by_layer(pattern);
    let padded = u64::from(size[0].next_power_of_two()) * u64::from(height.next_power_of_two());
    Ok(if is_small { padded.next_multiple_of(128) } else { bytes })
}

pub(in crate::surface) fn allwinner(planner: &mut Planner) -> Result<u64> {
    is_chroma(planner)?;
    planner.add_grid(const { &OffsetBits::of("x0 x1 x2 x3 x4 y0 y1 y2 y3 y4", 0).pattern() })
}

pub(in crate::surface) fn mediatek(planner: &mut Planner) -> Result<u64> {
    let luma = const { &OffsetBits::of("x0 x1 x2 x3 y0 y1 y2 y3 y4", 0).pattern() };
    planner.add_grid(if is_chroma(planner)? { &ROWS_OF_16_BY_16 } else { luma })
}

pub(in crate::surface) fn samsung_16_16(planner: &mut Planner) -> Result<u64> {
    planner.refuse_if(is_chroma(planner)?, "the chroma plane, whose tile is not known")?;
    planner.add_grid(&ROWS_OF_16_BY_16)
}

/// Pairs of rows of 64x32 tiles, in Z order and flipped Z order by turns. A last row without a
/// partner is in plain order.
pub(in crate::surface) fn samsung_64_32(planner: &mut Planner) -> Result<u64> {
    const TILE: &str = "x0 x1 x2 x3 x4 x5 y0 y1 y2 y3 y4";
    is_chroma(planner)?;
    let paired = const { &OffsetBits::of(TILE, 0).extend("x6 x7^y5").pattern_of([128, 64, 1]) };
    let (band, _) = planner.grid(paired, false)?;
    let (pitch, rows) = (planner.pitch(128)?, band.size[Y].next_multiple_of(32));
    let paired_rows = rows / 64 * 64;
    band.clipped([0; 3], [pitch, paired_rows, 1]).into_iter().for_each(|pairs| planner.add(pairs));
    if let Some(mut last) = band.clipped([0, paired_rows, 0], [pitch, 32, 1]) {
        last.placement =
            Placement::in_grid(const { &OffsetBits::of(TILE, 0).pattern() }, 0, [pitch / 64, 0]);
        planner.add(last);
    }
    Ok(u64::from(pitch) * u64::from(rows))
}

/// Which plane of NV12 this is. Unless the option says, the size of a texel does.
pub(super) fn is_chroma(planner: &Planner) -> Result<bool> {
    let (bytes, plane) = (planner.desc.block.bytes, planner.desc.option(LayoutOption::Plane));
    planner.require_block(bytes <= 2, "the planes of NV12, with 1 and 2 bytes")?;
    Ok(plane.map_or(bytes == 2, |plane| plane == 1))
}
