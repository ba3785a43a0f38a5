//! Formats: their names, their mips, and what they decode to.

mod common;

use common::*;
use tilemem::Format::{self, *};
use tilemem::ResourceDesc;
use tilemem_host::files::{
    AlphaMode, FileType, Sample, Shape, Texture, TextureFormat, no_progress,
};

fn texture(format: &str, [width, height]: [u32; 2], bytes: &[u8]) -> Texture {
    let desc = ResourceDesc::texture_2d(UNKNOWN, width, height);
    let shape = Shape::with_format(&desc, format.parse().unwrap()).unwrap();
    Texture::from_bytes(shape, bytes.to_vec()).unwrap()
}

fn last_mip(texture: &Texture) -> Vec<u8> {
    subresources(&texture.with_mips().unwrap()).pop().unwrap()
}

#[test]
fn formats_have_many_names() {
    for (text, name) in [
        ("bc7", "BC7_UNORM"),
        ("DXT5_srgb", "BC3_UNORM_SRGB"),
        ("BC6H", "BC6H_UF16"),
        ("DXGI_FORMAT_B5G6R5_UNORM", "B5G6R5_UNORM"),
        ("VK_FORMAT_R5G6B5_UNORM_PACK16", "B5G6R5_UNORM"),
        ("VK_FORMAT_ASTC_10x8_SRGB_BLOCK", "ASTC_10x8_SRGB"),
        ("astc-6x6-unorm-srgb", "ASTC_6x6_SRGB"),
        ("DRM_FORMAT_RGB888", "B8G8R8_UNORM"),
        ("rgba8_uint", "R8G8B8A8_UINT"),
        ("etc2_rgba_srgb", "ETC2_R8G8B8A8_SRGB"),
    ] {
        assert_eq!(text.parse::<TextureFormat>().unwrap().name(), name);
    }
    for format in TextureFormat::all().skip(1) {
        assert_eq!(format.name().parse::<TextureFormat>().unwrap(), format);
    }
    assert_says("BC9".parse::<TextureFormat>().unwrap_err().to_string(), "'BC9'");
}

/// Noise is full of invalid blocks, which no decoder may panic on.
#[test]
fn every_format_survives_each_file_that_takes_it() {
    let mut counts = [0; 4];
    for format in TextureFormat::all() {
        let Ok(shape) = Shape::with_format(&ResourceDesc::texture_2d(UNKNOWN, 250, 126), format)
        else {
            continue;
        };
        let texture = Texture::from_bytes(shape, noise(shape.packed_bytes() as usize)).unwrap();
        let picture = texture.decode(0, 0, Some(Sample::U8)).ok();
        let types = [FileType::Dds, FileType::Ktx2, FileType::Baked, FileType::Png];
        for (file_type, count) in types.into_iter().zip(&mut counts) {
            let Ok(file) = texture.encode(file_type, false, &mut no_progress) else { continue };
            let saved = Texture::from_file_contents(file).unwrap();
            *count += 1;
            if file_type != FileType::Png && !format.dxgi().is_some_and(Format::has_stencil) {
                assert!(subresources(&saved) == subresources(&texture), "{format} {file_type:?}");
            }
            if let Some(picture) = &picture {
                let again = saved.decode(0, 0, Some(Sample::U8)).unwrap();
                let is_close =
                    again.bytes.iter().zip(&*picture.bytes).all(|(a, b)| a.abs_diff(*b) <= 1);
                assert!(is_close, "{format} {file_type:?}");
            }
        }
    }
    assert!(counts.iter().all(|&count| count > 150), "{counts:?}");
}

#[test]
fn texels_decode_to_their_colours() {
    // One colour for the whole block, as four 16-bit channels.
    let astc = [0xFC, 0xFD, 255, 255, 255, 255, 255, 255, 10, 10, 20, 20, 30, 30, 40, 40];
    let cases: [(_, _, &[u8], _); 8] = [
        ("XRGB8888", [1, 1], &[1, 2, 3, 4], [3, 2, 1, 255]),
        ("RGB888", [1, 1], &[1, 2, 3], [3, 2, 1, 255]),
        ("R8_SINT", [1, 1], &[0], [128, 128, 128, 255]),
        ("R32G32_UINT", [1, 1], &[0, 0, 0, 0, 255, 255, 255, 255], [0, 255, 0, 255]),
        ("BC1", [3, 3], &[0, 0xF8, 0, 0, 0, 0, 0, 0], [255, 0, 0, 255]),
        ("ASTC_10x8", [9, 7], &astc, [10, 20, 30, 40]),
        // Base colours of 0x88, 0x44 and 0x22, and the modifier +2.
        ("ETC1", [3, 2], &[0x88, 0x44, 0x22, 0, 0, 0, 0, 0], [0x8A, 0x46, 0x24, 255]),
        ("NV12", [2, 2], &[81, 81, 81, 81, 90, 240], [254, 0, 0, 255]),
    ];
    for (format, size, stored, colour) in cases {
        let picture = texture(format, size, stored).decode(0, 0, Some(Sample::U8)).unwrap();
        assert_eq!(*picture.bytes, colour.repeat((size[0] * size[1]) as usize), "{format}");
    }
}

