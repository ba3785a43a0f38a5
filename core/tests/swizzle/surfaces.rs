//! Surface layouts, against other implementations' output and against their own addresses.

use serde_json::Value;
use tilemem::surface::{
    Block, LayoutKind, LayoutOption, Side, SurfaceBox, SurfaceDesc, SurfaceError, SurfaceLayout,
};
use tilemem::swizzle::Engine;
use tilemem::{Pitch, TexelBox};

use crate::common::{cases, number, numbers, random_bytes, sha256};
use crate::{UNTOUCHED, engines, guarded, xorshift};

fn layout_of(case: &Value) -> SurfaceLayout {
    let kind: LayoutKind = case["layout"].as_str().unwrap().parse().unwrap();
    if let Some(modifier) = case["modifier"].as_str() {
        assert_eq!(modifier.parse(), Ok(kind));
    }
    let [width, height, bytes] = numbers(&case["block"]);
    let count = |key: &str| case.get(key).map_or(1, number);
    let mut desc = SurfaceDesc::new(Block::new(bytes, width, height), numbers::<3>(&case["size"]))
        .with_mip_levels(count("mip_levels"))
        .with_array_size(count("array_size"));
    for (name, value) in case["options"].as_object().unwrap() {
        let option = LayoutOption::ALL.iter().find(|option| option.name() == name).unwrap();
        desc = desc.with(*option, value.as_bool().map_or_else(|| number(value), u32::from));
    }
    SurfaceLayout::new(kind, &desc).unwrap_or_else(|error| panic!("{error}: {case}"))
}

fn check_vectors(path: &str, count: usize) {
    let cases = cases(path);
    assert_eq!(cases.len(), count);
    for case in cases {
        let layout = layout_of(&case);
        assert_eq!(layout.swizzled_bytes(), case["swizzled_bytes"], "{case}");
        let swizzled = xorshift(number(&case["seed"]), layout.swizzled_bytes());
        let mut expected = vec![0; layout.linear_bytes() as usize];
        layout.unswizzle(&swizzled, &mut expected).unwrap();
        assert_eq!(sha256(&expected), case["sha256"], "{case}");

        let (mut linear, mut again) = (expected.clone(), swizzled.clone());
        for engine in engines() {
            linear.fill(0);
            engine.unswizzle_surface(&swizzled, &mut linear, &layout, None).unwrap();
            assert!(linear == expected, "{case} on {engine:?}");
            // Wiping the texels and writing them back restores the dump, padding and all.
            linear.fill(0);
            engine.swizzle_surface(&linear, &mut again, &layout, None).unwrap();
            assert!(again != swizzled);
            engine.swizzle_surface(&expected, &mut again, &layout, None).unwrap();
            assert!(again == swizzled, "{case} on {engine:?}");
        }
    }
}

#[test]
fn console_surfaces_match_other_implementations() {
    check_vectors("vectors/console_surfaces.json", 140);
}

#[test]
fn drm_surfaces_match_other_implementations() {
    check_vectors("vectors/drm_surfaces.json", 171);
}

/// A small surface that the kind covers, with any options.
fn random_layout(rng: &mut fastrand::Rng, kind: LayoutKind) -> SurfaceLayout {
    let tries = std::iter::repeat_with(|| {
        let [width, height] =
            rng.choice([[1, 1], [1, 1], [1, 1], [4, 4], [2, 1], [10, 8]]).unwrap();
        let block = Block::new(rng.choice([1, 2, 3, 4, 6, 8, 12, 16]).unwrap(), width, height);
        let size = [150 * width, 80 * height, if rng.u8(..4) == 0 { 10 } else { 1 }].map(|most| {
            let side = rng.u32(1..=most);
            if rng.u8(..4) == 0 { 1 << rng.u32(..=side.ilog2()) } else { side }
        });
        let mut desc = SurfaceDesc::new(block, size)
            .with_mip_levels(rng.choice([0, 0, 1, 2, 5]).unwrap())
            .with_array_size(rng.choice([1, 1, 2, 3]).unwrap());
        for &option in kind.options() {
            let value =
                rng.choice(option.values()).copied().unwrap_or_else(|| 256 * rng.u32(1..16));
            desc = if rng.bool() { desc.with(option, value) } else { desc };
        }
        SurfaceLayout::new(kind, &desc).ok().filter(|layout| layout.linear_bytes() < 20_000)
    });
    tries.take(100_000).flatten().next().unwrap_or_else(|| panic!("{kind} covers nothing"))
}

