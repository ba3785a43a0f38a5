//! Small tiles, small texels and odd sizes: every common pattern, and every named layout.
//!
//! Sizes are drawn from a seed, so that nothing can be tuned to them. `SEED=N` repeats a run.

use std::sync::LazyLock;

use tilemem::surface::{Block, LayoutKind, LayoutOption, SurfaceDesc, SurfaceLayout};
use tilemem::swizzle::{Engine, Kernel};
use tilemem::{Format, Pattern};

use super::others::against_memcpy;
use super::{Case, Sides, buffers, cases};
use crate::race::{Cell, Report, race};

static SEED: LazyLock<u64> = LazyLock::new(|| {
    let seed = std::env::var("SEED").map_or(fastrand::u64(..10_000), |seed| seed.parse().unwrap());
    println!("SEED={seed}");
    seed
});

/// The generator that sizes are drawn from.
pub(super) fn sizes() -> fastrand::Rng {
    fastrand::Rng::with_seed(*SEED)
}

/// An image of about `texels` with odd sides, from twice as high as wide to three times as wide.
fn odd_size(rng: &mut fastrand::Rng, texels: f64) -> [u32; 3] {
    let width = (texels * (0.5 + 2.5 * rng.f64())).sqrt();
    [width as u32 | 1, (texels / width) as u32 | 1, 1]
}

/// The best kernel, and AVX2 beside it where that is another, as most users have only that.
fn engines() -> impl Iterator<Item = Engine<'static>> {
    let is_wanted = |kernel: &Kernel| ["avx2", Kernel::best().name()].contains(&kernel.name());
    Kernel::available()
        .filter(is_wanted)
        .map(|kernel| Engine { kernel: Some(kernel), ..Engine::DEFAULT })
}

pub fn matrix(report: &mut Report) {
    let patterns = [
        ("Standard", (|bytes| Pattern::standard_2d(bytes)) as fn(u32) -> _),
        ("Morton 8x8", |bytes| Pattern::morton_2d(bytes, 8)),
        ("Twiddled 64x64", |bytes| {
            Pattern::parse("y0 X0 y1 X1 y2 X2 y3 X3 y4 X4 y5 X5", bytes, None)
        }),
        ("4x4 tiles", |bytes| Pattern::parse("X0 X1 y0 y1", bytes, None)),
        ("Arm's U order", |bytes| {
            Pattern::parse("X0^y0 y0 X1^y1 y1 X2^y2 y2 X3^y3 y3", bytes, None)
        }),
        ("Block linear", |bytes| Pattern::nvidia_block_linear(bytes, 16, 1)),
        ("Intel TileY", |bytes| Pattern::intel_tile_y(bytes)),
    ];
    let buffers = buffers(80 << 20);
    for engine in engines() {
        let (rng, mut all) = (&mut sizes(), Vec::new());
        for (name, make) in patterns {
            let mut cells = Vec::new();
            for case in cases(&buffers).filter(|case| case.element_bytes() <= 8) {
                for size in [1e5, 1e6, 6e6].map(|texels| odd_size(rng, texels)) {
                    let cell =
                        against_memcpy(case, engine, &make(case.element_bytes()).unwrap(), size, 0);
                    cells.push(Cell {
                        name: format!("{}, {}x{}", cell.name, size[0], size[1]),
                        ..cell
                    });
                }
            }
            report.row(
                &format!("{name}, odd sizes, {:?}", engine.kernel()),
                "memcpy",
                None,
                &cells,
            );
            all.extend(cells);
        }
        report.summary(&format!("The whole matrix, {:?}", engine.kernel()), "memcpy", 0.7, &all);
    }

    let intel_x = |case: Case| {
        let pattern = Pattern::intel_tile_x(case.element_bytes()).unwrap();
        against_memcpy(case, Engine::DEFAULT, &pattern, [1920, 1080, 1], 0)
    };
    let cells =
        Vec::from_iter(cases(&buffers).filter(|case| case.element_bytes() <= 4).map(intel_x));
    report.row("Intel TileX, 1920x1080", "memcpy", Some(0.9), &cells);
}

