//! Other patterns, copies between textures, and inputs that nothing was tuned to.

use tilemem::swizzle::{Engine, Surface};
use tilemem::*;
use tilemem_host::{Host, Threads};

use super::{Case, LARGE, Sides, address, buffers, cases};
use crate::race::{Cell, Report, race};

/// The sides for a whole image, and a turn of swizzling or unswizzling it, which has been checked.
fn whole_image<'a>(
    case: Case<'a>,
    engine: Engine<'a>,
    pattern: &'a Pattern,
    size: [u32; 3],
    linear_offset: usize,
) -> (Sides<'a>, u64, impl FnMut() + 'a) {
    let surface = Surface::new(pattern, size).unwrap();
    let sides = case.sides(surface.swizzled_bytes(), surface.linear_bytes(), linear_offset);
    let mut turn = move || match case.to_tiles {
        true => engine.swizzle(sides.linear, Pitch::TIGHT, sides.tiled, &surface, None).unwrap(),
        false => engine.unswizzle(sides.tiled, sides.linear, Pitch::TIGHT, &surface, None).unwrap(),
    };
    sides.check(&mut turn, |at| address(pattern, size, [0; 3], size, at));
    (sides, surface.linear_bytes(), turn)
}

pub(super) fn against_memcpy(
    case: Case,
    engine: Engine,
    pattern: &Pattern,
    size: [u32; 3],
    linear_offset: usize,
) -> Cell {
    let (sides, bytes, mut turn) = whole_image(case, engine, pattern, size, linear_offset);
    let [ours, memcpy] = race([&mut turn, &mut || sides.memcpy()]);
    case.cell(bytes, ours, Some(memcpy))
}

pub fn other_patterns(report: &mut Report) {
    let buffers = buffers(LARGE);
    let amd = "x0 x1 x2 x3 y0 y1 y2 x4 x5^y3 x6^y4 x8^y5 x7^y6 y3 x6 y6 x8";
    let kinds: [(&str, &dyn Fn(u32) -> Pattern); 9] = [
        ("MSAA 2", &|bytes| Pattern::standard_msaa(bytes, 2).unwrap()),
        ("MSAA 4", &|bytes| Pattern::standard_msaa(bytes, 4).unwrap()),
        ("MSAA 8", &|bytes| Pattern::standard_msaa(bytes, 8).unwrap()),
        ("MSAA 16", &|bytes| Pattern::standard_msaa(bytes, 16).unwrap()),
        ("Morton 2D", &|bytes| Pattern::morton_2d(bytes, 128).unwrap()),
        ("Morton 3D", &|bytes| Pattern::morton_3d(bytes, 32).unwrap()),
        ("AMD XOR", &|bytes| Pattern::parse(amd, bytes, None).unwrap()),
        ("Intel TileX", &|bytes| Pattern::intel_tile_x(bytes).unwrap()),
        ("Intel TileY", &|bytes| Pattern::intel_tile_y(bytes).unwrap()),
    ];
    for (name, make) in kinds {
        let cell = |case: Case| {
            let pattern = make(case.element_bytes());
            let texels = (LARGE / u64::from(case.element_bytes() * pattern.samples())) as u32;
            let size = if pattern.tile()[2] > 1 {
                [256, 256, texels >> 16]
            } else {
                [2048, texels / 2048, 1]
            };
            against_memcpy(case, Engine::DEFAULT, &pattern, size, 0)
        };
        report.row(
            &format!("{name}, 256 MiB"),
            "memcpy",
            Some(0.6),
            &Vec::from_iter(cases(&buffers).map(cell)),
        );
    }

    let block_linear = |case: Case| {
        use tegra_swizzle::ffi::{deswizzle_block_linear, swizzle_block_linear};
        let (bytes, size) = (case.element_bytes(), [4096, 4096, 1]);
        let pattern = Pattern::nvidia_block_linear(bytes, 16, 1).unwrap();
        let (sides, len, mut turn) = whole_image(case, Engine::DEFAULT, &pattern, size, 0);
        let ([dst, src], convert) = (
            sides.ends(),
            if case.to_tiles { swizzle_block_linear } else { deswizzle_block_linear },
        );
        // SAFETY: both buffers have `len` bytes. This entry, unlike the safe one, allocates nothing.
        let mut tegra = || unsafe {
            convert(
                4096,
                4096,
                1,
                src.as_ptr(),
                len as usize,
                dst.as_ptr(),
                len as usize,
                16,
                bytes,
            )
        };
        sides.check(&mut tegra, |at| address(&pattern, size, [0; 3], size, at));
        let [ours, theirs] = race([&mut turn, &mut tegra]);
        case.cell(len, ours, Some(theirs))
    };
    let cells = Vec::from_iter(cases(&buffers).map(block_linear));
    report.row("NVIDIA block linear, 4096x4096", "tegra_swizzle", Some(2.0), &cells);
}