/// The address of each byte of a box of elements, in linear order.
fn addresses(
    layout: &SurfaceLayout,
    [mip, layer]: [u32; 2],
    start: [u32; 3],
    end: [u32; 3],
) -> Vec<usize> {
    let mut all = Vec::new();
    for z in start[2]..end[2] {
        for y in start[1]..end[1] {
            for x in start[0]..end[0] {
                let address = |byte| layout.address(mip, layer, [x, y, z], byte).unwrap() as usize;
                all.extend((0..layout.desc().block.bytes).map(address));
            }
        }
    }
    all
}

/// Copies both ways on every kernel. Byte `at` of the linear side belongs at `addresses[at]`.
fn check_copies(
    rng: &mut fastrand::Rng,
    layout: &SurfaceLayout,
    part: Option<&SurfaceBox>,
    addresses: &[Option<usize>],
) {
    let mut linear = random_bytes(rng.u64(..), addresses.len());
    let mut expected = vec![UNTOUCHED; layout.swizzled_bytes() as usize];
    for (byte, address) in linear.iter_mut().zip(addresses) {
        match address {
            Some(address) => expected[*address] = *byte,
            None => *byte = UNTOUCHED,
        }
    }
    for engine in engines() {
        let misalignment = rng.choice([0, 1, 16]).unwrap();
        let swizzled = guarded(expected.len(), misalignment, UNTOUCHED, |swizzled| {
            engine.swizzle_surface(&linear, swizzled, layout, part).unwrap();
        });
        assert!(swizzled == expected, "swizzle of {layout:?} {part:?} on {engine:?}");
        let back = guarded(linear.len(), misalignment, UNTOUCHED, |back| {
            engine.unswizzle_surface(&swizzled, back, layout, part).unwrap();
        });
        assert!(back == linear, "unswizzle of {layout:?} {part:?} on {engine:?}");
    }
}

fn check_random_surface(rng: &mut fastrand::Rng, kind: LayoutKind) {
    let layout = &random_layout(rng, kind);
    let desc = layout.desc();
    let mut all = Vec::new();
    for (layer, mip) in
        (0..desc.array_size).flat_map(|layer| (0..desc.mip_levels).map(move |mip| (layer, mip)))
    {
        let subresource = layout.subresource(mip, layer).unwrap();
        let own = addresses(layout, [mip, layer], [0; 3], subresource.elements.0);
        assert_eq!(subresource.linear, all.len() as u64..(all.len() + own.len()) as u64);
        assert!(own.iter().all(|&address| subresource.swizzled.contains(&(address as u64))));
        assert!(subresource.swizzled.end <= layout.swizzled_bytes(), "{layout:?}");
        all.extend(own.into_iter().map(Some));
    }
    let mut is_taken = vec![false; layout.swizzled_bytes() as usize];
    for &address in all.iter().flatten() {
        assert!(
            !std::mem::replace(&mut is_taken[address], true),
            "{layout:?} uses {address} twice"
        );
    }
    check_copies(rng, layout, None, &all);

    let [mip, layer] = [desc.mip_levels.min(3), desc.array_size].map(|count| rng.u32(..count));
    let subresource = layout.subresource(mip, layer).unwrap();
    let start = subresource.elements.map(|side| rng.u32(..side));
    let end = std::array::from_fn(|axis| rng.u32(start[axis] + 1..=subresource.elements[axis]));
    let block = [desc.block.width, desc.block.height, 1];
    let in_texels = |corner: [u32; 3]| {
        std::array::from_fn(|i| (corner[i] * block[i]).min(subresource.texels[i]))
    };
    let (width, gap) = (((end[0] - start[0]) * desc.block.bytes) as usize, rng.usize(..3));
    let area = Some(TexelBox { start: in_texels(start), end: in_texels(end) });
    let part = SurfaceBox { mip, layer, area, pitch: Pitch::rows((width + gap) as u64) };
    let rows = addresses(layout, [mip, layer], start, end);
    let padded =
        rows.chunks(width).flat_map(|row| row.iter().copied().map(Some).chain(vec![None; gap]));
    check_copies(rng, layout, Some(&part), &Vec::from_iter(padded));
}