#[test]
fn eac_keeps_eleven_bits_and_counts_down_its_columns() {
    // The base is 100 * 8 + 4. The second texel of the first column adds 14, and the rest -3.
    let picture =
        texture("EAC_R11", [4, 4], &[100, 0, 0x1C, 0, 0, 0, 0, 0]).decode(0, 0, None).unwrap();
    let red = |texel: usize| u16::from_le_bytes(picture.bytes.as_chunks().0[4 * texel]) >> 5;
    assert_eq!([red(0), red(1), red(4)], [801, 801, 818]);
}

#[test]
fn texels_take_another_packing_only_without_loss() {
    let as_format = |texel: &[u8], format: &str| {
        texture("RGBA8", [1, 1], texel).to_linear_as(format.parse().unwrap()).map(|it| it.to_vec())
    };
    assert_eq!(as_format(&[1, 2, 3, 255], "RGB888").unwrap(), [3, 2, 1]);
    assert_eq!(as_format(&[255, 0, 0, 255], "RGB565").unwrap(), [0, 0xF8]);
    for format in ["XRGB8888", "BC1", "R8G8B8A8_SNORM"] {
        assert_says(as_format(&[1, 2, 3, 4], format).unwrap_err().to_string(), "cannot hold");
    }
}

#[test]
fn a_mip_texel_is_the_mean_of_the_area_under_it() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..30 {
        let size = [random.u32(1..80), random.u32(1..12), random.u32(1..8)];
        let shape =
            Shape::new(&ResourceDesc::texture_3d(R8_UNORM, size[0], size[1], size[2])).unwrap();
        let texels = noise(shape.packed_bytes() as usize);
        let mips =
            subresources(&Texture::from_bytes(shape, texels.clone()).unwrap().with_mips().unwrap());

        // Cut each texel into as many slivers as the mip has texels on that axis, and count them.
        let half = shape.size().mip(1).0;
        let mut sums = vec![0.0; mips[1].len()];
        let share = |axis: usize, from: u32, to: u32| {
            let slivers = from * half[axis]..(from + 1) * half[axis];
            slivers.filter(|sliver| sliver / size[axis] == to).count() as f64
                / f64::from(size[axis])
        };
        let at = |index: u32, [width, height, _]: [u32; 3]| {
            [index % width, index / width % height, index / width / height]
        };
        for (&texel, from) in texels.iter().zip(0..) {
            for (sum, to) in sums.iter_mut().zip(0..) {
                let (from, to) = (at(from, size), at(to, half));
                if (0..3).all(|axis| (from[axis] / 2).abs_diff(to[axis]) <= 1) {
                    *sum += f64::from(texel)
                        * (0..3).map(|axis| share(axis, from[axis], to[axis])).product::<f64>();
                }
            }
        }
        assert!(
            mips[1].iter().zip(sums).all(|(&got, mean)| (f64::from(got) - mean).abs() < 0.501),
            "{size:?}"
        );
        let mean = texels.iter().map(|&texel| f64::from(texel)).sum::<f64>() / texels.len() as f64;
        assert!((f64::from(mips.last().unwrap()[0]) - mean).abs() < 0.501, "{size:?}");
    }
}

#[test]
fn mips_follow_what_the_texels_mean() {
    let pair = |format, bytes: &[u8]| texture(format, [2, 1], bytes);
    assert_eq!(
        last_mip(&pair("RGBA8_SRGB", &[0, 0, 0, 255, 255, 255, 255, 255])),
        [188, 188, 188, 255]
    );
    assert_eq!(last_mip(&pair("R8", &[0, 255]).as_srgb().unwrap()), [188, 188, 188, 255]);

    let red_beside_clear_green = pair("RGBA8", &[200, 0, 0, 254, 0, 200, 0, 0]);
    assert_eq!(last_mip(&red_beside_clear_green), [200, 0, 0, 127]);
    for mode in [AlphaMode::Custom, AlphaMode::Premultiplied] {
        assert_eq!(last_mip(&red_beside_clear_green.with_alpha_mode(mode)), [100, 100, 0, 127]);
    }
    assert_eq!(last_mip(&pair("RGBA8", &[10, 0, 0, 0, 30, 0, 0, 0])), [20, 0, 0, 0]);

    assert_eq!(last_mip(&pair("B5G6R5", &[0, 0xF0, 0, 0])), [0, 0x78]);
    assert_eq!(
        last_mip(&pair("R8_SNORM", &[(-100i8).cast_unsigned(), 50])),
        [(-25i8).cast_unsigned()]
    );
    // Red is 1 and 0, and so 0.5.
    assert_eq!(last_mip(&pair("R11G11B10_FLOAT", &words(&[15 << 6, 0]))), words(&[14 << 6]));
    assert_eq!(
        last_mip(&texture("R32_UINT", [3, 1], &words(&[u32::MAX - 1; 3]))),
        words(&[u32::MAX - 1])
    );
    for (format, bytes) in [("BC1_UNORM", 8), ("R9G9B9E5_SHAREDEXP", 8), ("R8_TYPELESS", 2)] {
        assert_says(pair(format, &vec![0; bytes]).with_mips().unwrap_err().to_string(), format);
    }
}