/// A surface of 1 to 8 MiB with as many mips as the kind covers, if it covers such elements.
pub(super) fn sized_layout(
    rng: &mut fastrand::Rng,
    kind: LayoutKind,
    bytes: u32,
) -> Option<SurfaceLayout> {
    let block = if bytes == 16 { Block::new(16, 4, 4) } else { Block::texel(bytes) };
    let texels =
        f64::from((block.width * block.height) << 20) / f64::from(bytes) * 6f64.powf(rng.f64());
    let odd = odd_size(rng, texels);
    let descs = [(odd, 0), (odd, 1), (odd.map(|side| (side * 2 / 3).next_power_of_two()), 1)];
    descs.into_iter().find_map(|(size, mips)| {
        let mut desc = SurfaceDesc::new(block, size).with_mip_levels(mips);
        if kind == LayoutKind::XBOX_360 {
            desc = desc.with(LayoutOption::Endian, if bytes == 16 { 2 } else { bytes });
        }
        SurfaceLayout::new(kind, &desc).ok()
    })
}

/// The sides for a whole surface, and a turn of copying it, which has been checked.
pub(super) fn whole_surface<'a>(
    case: Case<'a>,
    layout: &'a SurfaceLayout,
) -> (Sides<'a>, impl FnMut() + 'a) {
    let (engine, sides) =
        (Engine::DEFAULT, case.sides(layout.swizzled_bytes(), layout.linear_bytes(), 0));
    let mut turn = move || match case.to_tiles {
        true => engine.swizzle_surface(sides.linear, sides.tiled, layout, None).unwrap(),
        false => engine.unswizzle_surface(sides.tiled, sides.linear, layout, None).unwrap(),
    };
    sides.check(&mut turn, address_in(layout));
    (sides, turn)
}

/// By the reference address function: where a byte of the linear form of one layer is.
pub(super) fn address_in(layout: &SurfaceLayout) -> impl Fn(u64) -> u64 {
    let mips = Vec::from_iter(
        (0..layout.desc().mip_levels).map(|mip| layout.subresource(mip, 0).unwrap()),
    );
    move |at| {
        let mip = mips.iter().position(|mip| mip.linear.contains(&at)).unwrap();
        let (at, bytes) = ((at - mips[mip].linear.start) as u32, layout.desc().block.bytes);
        let position = [at / bytes % mips[mip].elements[0], at / bytes / mips[mip].elements[0], 0];
        layout.address(mip as u32, 0, position, at % bytes).unwrap()
    }
}

/// Texels of 1, 2 and 4 bytes and blocks of 16, in each layout that has no parameters and in some
/// that have.
pub fn layouts(report: &mut Report) {
    let with_parameters = [
        "NVIDIA_16BX2_BLOCK(4)",
        "BROADCOM_SAND128_COL_HEIGHT(4400)",
        "AMD GFX9 64K_D_X pipes=2 banks=4",
        "AMD GFX10_RBPLUS 64K_R_X pipes=4 packers=4",
        "AMD GFX11 64K_R_X pipes=4 packers=4",
        "AMD GFX12 64K_2D",
    ];
    let has_none = |kind: &LayoutKind| {
        !["AMD", "16BX2", "SAND"].iter().any(|word| kind.to_string().contains(word))
    };
    let kinds =
        LayoutKind::all().filter(has_none).chain(with_parameters.map(|name| name.parse().unwrap()));
    let (buffers, rng, mut all) = (buffers(40 << 20), &mut sizes(), Vec::new());
    for kind in kinds {
        let cell = |case: Case| {
            let layout = sized_layout(rng, kind, case.element_bytes())?;
            let (_, mut turn) = whole_surface(case, &layout);
            let plain = case.sides(layout.linear_bytes(), layout.linear_bytes(), 0);
            let [ours, memcpy] = race([&mut turn, &mut || plain.memcpy()]);
            let (cell, [width, height, _]) =
                (case.cell(layout.linear_bytes(), ours, Some(memcpy)), layout.desc().size.0);
            Some(Cell { name: format!("{}, {width}x{height}", cell.name), ..cell })
        };
        let cells = Vec::from_iter(
            cases(&buffers).filter(|case| case.format != Format::R32G32_UINT).filter_map(cell),
        );
        report.row(&kind.to_string(), "memcpy", None, &cells);
        all.extend(cells);
    }
    report.summary("Every named layout, 1 to 8 MiB", "memcpy", 0.7, &all);
}