#[test]
fn every_layout_copies_each_byte_to_an_address_of_its_own() {
    let rng = &mut fastrand::Rng::with_seed(14);
    let sand = LayoutKind::broadcom_sand(128, 85).unwrap();
    for kind in LayoutKind::all().chain([sand]) {
        let rounds = match kind.modifier() {
            None => 16,
            Some(modifier) if modifier >> 56 == 2 => 1,
            Some(_) => 6,
        };
        (0..rounds).for_each(|_| check_random_surface(rng, kind));
    }
}

#[test]
fn threads_give_the_same_surface() {
    let threads = tilemem_host::Threads { limit: std::num::NonZero::new(3) };
    let engine = Engine { workers: Some(&threads), ..Engine::DEFAULT };
    for kind in [LayoutKind::SWITCH, LayoutKind::BROADCOM_UIF, LayoutKind::BROADCOM_T] {
        let layout =
            SurfaceLayout::new(kind, &SurfaceDesc::new(Block::texel(4), [2101, 1303, 1])).unwrap();
        let linear = random_bytes(3, layout.linear_bytes() as usize);
        let [mut alone, mut shared] = [0; 2].map(|_| vec![0; layout.swizzled_bytes() as usize]);
        layout.swizzle(&linear, &mut alone).unwrap();
        engine.swizzle_surface(&linear, &mut shared, &layout, None).unwrap();
        let mut back = vec![0; linear.len()];
        engine.unswizzle_surface(&shared, &mut back, &layout, None).unwrap();
        assert!(alone == shared && back == linear, "{kind}");
    }
}

#[test]
fn every_kind_is_found_by_its_name_and_its_modifier() {
    for kind in LayoutKind::all() {
        assert_eq!(kind.to_string().parse(), Ok(kind));
        assert_eq!(kind.to_string().to_lowercase().parse(), Ok(kind));
        assert!(
            kind.modifier().is_none_or(|modifier| LayoutKind::from_modifier(modifier) == Ok(kind))
        );
    }
    for name in ["0x03000000000fe014", "DRM_FORMAT_MOD_NVIDIA_16BX2_BLOCK_SIXTEEN_GOB"] {
        assert_eq!(name.parse(), LayoutKind::nvidia_block_linear(4));
    }
}

