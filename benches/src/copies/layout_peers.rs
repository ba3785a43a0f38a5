//! Named layouts against the libraries that users have for them.

use tegra_swizzle::ffi::{block_height_mip0, deswizzle_surface, swizzle_surface};
use tegra_swizzle::surface::BlockDim;
use tilemem::surface::{LayoutKind, SurfaceLayout};

use super::matrix::{address_in, sized_layout, sizes, whole_surface};
use super::{Case, Sides, buffers, cases};
use crate::peers::{GMMLIB, GmmCopy, LIBYUV_DETILE};
use crate::race::{Cell, Report, race};

/// Each way in which a peer can make a copy. There are none if it is not installed.
type Turns<'a> = Vec<Box<dyn FnMut() + 'a>>;
type Peer = for<'a> fn(&'a SurfaceLayout, Sides<'a>) -> Turns<'a>;

pub fn layout_peers(report: &mut Report) {
    let (buffers, rng) = (buffers(40 << 20), &mut sizes());
    let peers: [(LayoutKind, &str, Peer); 5] = [
        (LayoutKind::SWITCH, "tegra_swizzle", tegra),
        (LayoutKind::INTEL_X, "gmmlib", |layout, sides| gmmlib(layout, sides, 1)),
        (LayoutKind::INTEL_Y, "gmmlib", |layout, sides| gmmlib(layout, sides, 2)),
        (LayoutKind::INTEL_4, "gmmlib", |layout, sides| gmmlib(layout, sides, 3)),
        (LayoutKind::MEDIATEK, "libyuv", libyuv),
    ];
    for (kind, name, peer) in peers {
        let cell = |case: Case| {
            let layout = &sized_layout(rng, kind, case.element_bytes())?;
            let (sides, mut turn) = whole_surface(case, layout);
            let times = peer(layout, sides).into_iter().map(|mut theirs| {
                sides.check(&mut theirs, address_in(layout));
                race([&mut turn, &mut theirs])
            });
            let best = times.min_by(|a, b| (a[1] / a[0]).total_cmp(&(b[1] / b[0])));
            Some(case.cell(
                layout.linear_bytes(),
                best.map_or(1.0, |it| it[0]),
                best.map(|it| it[1]),
            ))
        };
        // libyuv has no inverse.
        let is_offered = |case: &Case| name != "libyuv" || !case.to_tiles;
        let cells: Vec<Cell> = cases(&buffers).filter(is_offered).filter_map(cell).collect();
        report.row(&format!("{kind}, 1 to 8 MiB"), name, Some(2.0), &cells);
    }
}

fn tegra<'a>(layout: &'a SurfaceLayout, sides: Sides<'a>) -> Turns<'a> {
    let (desc, [dst, src]) = (layout.desc(), sides.ends());
    let ([width, height, _], bytes, mips) = (desc.size.0, desc.block.bytes, desc.mip_levels);
    let block =
        if desc.block.width == 4 { BlockDim::block_4x4() } else { BlockDim::uncompressed() };
    let gobs = block_height_mip0(height.div_ceil(desc.block.height));
    let convert = if sides.to_tiles { swizzle_surface } else { deswizzle_surface };
    let [dst_len, src_len] = [dst, src].map(|end| end.with(|bytes| bytes.len()));
    // SAFETY: both buffers have the lengths that are given. This entry allocates nothing.
    vec![Box::new(move || unsafe {
        convert(
            width,
            height,
            1,
            src.as_ptr(),
            src_len,
            dst.as_ptr(),
            dst_len,
            block,
            gobs,
            bytes,
            mips,
            1,
        )
    })]
}

fn gmmlib<'a>(layout: &'a SurfaceLayout, sides: Sides<'a>, small_tile: u32) -> Turns<'a> {
    let (size, pitch) = (layout.measure(&Default::default()).unwrap().0, layout.pitch().unwrap());
    let turn = |&build: &unsafe extern "C" fn(&GmmCopy)| {
        let copy = GmmCopy {
            tiled: sides.tiled.as_ptr(),
            linear: sides.linear.as_ptr(),
            to_tiles: sides.to_tiles.into(),
            small_tile,
            element_bits: 0,
            tile_depth: 1,
            images: 1,
            surface: [pitch, layout.swizzled_bytes() as u32 / pitch, 1],
            corner: [0; 3],
            size,
        };
        // SAFETY: the sides were made to hold this surface.
        Box::new(move || unsafe { build(&copy) }) as _
    };
    GMMLIB.iter().flatten().map(turn).collect()
}

fn libyuv<'a>(layout: &'a SurfaceLayout, sides: Sides<'a>) -> Turns<'a> {
    let [width, height, _] = layout.measure(&Default::default()).unwrap().map(|side| side as i32);
    let (pitch, tile_height) =
        (layout.pitch().unwrap() as i32, 32 / layout.desc().block.bytes as i32);
    let turn = LIBYUV_DETILE.map(|detile| {
        // SAFETY: the sides were made to hold this surface.
        Box::new(move || unsafe {
            detile(
                sides.tiled.as_ptr(),
                pitch,
                sides.linear.as_ptr(),
                width,
                width,
                height,
                tile_height,
            )
        }) as _
    });
    turn.into_iter().collect()
}