pub fn between_textures(report: &mut Report) {
    let (buffers, host, size) = (buffers(LARGE), Host::new(), [4096, 4096, 1]);
    let device = host.device_with(Options::DEFAULT);
    let queue = device.create_queue().unwrap();
    for (name, [x, y], target) in [("tiles aligned", [0, 0], 0.95), ("at odd offsets", [3, 5], 0.5)]
    {
        let cell = |case: Case| {
            let (pattern, len) = (case.pattern(false), u64::from(case.element_bytes()) << 24);
            let sides = case.sides(len, len, 0);
            let [dst, src] = sides.ends().map(|end| end.placed(&device, &case.desc(size)));
            let (mut list, area) =
                (device.create_command_list(), TexelBox::rect(x, y, 4096 - x, 4096 - y));
            let [to, from] = [&dst, &src].map(|texture| CopyLocation::Subresource(texture, 0));
            list.copy_texture_region(to, [0; 3], from, Some(area)).unwrap();
            let [memcpy, ours] =
                race([&mut || sides.memcpy(), &mut || queue.execute(&list).unwrap()]);

            let byte = |end: usize, at| {
                sides.ends()[end].with(|bytes| bytes[address(&pattern, size, at, size, 0) as usize])
            };
            assert!((0..4000).all(
                |at| byte(0, [at, at * 7 % 4000, 0]) == byte(1, [at + x, at * 7 % 4000 + y, 0])
            ));
            case.cell(len, ours, Some(memcpy))
        };
        let cells = Vec::from_iter(cases(&buffers).filter(|case| case.to_tiles).map(cell));
        report.row(&format!("Texture to texture, {name}"), "memcpy", Some(target), &cells);
    }
}

pub fn awkward(report: &mut Report) {
    let (buffers, threads) = (buffers(LARGE), Threads::default());
    let shared = Engine { workers: Some(&threads), ..Engine::DEFAULT };
    for (name, engine, size, offset) in [
        ("4096x4096, linear side aligned to 16", Engine::DEFAULT, [4096, 4096, 1], 16),
        ("3001x3999, linear side at an odd address", Engine::DEFAULT, [3001, 3999, 1], 1),
        ("1920x1080", Engine::DEFAULT, [1920, 1080, 1], 0),
        ("333x217", Engine::DEFAULT, [333, 217, 1], 0),
        ("201x150x99", Engine::DEFAULT, [201, 150, 99], 0),
        ("4096x4096 on all cores", shared, [4096, 4096, 1], 0),
    ] {
        let cell =
            |case: Case| against_memcpy(case, engine, &case.pattern(size[2] > 1), size, offset);
        report.row(name, "memcpy", None, &Vec::from_iter(cases(&buffers).map(cell)));
    }

    let host = Host::new();
    let device = host.device_with(Options::DEFAULT);
    let (queue, count) = (device.create_queue().unwrap(), (LARGE / TILE_SIZE) as u32);
    let (tiles, mut targets) = (Vec::from_iter(0..count), Vec::from_iter(0..count));
    fastrand::Rng::with_seed(3).shuffle(&mut targets);
    let region = TileRegion::run(TileCoordinate::ORIGIN, count);
    let (mut scattered, mut unmapped, mut packed) = (Vec::new(), Vec::new(), Vec::new());
    for case in cases(&buffers) {
        let (pattern, sides) = (case.pattern(false), case.sides(LARGE, LARGE, 0));
        let tile = pattern.tile();
        let texture =
            device.create_reserved_resource(&case.desc([64 * tile[0], 64 * tile[1], 1])).unwrap();
        let mut turn = || match case.to_tiles {
            true => texture.write_tiles(&region, sides.linear).unwrap(),
            false => texture.read_tiles(&region, sides.linear).unwrap(),
        };
        let time = |turn: &mut dyn FnMut()| {
            let [ours, memcpy] = race([turn, &mut || sides.memcpy()]);
            case.cell(LARGE, ours, Some(memcpy))
        };
        unmapped.extend((!case.to_tiles).then(|| time(&mut turn)));
        queue.map_tiles(&texture, &tiles, &sides.tiled.heap(&device), &targets).unwrap();
        let within = |at| address(&pattern, tile, [0; 3], tile, at % TILE_SIZE);
        sides.check(&mut turn, |at| {
            u64::from(targets[(at / TILE_SIZE) as usize]) * TILE_SIZE + within(at)
        });
        scattered.push(time(&mut turn));
        packed.push(packed_mips(&device, &queue, case));
    }
    report.row("CopyTiles, 256 MiB mapped at random", "memcpy", None, &scattered);
    report.row("Reading 256 MiB of unmapped tiles", "memcpy", None, &unmapped);
    report.row("Every packed mip of 16384x32, one call each", "memcpy", None, &packed);
}

fn packed_mips<'d>(device: &'d Device<'d>, queue: &Queue<'d>, case: Case) -> Cell {
    let texture =
        device.create_reserved_resource(&case.desc([16384, 32, 1]).with_mip_levels(0)).unwrap();
    let (len, mips) =
        (texture.layout().stored_bytes(), Vec::from_iter(texture.layout().subresources()));
    let sides = case.sides(len, mips.iter().map(|mip| mip.packed_bytes).sum(), 0);
    queue.update_tile_mappings(&texture, &TileUpdate::whole(&sides.tiled.heap(device))).unwrap();
    let mut turn = || {
        for mip in &mips {
            let linear = case.sides(0, mip.packed_bytes, mip.offset as usize).linear;
            match case.to_tiles {
                true => texture.write(mip.mip, None, linear, Pitch::TIGHT).unwrap(),
                false => texture.read(mip.mip, None, linear, Pitch::TIGHT).unwrap(),
            }
        }
    };
    sides.check(&mut turn, |at| at);
    let [ours, memcpy] = race([&mut turn, &mut || sides.memcpy()]);
    case.cell(len, ours, Some(memcpy))
}