#[test]
fn what_is_not_covered_is_refused_by_name() {
    let desc = |bytes, size: [u32; 3]| SurfaceDesc::new(Block::texel(bytes), size);
    let plain = desc(4, [64, 64, 1]);
    for (name, desc, words) in [
        ("0x0800000000000001", plain, "AFBC"),
        ("0x0100000000000004", plain, "CCS"),
        ("I915_FORMAT_MOD_Y_TILED_CCS", plain, "compressed"),
        ("0x0200000000403b02", plain, "DCC"),
        ("AMD GFX10 64K_R_X pipes=2", plain, "pipes"),
        ("AMD GFX11 64K_S", plain, "mode"),
        ("AMD GFX10 64K_R_X pipes=3", desc(16, [64, 64, 1]), "16-byte texels"),
        ("0x0300000000606014", plain, "NVIDIA"),
        ("ps4", plain.with(LayoutOption::TileMode, 4), "macro tiling"),
        ("wii_u", plain.with(LayoutOption::TileMode, 5), "tile_mode is 5"),
        ("wii_u", plain.with(LayoutOption::TileMode, 7), "thick"),
        ("xbox360", desc(4, [64, 64, 8]).with_mip_levels(2), "volumes with mips"),
        ("ps3", desc(4, [60, 64, 1]), "powers of two"),
        ("psp", plain.with_mip_levels(2), "mips"),
        ("3ds", desc(3, [64, 64, 1]), "3-byte texels"),
        ("gamecube", SurfaceDesc::new(Block::new(8, 4, 4), [64, 64, 1]), "CMPR"),
        ("SAMSUNG_16_16_TILE", desc(2, [64, 64, 1]), "chroma"),
        ("BROADCOM_SAND128", desc(1, [64, 64, 1]), "height"),
        ("BROADCOM_SAND128_COL_HEIGHT(63)", desc(1, [64, 64, 1]), "is 63, but must be at least 64"),
        ("X_TILED", plain.with(LayoutOption::Pitch, 600), "multiple of 512"),
        ("standard_swizzle", plain.with_mip_levels(0), "smaller than a tile"),
        ("switch", plain.with_mip_levels(8), "at most 7"),
        ("switch", desc(4, [0, 64, 1]), "width"),
    ] {
        let error = name.parse().and_then(|kind| SurfaceLayout::new(kind, &desc)).unwrap_err();
        assert!(error.to_string().contains(words), "{name}: {error}");
    }
}

#[test]
fn the_largest_surfaces_are_laid_out_or_refused() {
    for kind in LayoutKind::all() {
        for (size, mips, layers) in [
            ([65536; 3], 0, 1),
            ([65536, 65536, 1], 0, 65536),
            ([65536, 65536, 1], 1, 1),
            ([1, 65536, 1], 1, 1),
        ] {
            for bytes in [1, 12, 16, 64] {
                let desc = SurfaceDesc::new(Block::texel(bytes), size)
                    .with_mip_levels(mips)
                    .with_array_size(layers);
                for desc in
                    [desc, desc.with(LayoutOption::Gpu, 1), desc.with(LayoutOption::Pitch, 1 << 30)]
                {
                    let Ok(layout) = SurfaceLayout::new(kind, &desc) else { continue };
                    let last = layout.address(0, layers - 1, size.map(|side| side - 1), bytes - 1);
                    assert!(last.unwrap() < layout.swizzled_bytes(), "{layout:?}");
                }
            }
        }
    }
}

#[test]
fn a_wrong_length_gets_its_likely_cause() {
    let layout = |kind, desc: SurfaceDesc| SurfaceLayout::new(kind, &desc).unwrap();
    let desc = SurfaceDesc::new(Block::new(16, 4, 4), [1000, 600, 1]);
    for (kind, truth, words) in [
        (LayoutKind::SWITCH, desc.with_mip_levels(4), "4 mips"),
        (LayoutKind::PS4, SurfaceDesc::new(Block::new(8, 4, 4), desc.size), "8-byte blocks of 4x4"),
        (LayoutKind::PS5, desc.with_array_size(7), "7 layers"),
        (LayoutKind::PS5, desc.with(LayoutOption::TileBytes, 4096), "tile_bytes=4096"),
        (LayoutKind::INTEL_Y, desc.with(LayoutOption::Pitch, 4224), "pitch=4224"),
    ] {
        let (wrong, actual) = (layout(kind, desc), layout(kind, truth).swizzled_bytes());
        let mut linear = vec![UNTOUCHED; wrong.linear_bytes() as usize];
        let text = wrong.unswizzle(&vec![0; actual as usize], &mut linear).unwrap_err().to_string();
        let lengths = [actual, wrong.swizzled_bytes()].map(|length| length.to_string());
        assert!(
            text.contains(words) && lengths.iter().all(|length| text.contains(length)),
            "{text}"
        );
        assert!(linear.iter().all(|&byte| byte == UNTOUCHED));
    }
    let error = layout(LayoutKind::SWITCH, desc).check_length(Side::Linear, 12345);
    assert!(matches!(error, Err(SurfaceError::Length(length)) if length.causes == [None; 4]));
}
